import json

import msgspec
import numpy as np
import pytest

from breastfusion import analyze
from breastfusion.cards import folder_digest, known_models, models_root, read_card
from breastfusion.cohorts.recalibration import Recalibrated
from breastfusion.cohorts.scoring import Score
from breastfusion.cohorts.validation import Validated
from breastfusion.errors import InputError
from breastfusion.evaluation.classifier import read_classifier
from breastfusion.reporting.benchmarks.local_cases import local_cases_table
from breastfusion.reporting.benchmarks.models import model_tables
from breastfusion.reporting.summary import Summary
from tests.own_cohorts import checked, likely, scored, study


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Of 11 patients with cancer."""
    return checked(study(tmp_path_factory.mktemp("study")))


def site_of(cohort, sensitivity=0.9, **how):
    # They run high here.
    scores = scored(cohort, likely(cohort) ** 0.3, **how)
    return Recalibrated(cohort, Validated.of(cohort, scores), sensitivity)


def test_it_says_when_there_are_too_few_cancers(cohort):
    [told] = site_of(cohort, 0.95).limits()
    assert told.startswith("Too few cancers to set") and "takes 19 patients" in told
    assert site_of(cohort, 0.95).aim is None
    [told] = site_of(cohort, 0.9).limits()
    assert told.startswith("Too few cancers to be sure") and "at least 29" in told
    assert "made the probabilities better" in site_of(cohort).verdict()

    unfound = {row: Score() for row in (0, 6, 12)}
    assert "No threshold reaches" in [*site_of(cohort, special=unfound).limits()][-1]
    with pytest.raises(InputError, match="too few cancers to recalibrate on"):
        site_of(cohort, special={row: Score(left_out="refused") for row in range(9, 40)})


@pytest.mark.parametrize("base", ["ultrasound", "mammogram", "histology"])
def test_the_new_model_gives_the_old_ones_answer_through_the_line(
    cohort, base, phantom_files, tmp_path
):
    site, folder = site_of(cohort), models_root() / base
    own = {"folder": str(folder), "digest": folder_digest(folder), "card": read_card(folder)}
    before = Validated(msgspec.structs.replace(site.before.model, **own), site.before.rows)
    site = Recalibrated(cohort, before, 0.9)
    site.write(tmp_path / "our-site")

    old, new = (analyze(phantom_files[base][0], model=m, force=True) for m in (base, "our-site"))
    moved = site.fitted.line.of_probability(np.array([each.score for each in old.findings]))
    assert [each.score for each in new.findings] == pytest.approx(moved)
    if len(old.findings) == 1 or base == "mammogram":
        expected = site.fitted.line.of_probability(np.array(old.probability_malignant))
        assert new.probability_malignant == pytest.approx(expected)
    assert new.probability_malignant < old.probability_malignant
    assert new.model.thresholds == site.fitted.thresholds
    summary = Summary(new)
    assert summary.calibration == "Calibrated on 40 images from one site (cancer prevalence 35%)."
    assert "40 held-out images from 32 patients" in summary.meaning.basis
    assert sum("probabilities hold for" in each for each in summary.limits) == 1

    assert known_models()["our-site"] == tmp_path / "our-site"
    assert model_tables(tmp_path / "our-site")[0].rows[0]["Images"] == 40
    for path in (tmp_path / "our-site").iterdir():
        assert b"Doe " not in path.read_bytes() and b"MRN1" not in path.read_bytes()
    learned = json.loads((tmp_path / "our-site/fingerprints.json").read_text())
    assert len(learned) == 40 + len(json.loads((folder / "fingerprints.json").read_text()))


def test_no_other_model_is_overwritten(cohort, tmp_path):
    with pytest.raises(InputError, match="holds a model that would be lost"):
        site_of(cohort).write(models_root() / "ultrasound")
    for sensitivity in 0.9, 0.8:
        site_of(cohort, sensitivity).write(tmp_path / "ours")
    assert read_card(tmp_path / "ours").recalibration.sensitivity == 0.8


@pytest.mark.slow
def test_the_manual_has_the_number_of_patients_that_it_takes():
    table = local_cases_table(read_classifier(models_root() / "ultrasound"))
    rows = table.markdown().split("\n\n")[1]
    assert rows in (models_root().parent / "docs/cohort.md").read_text("utf-8")
