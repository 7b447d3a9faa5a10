from dataclasses import dataclass, replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from breastfusion.features.extraction import measure_resumably
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.step import Step


@dataclass(frozen=True)
class Mean:
    def __call__(self, model_inputs):
        return [Measurements({}, {"mean": each.picture.mean(axis=0)}) for each in model_inputs]


@dataclass(frozen=True)
class Copy:
    cacheable = False

    def __call__(self, model_inputs):
        return [Measurements({}, {"copy": each.picture}) for each in model_inputs]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))


def noise(seed):
    picture = np.random.default_rng(seed).random((32, 32), np.float32)
    return ModelInput(Box(0, 0, 32, 32), (Step("Noise", picture, {}),), np.ones_like(picture))


def test_a_block_that_is_the_picture_stays_off_the_disk(tmp_path):
    model_input = noise(0)
    for _ in ("measured", "resumed"):
        [measured] = measure_resumably([model_input], [Mean(), Copy()], radiomics=False)
        assert list(measured.blocks) == ["copy", "mean"]
        np.testing.assert_array_equal(measured.blocks["copy"], model_input.picture)
    [entry] = tmp_path.rglob("features/*")
    assert set(load_file(entry)) == {"radiomics", "mean"}


def test_the_close_up_is_part_of_the_key():
    model_inputs = [replace(noise(0), close_up=noise(seed)) for seed in (1, 2)]
    one, other = measure_resumably(model_inputs, [], radiomics=True)
    assert one.radiomics["original_firstorder_Mean"] != other.radiomics["original_firstorder_Mean"]
