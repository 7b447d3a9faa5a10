import shutil

import numpy as np
import pandas as pd
import pytest

from breastfusion import analyze
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.cards import PREDICTIONS, models_root
from breastfusion.evaluation.chance import beats_chance
from breastfusion.imaging.reading import read_scan
from breastfusion.records.cautions import NO_SKILL
from breastfusion.reporting.benchmarks.models import next_step
from breastfusion.reporting.summary import Summary
from tests.model_folders import scored, write_model


def rows_of(benign, malignant, **where):
    return [
        scored(f"{label}{number}", label, score, **where)
        for label, scores in {"benign": benign, "malignant": malignant}.items()
        for number, score in enumerate(scores)
    ]


@pytest.mark.parametrize(
    ("patients", "shift", "skilled"),
    [(200, 0, False), (200, -0.3, False), (200, 0.1, True), (10, 0.1, False)],
)
def test_it_goes_by_the_interval_and_not_by_the_auc(patients, shift, skilled, tmp_path):
    scores = np.linspace(0.35, 0.75, patients)
    assert beats_chance(write_model(tmp_path, rows_of(scores, scores + shift))) == skilled


@pytest.mark.parametrize(("patients", "skilled"), [(1, False), (3, False), (4, True)])
def test_a_perfect_order_of_a_few_patients_may_be_luck(patients, skilled, tmp_path):
    rows = rows_of([0.1] * patients, [0.9] * patients)
    assert beats_chance(write_model(tmp_path, rows)) == skilled


def test_knowing_the_source_is_no_skill(tmp_path):
    rows = rows_of([0.1] * 90, [0.1] * 10, source="A") + rows_of([0.9] * 10, [0.9] * 90, source="B")
    assert not beats_chance(write_model(tmp_path, rows))


def test_a_model_at_chance_gives_no_verdict_but_can_be_measured(examples, tmp_path):
    folder = shutil.copytree(models_root() / "ultrasound", tmp_path / "guessing")
    rows = pd.read_csv(folder / PREDICTIONS, dtype=str)
    rows["ensemble"] = np.random.default_rng(1).random(len(rows))
    rows[rows.outline == "automatic"].to_csv(folder / PREDICTIONS, index=False)
    image = examples["ultrasound"].image
    usual = analyze(image)
    assert usual.suspicion in ("lower", "higher")

    result = analyze(image, model=folder)
    assert (result.status, result.reason) == ("refused", NO_SKILL)
    assert (result.suspicion, result.probability_malignant) == (None, None)
    assert "gives no verdict" in next_step(folder)

    forced = analyze(image, model=folder, force=True)
    assert (forced.status, forced.suspicion, forced.forced) == ("uncertain", "uncertain", True)
    assert forced.probability_malignant == usual.probability_malignant
    assert Summary(forced).headline == "No verdict"
    assert sum(NO_SKILL in warning for warning in forced.warnings) == 1

    measured = Analyzer(read_scan(image), Request(model=folder, measuring=True)).analyze()
    assert (measured.suspicion, measured.forced) == (usual.suspicion, False)
