from dataclasses import replace

import pytest

from breastfusion.errors import InputError
from breastfusion.records.kinds import FindingKind
from breastfusion.records.patient import Patient
from breastfusion.records.result import Result, Status
from tests.handmade import bare_finding


def image(*scores, kind=FindingKind.MASS):
    findings = (bare_finding(score, kind) for score in scores)
    return Result("", Status.OK, findings=tuple(findings))


CC, MLO, RIGHT = image(0.7, 0.1), image(0.9), image(0.3)
ULTRASOUND, BIOPSY = image(0.8, kind=FindingKind.LESION), image(0.95, 0.5, kind=FindingKind.TILE)
VIEW = image(0.6, kind=FindingKind.VIEW)
HER = Patient((CC, MLO, RIGHT, ULTRASOUND, BIOPSY, VIEW), {CC: "L", MLO: "L", RIGHT: "R"})


def listed(patient):
    return [(each.side, *(finding.score for finding in each.findings)) for each in patient.lesions]


def test_until_linked_each_mass_is_a_lesion_and_no_tile_or_view_is():
    assert listed(HER) == [("L", 0.9), (None, 0.8), ("L", 0.7), ("R", 0.3), ("L", 0.1)]


def test_links_join_up_across_modalities():
    linked = HER.link(CC.findings[0], MLO.findings[0]).link(
        ULTRASOUND.findings[0], BIOPSY.findings[0]
    )
    assert listed(linked)[:2] == [(None, 0.95, 0.8), ("L", 0.9, 0.7)]
    joined = linked.link(CC.findings[0], ULTRASOUND.findings[0])
    assert listed(joined) == [("L", 0.95, 0.9, 0.8, 0.7), ("R", 0.3), ("L", 0.1)]
    assert HER.links == ()


@pytest.mark.parametrize(
    ("other", "said"),
    [
        (MLO.findings[0], "two different findings"),
        (replace(MLO.findings[0]), "none of this patient's images"),
        (RIGHT.findings[0], "different breasts"),
        (VIEW.findings[0], "whole view"),
        # Through the link that is there already.
        (CC.findings[1], "one finding in each image"),
    ],
)
def test_an_impossible_link_says_why(other, said):
    with pytest.raises(InputError, match=said):
        HER.link(CC.findings[0], MLO.findings[0]).link(MLO.findings[0], other)
