import io

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_windowing

from breastfusion.imaging.reading import read_scan
from tests.imaging.windows import with_window

RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)


@settings(max_examples=40)
@given(
    function=st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
    centre=st.integers(100, 1500),
    width=st.integers(2, 5000),
    slope=st.sampled_from([1, 0.5, 2]),
    intercept=st.integers(-400, 0),
    inverted=st.booleans(),
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_rescale_and_window_agree_with_pydicom(
    dicom, function, centre, width, slope, intercept, inverted
):
    data = dicom(
        RAMP,
        BitsStored=12,
        PhotometricInterpretation="MONOCHROME1" if inverted else "MONOCHROME2",
        RescaleSlope=slope,
        RescaleIntercept=intercept,
        WindowCenter=centre,
        WindowWidth=width,
        VOILUTFunction=function,
    )
    dataset = pydicom.dcmread(io.BytesIO(data))
    values = apply_modality_lut(RAMP, dataset)
    expected = (apply_windowing(values, dataset) - intercept) / (4095 * slope)
    scan = read_scan(data)
    assert np.array_equal(scan.values, values)
    assert np.allclose(scan.pixels, 1 - expected if inverted else expected, atol=1e-5)


@pytest.mark.parametrize(
    ("space", "shape"),
    [("MONOCHROME1", None), ("MONOCHROME1", "INVERSE"), ("MONOCHROME2", "INVERSE")],
)
def test_one_inversion(space, shape, dicom, twelve_bits, grey, assert_shows):
    data = dicom(4095 - twelve_bits, PhotometricInterpretation=space, PresentationLUTShape=shape)
    assert_shows(read_scan(data), grey)
    assert read_scan(data).inverted


def test_without_a_window(dicom, grey, twelve_bits, assert_shows):
    for data in (
        dicom(twelve_bits.astype(np.int16) - 1024),
        dicom(twelve_bits + 1000),
        dicom(4095 - twelve_bits, RescaleSlope=-2, RescaleIntercept=50),
        dicom(twelve_bits.astype(np.uint32) * 1000),
        dicom(twelve_bits, WindowCenter=0, WindowWidth=0),
        dicom(twelve_bits, WindowCenter="", WindowWidth=""),
    ):
        assert_shows(read_scan(data), grey)
    assert_shows(read_scan(dicom(grey // 2)), grey // 2)


def test_a_window_that_misses_the_image_is_set_aside(dicom, twelve_bits, grey, assert_shows):
    scan = read_scan(dicom(twelve_bits, WindowCenter=30_000, WindowWidth=100))
    assert_shows(scan, grey)
    assert "window shows nothing" in scan.warnings[0]


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
@pytest.mark.parametrize(("bits", "declared"), [(8, 8), (12, 12), (12, 16), (16, 16)])
def test_modality_table_then_voi_table(syntax, bits, declared, dicom, grey, assert_shows):
    def table(entries, first, bits):
        words = np.asarray(entries, ">u2" if syntax == uid.ExplicitVRBigEndian else "<u2")
        return [{"LUTDescriptor": ("SS", [256, first, bits]), "LUTData": ("OW", words.tobytes())}]

    shuffle = np.random.default_rng(0).permutation(256)
    data = dicom(
        np.argsort(shuffle)[grey].astype(np.int16) - 100,
        syntax,
        ModalityLUTSequence=table(shuffle + 500, -100, 16),
        VOILUTSequence=table(np.linspace(0, 2**bits - 1, 256).round(), 500, declared),
    )
    assert_shows(read_scan(data), grey)


def test_a_table_of_65536_entries_and_one_of_packed_bytes(dicom, grey, assert_shows):
    for descriptor, entries, stored in (
        ([0, 0, 16], np.arange(2**16, dtype="<u2"), grey * np.uint16(257)),
        ([256, 0, 8], np.arange(256, dtype="u1"), grey),
    ):
        table = {"LUTDescriptor": ("US", descriptor), "LUTData": ("OW", entries[::-1].tobytes())}
        assert_shows(read_scan(dicom(stored, VOILUTSequence=[table])), 255 - grey)


def test_every_preset_is_kept_and_can_be_applied(dicom):
    scan = read_scan(
        dicom(
            RAMP,
            PhotometricInterpretation="MONOCHROME1",
            PixelPaddingValue=("US", 0),
            WindowCenter=[2048, 3],
            WindowWidth=[4096, 3],
            WindowCenterWidthExplanation="NORMAL",
            VOILUTSequence=[{"LUTDescriptor": ("US", [3, 1, 8]), "LUTData": ("US", [0, 51, 255])}],
        )
    )
    assert [window.name for window in scan.windows] == ["Table 1", "Normal", "Window 2"]
    assert list(scan.display[0, :5]) == [0, 255, 204, 0, 0]
    assert with_window(scan, scan.windows[0]).digest == scan.digest
    assert list(with_window(scan, scan.windows[2]).pixels[0, :5]) == [0, 1, 0.75, 0.25, 0]


def test_padding_is_black_and_not_valid(dicom, grey, twelve_bits, assert_shows):
    varying = 5000 + np.arange(128, dtype=np.uint16)
    for stored, padding, attributes in (
        (
            twelve_bits,
            varying,
            {"PixelPaddingValue": ("US", 5200), "PixelPaddingRangeLimit": ("US", 5000)},
        ),
        (twelve_bits.astype(np.int16), -2000, {"PixelPaddingValue": ("SS", -2000)}),
        (twelve_bits.astype(np.int16), -2000, {"PixelPaddingValue": ("US", 63536)}),
        (
            4096 - twelve_bits,
            0,
            {
                "PixelPaddingValue": ("US", 0),
                "PhotometricInterpretation": "MONOCHROME1",
                "WindowCenter": 2049,
                "WindowWidth": 4096,
            },
        ),
    ):
        scan = read_scan(dicom(np.where(grey > 0, stored, padding), **attributes))
        assert_shows(scan, grey)
        assert np.array_equal(scan.valid, grey > 0)


def test_functional_groups_apply_frame_by_frame(dicom, twelve_bits, grey, assert_shows):
    data = dicom(
        np.stack([twelve_bits, twelve_bits + 3000]),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        SharedFunctionalGroupsSequence=[
            {
                "PixelValueTransformationSequence": [
                    {"RescaleSlope": 1, "RescaleIntercept": -1000}
                ],
                "FrameAnatomySequence": [{"FrameLaterality": "L"}],
            }
        ],
        PerFrameFunctionalGroupsSequence=[
            {
                "FrameVOILUTSequence": [{"WindowCenter": centre, "WindowWidth": 8191}],
                "PixelMeasuresSequence": [{"PixelSpacing": [size, size]}],
            }
            for centre, size in ((3095.5, 0.1), (6095.5, 0.11))
        ],
    )
    for frame, size in enumerate((0.1, 0.11)):
        scan = read_scan(data, frame=frame)
        assert_shows(scan, grey // 2, 1)
        assert scan.spacing_at().row_mm == size
        assert scan.tags.tomosynthesis
        assert scan.tags.laterality == "L"


def test_a_vendors_table_matches_its_own_sigmoid(real_data):
    scan = read_scan(real_data / "dicom" / "GH133.dcm")
    table, sigmoid = scan.windows[0], scan.windows[3]
    assert (table.function, sigmoid.function) == ("TABLE", "SIGMOID")
    assert np.abs(with_window(scan, sigmoid).pixels - scan.pixels).max() < 0.01
