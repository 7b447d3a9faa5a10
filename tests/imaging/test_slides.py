import gc
import io
import json
import subprocess
import sys
import zipfile
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from breastfusion.analysis.patient_files import PatientFile, files_at, sort_out
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.phantom_slides import write_slide
from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.masks import read_masks
from breastfusion.imaging.reading import open_image, read_scan
from breastfusion.imaging.region import Box
from breastfusion.imaging.slides import files, reading, slide
from breastfusion.locations import data_root
from breastfusion.worklist.intake import gather, take_in
from breastfusion.worklist.store import Store
from tests import slides


def generic(folder, picture):
    return write_slide(folder / "slide.tif", picture.shape[1::-1], {(0, 0): picture})


SCANNERS = {
    "Aperio": slides.aperio,
    "Hamamatsu": slides.hamamatsu,
    "DICOM": slides.dicom,
    "TIFF": generic,
    "OME-TIFF": slides.ome,
    "OME-TIFF in planes": partial(slides.ome, planarconfig="separate"),
}


@pytest.fixture(scope="module", params=SCANNERS)
def path(request, tmp_path_factory):
    return SCANNERS[request.param](tmp_path_factory.mktemp("slide"), slides.section())


def assert_is_the_section(scan):
    box, picture = Box(700, 500, 1300, 900), slides.section()
    assert scan.slide.shape == scan.full_shape == (1536, 2048)
    assert 1000 * scan.spacing_at().column_mm == pytest.approx(slides.MICRONS, rel=1e-3)
    assert np.abs(scan.slide.read(box) - picture[box.slices].astype(int)).mean() < 2
    small = scan.slide.read(box, 0.25)
    assert np.abs(small - slides.quartered(picture[box.slices]).astype(int)).mean() < 5


def copies():
    return list((data_root() / "open-slides").glob("*/"))


def test_any_part_is_read_at_its_scale(path):
    assert_is_the_section(open_image(path))


def test_its_files_are_one_image_in_a_folder_an_upload_and_a_zip(path):
    uploads = [(each.name, each.read_bytes()) for each in path.parent.iterdir()]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in uploads:
            archive.writestr(f"biopsy/{name}", content)
    assert [case.image for case in find_cases(path.parent)] == [path]
    for given_files in (
        files_at([path.parent]),
        [PatientFile(*each) for each in uploads],
        [PatientFile("her.zip", packed.getvalue())],
    ):
        sorted_out = sort_out(given_files)
        [image] = sorted_out.images
        assert not sorted_out.unreadable
        assert_is_the_section(open_image(image.content))
    gc.collect()
    assert copies() == []


@pytest.mark.parametrize("uploaded", [False, True])
def test_the_worklist_keeps_all_of_it_and_no_label_of_its_own_file(path, tmp_path, uploaded):
    uploads = [(each.name, each.read_bytes()) for each in path.parent.iterdir()]
    store = Store(tmp_path)
    assert take_in(store, gather(uploads) if uploaded else gather(place=path.parent)).added == 1
    record = store.start_next()
    assert_is_the_section(record.scan())
    if path.suffix == ".dcm":
        assert sorted(each.name for each in record.image.parent.iterdir()) == [
            "image",
            "level-1.dcm",
        ]


def test_a_mirax_slide_keeps_its_folder_beside_it(tmp_path):
    (tmp_path / "her").mkdir()
    for name in ("her.mrxs", "her/Slidedat.ini", "her/Data0000.dat", "other.png"):
        (tmp_path / name).write_bytes(name.encode())
    kept = files.one_file_a_slide(sorted(p for p in tmp_path.rglob("*") if p.is_file()))
    assert [each.name for each in kept] == ["her.mrxs", "other.png"]
    copy = files.DiskCopy(tmp_path / "her.mrxs")
    given_path = files.entry(copy.path)
    assert given_path.suffix == ".mrxs"
    assert (given_path.with_suffix("") / "Data0000.dat").read_bytes() == b"her/Data0000.dat"
    with pytest.raises(InputError, match="some of its files are missing"):
        open_image(tmp_path / "her.mrxs")


def test_a_label_is_no_image(tmp_path):
    slides.dicom(tmp_path, slides.section())
    for read in (read_scan, open_image):
        with pytest.raises(InputError, match="label"):
            read(tmp_path / "a.dcm")


def test_real_slides_match_other_decoders(real_data):
    import pydicom

    svs = real_data / "slides/cmu-1-small-region.svs"
    scan, box = open_image(svs), Box(900, 1000, 1400, 1500)
    assert scan.spacing_at().column_mm == pytest.approx(0.000499)
    assert np.abs(scan.slide.read(box) - tifffile.imread(svs)[box.slices].astype(int)).max() <= 2
    dcm = real_data / "slides/sm_image.dcm"
    tiles = pydicom.dcmread(dcm).pixel_array.reshape(5, 5, 10, 10, 3).swapaxes(1, 2)
    np.testing.assert_array_equal(open_image(dcm.read_bytes()).display, tiles.reshape(50, 50, 3))


@settings(max_examples=25)
@given(
    st.tuples(st.integers(0, 60), st.integers(0, 40), st.integers(1, 60), st.integers(1, 50)),
    st.sampled_from([1, 2, 4]),
)
def test_a_part_that_is_read_in_pieces_is_that_part(cells, factor):
    picture, (x, y, width, height) = slides.field(), (8 * each for each in cells)
    box, asked = Box(x, y, x + width, y + height), []

    def read(part):
        asked.append(part.width * part.height)
        return picture[part.slices]

    own = slide.Slide([slide.Level(1024, 768, read)])
    own._levels.pop()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slide, "_PIXELS_AT_ONCE", 5000)
        asked.clear()
        got = own.read(box, 1 / factor)
    whole = cv2.resize(picture[box.slices], got.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert got.shape[:2] == (height // factor, width // factor) and max(asked) <= 5000
    assert np.abs(got - whole.astype(int)).max() <= 1


def test_only_a_large_picture_of_a_section_becomes_a_slide(monkeypatch):
    def saved(picture):
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", dpi=(300, 300))
        return file.getvalue()

    section = slides.section()
    assert open_image(saved(section)).slide is None
    monkeypatch.setattr(reading, "LARGE_PICTURE", 10**6)
    scan = open_image(saved(section))
    assert scan.slide.shape == (1536, 2048) and scan.spacings == ()
    assert read_scan(saved(section)).slide is None
    tifffile.imwrite(deep := io.BytesIO(), section * np.uint16(257))
    np.testing.assert_array_equal(open_image(deep.getvalue()).display, section)
    eyepiece = cv2.circle(np.zeros((1536, 2048), np.uint8), (700, 700), 700, 1, -1)[..., None]
    grey = section[..., [1, 1, 1]]
    assert [open_image(saved(each)).slide for each in (section * eyepiece, grey)] == [None, None]


def test_qupaths_outlines_count_the_slides_own_pixels(tmp_path):
    scan = open_image(write_slide(tmp_path / "a.tif", (20480, 10240), {(0, 0): slides.field()}))
    ring = [[5000, 2000], [9000, 2000], [9000, 6000], [5000, 6000], [5000, 2000]]
    drawn = json.dumps({"type": "Polygon", "coordinates": [ring]}).encode()
    assert [each.box for each in read_masks([drawn], scan).regions] == [Box(500, 200, 900, 600)]


def test_a_damaged_or_flat_slide_is_told_without_its_name(tmp_path, monkeypatch):
    path = slides.aperio(tmp_path, slides.section())
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_COARSEST_PIXELS", 1000)
        with pytest.raises(InputError, match="no low-power level"):
            open_image(path)
    path.write_bytes(path.read_bytes()[:5_000_000])
    with pytest.raises(InputError, match="damaged") as error:
        open_image(path)
    assert "Roe" not in str(error.value)


def test_the_copy_of_a_killed_process_is_swept_and_a_living_one_is_not():
    code = (
        "import os; from breastfusion.imaging.slides.files import DiskCopy;"
        "copy = DiskCopy(b'hers'); os._exit(0)"
    )
    mine = files.DiskCopy(b"mine")
    subprocess.run([sys.executable, "-c", code], check=True)
    assert len(copies()) == 2
    files.sweep()
    assert copies() == [mine.path.parent] and mine.path.parent.stat().st_mode & 0o077 == 0
    files.remove_copies()
    assert copies() == []
