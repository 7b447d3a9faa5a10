"""The same images through several models, lesion by lesion."""

from collections.abc import Iterable
from concurrent.futures import Future
from itertools import chain, islice
from typing import Any

import streamlit as st

from breastfusion.analysis.comparing import Compared
from breastfusion.analysis.readiness import model_parts
from breastfusion.records.result import Status
from breastfusion.reporting.comparison import readings_of
from breastfusion.reporting.summary import Summary
from pages.components import unsaved
from pages.components.access import is_demo
from pages.components.compare import below, side_by_side
from pages.components.compare.opened import (
    KIND,
    chosen_image,
    chosen_settings,
    current_comparison,
    open_comparison,
)
from pages.components.frame import header
from pages.components.markup import errors_shown, notice, small
from pages.components.progress import awaited
from pages.components.review.opening import sample_gallery


def finish(pending: Iterable[tuple[str, Future[Any]]]) -> None:
    """If there is any work, waits for it and starts the page again."""
    if [awaited(work, doing) for doing, work in pending]:
        st.rerun()


def point_to_cohort() -> None:
    if not is_demo():
        st.caption("To measure models on labelled images, use the Cohort page.")


def welcome() -> None:
    st.header("Compare models", anchor=False)
    st.markdown(
        "Add one or more images in the sidebar. Every model for that kind of image then gives its "
        "probability and heat map, side by side and lesion by lesion."
    )
    st.caption(
        "A file named `a_mask.png` is the mask of `a.png`. The images stay in memory, and are "
        "not stored."
    )
    _, published = model_parts()
    if missing := published.missing_megabytes:
        st.caption(f"The published methods download up to {missing:,} MB when first used.")
    point_to_cohort()
    unsaved.offer_others(KIND, open_comparison)
    sample_gallery(opened.add_phantom, opened.add_listed)


def show_unanalysed(compared: Compared) -> None:
    """Each reason once, since all models refuse an image alike."""
    outcomes = [compared.unrecognised] if compared.unrecognised else compared.outcomes.values()
    summaries = [Summary(each.result) for each in outcomes]
    said = dict.fromkeys(f"{each.headline}. {each.reason}" for each in summaries)
    st.html("".join(notice(each, strong=True) for each in said or ["Choose at least one model."]))
    if not settings.force and any(each.result.status is Status.REFUSED for each in summaries):
        st.html(
            small("In the sidebar, you can say what kind of image it is, or analyse it anyway.")
        )


header("Compare models", heading=False)
opened = current_comparison()
comparison = opened.comparison
bar = st.container(key="compare-bar", horizontal=True, vertical_alignment="center")
with bar:
    if opened.problem:
        st.html(notice(opened.problem, strong=True))
    shown = chosen_image(opened) if comparison.images else None
with st.sidebar:
    settings = chosen_settings(opened, shown)
if shown is None:
    with st.container(key="welcome"):
        welcome()
    st.stop()

# Its progress takes the place of all that follows, so that no image's scores linger under
# another's name. A piece at a time, so that the sidebar offers the models once it knows the kind.
finish(islice(comparison.pending(shown, settings), 1))
compared = comparison.with_rescored(comparison.compared(shown, settings))
with bar:
    place = side_by_side.chosen_place(opened, compared)
    same_outline = side_by_side.wants_same_outline(opened, compared, place)
    st.space("stretch")
    downloads = st.popover("Download", icon=":material/download:", key="compare-downloads")

with st.container(gap="xsmall"):
    readings = []
    if any(each.result.segmentation for each in compared.outcomes.values()):
        with errors_shown():
            scan = comparison.scan(compared.image, compared.frame)
            readings = readings_of(compared, place, same_outline=same_outline, scan=scan)
            side_by_side.show_side_by_side(readings)
    else:
        show_unanalysed(compared)
    if same_outline:
        with st.container(key="compare-progress"):
            finish(comparison.pending(shown, settings, place))
    if readings:
        below.show_steps(opened, readings)
    point_to_cohort()

    pending = (
        (f"Image {number} of {len(comparison.images)}. {doing}", work)
        for number, name in enumerate(comparison.images, start=1)
        for doing, work in comparison.pending(name, settings)
    )
    first = next(pending, None)
    images = [] if first else [comparison.compared(name, settings) for name in comparison.images]
    with downloads:
        below.offer_downloads(opened, readings, images)
    if first:
        finish(chain([first], pending))
    below.show_overview(opened, images)
