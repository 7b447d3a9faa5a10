import re
from dataclasses import replace

from breastfusion.analysis.review import State
from breastfusion.reporting import evidence
from pages.components.review.verdict import verdict
from tests.handmade import dicom_source, result_of


def words(result):
    return re.sub("<[^>]*>", "", verdict(State(result), result.scan))


def test_it_quotes_the_record_that_the_report_does():
    result = result_of(dicom_source())
    outcome, *_, basis = evidence.meaning(result)
    assert outcome in words(result)
    assert basis.removeprefix("The test had ") in words(result)


def test_an_old_result_borrows_no_record_from_a_newer_model():
    result = result_of(dicom_source())
    shown = words(replace(result, model=replace(result.model, digest="0" * 64)))
    assert "has since been replaced" in shown
    assert "In testing" not in shown
