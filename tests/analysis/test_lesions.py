"""Lesions and specimens across a patient's images."""

import pytest

from breastfusion.analysis import patient as changes
from breastfusion.analysis.editing import Action, Edit
from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from tests.patients import around, exam_with, field, mammogram, ultrasound


def seen(exam):
    title = exam.hanging().title
    return [
        [title(each.view) + "?" * (each in lesion.proposed) for each in lesion.findings]
        for lesion in exam.patient().lesions
    ]


@pytest.fixture
def exam():
    """One mass in both views of the left breast, and a second near the nipple in one."""
    return exam_with(
        mammogram("L", "CC", around(80, 170), around(180, 250, 5)),
        mammogram("L", "MLO", around(105, 190)),
        mammogram("R", "MLO", around(105, 190)),
        ultrasound((60, 50, 140, 110)),
    )


def test_views_are_paired_within_a_breast_and_only_proposed(exam):
    assert seen(exam) == [["Left CC", "Left MLO?"], ["Right MLO"], ["Left ultrasound"], ["Left CC"]]
    pair = exam.patient().lesions[0]
    exam.change(changes.assess(pair, "BI-RADS 4B"))
    assert seen(exam)[0] == ["Left CC", "Left MLO?"]
    exam.change(changes.link(pair))
    assert seen(exam)[0] == ["Left CC", "Left MLO"]


@pytest.mark.parametrize("leaving", [0, 1])
def test_a_pair_that_she_parts_is_not_proposed_again_and_her_call_stays(exam, leaving):
    exam.change(changes.assess(exam.patient().lesions[0], "BI-RADS 4B"))
    pair = exam.patient().lesions[0]
    exam.change(changes.unlink(pair, pair.findings[leaving]))
    assert all(len(own) == 1 for own in seen(exam))
    [assessed] = [each for each in exam.patient().lesions if each.notes.assessment]
    assert (assessed.findings[0].view.id, assessed.letter) == (
        pair.findings[1 - leaving].view.id,
        "A",
    )


@pytest.mark.parametrize(("other", "said"), [(1, "different breasts"), (3, "the same image")])
def test_an_impossible_link_says_why(exam, other, said):
    lesions = exam.patient().lesions
    with pytest.raises(InputError, match=said):
        changes.link(lesions[0], lesions[other])


def test_measurements_are_absent_where_the_images_cannot_give_them(exam):
    pair, single, scan, _ = (lesion.measured for lesion in exam.patient().lesions)
    # 120 px back and 80 px up in CC, at 0.5 mm.
    assert pair["distance_mm"] == pytest.approx(75, abs=15)
    assert (pair["side"], pair["depth"], pair["change"]) == ("L", "middle", None)
    assert exam.patient().lesions[0].quadrant == "upper outer"
    assert single["position"] is None and single["depth"]
    assert scan["size_mm"] == 20 and not (scan["depth"] or scan["distance_mm"])
    [unscaled] = exam_with(mammogram("L", "CC", around(80, 170), scaled=False)).patient().lesions
    assert {name for name, value in unscaled.measured.items() if value} == {"side", "depth"}


def test_a_nipple_that_she_places_is_measured_from():
    exam = exam_with(mammogram("L", "CC", around(80, 170)))
    assert exam.patient().lesions[0].measured["distance_mm"] == pytest.approx(72, abs=3)
    exam.edit(exam.hanging().views[0], Edit(Action.NIPPLE, ((180, 170),)))
    assert exam.patient().lesions[0].measured["distance_mm"] == 50
    with pytest.raises(InputError, match="outside the breast"):
        exam.edit(exam.hanging().views[0], Edit(Action.NIPPLE, ((290, 170),)))


@pytest.mark.parametrize(("then", "change"), [(6, "larger"), (9, "stable"), (14, "smaller")])
def test_change_is_measured_against_the_same_view_of_a_prior(then, change):
    prior = mammogram("L", "CC", around(84, 174, then), date="20220228")
    exam = exam_with(mammogram("L", "CC", around(80, 170)), prior)
    [lesion] = exam.patient().lesions
    assert seen(exam) == [["Left CC", "Left CC, prior?"]]
    assert (lesion.change.word, lesion.change.days) == (change, 731)
    assert lesion.measured["size_mm"] == pytest.approx(10 * 2**0.5, abs=0.1)


def test_a_mark_that_a_prior_lacks_is_not_called_new():
    exam = exam_with(mammogram("L", "CC", around(80, 170)), mammogram("L", "CC", date="20220228"))
    assert exam.patient().lesions[0].measured["change"] is None


def test_her_entries_replace_the_measured_ones_until_she_clears_them(exam):
    lesion = exam.patient().lesions[0]
    exam.change(changes.enter(lesion, {"size_mm": 31.0, "depth": ""}))
    # Begun from the same look as the first.
    exam.change(changes.enter(lesion, {"position": "8 o'clock"}))
    now = exam.patient().lesions[0]
    assert (now.fact("size_mm"), now.fact("depth")) == ((31, True), (None, True))
    assert now.quadrant == "lower inner"
    exam.change(changes.enter(now, {"depth": None}))
    assert exam.patient().lesions[0].fact("depth") == ("middle", False)


def test_an_accepted_size_lapses_when_a_link_changes_it(exam):
    exam.accept(exam.patient().lesions[0])
    pair, _, scan, _ = exam.patient().lesions
    assert pair.fact("size_mm").confirmed
    exam.change(changes.link(pair, scan))
    linked = exam.patient().lesions[0]
    assert linked.fact("size_mm") == (20, False) and linked.fact("depth").confirmed


def test_all_that_she_said_outlasts_a_corrected_outline_and_an_undone_removal(exam):
    pair, _, scan, _ = exam.patient().lesions
    exam.change(changes.link(pair, scan))
    exam.accept(exam.patient().lesions[0])
    view = scan.findings[0].view
    exam.edit(view, Edit(Action.BOX, ((50, 45), (150, 120))))
    exam.wait()
    lesion = next(each for each in exam.patient().lesions if each.letter == "A")
    assert len(lesion.findings) == 3 and view.review.edited
    assert lesion.descriptors[Modality.ULTRASOUND][0].confirmed == "irregular"
    for action, images in ((Action.REMOVE, 2), (Action.UNDO, 3)):
        exam.edit(view, Edit(action))
        exam.wait()
        assert max(map(len, seen(exam))) == images


def test_a_specimens_fields_get_one_score_and_other_sides_and_folders_are_other_specimens():
    exam = exam_with(
        field("core/left a.png", 0.1, 0.1),
        field("core/left b.png", 0.95),
        field("core/right a.png", 0.1),
        field("excision/left a.png", 0.1),
    )
    core, *others = exam.patient().specimens
    assert [len(each.fields) for each in (core, *others)] == [2, 1, 1]
    assert core.answer.score > 0.7 and others[0].answer.score == pytest.approx(0.1)

    exam.change(changes.record_pathology(core, {"category": "B5b"}))
    exam.correct(core.fields[0], date="20240301")
    exam.change(changes.move_field(others[1].fields[0], core))
    core, right = exam.patient().specimens
    assert (len(core.fields), core.notes.pathology) == (3, {"category": "B5b"})
    assert not right.notes.pathology


def test_a_biopsy_follows_its_lesion_into_a_link_and_stays_in_its_breast():
    exam = exam_with(
        mammogram("L", "CC", around(80, 170)),
        mammogram("R", "CC", around(80, 170)),
        ultrasound((60, 50, 140, 110)),
        field("left.png", 0.2),
    )
    (mass, right, scan), [specimen] = exam.patient().lesions, exam.patient().specimens
    with pytest.raises(InputError, match="different breasts"):
        changes.biopsied(specimen, right)
    exam.change(changes.biopsied(specimen, scan))
    exam.change(changes.record_pathology(specimen, {"category": "B2"}))
    exam.change(changes.assess(mass, "BI-RADS 5"))
    assert exam.patient().specimens[0].concordance is None
    exam.change(changes.link(mass, scan))
    assert exam.patient().specimens[0].concordance == "discordant"
