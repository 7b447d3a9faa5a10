import csv

import cv2
import numpy as np
import pytest

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.modalities.ultrasound.annotations import find_annotations, remove_annotations


@pytest.fixture(scope="module")
def clean():
    """The oval phantom, above its stamp."""
    return PHANTOMS[0].draw()[0][:440]


def drawn_marks(shape):
    marks = np.zeros(shape, np.uint8)
    cv2.drawMarker(marks, (188, 175), 255, cv2.MARKER_CROSS, 15, 2)
    cv2.drawMarker(marks, (372, 175), 255, cv2.MARKER_TILTED_CROSS, 13, 2)
    for x in range(200, 362, 6):
        marks[174:176, x : x + 2] = 255
    cv2.putText(marks, "LT 10:00", (40, 370), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    return marks > 127


def as_jpeg(image):
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED).astype(np.float32) / 255


@pytest.mark.parametrize("colour", [(255, 255, 255), (225, 225, 225), (255, 255, 0), (0, 255, 0)])
def test_marks_are_found_and_little_else(clean, colour):
    marks = drawn_marks(clean.shape)
    image = np.dstack([clean] * 3)
    image[marks] = colour
    marked = find_annotations(as_jpeg(image))
    near = cv2.dilate(marks.astype(np.uint8), np.ones((9, 9))) > 0
    assert marked[marks].mean() > 0.95
    assert near[marked].mean() > 0.9


@pytest.mark.parametrize("scale", [0.5, 1, 2, 4])
def test_tissue_and_calcifications_are_left_alone(clean, scale):
    specks = np.zeros(clean.shape, np.float32)
    specks[[160, 170, 185], [250, 290, 270]] = 16
    image = np.clip(as_jpeg(clean) + cv2.GaussianBlur(specks, (0, 0), 2.4, sigmaY=1.2), 0, 1)
    assert not find_annotations(cv2.resize(image, None, fx=scale, fy=scale)).any()


def test_removal_restores_the_tissue_and_touches_nothing_else(clean):
    truth, marks = clean.astype(np.float32) / 255, drawn_marks(clean.shape)
    image = np.where(marks, np.float32(1), truth)
    marked = find_annotations(image)
    picture = remove_annotations(image, marked).picture
    assert picture.dtype == np.float32
    assert np.abs(picture - truth)[marks].mean() < 0.1
    assert np.array_equal(picture[~marked], image[~marked])


@pytest.mark.parametrize("shape", [(1, 1), (20, 3000), (300, 300, 3)])
def test_a_blank_picture_is_unchanged(shape):
    blank = np.full(shape, 0.7, np.float32)
    marked = find_annotations(blank)
    assert marked.shape == shape[:2]
    assert np.array_equal(remove_annotations(blank, marked).picture, blank)


def test_the_publishers_measurements_are_found(real_data):
    with (real_data / "busi/dataset_comment_list.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table, delimiter=";"))
    names = [row["Filename"].strip("{}") for row in rows if "measurement" in row["Annotation"]]
    paths = [real_data / "busi" / n.split()[0] / f"{n}.jpg" for n in names if "&" not in n]
    assert len(paths) > 30
    assert all(find_annotations(cv2.imread(p).astype(np.float32) / 255).any() for p in paths)


def test_clean_real_images_have_no_marks(real_data):
    paths = sorted(real_data.glob("breast-lesions-usg/*/*.jpg"))[::3]
    assert len(paths) > 80
    assert not any(find_annotations(cv2.imread(p).astype(np.float32) / 255).any() for p in paths)
