"""Every preprocessing step that ran, as pictures in order."""

from collections.abc import Sequence
from itertools import count

import streamlit as st

from breastfusion.analysis.illustrations import in_colour
from breastfusion.analysis.review import Review, State
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.step import Step
from pages.components.markup import figure, gallery, parameters
from pages.components.progress import awaited


def show_steps(review: Review, state: State) -> None:
    st.subheader("Preprocessing", anchor=False)
    key = ("steps", state.finding, state.result.segmentation_steps)
    st.html(awaited(review.detail(key, lambda: _steps(state)), "Drawing the steps"))


def _steps(state: State) -> str:
    result, scan = state.result, state.result.scan
    assert scan is not None and result.modality is not None
    read = Step("As read", scan.pixels, {"size": f"{scan.shape[1]} × {scan.shape[0]} px"})
    cleaning = profile_of(result.modality).clean(scan).steps
    groups: dict[str, Sequence[Step]] = {
        "Whole image": (read, *cleaning),
        "For the search": result.segmentation_steps,
        "For the score": state.finding.model_input.steps[len(cleaning) :] if state.finding else (),
    }
    numbers = count(1)
    parts = [
        f'<div style="flex:{len(steps)} 1 {8 * len(steps)}rem;max-width:{15 * len(steps)}rem">'
        f"<h4>{title}</h4>{gallery(_figure(next(numbers), step) for step in steps)}</div>"
        for title, steps in groups.items()
        if steps
    ]
    return f'<div class="bf-steps">{"".join(parts)}</div>'


def _figure(number: int, step: Step) -> str:
    picture = in_colour(step.picture, 280)
    return figure(picture, f"{number}. {step.name}", parameters(step.parameters))
