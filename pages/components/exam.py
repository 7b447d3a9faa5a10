"""The Exam page's parts: its files, its views in the viewer, and its lesions by breast."""

from html import escape
from itertools import product

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.breasts import BreastScore
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.exam import SCREENING_MODEL, Exam, ExamView, Hanging, pooled
from breastfusion.analysis.view_position import SIDES, STANDARD_VIEWS, Flip
from breastfusion.analysis.warming import WARM_UP
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.result import Result
from breastfusion.reporting.summary import Summary, breast_meaning
from breastfusion.reporting.wording import HEADLINES, percent
from pages.components import unsaved
from pages.components.markup import errors_shown, notice, small
from pages.components.progress import awaited
from pages.components.review.verdict import offer_mask, verdict
from pages.components.uploads import uploader
from pages.components.viewer.component import Pane, new_edits, viewer

_CHOICES = {str(place): place for place in STANDARD_VIEWS} | {"Not placed": None}
_VIEWER = "exam-viewer"
_PAIR = "exam-pair"
_SCOPE = (
    "Only masses are scored. Calcifications and distortions were not assessed, and some masses "
    "are missed, so this list does not rule out cancer."
)
_NO_SCREENING = (
    "Its training set was no screening population: every film had a mass, and nearly half were "
    "cancer. A normal breast also scores far too high. These scores are not a woman's risk."
)
_POOLING = (
    f"By the model {SCREENING_MODEL}. A breast or the patient gets the mean of each member's "
    "highest view, which runs higher than one view does."
)


def current_exam() -> Exam | None:
    if exam := unsaved.current("exam"):
        unsaved.hold("exam", exam)
    return exam


def welcome() -> None:
    with st.container(key="welcome"):
        st.header("Review a mammographic exam", anchor=False)
        st.caption(
            "Up to four views of one patient: right and left, CC and MLO. They are placed by "
            "their DICOM headers or by names such as R-CC.png, and you can correct that."
        )
        with st.container(key="image"):
            uploader("Open the views", _receive, key="views", several=True)
        unsaved.offer_others("exam", _open)
        st.button("Try a synthetic pair", on_click=_open_sample)


def openers() -> None:
    """The same, for the sidebar."""
    st.button("New exam", width="stretch", on_click=_close)
    uploader("Add views of this patient", _receive, key="views", several=True)


def _receive(files: list[UploadedFile]) -> None:
    exam = unsaved.current("exam")
    # A real image must not be forced, nor hang beside a drawn one.
    if exam is None or exam.synthetic:
        exam = _open(Exam())
    exam.add((file.name, file.getvalue()) for file in files)


def _open_sample() -> None:
    left = next(each for each in PHANTOMS if each.modality is Modality.MAMMOGRAM).draw()[0]
    views = {"Synthetic R-MLO": left[:, ::-1], "Synthetic L-MLO": left}
    _open(Exam(synthetic=True)).add((name, png_bytes(each)) for name, each in views.items())


def _open(exam: Exam) -> Exam:
    _close()
    st.session_state["exam"] = exam
    return exam


def _close() -> None:
    exam = unsaved.current("exam")
    if exam and not exam.edited:
        exam.close()
    unsaved.leave("exam")


def show_file(exam: Exam, view: ExamView) -> None:
    basis = f" · {view.positioning.basis}" if view.place else ""
    st.html(f'<p class="bf-small bf-file"><b>{escape(view.name)}</b>{basis}</p>')
    flip, state = view.flip, st.session_state
    # Each key holds the present value, so that a widget follows a change made elsewhere.
    place, mirror = f"place-{view.id}-{view.place}", f"mirror-{view.id}-{view.place}-{flip.across}"
    turn = f"turn-{view.id}"
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        st.selectbox(
            f"Place of {_quoted(view.name)}",
            _CHOICES,
            list(_CHOICES.values()).index(view.place),
            key=place,
            on_change=lambda: view.put(_CHOICES[state[place]]),
            label_visibility="collapsed",
        )
        with st.popover("More", key=f"more-{view.id}"):
            st.toggle(
                "Mirrored",
                flip.across,
                key=mirror,
                on_change=lambda: view.mirror(state[mirror]),
                disabled=view.place is None,
            )
            st.toggle(
                "Upside down",
                flip.down,
                key=turn,
                on_change=lambda: setattr(view, "upside_down", state[turn]),
            )
            st.button("Remove the file", key=f"drop-{view.id}", on_click=exam.remove, args=(view,))


def ask_about_patients(exam: Exam, hanging: Hanging) -> None:
    st.subheader("Are these files from one patient?", anchor=False)
    words = f"Their {hanging.differing} give different patients, so they are not shown together."
    st.html(notice(words, strong=True))
    for patient, views in hanging.patients.items():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            unknown = " (patient not stated)" if patient == (None, None) else ""
            st.html(small(", ".join(view.name for view in views) + unknown))
            st.button(
                "Keep only these",
                key=f"keep-{views[0].id}",
                on_click=exam.remove,
                args=tuple(view for view in hanging.views if view not in views),
                disabled=exam.reading,
            )
    st.button(
        "They are one patient: show them together",
        on_click=exam.declare_one_patient,
        args=(tuple(hanging.patients),),
        disabled=exam.reading,
    )


def show_left_out(exam: Exam) -> None:
    reasons: dict[str, list[str]] = {}
    for name, reason in exam.left_out:
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        st.html(notice(f"Left out: {', '.join(names)}. {reason}", strong=True))
    if reasons:
        st.button("Dismiss", type="tertiary", on_click=exam.left_out.clear)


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
    remarks = {
        "mirrored": flip.across,
        "upside down": flip.down,
        "analysing": busy and state is None,
        "not analysed": view.review.refused or (not busy and state is None),
        "forced": state is not None and state.result.forced,
    }
    return Pane(
        id=_pane_id(view, flip),
        scan=view.shown,
        label=hanging.title(view),
        projection=view.name,
        remark=", ".join(word for word, holds in remarks.items() if holds).capitalize(),
        align="centre" if view.place is None else "right" if view.place.side == "R" else "left",
        findings=[flip.finding(finding) for finding in view.findings],
        selected=state.selected if chosen and state and view.findings else None,
        review=review,
        busy=busy,
    )


def _pane_id(view: ExamView, flip: Flip) -> str:
    return f"{view.id}-{flip.across:d}{flip.down:d}"


def show_findings(exam: Exam, hanging: Hanging, chosen: ExamView | None) -> None:
    """The findings of one lesion stand together."""
    st.html(small(_SCOPE))
    patient = hanging.patient
    for side, views in hanging.by_breast().items():
        title = _heading(f"{SIDES[side]} breast" if side else "Not placed")
        st.html(title + _both_views(hanging.breast_score(side) if side else None))
        with st.container(key=f"breast-{side}", gap=None):
            for lesion in patient.lesions:
                images = [patient.image_with(finding) for finding in lesion.findings]
                if hanging.results[images[0]] in views:
                    for image, finding in zip(images, lesion.findings, strict=True):
                        summary = Summary(image, image.findings.index(finding), alone=True)
                        _offer_finding(
                            exam, hanging, summary, chosen, linked=image is not images[0]
                        )
            for view in views:
                _show_status(hanging, view)
            for place in hanging.missing:
                if place.side == side and not exam.reading:
                    st.html(_row(place.projection, "Missing, so not assessed"))


def _both_views(breast: BreastScore | None) -> str:
    if breast is None:
        return ""
    answer = f"{HEADLINES[breast.suspicion]}{' · forced' * breast.forced}"
    return (
        f'<p class="bf-both {breast.suspicion}">Both views · '
        f"<b>{escape(percent(breast.probability_malignant))}</b> · {answer}</p>"
    ) + small(breast_meaning(breast.model, breast.suspicion))


def show_verdict(hanging: Hanging, view: ExamView) -> None:
    state = view.review.state
    if state is None:
        return
    title = hanging.title(view) if view.place else view.name
    summary = Summary(state.result, state.selected)
    of_one = summary.finding and not summary.is_pooled
    heading = f"{title}, {summary.name.lower()}" if of_one else title
    st.html(_heading(heading) + verdict(summary))
    if state.result.findings:
        name = f"{'-'.join(view.place or ('unplaced',))}-mask"
        offer_mask("Download this view's mask", state.result, name)
        st.html(small("Marks are not matched between views, so one mass may be listed twice."))


def _offer_finding(
    exam: Exam, hanging: Hanging, summary: Summary, chosen: ExamView | None, *, linked: bool
) -> None:
    view, index = hanging.results[summary.result], summary.selected
    selected = view is chosen and view.review.state and view.review.state.selected == index
    symmetric = hanging.is_symmetric(view, summary.result.findings[index])
    st.button(
        f"{'Also in ' * linked}{_brief(hanging, view)} · {summary.name.lower()} · "
        f"**{summary.probability}** · {summary.headline}{' · forced' * summary.result.forced}"
        + " · same place marked in the other breast"
        * symmetric,
        key=f"mass-{summary.suspicion}-{view.id}-{index}",
        type="primary" if selected else "secondary",
        width="stretch",
        on_click=_select,
        args=(exam, view, index),
    )


def _show_status(hanging: Hanging, view: ExamView) -> None:
    review, name = view.review, _brief(hanging, view) if view.place else view.name
    busy, state = not review.work.done(), review.state
    if state is None:
        st.html(_row(name, "Analysing" if busy else "Not analysed"))
    elif view.review.refused:
        st.html(_row(name, f"Not analysed. {state.result.reason}"))
        if review.can_force:
            st.button(
                "Analyse anyway", f"force-{view.id}", on_click=lambda: view.analyse(force=True)
            )
    elif not state.result.findings:
        words = "You removed every mark" if review.edited else "No mass marked"
        st.html(_row(name, words + " · forced" * state.result.forced))
    for warning in view.scan.warnings:
        st.html(_row(name, warning))
    if review.problem:
        st.html(notice(f"{name}: {review.problem}", strong=True))
        if review.can_retry:
            st.button("Try again", f"retry-{view.id}", on_click=_try_again, args=(view,))


def _brief(hanging: Hanging, view: ExamView) -> str:
    if view.place is None:
        return _quoted(view.name)
    return view.place.projection + " repeat" * (view in hanging.spare)


def _quoted(name: str) -> str:
    """As code, or a widget would read a file's name as Markdown."""
    return f"`{name.replace('`', '')}`"


def _heading(words: str) -> str:
    return f'<h4 class="bf-breast">{escape(words)}</h4>'


def _row(name: str, words: str) -> str:
    return f'<p class="bf-view"><b>{escape(name)}</b> · {escape(words)}</p>'


def _select(exam: Exam, view: ExamView, index: int) -> None:
    exam.edit(view, Edit(Action.SELECT, finding=index))
    if st.session_state.get(_PAIR, "All") not in ("All", view.place and view.place.projection):
        st.session_state[_PAIR] = "All"


def _try_again(view: ExamView) -> None:
    WARM_UP.retry()
    view.analyse(force=view.review.request.force)


@errors_shown()
def show_screening(hanging: Hanging) -> None:
    label = "View, breast and patient scores, by a published method"
    if not st.toggle(label, key="screening", persist_state="session"):
        return
    work = {view: view.screening() for view in [*hanging.hung.values(), *hanging.spare]}
    results = {view: awaited(each, "Scoring the whole views") for view, each in work.items()}
    rows = [_pooled_row("Patient", list(results.values()))]
    for side in (*SIDES, None):
        own = {view: result for view, result in results.items() if view.side == side}
        if side:
            rows.append(_pooled_row(f"{SIDES[side]} breast", list(own.values())))
        for view, result in own.items():
            words = _score(result.probability_malignant, [result]) or f"Not scored. {result.reason}"
            rows.append(_score_row(hanging.title(view) if side else view.name, words, "view"))
    scored = sum(bool(results[view].findings) for view in hanging.hung.values())
    partial = notice(f"Only {scored} of the four views were scored.") * (scored < 4)
    table = f'<table class="bf-screening">{"".join(rows)}</table>'
    st.html(notice(_NO_SCREENING, strong=True) + partial + table + small(_POOLING))


def _pooled_row(name: str, results: list[Result]) -> str:
    return _score_row(name, _score(pooled(results), results) or "Not scored", "pooled")


def _score(score: float | None, results: list[Result]) -> str:
    return "" if score is None else percent(score) + " · forced" * any(r.forced for r in results)


def _score_row(name: str, words: str, kind: str) -> str:
    return f'<tr class="{kind}"><th>{escape(name)}</th><td>{escape(words)}</td></tr>'
