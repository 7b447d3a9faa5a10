"""A patient's images in the viewer: mammograms back to back, and a row for each other kind."""

import math
from collections.abc import Collection

import streamlit as st

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.patient import Patient
from breastfusion.analysis.view_position import STANDARD_VIEWS, ViewPosition
from breastfusion.analysis.views import View
from breastfusion.errors import ConflictError
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.records.kinds import FindingKind
from pages.components.viewer.component import Pane, new_edits, viewer
from pages.components.worklist.shared import problem_kept

PAIR = "patient-pair"
# Short of the screen, so that the next row's heading shows.
_FIRST_HEIGHT = "max(27rem, 100vh - 15rem)"
_ROW_HEIGHT_REM, _COLUMNS, _AT_ONCE = 18, 3, 6
_HUNG, _SPARE, _OTHER = "Mammography", "Further mammograms", "Other images"
_OUTDATED = "This image was changed in another tab, so your change was not saved."
_UNPAIRED = {profile_of(each).title: each for each in Modality if not profile_of(each).paired}


def rows_of(hanging: Hanging) -> dict[str, list[View]]:
    rows = {
        _HUNG: [view for view in hanging.views if view.paired and view not in hanging.spare],
        _SPARE: hanging.spare,
        **{title: hanging.of_modality(modality) for title, modality in _UNPAIRED.items()},
        _OTHER: hanging.of_modality(None),
    }
    return {title: views for title, views in rows.items() if views}


def anchor_of(title: str) -> str:
    return "to-" + "-".join(title.lower().split())


def take_edits(exam: Exam, outdated: Collection[str]) -> None:
    """`outdated` are the images whose findings she may not have seen as they are now."""
    panes = {view.id: view for view in exam.hanging().views}
    for title in (_HUNG, _SPARE, *_UNPAIRED, _OTHER):
        for pane, edit in new_edits(_key(title)):
            if view := panes.get(pane.rpartition("-")[0]):
                with problem_kept():
                    if view.id in outdated:
                        raise ConflictError(_OUTDATED)
                    exam.edit(view, edit)


def show_rows(patient: Patient, chosen: View | None, *, reading: bool) -> None:
    for place, (title, views) in enumerate(rows_of(patient.hanging).items()):
        with st.container(key=f"row-{anchor_of(title)}", gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", key=f"head-{title}"):
                st.subheader(title, anchor=anchor_of(title), width="content")
                if title == _HUNG:
                    cells, columns = _hung(patient, chosen, reading=reading)
                else:
                    shown = _page_of(views, title, chosen)
                    cells = [_pane(patient, view, chosen) for view in shown]
                    columns = min(len(cells), _COLUMNS)
            rem = 2.5 + _ROW_HEIGHT_REM * math.ceil(len(cells) / columns)
            height = f"{rem}rem" if place else _FIRST_HEIGHT
            viewer(cells, key=_key(title), columns=columns, linked=title == _HUNG, height=height)


def _hung(patient: Patient, chosen: View | None, *, reading: bool) -> tuple[list[Pane | str], int]:
    """Each prior hangs on the outer side of its present view."""
    hanging, pair, priors = patient.hanging, "All", {}
    places = [*hanging.hung, *(p for own in hanging.hung_priors.values() for p in own)]
    # While files are being read, every place is kept open, so that no image jumps.
    present = {place.projection for place in (STANDARD_VIEWS if reading else places)}
    if len({place.projection for place in places}) > 1:
        options = ("All", "CC", "MLO")
        st.session_state.setdefault(PAIR, pair)
        look = {"key": PAIR, "required": True, "label_visibility": "collapsed"}
        pair = st.segmented_control("Show", options, **look) or pair  # type: ignore[call-overload]
    if hanging.hung_priors:
        dates = {day: f"Prior {shown_date(day)}".strip() for day in hanging.hung_priors}
        day = st.selectbox(
            "Prior",
            [*dates, None],
            format_func=lambda each: "No prior" if each is None else dates[each],
            key=f"patient-prior-{'-'.join(dates)}",
            label_visibility="collapsed",
            width=170,
        )
        priors = {} if day is None else hanging.hung_priors[day]

    def cell(views: dict[ViewPosition, View], place: ViewPosition, gap: str) -> Pane | str:
        if place in views:
            return _pane(patient, views[place], chosen)
        return "Reading the files" if reading else gap

    cells: list[Pane | str] = []
    for place in STANDARD_VIEWS:
        if place.projection in present and pair in ("All", place.projection):
            own = [cell(hanging.hung, place, f"{place} is missing")]
            own += [cell(priors, place, "No prior")] * bool(priors)
            cells += own[:: -1 if place.side == "R" else 1]
    return cells, 4 if priors else 2


def _page_of(views: list[View], title: str, chosen: View | None) -> list[View]:
    """It turns to the image that she chooses in the list."""
    pages, key, state = math.ceil(len(views) / _AT_ONCE), f"page-{title}", st.session_state
    if pages == 1:
        return views
    if chosen in views and state.get(f"{key}-for") != chosen.id:
        state[key], state[f"{key}-for"] = views.index(chosen) // _AT_ONCE + 1, chosen.id
    state[key] = min(state.get(key, 1), pages)
    return views[(st.pagination(pages, key=key) - 1) * _AT_ONCE :][:_AT_ONCE]


def _pane(patient: Patient, view: View, chosen: View | None) -> Pane:
    is_chosen, view = view is chosen, view.selection
    review, result = view.review, view.result
    busy, marked = bool(review and not review.work.done()), result.marked if result else ()
    remarks = {
        "mirrored": view.mirrored,
        "upside down": view.upside_down,
        "analysing": busy and result is None,
        "not analysed": view.refused or bool(review and not busy and result is None),
        "forced": result is not None and result.forced,
    }
    lesions = [patient.lesion_at(view, index) for index in range(len(marked))]
    nipple = view.landmarks and view.facing.transform.inverse.point(view.landmarks.nipple)
    return Pane(
        # Rulers do not outlast a flip.
        id=f"{view.id}-{view.mirrored:d}{view.upside_down:d}",
        scan=view.filed,
        presentation=view.shown,
        label=patient.hanging.title(view),
        projection="",
        date=shown_date(view.date),
        spacings=view.image.spacings or None,
        remark=", ".join(word for word, holds in remarks.items() if holds).capitalize(),
        align="centre" if view.place is None else "right" if view.place.side == "R" else "left",
        findings=marked,
        names=[lesion.letter if lesion else "" for lesion in lesions],
        selected=view.state.selected if is_chosen and view.state and marked else None,
        tiled=len(marked) > 1 and marked[0].kind is FindingKind.TILE,
        review=review,
        busy=busy,
        choosable=not is_chosen and result is not None,
        nipple=(nipple or ()) if view.place and result and not view.refused else None,
    )


def _key(title: str) -> str:
    return f"viewer-{anchor_of(title)}"
