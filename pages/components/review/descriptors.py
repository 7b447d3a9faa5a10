"""What a finding is, and its BI-RADS descriptors: proposed by the model, confirmed by her."""

from collections.abc import Mapping
from concurrent.futures import wait
from functools import partial
from typing import Any

import streamlit as st

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review
from breastfusion.modalities.profile import profile_of
from breastfusion.records.descriptors import Descriptor
from breastfusion.records.spot import Spot
from breastfusion.reporting.summary import Summary
from pages.components.fields import choice, descriptor_fields, unconfirmed
from pages.components.markup import heading, small


def choose_kind(review: Review, summary: Summary, *, key: str, **look: Any) -> None:
    if not ((mark := summary.mark) and mark.kind.is_lesion):
        return
    profile = profile_of(str(summary.result.modality))

    def save(kind: str) -> None:
        review.edit(Edit(Action.KIND, kind=kind, frame=summary.result.frame))
        wait([review.work])

    kinds = {str(kind): kind.capitalize() for kind in (profile.finding_kind, *profile.other_kinds)}
    choice(
        "This finding is", kinds, key=key, saved=str(mark.kind), save=save, clearable=False, **look
    )


def show_descriptors(review: Review, summary: Summary, *, key: str) -> None:
    groups: list[tuple[Spot | None, str, list[Descriptor]]] = []
    if summary.finding:
        spot = summary.result.spot(summary.finding.region.box)
        groups.append((spot, summary.name, summary.descriptors))
    groups.append((None, "Breast", summary.image_descriptors))
    groups = [group for group in groups if group[2]]
    if not groups:
        return
    st.subheader("BI-RADS descriptors", anchor=False)

    def save(spot: Spot | None, terms: Mapping[str, str | None]) -> None:
        review.confirm(spot, terms)
        wait([review.work])

    with st.container(horizontal=True, gap="medium"):
        for where, name, own in groups:
            with st.container(gap="xsmall", width="content"):
                st.html(heading(name))
                descriptor_fields(own, partial(save, where), key=f"term-{key}-{where}", width=185)
    proposed = [(where, terms) for where, _, own in groups if (terms := unconfirmed(own))]

    def accept() -> None:
        for where, terms in proposed:
            save(where, terms)

    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Accept the proposals", disabled=not proposed, on_click=accept)
        st.html(
            small(
                "Agreement with radiologists comes from one data set, and may be lower elsewhere."
            )
        )
