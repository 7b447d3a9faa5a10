import math
import sys

import numpy as np
import pytest

from breastfusion.errors import InputError, MissingExtraError, RegionTooSmallError
from breastfusion.features.radiomics import reference
from breastfusion.features.radiomics.settings import RadiomicsSettings

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 24)).astype(np.uint8)
WHOLE = np.ones(IMAGE.shape, bool)


def test_whole_image_quietly(pyradiomics, capfd):
    features = reference.extract(IMAGE, WHOLE, spacing=(0.5, 3))
    assert features["original_shape2D_PixelSurface"] == 10 * 72
    assert features["original_shape2D_Elongation"] == pytest.approx(10 / 72, rel=0.01)
    assert features["original_firstorder_Mean"] == pytest.approx(IMAGE.mean())
    assert capfd.readouterr() == ("", "")


def test_cross_check(pyradiomics):
    check = reference.cross_check(IMAGE, IMAGE > 40, RadiomicsSettings(image_types=["Original"]))
    assert check.compared == check.agreeing == 102
    assert check.worst_difference < 1e-6


def test_cross_check_finds_disagreements():
    ours = {"same": 5.0, "noise": 1e-9, "off": 101.0}
    check = reference.CrossCheck.between(ours, {"same": 5.0, "noise": -1e-9, "off": 100.0})
    assert (check.compared, check.agreeing, check.worst_name) == (3, 2, "off")
    assert check.worst_difference == pytest.approx(0.01)
    check = reference.CrossCheck.between(ours, {"same": math.nan, "off": 101.0})
    assert (check.agreeing, check.worst_difference) == (1, math.inf)


def test_parameter_file_with_its_own_label_and_a_whole_bin_width(pyradiomics):
    parameters = reference.read_parameters(
        b"\xef\xbb\xbfsetting:\r\n  binWidth: 25\r\n  label: 7\r\n"
        b"imageType:\r\n  Original: {}\r\nfeatureClass:\r\n  firstorder: [Uniformity]\r\n"
    )
    shares = np.bincount(IMAGE.ravel() // 25) / IMAGE.size
    assert reference.extract_with_parameters(IMAGE, WHOLE, parameters) == {
        "original_firstorder_Uniformity": pytest.approx(shares @ shares)
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no sections"),
        (b"setting: [", "not plain YAML or JSON"),
        (b"\x89PNG\r\n", "not plain YAML or JSON"),
        (b"setting: {binWith: 3}", "binWith"),
        (b"imageType: {Gabor: {}}", "Gabor"),
        (b"featureClass: {glcm: [Wobble]}", "Wobble"),
    ],
)
def test_bad_parameter_file(pyradiomics, content, message):
    with pytest.raises(InputError, match=message):
        reference.read_parameters(content)


def test_missing_parameter_file(pyradiomics, tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        reference.read_parameters(tmp_path / "absent.yaml")


def test_failure_inside_pyradiomics_is_a_sentence(pyradiomics):
    with pytest.raises(InputError, match=r"could not measure.*too small"):
        reference.extract_with_parameters(IMAGE, IMAGE > 9, {"setting": {"minimumROISize": 9999}})


def test_small_region(pyradiomics):
    with pytest.raises(RegionTooSmallError, match="0 pixels"):
        reference.extract(IMAGE, ~WHOLE)


def test_missing_extra_says_how_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics", None)
    assert not reference.is_available()
    with pytest.raises(MissingExtraError, match="--extra pyradiomics"):
        reference.extract(IMAGE, WHOLE)
