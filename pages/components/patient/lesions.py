"""Beside the images: her lesions by breast, and all that is said of the chosen one."""

from concurrent.futures import wait
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from breastfusion.analysis import patient as changes
from breastfusion.analysis.breasts import BreastScore
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.lesions import FACTS, Lesion, ViewFinding, obstacle
from breastfusion.analysis.patient import Patient
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.views import View
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import BI_RADS
from breastfusion.records.result import Status
from breastfusion.reporting import patient as words
from breastfusion.reporting.summary import Summary, breast_meaning
from breastfusion.reporting.wording import HEADLINES, UNSCORED, percent
from pages.components.fields import choice, descriptor_fields, number, unconfirmed
from pages.components.markup import heading, small
from pages.components.patient.rows import PAIR
from pages.components.review.descriptors import choose_kind
from pages.components.worklist.shared import current_reader, problem_kept

ASSESSMENTS = {category: category for category in BI_RADS}
_HALF = 170
_LABELS = {
    "side": "Side",
    "size_mm": "Size (mm)",
    "position": "Position",
    "depth": "Depth",
    "distance_mm": "From the nipple (mm)",
    "change": "Since the prior",
}


def chosen_view(exam: Exam, patient: Patient) -> View | None:
    """The one that she last worked in, or else that of the most suspicious lesion."""
    views = [view for view in patient.hanging.views if view.id == exam.chosen]
    views += [lesion.findings[0].view for lesion in patient.lesions]
    return next((view for view in (*views, *patient.hanging.views) if view.result), None)


def chosen_lesion(patient: Patient, view: View | None) -> Lesion | None:
    shown = view.selection if view else None
    return patient.lesion_at(shown, shown.state.selected) if shown and shown.state else None


def show_lesions(exam: Exam, patient: Patient, chosen: Lesion | None) -> None:
    """The breast with the most suspicious lesion comes first."""
    hanging = patient.hanging
    views = [view for view in hanging.views if not _is_tissue(view)]
    for side in dict.fromkeys([*(lesion.side for lesion in patient.lesions), *SIDES, None]):
        lesions = [lesion for lesion in patient.lesions if lesion.side == side]
        own = [view for view in views if view.side == side]
        empty = [
            view
            for view in own
            if view.result and view not in hanging.priors
            if not (view.result.marked or view.result.elsewhere)
        ]
        if not (lesions or empty):
            continue
        title = heading(f"{SIDES[side]} breast" if side else "Side not stated")
        st.html(title + _both_views(hanging.breast_score(side) if side else None))
        with st.container(key=f"breast-{side}", gap=None):
            for lesion in lesions:
                _offer_lesion(exam, patient, lesion, chosen=lesion is chosen)
            for view in empty:
                st.html(_row(hanging.title(view), _nothing_in(view)))
    if views:
        st.html(small(words.SCOPE))


def show_lesion(exam: Exam, patient: Patient, lesion: Lesion, view: View) -> None:
    st.html(heading(words.title(lesion)))
    shown = view.selection
    with st.container(gap=None, key="findings"):
        for each in lesion.findings:
            chosen = each.view is view and each.in_frame.filed.frame == shown.filed.frame
            _offer_finding(exam, patient, lesion, each, chosen=chosen)
    if lesion.proposed:
        change = problem_kept()(lambda: exam.change(changes.link(lesion)))
        st.button("Confirm that these are one lesion", width="stretch", on_click=change)
    _offer_link(exam, patient, lesion)
    with st.container(horizontal=True, gap="xsmall"):
        assessment = lesion.notes.assessment
        choice(
            "Your assessment",
            ASSESSMENTS,
            key=f"assessment-{lesion.id}",
            saved=assessment and assessment.category,
            save=lambda own: exam.change(changes.assess(lesion, own, current_reader())),
            width=_HALF,
        )
        if view.review and shown.result and shown.state:
            summary = Summary(shown.result, shown.state.selected)
            choose_kind(view.review, summary, key=f"kind-{view.id}", width=_HALF)
        for name in FACTS:
            _fact_field(exam, lesion, name)
    if change_words := lesion.change and words.fact_words(lesion, "change", lesion.change.word):
        st.html(small(f"Measured: {change_words}."))
    # Only a mammogram has a nipple marker to measure from.
    rough = " Positions are approximate: check the nipple marker."
    st.html(
        small(
            "Grey entries are proposals."
            + rough * any(each.view.paired for each in lesion.findings)
        )
    )
    for modality, own in lesion.descriptors.items():
        st.html(heading(f"{profile_of(modality).title} descriptors"))
        save = partial(_describe, exam, lesion, modality)
        descriptor_fields(own, save, key=f"term-{lesion.id}-{modality}", width=_HALF)
    facts = (lesion.fact(name) for name in FACTS if name != "side")
    settled = not (
        lesion.proposed
        or any(fact.value is not None and not fact.confirmed for fact in facts)
        or any(map(unconfirmed, lesion.descriptors.values()))
    )

    @problem_kept()
    def accept() -> None:
        exam.accept(lesion)
        _saved(lesion)

    st.button("Accept the proposals", disabled=settled, width="stretch", on_click=accept)


def _offer_lesion(exam: Exam, patient: Patient, lesion: Lesion, *, chosen: bool) -> None:
    lead, assessment = lesion.findings[0], lesion.notes.assessment
    summary = Summary(lead.result, lead.index, alone=True)
    parts = [
        f"**{lesion.letter}**",
        words.kind_words(lesion),
        words.finding_answer(lead),
        f"in {len(lesion.findings)} images" if lesion.findings[1:] else _title(patient, lead),
        "same place marked in the other breast" if patient.is_symmetric(lesion) else None,
        f"**{assessment.category}**" if assessment else None,
    ]
    st.button(
        " · ".join(filter(None, parts)),
        key=f"mass-{summary.suspicion}-{lead.view.id}-{lead.place}",
        type="primary" if chosen else "secondary",
        width="stretch",
        on_click=_select,
        args=(exam, lead),
    )


def _offer_finding(
    exam: Exam, patient: Patient, lesion: Lesion, finding: ViewFinding, *, chosen: bool
) -> None:
    summary = Summary(finding.result, finding.index, alone=True)
    key = f"{finding.view.id}-{finding.place}"
    proposed = " · *proposed pair*" * (finding in lesion.proposed)
    with st.container(horizontal=True, gap="xsmall", wrap=False, vertical_alignment="center"):
        st.button(
            f"{_title(patient, finding)} · {words.finding_answer(finding)}{proposed}",
            key=f"seen-{summary.suspicion}-{key}",
            type="primary" if chosen else "secondary",
            width="stretch",
            on_click=_select,
            args=(exam, finding),
        )
        if lesion.findings[1:]:
            unlink = problem_kept()(lambda: exam.change(changes.unlink(lesion, finding)))
            st.button("Unlink", key=f"unlink-{key}", type="tertiary", on_click=unlink)
    for specimen in patient.specimens_from(lesion) if finding is lesion.findings[-1] else ():
        st.html(_row(specimen.name, words.pathology(specimen) or "No result recorded"))


def _offer_link(exam: Exam, patient: Patient, lesion: Lesion) -> None:
    lesions = {
        f"{other.name}: {', '.join(_title(patient, each) for each in other.findings)}": other
        for other in patient.lesions
        if not obstacle([*lesion.findings, *other.findings])
    }
    free = (each for each in patient.specimens if each.lesion is None)
    specimens = {each.name: each for each in free if each.may_be_from(lesion)}

    def save(name: str | None) -> None:
        if name in lesions:
            exam.change(changes.link(lesion, lesions[name]))
        elif name in specimens:
            exam.change(changes.biopsied(specimens[name], lesion))

    if names := {name: name for name in (*lesions, *specimens)}:
        look: dict[str, Any] = {"label_visibility": "collapsed"}
        look["placeholder"] = "Link another finding or a biopsy"
        choice("Link", names, key=f"link-{lesion.id}", saved=None, save=save, **look)


def _fact_field(exam: Exam, lesion: Lesion, name: str) -> None:
    measured, entered = lesion.measured[name], lesion.notes.entered.get(name)
    shown = f"{measured:g}" if isinstance(measured, float) else SIDES.get(str(measured), measured)
    options: dict[str, Any] = {
        "key": f"{name}-{lesion.id}",
        "saved": entered,
        "save": lambda value: exam.change(changes.enter(lesion, {name: value})),
        "placeholder": shown or "",
        "width": _HALF,
    }
    if choices := {each: SIDES.get(each, each) for each in FACTS[name]}:
        choice(_LABELS[name], choices | {"": "Leave out"}, **options)
    else:
        number(_LABELS[name], most=500, **options)


def _describe(exam: Exam, lesion: Lesion, modality: Modality, terms: dict[str, str | None]) -> None:
    exam.describe(lesion, modality, terms)
    _saved(lesion)


def _saved(lesion: Lesion) -> None:
    wait([each.view.review.work for each in lesion.findings if each.view.review])


def _select(exam: Exam, finding: ViewFinding) -> None:
    view = finding.view
    exam.edit(view, Edit(Action.SELECT, finding=finding.index, frame=finding.spot.frame))
    if view.place and st.session_state.get(PAIR, "All") not in ("All", view.place.projection):
        st.session_state[PAIR] = "All"


def _both_views(breast: BreastScore | None) -> str:
    if breast is None:
        return ""
    answer = f"{HEADLINES[breast.suspicion]}{' · forced' * breast.forced}"
    return (
        f'<p class="bf-both {breast.suspicion}">Both mammographic views · '
        f"<b>{escape(percent(breast.probability_malignant))}</b> · {answer}</p>"
    ) + small(
        "It weighs both views, so it can be lower than one mass's score. "
        + breast_meaning(breast.model, breast.suspicion)
    )


def _nothing_in(view: View) -> str:
    assert view.result is not None and view.review is not None
    if view.refused:
        return f"Not analysed. {view.result.reason}"
    nothing = "You removed every mark" if view.review.edited else UNSCORED[Status.NO_FINDING]
    return nothing + " · forced" * view.result.forced


def _is_tissue(view: View) -> bool:
    return bool(view.modality and profile_of(view.modality).tiled and not view.refused)


def _title(patient: Patient, finding: ViewFinding) -> str:
    return words.seen_on(patient.hanging, finding)


def _row(name: str, said: str) -> str:
    return f'<p class="bf-view"><b>{escape(name)}</b> · {escape(said)}</p>'
