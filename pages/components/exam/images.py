"""The exam in the viewer."""

from itertools import product

import streamlit as st

from breastfusion.analysis.exam import Exam, ExamView, Hanging
from breastfusion.analysis.view_position import STANDARD_VIEWS, Flip
from pages.components.viewer.component import Pane, new_edits, viewer

_VIEWER = "exam-viewer"
_PAIR = "exam-pair"


def take_edits(exam: Exam, hanging: Hanging) -> None:
    # A stroke is flipped back as its pane was flipped when it was drawn.
    panes = {
        _pane_id(view, flip): (view, flip)
        for view in hanging.views
        for flip in (Flip(view.scan.shape, *ways) for ways in product((False, True), repeat=2))
    }
    for pane, edit in new_edits(_VIEWER):
        if pane in panes:
            view, flip = panes[pane]
            exam.edit(view, flip.edit(edit))


def choose_pair(hanging: Hanging) -> str:
    """One pair by itself is drawn twice as large."""
    if len({place.projection for place in hanging.hung}) < 2:
        return "All"
    options = ("All", "CC", "MLO")
    pair = st.segmented_control(
        "Show", options, default="All", key=_PAIR, required=True, width="stretch"
    )
    return pair or "All"


def bring_into_sight(view: ExamView) -> None:
    if st.session_state.get(_PAIR, "All") not in ("All", view.place and view.place.projection):
        st.session_state[_PAIR] = "All"


def show_images(exam: Exam, hanging: Hanging, chosen: ExamView | None, pair: str) -> None:
    # While files are being read, every place is kept open, so that no image jumps.
    present = {place.projection for place in (STANDARD_VIEWS if exam.reading else hanging.hung)}
    cells: list[Pane | str] = []
    for place in STANDARD_VIEWS:
        if place.projection in present and pair in ("All", place.projection):
            view = hanging.hung.get(place)
            gap = "Reading the files" if exam.reading else f"{place} is missing"
            cells.append(_pane(hanging, view, chosen=view is chosen) if view else gap)
    for view in hanging.spare:
        if pair == "All" or (view.place and view.place.projection == pair):
            # A repeat keeps to its breast's column.
            if view.place and len(cells) % 2 != STANDARD_VIEWS.index(view.place) % 2:
                cells.append("")
            cells.append(_pane(hanging, view, chosen=view is chosen))
    viewer(cells, key=_VIEWER, columns=min(len(cells), 2), linked=True)


def _pane(hanging: Hanging, view: ExamView, *, chosen: bool) -> Pane:
    review, flip = view.review, view.flip
    busy, state = not review.work.done(), review.state
    findings = view.findings
    remarks = {
        "mirrored": flip.across,
        "upside down": flip.down,
        "analysing": busy and state is None,
        "not analysed": view.refused or (not busy and state is None),
        "forced": state is not None and state.result.forced,
    }
    return Pane(
        id=_pane_id(view, flip),
        scan=view.shown,
        label=hanging.title(view),
        projection=view.name,
        remark=", ".join(word for word, holds in remarks.items() if holds).capitalize(),
        align="centre" if view.place is None else "right" if view.place.side == "R" else "left",
        findings=[flip.finding(finding) for finding in findings],
        selected=state.selected if chosen and state and findings else None,
        editable=state is not None and not view.refused,
        can_undo=review.can_undo,
        can_reset=review.edited,
        busy=busy,
    )


def _pane_id(view: ExamView, flip: Flip) -> str:
    return f"{view.id}-{flip.across:d}{flip.down:d}"
