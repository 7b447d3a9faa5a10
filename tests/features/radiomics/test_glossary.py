import numpy as np
import pytest

from breastfusion.errors import InputError
from breastfusion.features.radiomics.engine import extract
from breastfusion.features.radiomics.glossary import describe, split_name

WHOLE = np.ones((16, 16), bool)


def test_every_feature_has_its_own_plain_label():
    names = extract(np.random.default_rng(0).random((16, 16)), WHOLE)
    assert len({describe(name) for name in names}) == len(names)
    for name in names:
        image_type, feature_class, _ = split_name(name)
        assert feature_class not in describe(name)
        assert f"in the {image_type} image" not in describe(name)


def test_horizontal_detail_is_the_band_that_sees_horizontal_stripes():
    stripes = np.indices((16, 16))[0] % 2 * 100
    features = extract(stripes, WHOLE)
    bands = [f"wavelet-{band}_firstorder_Variance" for band in ("LH", "HL", "HH")]
    assert describe(max(bands, key=features.get)).endswith("in fine horizontal detail")


def test_labels():
    assert describe("original_shape2D_Sphericity") == "Roundness of the outline"
    assert describe("log-sigma-2-5-mm-3D_firstorder_Mean", unit="mm") == (
        "Mean brightness, after a blob (LoG) filter of 2.5 mm"
    )
    assert describe("wavelet2-LL_firstorder_StandardDeviation") == (
        "StandardDeviation (firstorder), in the wavelet2-LL image"
    )


def test_split_name():
    assert split_name("wavelet-LH_glcm_Idm") == ("wavelet-LH", "glcm", "Idm")
    with pytest.raises(InputError, match="three parts"):
        split_name("gabor_3")
