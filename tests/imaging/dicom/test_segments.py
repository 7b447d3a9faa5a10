import io

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from breastfusion.errors import InputError
from breastfusion.features.radiomics.files import read_measurable
from breastfusion.imaging.masks import read_masks
from breastfusion.imaging.reading import read_scan
from breastfusion.reporting.exports import dicom_files
from tests.handmade import SHAPE, dicom_source, rectangle, result_of, speckle

LARGE, SMALL = rectangle(61, 50, 140, 111), rectangle(140, 90, 171, 123)
ABNORMAL, ANATOMY = codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.AnatomicalStructure
EMPTY = {"StudyID": "", "StudyTime": "", "ReferringPhysicianName": ""}


def drawn(sources, pixels, kind="BINARY", categories=(ABNORMAL, ABNORMAL), **options):
    """As another program would save it."""
    segments = [
        hd.seg.SegmentDescription(number, "a", category, codes.SCT.Mass, "MANUAL")
        for number, category in enumerate(categories, start=1)
    ]
    images = [pydicom.dcmread(io.BytesIO(source)) for source in sources]
    made = hd.seg.Segmentation(
        images, pixels, kind, segments, hd.UID(), 1, hd.UID(), 1, *"abcd", **options
    )
    made.save_as(buffer := io.BytesIO())
    return buffer.getvalue()


def outlines(mask):
    return [region.within(region.box.whole(SHAPE)) for region in mask.regions]


@pytest.fixture(scope="module")
def source():
    return dicom_source(**EMPTY)


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [
        ("BINARY", pydicom.uid.ExplicitVRLittleEndian),
        ("FRACTIONAL", pydicom.uid.ImplicitVRLittleEndian),
        ("LABELMAP", pydicom.uid.JPEGLSLossless),
    ],
)
def test_touching_segments_are_separate_lesions(source, kind, syntax):
    pixels = np.stack([LARGE, SMALL], axis=-1)[None]
    if kind == "FRACTIONAL":
        pixels = np.where(pixels, 0.6, 0.4)
    mask = read_masks(
        [drawn([source], pixels, kind, transfer_syntax_uid=syntax)], read_scan(source)
    )
    np.testing.assert_array_equal(outlines(mask), [LARGE, SMALL])
    assert mask.warnings == ()


def test_an_outline_of_the_breast_is_no_lesion(source):
    pixels = np.stack([rectangle(5, 5, 290, 190), SMALL], axis=-1)[None]
    mask = read_masks([drawn([source], pixels, categories=(ANATOMY, ABNORMAL))], SHAPE)
    np.testing.assert_array_equal(mask.pixels, SMALL)
    assert "normal anatomy" in mask.warnings[0]


def test_each_image_of_a_series_gets_its_own_outline():
    shared = {f"{name}UID": hd.UID() for name in ("StudyInstance", "SeriesInstance")} | EMPTY
    shared |= {"FrameOfReferenceUID": hd.UID(), "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    series = [
        dicom_source(**shared, SliceThickness=1, ImagePositionPatient=[0, 0, z]) for z in (0, 1)
    ]
    saved = drawn(series, np.stack([LARGE, SMALL]), categories=(ABNORMAL,))
    for source, expected in zip(series, (LARGE, SMALL), strict=True):
        np.testing.assert_array_equal(read_masks([saved], read_scan(source)).pixels, expected)
    with pytest.raises(InputError, match="several images"):
        read_masks([saved], SHAPE)


def test_an_exported_outline_comes_back_on_its_own_frame_only():
    cine = dicom_source(np.stack([speckle(seed) for seed in range(3)]))
    saved = dicom_files(result_of(cine, [LARGE, SMALL], frame=2), source=cine)["seg"]
    mask = read_masks([saved], read_scan(cine, frame=2))
    np.testing.assert_array_equal(outlines(mask), [LARGE, SMALL])
    with pytest.raises(InputError, match=r"no outline on frame 2\. .* such as frame 3"):
        read_masks([saved], read_scan(cine))


def test_another_images_or_a_cut_segmentation_is_refused(source):
    saved = drawn([source], LARGE, categories=(ABNORMAL,))
    with pytest.raises(InputError, match="drawn on another"):
        read_masks([saved], read_scan(dicom_source()))
    with pytest.raises(InputError, match="301 × 203 pixels and the image 602 × 406"):
        read_masks([saved], (406, 602))
    with pytest.raises(InputError, match="cut short"):
        read_masks([saved[:-500]], SHAPE)


def test_radiomics_takes_one(source, tmp_path):
    (tmp_path / "image").write_bytes(source)
    (tmp_path / "mask").write_bytes(drawn([source], LARGE, categories=(ABNORMAL,)))
    np.testing.assert_array_equal(
        read_measurable(tmp_path / "image", tmp_path / "mask").mask, LARGE
    )
