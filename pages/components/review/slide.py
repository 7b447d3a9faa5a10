"""A whole slide in Case review: its viewer, and the region that is open below it."""

from dataclasses import replace

import streamlit as st

from breastfusion.analysis.analyzer import Analyzer, attempt
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review
from breastfusion.analysis.slides import region_of
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan
from breastfusion.records.result import Result
from pages.components.markup import errors_shown, notice, small
from pages.components.progress import awaited
from pages.components.review.case import OpenCase
from pages.components.viewer.component import Pane, viewer
from pages.components.viewer.slides import slide_viewer

_TILE = "tile"


def show_slide(case: OpenCase, review: Review | None, scan: Scan) -> None:
    """`scan` has the reader's scale."""

    def on_open(box: Box) -> None:
        ranked = [each.region.box for each in review.findings] if review else []
        if review and box in ranked:
            review.edit(Edit(Action.SELECT, finding=ranked.index(box)))
            review.work.result()
        case.choices[_TILE] = review and review.state and (review.state, box)

    opened = _opened(case, review)
    slide_viewer(scan, review, id=case.id, label=case.label, opened=opened, on_open=on_open)


@errors_shown()
def show_region(case: OpenCase, review: Review, result: Result) -> None:
    """With all that a single field gets."""
    from breastfusion.reporting.summary import Summary
    from pages.components.review.details import show_details

    if (box := _opened(case, review)) is None:
        return
    ranked = [each.region.box for each in result.findings]
    name = f"Region {ranked.index(box) + 1}" if box in ranked else "Your tile"

    assert result.model is not None and result.scan is not None and result.slide is not None
    found = result.slide

    def analysed() -> Review:
        own = attempt(lambda: region_of(Analyzer.resuming(result, request), found, box))
        if own.scan is None:
            raise InputError(own.reason)
        return Review(own.scan, request, results=[own])

    request = replace(review.request, model=result.model.folder)
    # Only the last is kept, since each holds all its pixels.
    key = (review, box, result.scan.spacings)
    region = awaited(case.regions.get(key, lambda: review.later(analysed)), "Opening the region")
    summary = Summary(region.unedited)
    if summary.finding is None:
        st.html(notice(summary.reason))
        return
    st.subheader(f"{name}: {summary.probability}, {summary.headline.lower()}", anchor=False)
    kinds = ", ".join(f"{kind} {share}" for kind, share in summary.ranked_classes.items())
    st.html(small(f"{kinds.capitalize()}. Click any scored tile to open it here."))
    pane = Pane(
        id=f"{case.id}-{box}",
        scan=region.scan,
        label=name,
        projection="",
        findings=region.findings,
        selected=0,
    )
    viewer([pane], key="region", height="32rem")
    show_details(region, summary)


def _opened(case: OpenCase, review: Review | None) -> Box | None:
    """The tile that she last chose in the viewer, unless she has chosen a region since."""
    if not (review and (state := review.state) and state.result.findings):
        return None
    chosen_in, box = case.choices.get(_TILE) or (None, None)
    return box if chosen_in is state else state.result.findings[state.selected].region.box
