"""One lesion through every model: its picker, a pane and a card for each, and their cautions."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from breastfusion.analysis.comparing import Compared
from breastfusion.analysis.matching import Place
from breastfusion.models.catalogue import title_of
from breastfusion.records.kinds import FindingKind
from breastfusion.reporting.comparison import (
    NOTE,
    WHOLE_IMAGE,
    Reading,
    in_brief,
    readings_of,
    shared_cautions,
)
from pages.components.compare.opened import OpenComparison
from pages.components.markup import notice, small, without_paths
from pages.components.review.verdict import threshold_scale
from pages.components.viewer.component import Pane, new_edits, viewer

_VIEWER = "compare-viewer"
# It leaves a laptop's screen room for the cards.
_HEIGHT = "clamp(14rem, 100vh - 27.5rem, 46rem)"
_MOST_BUTTONS = 4


def chosen_place(opened: OpenComparison, compared: Compared) -> Place | None:
    """None for the whole image, on which tissue opens. Otherwise the first lesion does."""
    places = {place.name: place for place in compared.places}
    clicks = new_edits(_VIEWER)
    if not places:
        return None
    first = compared.places[0]
    # Other models may find other lesions, which then have the same names.
    name = f"place-{hash((compared.name, *(each.outline.box for each in compared.places)))}"
    key = opened.key(name, first.name if first.kind.is_lesion else WHOLE_IMAGE)
    whole = {_pane_id(each): each for each in readings_of(compared, None)}
    for pane, click in clicks:
        if clicked := pane in whole and whole[pane].place_of(click.finding):
            st.session_state[key] = opened.choices[name] = clicked.name
    label, options = first.kind.capitalize(), [WHOLE_IMAGE, *places]
    chosen: str | None
    if len(options) > _MOST_BUTTONS:
        chosen = st.selectbox(label, options, key=key, label_visibility="collapsed", width=160)
    else:
        chosen = st.segmented_control(
            label, options, required=True, key=key, label_visibility="collapsed"
        )
    return places.get(chosen or "")


def wants_same_outline(opened: OpenComparison, compared: Compared, place: Place | None) -> bool:
    if place is None or not compared.runs_on(place):
        return False
    return st.toggle(
        f"Same {_given(place)} for all",
        key=opened.key("same-outline", False),
        help=f"Every model scores this {_given(place)}, instead of its own finding.",
    )


def show_side_by_side(readings: Sequence[Reading]) -> None:
    """The readings have their scan."""
    with st.container(key="compared", gap=None):
        viewer(list(map(_pane, readings)), key=_VIEWER, height=_HEIGHT, one_image=True)
        width = f"<style>.st-key-compared {{ --models: {len(readings)}; }}</style>"
        st.html(f'<div class="bf-compared">{"".join(map(_card, readings))}</div>{width}')
    st.html("".join(map(notice, shared_cautions(readings))) + small(NOTE))


def _given(place: Place) -> str:
    return "outline" if place.kind.is_lesion else "tile"


def _pane_id(reading: Reading) -> str:
    return f"{reading.compared.reference}-{reading.model}"


def _pane(reading: Reading) -> Pane:
    assert reading.scan is not None
    place, findings = reading.place, reading.drawn.findings

    def name(index: int, kind: FindingKind) -> str:
        """The place's number, for a finding that is just that place."""
        own = place or reading.place_of(index)
        same_tile = (
            kind is FindingKind.TILE and own and own.outline.box == findings[index].region.box
        )
        if own and (kind.is_lesion or same_tile or (kind is FindingKind.PATCH and not place)):
            return str(own.number)
        return "Breast" if kind is FindingKind.VIEW else kind.capitalize()

    return Pane(
        id=_pane_id(reading),
        scan=reading.scan,
        label=reading.title,
        projection="",
        date="",
        remark="Forced" * reading.result.forced,
        findings=findings,
        names=[name(index, each.kind) for index, each in enumerate(findings)],
        selected=0 if place and findings else None,
        tiled=len(findings) > 1 and findings[0].kind is FindingKind.TILE,
        frame=place.frame if place else None,
    )


def _card(reading: Reading) -> str:
    """Its parts line up with those of the cards beside it."""
    summary, place, own = reading.summary, reading.place, reading.of_image
    number = scale = ""
    words = small(without_paths(reading.reason))
    if summary:
        number = f"<b>{escape(summary.probability)}</b><span>probability {reading.claim}</span>"
        scale = threshold_scale(summary) if summary.suspicion else small("No malignancy score")
        other = " other" * bool(place and not reading.is_for_place)
        words = f'<p class="bf-scope{other}">For {escape(reading.scope.lower())}</p>'
        if place and reading.rescored:
            words += small(f"{_given(place).capitalize()} from {title_of(place.outlined_by)}")
        if len(summary.classes) > 2:
            words += small(" · ".join(f"{name} {share}" for name, share in summary.classes.items()))
    image = f"Image: <b>{escape(in_brief(own))}</b>" if place and own.result.model else ""
    # The gravest of the cautions, whose sentences may lie below the screen's edge.
    badges = {
        "Forced": reading.result.forced,
        "Near chance": own.result.cautions.no_skill,
        "In training data": own.result.training_overlap,
    }
    marks = "".join(f"<em>{badge}</em>" for badge, holds in badges.items() if holds)
    tone, model = (summary and summary.suspicion) or "none", escape(reading.title)
    figures = f'<div class="bf-probability">{number}</div><div>{scale}</div>' if summary else ""
    return (
        f'<section class="bf-verdict {tone}" aria-label="{model}">'
        f"<header><span>{model}</span>{marks}</header><h2>{escape(reading.headline)}</h2>"
        f'{figures}<div class="bf-words">{words}</div><footer>{image}</footer></section>'
    )
