import cv2
import numpy as np
import pydicom
import pytest

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.region import Box
from breastfusion.modalities.ultrasound.scan_area import find_scan_area


def on_screen(image, background=0):
    """The picture at (150, 110) among a banner, a menu and a grey bar."""
    screen = np.full((image.shape[0] + 220, image.shape[1] + 300), background, np.uint8)
    screen[:60] = 70
    cv2.putText(screen, "BREAST  L12-5  MI 0.8", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 2)
    for row in range(130, 330, 22):
        cv2.putText(screen, "Gain 60", (15, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    screen[130:386, -50:-34] = np.arange(256)[::-1, None]
    screen[110:-110, 150:-150] = image
    return screen.astype(np.float32) / 255


@pytest.mark.parametrize("background", [0, 25])
@pytest.mark.parametrize("phantom", PHANTOMS[:2], ids=lambda phantom: phantom.name)
def test_the_picture_is_cut_out_of_a_screen(phantom, background):
    box = find_scan_area(on_screen(phantom.draw()[0], background))
    assert box == pytest.approx((150, 110, 730, 590), abs=16)


@pytest.mark.parametrize("phantom", PHANTOMS[:2], ids=lambda phantom: phantom.name)
def test_a_cropped_picture_stays_whole_however_dark_its_depth(phantom):
    image = phantom.draw()[0].astype(np.float32) / 255
    image[260:] *= 0.05
    assert find_scan_area(image) == Box.whole(image.shape)


@pytest.mark.parametrize("level", [0, 0.3, 1])
def test_padding_is_left_out_to_the_pixel(level):
    image = PHANTOMS[0].draw()[0].astype(np.float32) / 255
    padded = np.pad(image, [(3, 40), (17, 0)], constant_values=level)
    assert find_scan_area(padded) == Box.whole(image.shape).moved(17, 3)


@pytest.mark.parametrize("shape", [(1, 1), (400, 500)])
def test_a_blank_picture_stays_whole(shape):
    assert find_scan_area(np.zeros(shape, np.float32)) == Box.whole(shape)


def test_a_real_screen(real_data):
    rgb = pydicom.dcmread(real_data / "dicom/US1_J2KR.dcm").pixel_array
    box = find_scan_area(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255)
    assert box == pytest.approx((14, 108, 626, 338), abs=15)


def test_no_real_lesion_is_cut(real_data):
    masks = sorted(real_data.glob("breast-lesions-usg/*/*_tumor.png"))[::4]
    assert len(masks) > 60
    for path in masks:
        image = cv2.imread(str(path).replace("_tumor.png", ".jpg"), cv2.IMREAD_GRAYSCALE)
        mask = cv2.imread(path, cv2.IMREAD_GRAYSCALE) > 127
        assert mask[find_scan_area(image.astype(np.float32) / 255).slices].sum() == mask.sum()
        placed = np.pad(mask, ((110, 110), (150, 150)))
        assert placed[find_scan_area(on_screen(image)).slices].sum() > 0.99 * mask.sum()
