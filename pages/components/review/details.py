"""Below the first screen: how the verdict came about."""

import streamlit as st

from breastfusion.analysis.review import Review, State
from breastfusion.imaging.scan import Scan
from breastfusion.reporting.wording import outlines_lesions
from pages.components.review.cross_check import show_cross_check
from pages.components.review.heat import show_heat
from pages.components.review.members import show_members
from pages.components.review.nudge import show_nudge
from pages.components.review.radiomics import show_radiomics
from pages.components.review.segmentation import show_segmentation
from pages.components.review.similar import show_similar
from pages.components.review.steps import show_steps


def show_details(review: Review, state: State, scan: Scan) -> None:
    finding, model = state.finding, state.result.model
    if model is None or state.result.segmentation is None:
        return
    steps, segmentation = st.container(key="steps"), st.container(key="segmentation")
    with steps:
        show_steps(review, state)
    if finding:
        heat, members = st.columns(2, gap="large")
        with heat:
            show_heat(review, finding, model)
        with members:
            show_members(finding, model.thresholds)
            nudge = st.container(key="nudge")
        radiomics = st.container(key="radiomics")
    # These come last, since they are the slowest.
    with segmentation:
        show_segmentation(review, state, scan)
    if finding:
        with radiomics:
            show_radiomics(review, finding, model, scan)
            show_cross_check(review, finding, scan)
    if finding and outlines_lesions(state.result):
        with nudge:
            show_nudge(review, state.result, finding, model)
    if finding and model.subject is None:
        show_similar(review, state.result, finding)
