import json
from dataclasses import asdict

import pytest

from breastfusion.errors import InputError
from breastfusion.features.radiomics.settings import RadiomicsSettings


def test_parameters():
    settings = RadiomicsSettings(
        bin_width=25, image_types=("LoG", "Original"), log_sigmas=(2,), feature_classes=("glcm",)
    )
    assert json.dumps(settings.parameters()) == (
        '{"setting": {"binWidth": 25.0, "label": 1, "additionalInfo": false}, '
        '"imageType": {"LoG": {"sigma": [2.0]}, "Original": {}}, "featureClass": {"glcm": []}}'
    )


def test_default_is_32_bins():
    assert RadiomicsSettings() == RadiomicsSettings(bin_count=32)


@pytest.mark.parametrize("settings", [RadiomicsSettings(), RadiomicsSettings(bin_width=5)])
def test_settings_survive_json(settings):
    again = RadiomicsSettings(**json.loads(json.dumps(asdict(settings))))
    assert again == settings
    assert hash(again) == hash(settings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin_width": 25, "bin_count": 32}, "only one"),
        ({"bin_width": 0}, "above zero"),
        ({"bin_count": 0}, "whole number"),
        ({"bin_count": 2.5}, "whole number"),
        ({"image_types": ("Gabor",)}, "no image type named 'Gabor'"),
        ({"feature_classes": ()}, "No feature class"),
        ({"log_sigmas": (-1,)}, "above zero"),
        ({"log_sigmas": ()}, "needs a sigma"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        RadiomicsSettings(**options)
