"""The page's verdict, the JSON, the PDF and the DICOM report of one result say the same."""

import html
import io
import json
import re
import shutil
from dataclasses import replace

import highdicom as hd
import pandas as pd
import pytest

from breastfusion.cards import PREDICTIONS, models_root
from breastfusion.learning.thresholds import Thresholds
from breastfusion.records.cautions import Cautions
from breastfusion.reporting.exports import dicom_files
from breastfusion.reporting.pdf.report import report_pdf
from breastfusion.reporting.summary import Summary
from pages.components.review.verdict import verdict
from tests.handmade import dicom_source, result_of
from tests.reporting.test_report import words_of

SOURCE = dicom_source()


def on_page(result):
    return html.unescape(re.sub("<[^>]*>", "", verdict(Summary(result))))


def scoring(score, thresholds, members=None, **changes):
    result = result_of(SOURCE, **changes)
    finding = replace(
        result.findings[0],
        probability_malignant=score,
        suspicion=thresholds.suspicion(score),
        class_probabilities={"benign": 1 - score, "malignant": score},
        members=members or {"deep": score},
    )
    model = replace(result.model, thresholds=thresholds)
    return replace(result, model=model).with_findings([finding])


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_page_json_pdf_and_dicom_agree():
    result = scoring(
        0.7231,
        Thresholds(0.2, 0.7244),
        {"radiomics": 0.1, "deep": 0.9},
        cautions=Cautions(provenance="It is synthetic.", annotated=True),
        overruled="Unfamiliar.",
        prevalence=0.02,
    )
    fields = json.loads(json.dumps(result.to_dict()))
    report = hd.sr.srread(io.BytesIO(dicom_files(result, source=SOURCE)["sr"]))
    remarks = " ".join(each.TextValue for each in report.ContentSequence[-1].ContentSequence)
    page, pdf = on_page(result), words_of(report_pdf(result))

    assert (fields["suspicion"], fields["probability_malignant"]) == ("uncertain", 0.7231)
    assert len(fields["warnings"]) == 3
    outcome, _, basis, _ = Summary(result).meaning
    assert re.fullmatch(
        r"At hospitals that .* not seen, \d+ of \d+ with this answer were cancer\.", outcome
    )
    for words in (page, pdf, remarks):
        for said in (
            *("Intermediate suspicion", "72.3%", "from 72.4%", "members disagree", outcome, basis),
            *("prevalence of 2%: 8%", "Calibrated on", *fields["warnings"]),
        ):
            assert said in words

    axes, group = report.content.get_image_measurement_groups()
    numbers = [*axes.get_measurements(), *group.get_measurements()]
    assert [each.value for each in numbers] == [20, 19.2, 192, 72.31]
    assert "20.0 × 19.2 mm" in page and "20.0 × 19.2 mm" in pdf
    assert fields["findings"][0]["kind"] == group.finding_type.meaning.lower() == "lesion"
    assert "this lesion is malignant" in page and "this lesion is malignant" in pdf


@pytest.mark.parametrize(
    ("score", "shown", "threshold"),
    [
        (0.719, "Intermediate suspicion71.9%", "Higher: from 72.4%"),
        (0.72436, "Intermediate suspicion72.436%", "Higher: from 72.440%"),
        (0.1996, "Lower suspicion19.96%", "Lower: under 20.00%"),
        (0.7244, "Higher suspicion72%", "Higher: from 72%"),
        (0.71, "Intermediate suspicion71%", "Higher: from 72%"),
    ],
)
def test_a_score_under_a_threshold_never_reads_as_that_threshold(score, shown, threshold):
    page = on_page(scoring(score, Thresholds(0.2, 0.7244)))
    assert shown in page and threshold in page


def test_an_old_result_borrows_no_record_from_a_newer_model():
    result = result_of(SOURCE)
    shown = on_page(replace(result, model=replace(result.model, digest="0" * 64)))
    assert "has since been replaced" in shown
    assert "In testing" not in shown


@pytest.mark.parametrize(("modality", "outlined"), [("ultrasound", True), ("histology", False)])
def test_automatic_outlines_are_of_lesions_and_not_of_tissue(modality, outlined):
    basis = Summary(result_of(SOURCE, modality=modality)).meaning.basis
    assert "held-out images" in basis and ("automatic outlines" in basis) == outlined


def test_a_model_of_one_source_says_what_is_known_of_other_hospitals():
    """Without CDD-CESM, whose images are all cancers."""
    rows = pd.read_csv(models_root() / "mammogram" / PREDICTIONS, low_memory=False)
    rows = rows[
        (rows.source == "mini-MIAS") & (rows.outline == "automatic") & (rows.answer == "higher")
    ]
    meaning = Summary(result_of(SOURCE, modality="mammogram")).meaning
    assert meaning.outcome.startswith("In testing")
    assert f"not seen, {(rows.label == 'malignant').sum()} of {len(rows)} with" in meaning.elsewhere
