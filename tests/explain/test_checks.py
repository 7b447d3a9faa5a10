import numpy as np
import pandas as pd
import pytest

import breastfusion
from breastfusion.cards import EXPLANATIONS
from breastfusion.explain import checks
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box
from breastfusion.models.folder import load_model
from breastfusion.preprocessing.step import Step
from breastfusion.records.heat_map import HeatMap
from breastfusion.reporting.benchmarks.classifier import explanation_table

RAMP = np.tile(np.linspace(0, 1, 10, dtype=np.float32), (10, 1))


def test_the_hottest_fifth_is_deleted():
    picture = np.random.default_rng(0).random((100, 100), np.float32)
    model_input = ModelInput(Box(0, 0, 100, 100), (Step("", picture, {}),), np.ones_like(picture))
    changed = checks.deleted(model_input, RAMP).picture != picture
    assert changed[:, 80:].all()
    assert not changed[:, :80].any()


def test_an_empty_map_points_nowhere():
    lesion = np.zeros((50, 50), bool)
    lesion[:, 25:] = lesion[0, 0] = True
    assert checks.peak_lies_in(HeatMap(Box(0, 0, 50, 50), RAMP), lesion)
    assert not checks.peak_lies_in(HeatMap(Box(0, 0, 20, 50), RAMP), lesion)
    assert not checks.peak_lies_in(HeatMap(Box(0, 0, 50, 50), 0 * RAMP), lesion)


def test_shuffled_weights_change_the_map_and_are_put_back(phantom_files):
    image, mask = phantom_files["ultrasound"]
    finding = breastfusion.analyze(image, modality="ultrasound", mask=mask, force=True).findings[0]
    model = load_model("ultrasound")
    before, _ = checks.score_and_map(model, finding.model_input)
    with checks.shuffled_backbone(model, np.random.default_rng(0)):
        _, shuffled = checks.score_and_map(model, finding.model_input)
    probability, restored = checks.score_and_map(model, finding.model_input)
    assert checks.likeness(finding.heat_map, shuffled) < 0.7
    assert checks.likeness(finding.heat_map, restored) > 0.999
    assert probability == pytest.approx(before, rel=1e-4)


def test_the_table_counts_an_image_with_no_map_as_a_miss(tmp_path):
    found = {"before": 0.8, "hottest deleted": 0.5, "other part deleted": 0.7, "likeness": 0.1}
    rows = [{"patient": "a", "peak": True} | found, {"patient": "b", "peak": False}]
    pd.DataFrame(rows).assign(source="own").to_csv(tmp_path / EXPLANATIONS)
    table = [(row["Images"], row["Result"].value) for row in explanation_table(tmp_path).rows]
    np.testing.assert_allclose(table, [(2, 0.5), (1, 0.3), (1, 0.1), (1, 0.1)])
