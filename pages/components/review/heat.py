"""Where the deep member looked."""

from typing import Literal

import streamlit as st

from breastfusion.analysis.illustrations import DIMMED, HEAT_RAMP, heated, in_colour
from breastfusion.analysis.review import Review
from breastfusion.errors import BreastFusionError
from breastfusion.models.folder import load_model
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.result import Finding, ModelIdentity
from pages.components.markup import figure, gallery, notice, small
from pages.components.progress import awaited

Method = Literal["Grad-CAM", "Grad-CAM++", "Score-CAM"]
_METHODS: tuple[Method, ...] = ("Grad-CAM", "Grad-CAM++", "Score-CAM")
_RAMP = ",".join(f"rgb{tuple(colour)}" for colour in HEAT_RAMP[::51].tolist())


@st.fragment
def show_heat(review: Review, finding: Finding, model: ModelIdentity) -> None:
    st.subheader("Heat map", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        method = st.segmented_control(
            "Method",
            # The others run the model, which a stored result may have outlived.
            _METHODS if model.card() else _METHODS[:1],
            default=_METHODS[0],
            required=True,
            # The slow methods are asked for anew for each finding.
            key=f"method-{id(finding)}",
            label_visibility="collapsed",
        )
        opacity = st.slider(
            "Opacity", 0, 100, 70, 5, "%d%%", key="opacity", persist_state="session"
        )
    heat_map = finding.heat_map
    if method and method != "Grad-CAM":
        work = review.detail((method, finding), lambda: _on_request(model, finding, method))
        try:
            heat_map = awaited(work, f"Computing {method}")
        except BreastFusionError as error:
            st.html(notice(str(error), strong=True))
            return

    picture = in_colour(finding.model_input.picture, 336)
    grey = in_colour(DIMMED * picture.mean(axis=-1, dtype="float32") / 255, 336)
    ramp = f'<span class="bf-ramp">less<i style="--ramp:{_RAMP}"></i>more</span>'
    figures = [
        figure(picture, "What the network saw"),
        figure(heated(grey, heat_map, opacity / 100), str(method), "" if heat_map.empty else ramp),
    ]
    note = small(
        "Coloured parts raised the deep member's score. The map is scaled to its own peak, so a "
        "benign finding has them too. It does not explain the other members."
    )
    if heat_map.empty:
        note = notice(f"The {method} map is empty: no part raised the deep member's score.")
    st.html(gallery(figures) + note)


def _on_request(model: ModelIdentity, finding: Finding, method: Method) -> HeatMap:
    # Imported here because it loads TensorFlow.
    from breastfusion.explain.gradcam import saliency

    return saliency(load_model(model.folder), finding.model_input, method)
