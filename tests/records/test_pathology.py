import re

from breastfusion.locations import resource_root
from breastfusion.records.calls import BI_RADS
from breastfusion.records.pathology import CATEGORIES, concordance


def test_the_rule_is_the_one_in_the_manual():
    manual = (resource_root() / "docs/patient.md").read_text("utf-8")
    rows = re.findall(r"^\| ([\dABC, ]+) \|((?: (?:Con|Dis|To ).*?\|){5})$", manual, re.MULTILINE)
    stated = {
        f"BI-RADS {step}": [cell.strip().lower() for cell in cells.split("|")]
        for steps, cells in rows
        for step in steps.split(", ")
    }
    assert set(stated) == set(BI_RADS) - {"BI-RADS 0"}
    for assessment, cells in stated.items():
        for category in CATEGORIES:
            assert concordance(assessment, category) == cells[int(category[1]) - 1]


def test_nothing_is_said_without_both_categories():
    assert {
        concordance(*pair) for pair in (("BI-RADS 0", "B5b"), (None, "B2"), ("BI-RADS 5", None))
    } == {None}
