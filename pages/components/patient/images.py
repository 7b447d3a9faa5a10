"""Each of a patient's images by itself: its verdict, its place, and the way to Case review."""

import math
from dataclasses import replace
from datetime import date
from functools import partial
from html import escape

import streamlit as st

from breastfusion.analysis import patient as changes
from breastfusion.analysis.patient import Patient
from breastfusion.analysis.view_position import SIDES, STANDARD_VIEWS
from breastfusion.analysis.views import View
from breastfusion.analysis.warming import WARM_UP
from breastfusion.imaging.reading import with_spacing
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.reporting.summary import Summary
from breastfusion.worklist.listing import Entry
from pages.components.exports import offer_outlines
from pages.components.fields import choice, field, number
from pages.components.markup import heading, notice, small
from pages.components.patient.opening import OpenPatient
from pages.components.patient.rows import rows_of
from pages.components.review.case import switch_to_image, switch_to_stored
from pages.components.review.settings import own_prevalences
from pages.components.review.verdict import offer_mask, verdict
from pages.components.worklist.shared import problem_kept, shared_store, shared_worker

_AT_ONCE = 12
_PLACES = {(place.side, place.projection): str(place) for place in STANDARD_VIEWS}


def show_verdict(opened: OpenPatient, patient: Patient, view: View) -> None:
    shown = view.selection
    if shown.result is None or shown.state is None:
        return
    prevalence = own_prevalences().get(view.modality or "")
    summary = Summary(replace(shown.result, prevalence=prevalence), shown.state.selected)
    st.html(heading(f"The model on {patient.hanging.title(view)}") + verdict(summary))
    _offer_case_review(opened, view, key="chosen")
    if shown.findings:
        offer_mask("Download this image's mask", shown.result, "mask")
        offer_outlines(shown.result, key="outlines", look="tertiary")


def show_problems(opened: OpenPatient, patient: Patient) -> None:
    for view in patient.hanging.views:
        title, entry = patient.hanging.title(view), _entry(opened, view)
        problem = view.review.problem if view.review else None
        if problem or (entry and entry.status == "error"):
            st.html(notice(f"{title}: {problem or (entry and entry.reason)}", strong=True))
        if (view.review and view.review.can_retry) or (entry and entry.status == "error"):
            st.button("Try again", f"retry-{view.id}", on_click=_analyse, args=(opened, view))


def show_images(opened: OpenPatient, patient: Patient) -> None:
    views = [view for row in rows_of(patient.hanging).values() for view in row]
    pages = math.ceil(len(views) / _AT_ONCE)
    page = st.pagination(pages, key=f"patient-images-{pages}") if pages > 1 else 1
    for view in views[(page - 1) * _AT_ONCE :][:_AT_ONCE]:
        with st.container(
            key=f"file-{view.id}", horizontal=True, vertical_alignment="bottom", gap="xsmall"
        ):
            _show_image(opened, patient, view)


def _show_image(opened: OpenPatient, patient: Patient, view: View) -> None:
    correct = partial(opened.exam.correct, view)
    basis = f" · {view.positioning.basis}" if view.place else ""
    title = f"<b>{escape(patient.hanging.title(view))}</b>{basis}"
    st.html(f'<p class="bf-small bf-file">{title}<br>{escape(view.name)}</p>')
    if not opened.concealed:
        _choose_specimen(opened, patient, view)
    if view.paired:
        choice(
            "View",
            _PLACES,
            key=f"place-{view.id}",
            saved=view.place and tuple(view.place),
            save=lambda own: correct(
                side=own[0] if own else None, projection=own[1] if own else ""
            ),
            placeholder="Not placed",
            width=150,
        )
    else:
        save = lambda side: correct(side=side or "")  # noqa: E731
        choice("Side", SIDES, key=f"side-{view.id}", saved=view.side, save=save, width=150)
    field(
        st.date_input,
        "Date",
        key=f"date-{view.id}",
        saved=date.fromisoformat(view.date) if view.date else None,
        save=lambda day: correct(date=f"{day:%Y%m%d}" if day else ""),
        min_value=date(1900, 1, 1),
        max_value="today",
        format="YYYY-MM-DD",
        width=170,
    )
    typed = view.image.spacings
    own = view.image.scan.spacing_at()
    number(
        "Pixel size (mm)",
        key=f"scale-{view.id}",
        saved=typed[0].column_mm if typed else None,
        save=lambda mm: view.image.rescale(with_spacing(view.scan, mm, mm).spacings if mm else ()),
        most=10,
        placeholder=f"{own.column_mm:.3g}" if own else "",
        width=110,
    )
    with st.popover("More", key=f"more-{view.id}"):
        _show_more(opened, patient, view)
    _offer_case_review(opened, view, key=view.id)


def _choose_specimen(opened: OpenPatient, patient: Patient, view: View) -> None:
    specimens = {each.id: each for each in patient.specimens}
    own = next((each.id for each in patient.specimens if view in each.fields), None)

    def save(key: str) -> None:
        to = specimens.get(key)
        opened.exam.change(changes.move_field(view, to) if to else changes.add_specimen(view))

    if own:
        names = {key: each.name for key, each in specimens.items()} | {"": "A new one"}
        choice(
            "Specimen",
            names,
            key=f"specimen-{view.id}",
            saved=own,
            save=save,
            clearable=False,
            width=140,
        )


def _show_more(opened: OpenPatient, patient: Patient, view: View) -> None:
    correct = partial(opened.exam.correct, view)
    prior = view in patient.hanging.priors
    field(st.toggle, "Prior", key=f"prior-{view.id}", saved=prior, save=lambda p: correct(prior=p))
    flips = {"mirrored": view.mirrored, "upside_down": view.upside_down}
    if view.place:
        mirror = lambda on: correct(**view.notes_for(**flips | {"mirrored": on}))  # noqa: E731
        field(st.toggle, "Mirrored", key=f"mirror-{view.id}", saved=view.mirrored, save=mirror)
    if view.paired:
        turn = lambda on: correct(**view.notes_for(**flips | {"upside_down": on}))  # noqa: E731
        field(st.toggle, "Upside down", key=f"turn-{view.id}", saved=view.upside_down, save=turn)
    if view.notes.nipple:
        back = problem_kept()(lambda: correct(nipple=None))
        st.button("Find the nipple again", key=f"nipple-{view.id}", on_click=back)
    if view.review and view.review.can_force:
        for modality in Modality:
            label = f"Analyse anyway, as {profile_of(modality).name}"
            key = f"force-{modality}-{view.id}"
            st.button(label, key, on_click=_analyse, args=(opened, view, modality))
    if len(patient.hanging.views) > 1 or not opened.stored:
        remove = problem_kept()(opened.remove)
        st.button(
            "Remove from this patient", key=f"drop-{view.id}", on_click=remove, args=(view.id,)
        )
        if opened.stored:
            st.html(small("The image stays in the worklist as a separate case."))


def _offer_case_review(opened: OpenPatient, view: View, *, key: str) -> None:
    entry = _entry(opened, view)
    if st.button("Open in Case review", key=f"open-{key}", disabled=not (entry or view.review)):
        if entry:
            switch_to_stored(entry.number)
        switch_to_image(opened.exam, view.image)


def _entry(opened: OpenPatient, view: View) -> Entry | None:
    return opened.stored.entries.get(view.id) if opened.stored else None


@problem_kept()
def _analyse(opened: OpenPatient, view: View, forced_as: Modality | None = None) -> None:
    WARM_UP.retry()
    force = bool(forced_as) or opened.exam.synthetic
    if entry := _entry(opened, view):
        shared_store().analyse_again(entry.number, force=force, modality=forced_as)
        shared_worker().wake()
    else:
        view.image.analyse(modality=forced_as, force=force)
