"""Below the first screen: how the verdict came about."""

from collections.abc import Sequence
from html import escape
from itertools import count
from typing import Literal

import streamlit as st

from breastfusion.analysis.editing import NUDGE, nudged_scores
from breastfusion.analysis.illustrations import DIMMED, HEAT_RAMP, heated, in_colour
from breastfusion.analysis.review import Review
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import load_model
from breastfusion.preprocessing.step import Step
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.result import Answer, Finding, ModelIdentity
from breastfusion.reporting.summary import Spread, Summary, with_shares
from breastfusion.reporting.wording import MEMBERS_SEE
from pages.components.markup import errors_shown, figure, gallery, notice, parameters, small
from pages.components.progress import awaited
from pages.components.review.radiomics import show_radiomics
from pages.components.review.segmentation import show_segmentation
from pages.components.review.similar import show_similar
from pages.components.review.verdict import zones

Method = Literal["Grad-CAM", "Grad-CAM++", "Score-CAM"]
_METHODS: tuple[Method, ...] = ("Grad-CAM", "Grad-CAM++", "Score-CAM")
_RAMP = ",".join(f"rgb{tuple(colour)}" for colour in HEAT_RAMP[::51].tolist())
_TITLES = {
    "xgboost": "XGBoost",
    "adaboost": "AdaBoost",
    "catboost": "CatBoost",
    "svm": "SVM",
    "knn": "KNN",
    "naive-bayes": "Naive Bayes",
    "subspace-knn": "Subspace KNN",
}


def show_details(review: Review, summary: Summary) -> None:
    finding, model = summary.finding, summary.result.model
    if model is None or summary.result.segmentation is None:
        return
    steps, segmentation = st.container(key="steps"), st.container(key="segmentation")
    with steps:
        _show_steps(review, summary)
    if finding:
        heat, members = st.columns(2, gap="large")
        with heat:
            _show_heat(review, summary, finding, model)
        with members:
            _show_members(summary, summary.answer)
            nudge = st.container(key="nudge")
        radiomics = st.container(key="radiomics")
    # These come last, since they are the slowest.
    with segmentation:
        show_segmentation(review, summary)
    if finding is None:
        return
    with radiomics:
        show_radiomics(review, summary, finding)
    if finding.kind.is_lesion:
        with nudge:
            _show_nudge(review, summary, finding)
    if model.subject is None:
        show_similar(review, summary.result, finding)


def _show_steps(review: Review, summary: Summary) -> None:
    st.subheader("Preprocessing", anchor=False)
    key = ("steps", summary.finding, summary.result.segmentation_steps)
    st.html(awaited(review.detail(key, lambda: _steps(summary)), "Drawing the steps"))


def _steps(summary: Summary) -> str:
    result, scan, finding = summary.result, summary.scan, summary.finding
    read = Step("As read", scan.pixels, {"size": f"{scan.shape[1]} × {scan.shape[0]} px"})
    shown, corrected = presented(scan), []
    if corrections := shown.scan.corrections:
        x0, y0, x1, y1 = shown.transform.source
        done = {"for": ", ".join(corrections), "columns": f"{x0} to {x1}", "rows": f"{y0} to {y1}"}
        corrected.append(Step("Correct", shown.scan.pixels, done))
    cleaning = profile_of(str(result.modality)).clean(shown.scan).steps
    groups: dict[str, Sequence[Step]] = {
        "Whole image": (read, *corrected, *cleaning),
        "For detection": result.segmentation_steps,
        "For scoring": finding.model_input.steps[len(cleaning) :] if finding else (),
    }
    numbers = count(1)
    parts = [
        f'<div style="flex:{len(steps)} 1 {8 * len(steps)}rem;max-width:{15 * len(steps)}rem">'
        f"<h4>{title}</h4>{gallery(_step(next(numbers), step) for step in steps)}</div>"
        for title, steps in groups.items()
        if steps
    ]
    return f'<div class="bf-steps">{"".join(parts)}</div>'


def _step(number: int, step: Step) -> str:
    picture = in_colour(step.picture, 280)
    return figure(picture, f"{number}. {step.name}", parameters(step.parameters))


@st.fragment
@errors_shown()
def _show_heat(review: Review, summary: Summary, finding: Finding, model: ModelIdentity) -> None:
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
        outline = summary.roi_source
        work = review.detail((method, finding), lambda: _slower(model, finding, method, outline))
        heat_map = awaited(work, f"Computing {method}")

    picture = in_colour(finding.model_input.picture, 336)
    grey = in_colour(DIMMED * picture.mean(axis=-1, dtype="float32") / 255, 336)
    ramp = f'<span class="bf-ramp">less<i style="--ramp:{_RAMP}"></i>more</span>'
    figures = [
        figure(picture, "What the network saw"),
        figure(heated(grey, heat_map, opacity / 100), str(method), "" if heat_map.empty else ramp),
    ]
    note = small(summary.heat_map_note)
    if heat_map.empty:
        note = notice(f"The {method} map is empty: no part raised the score.")
    st.html(gallery(figures) + note)


def _slower(model: ModelIdentity, finding: Finding, method: Method, outline: str) -> HeatMap:
    # Imported here because it loads TensorFlow.
    from breastfusion.explain.saliency import saliency

    return saliency(load_model(model.folder), finding.model_input, method, outline)


def _show_members(summary: Summary, answer: Answer) -> None:
    st.subheader("Ensemble members", anchor=False)
    if len(answer.members) == 1:
        st.html(small("This method is one network, with no other member to check it against."))
        return
    low, high = min(answer.members.values()), max(answer.members.values())
    rows = [
        _member(
            _TITLES.get(name, name.capitalize()), MEMBERS_SEE.get(name, ""), probability, summary
        )
        for name, probability in answer.members.items()
    ]
    spread = f'<u style="left:{low:.1%};width:{high - low:.1%}"></u>'
    rows.append(_member("Ensemble", "All members combined", answer.score, summary, spread))
    table = f'<div class="bf-members" style="{zones(summary.thresholds)}">{"".join(rows)}</div>'
    st.html(table + _spread(summary.agreement, strong=summary.members_disagree))


def _spread(spread: Spread, *, strong: bool = False) -> str:
    return notice(spread.text, strong=strong) if spread.crosses_threshold else small(spread.text)


def _member(name: str, sees: str, probability: float, summary: Summary, spread: str = "") -> str:
    thresholds = summary.thresholds
    return (
        f'<div class="{thresholds.suspicion(probability)}"><span><b>{escape(name)}</b>{sees}</span>'
        f'<div class="bf-track">{spread}<i style="left:{probability:.1%}"></i></div>'
        f"<strong>{escape(summary.percent(probability))}</strong></div>"
    )


def _show_nudge(review: Review, summary: Summary, finding: Finding) -> None:
    if summary.card is None:
        return
    work = review.detail(("nudge", finding), lambda: nudged_scores(summary.result, finding))
    if scores := awaited(work, "Varying the outline"):
        each = with_shares({name: summary.percent(score) for name, score in scores.items()})
        nudges = small(
            f"Outline scaled by {NUDGE:.0%} or moved by {NUDGE / 2:.0%} of its size: {each}."
        )
        st.html(_spread(summary.stability(scores)) + nudges)
