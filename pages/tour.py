"""Real cases, one at a time: her call, the model's held-out answer and why, then the pathology."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.illustrations import with_heat
from breastfusion.analysis.readiness import model_parts
from breastfusion.analysis.review import Review
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan
from breastfusion.once import Memo
from breastfusion.reporting.tour import PICTURE_SIDE, Stop, Tour, model_outline, supplied_outline
from breastfusion.reporting.wording import MEMBERS_SEE, percent, spelled_out
from breastfusion.worklist.cases import public_patient
from pages.components import unsaved
from pages.components.access import is_demo
from pages.components.frame import header
from pages.components.markup import errors_shown, estimate, facts, figure, gallery, small
from pages.components.progress import awaited
from pages.components.readiness import offer_real_cases
from pages.components.review.case import open_listed
from pages.components.review.opening import offered_tours
from pages.components.viewer.component import Pane, viewer

CALLS = ("Benign", "Unsure", "Suspicious")


@dataclass
class Progress:
    at: int = 0
    # By the case's name.
    calls: dict[str, str] = field(default_factory=dict)
    revealed: set[str] = field(default_factory=set)


def show_no_cases() -> None:
    st.header("Guided tour", anchor=False)
    st.markdown(
        "Five real cases. For each you make your call, see the model's answer and why, and then "
        "see the pathology. The tour needs real cases, and there are none on this computer yet."
    )
    if not is_demo():
        offer_real_cases()
        st.caption(
            "If you have BUSI or another public data set, start the dashboard with `--data DIR`."
        )


def opened(stop: Stop) -> tuple[Scan, Review | None]:
    """The analysis is only for the heat map. It starts now, to be ready after her call."""
    can_analyse = not model_parts()[0].missing_megabytes

    def load() -> tuple[Scan, Review | None]:
        scan = load_scan(stop.case)
        request = Request(modality=stop.modality, public_patient=public_patient(stop.case))
        return scan, Review(scan, request) if can_analyse else None

    kept = st.session_state.setdefault("tour-cases", Memo(size=2))
    return kept.get((stop.case, can_analyse), load)


def choose_cases() -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.selectbox("Cases", tours, key=key, label_visibility="collapsed", width=260)
        st.button("Start again", type="tertiary", on_click=kept.pop, args=(place, None))
    st.html(small(tour.credit))


def ask_for_call(stop: Stop, progress: Progress) -> None:
    st.space()
    st.subheader(f"Case {progress.at + 1}: what is your call?", anchor=False)
    st.caption("The model's answer and the pathology stay hidden until you have made it.")
    with st.container(horizontal=True):
        for call in CALLS:
            st.button(call, on_click=progress.calls.update, args=({stop.case.name: call},))


def answer(tour: Tour, stop: Stop, call: str) -> str:
    body = why = ""
    if stop.probability is not None:
        body = estimate(percent(stop.probability), "of cancer")
        votes = {MEMBERS_SEE.get(name, name): percent(each) for name, each in stop.members.items()}
        why = small("The score combines these classifiers:") + facts(votes)
    if stop.descriptors:
        why += f"<p>Proposed descriptors: {escape(described(stop.descriptors.items()))}.</p>"
    return (
        f'<section class="bf-verdict bf-tour {escape(stop.row.answer)}" aria-label="Answer">'
        f"<div><header>You said: {call}. The model says</header><h2>{stop.headline}</h2>{body}"
        f"{small(tour.held_out)}</div><div>{why}</div></section>"
    )


def described(terms: Iterable[tuple[str, str]]) -> str:
    grouped: dict[str, list[str]] = {}
    for name, term in terms:
        grouped.setdefault(name, []).append(spelled_out(term))
    return "; ".join(f"{name} {', '.join(each)}" for name, each in grouped.items())


def diagnosis(stop: Stop) -> str:
    label, subtype = stop.outcome.label, stop.case.subtype
    return label.capitalize() + (f": {subtype}" if subtype and subtype != label else "")


def pathology(stop: Stop) -> str:
    case = stop.case
    said = [f"BI-RADS {case.birads.upper()}" if case.birads else "", described(case.descriptors)]
    notes = f"{case.source}, {case.name}. "
    notes += f"The radiologist reported: {'; '.join(filter(None, said))}. " * any(said)
    if case.label == "benign" and not case.subtype:
        notes += "The data set gives no tissue type, so this may rest on follow-up alone."
    return (
        '<section class="bf-verdict" aria-label="Pathology"><header>Pathology</header>'
        f"<h3>{escape(diagnosis(stop))}</h3>"
        f"<p><b>{stop.outcome.title}.</b> {escape(stop.how_often)}</p>{small(notes)}</section>"
    )


def show_pictures(
    slot: DeltaGenerator, stop: Stop, scan: Scan, review: Review | None, *, revealed: bool
) -> None:
    outline, truth = model_outline(stop, scan), supplied_outline(stop, scan) if revealed else None
    first = [] if outline is None else [figure(outline, "What the model scored")]
    last = [] if truth is None else [figure(truth, "The radiologist's mark")]
    with slot.container():
        st.html(gallery(first + last, kind="bf-tour-pictures"))
        if review is None:
            st.html(small("There is a heat map too, once the main models are downloaded."))
            return
        awaited(review.work, "Drawing the heat map")
    heat = []
    if (state := review.state) and state.result.findings:
        picture = with_heat(state.result, scan.pixels, Box.whole(scan.shape), PICTURE_SIDE)
        seen = "From the installed model, which was later trained on this case"
        heat = [figure(picture, "Heat map", seen * bool(state.result.training_overlap))]
    slot.html(gallery(first + heat + last, kind="bf-tour-pictures"))


def show_stop(tour: Tour, progress: Progress) -> None:
    stop = tour.stops[progress.at]
    name, (scan, review) = stop.case.name, opened(stop)
    left, right = st.columns([5, 6])
    with left:
        # Its name may give the diagnosis away.
        label = f"Case {progress.at + 1} of {len(tour.stops)}"
        pane = Pane(id=f"tour-{scan.digest}", scan=scan, label=label, spacings=scan.spacings)
        viewer([pane], key="tour-viewer")
    with right, st.container(gap="xsmall"):
        if name not in progress.calls:
            choose_cases()
            ask_for_call(stop, progress)
            return
        st.html(answer(tour, stop, progress.calls[name]))
        pictures, revealed = st.empty(), name in progress.revealed
        if revealed:
            st.html(pathology(stop))
            with st.container(horizontal=True):
                last = progress.at + 1 == len(tour.stops)
                onward, step = "See how you did" if last else "Next case", progress.at + 1
                st.button(onward, type="primary", on_click=setattr, args=(progress, "at", step))
                if st.button("Open in Case review"):
                    open_listed(stop.case)
                    st.switch_page("pages/case_review.py")
        else:
            reveal = progress.revealed.add
            st.button("Show the pathology", type="primary", on_click=reveal, args=(name,))
        show_pictures(pictures, stop, scan, review, revealed=revealed)


def show_summary(tour: Tour, progress: Progress) -> None:
    choose_cases()
    st.subheader("How you and the model did", anchor=False)
    rows = [("Case", "You", "The model", "Pathology", "How often that happens")]
    for number, stop in enumerate(tour.stops, start=1):
        score = "" if stop.probability is None else f", {percent(stop.probability)}"
        call, often = progress.calls.get(stop.case.name, "–"), stop.how_often
        often = f"{stop.outcome.title}. {often}"
        rows.append((str(number), call, stop.headline + score, diagnosis(stop), often))
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    st.html(f'<table class="bf-tour-summary"><tr>{"</tr><tr>".join(cells)}</tr></table>')
    st.markdown(
        "Each case has the median score among cases with that outcome. The tour shows the model's "
        "mistakes on purpose, so it is not a test of the model or of you."
    )
    st.page_link("pages/benchmarks.py", label="See all the test results in Benchmarks")


header("Guided tour", heading=False)
tours: dict[str, Tour] = {}
with errors_shown():
    tours = {tour.name: tour for tour in offered_tours()}
if not tours:
    show_no_cases()
    st.stop()

# Kept with her preferences, so that a reload in the middle of a talk loses nothing.
kept = unsaved.preferences()
if kept.get("tour") not in tours:
    kept.pop("tour", None)
key = unsaved.widget_key(kept, "tour", f"tour-{hash(tuple(tours))}", next(iter(tours)))
tour = tours[st.session_state[key]]
place = f"tour-{tour.source}"
progress = kept.setdefault(place, Progress())
with errors_shown():
    (show_stop if progress.at < len(tour.stops) else show_summary)(tour, progress)
