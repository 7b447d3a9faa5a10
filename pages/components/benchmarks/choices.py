"""Choices that outlast a visit to another page."""

from collections.abc import Iterable

import streamlit as st

from breastfusion.models.catalogue import title_of


def chosen_view(label: str, views: Iterable[str], *, key: str) -> str:
    """The views' names are read as Markdown, so none may come from a file."""
    names = list(views)
    return st.segmented_control(
        label,
        names,
        default=names[0],
        required=True,
        key=key,
        label_visibility="collapsed",
        persist_state="session",
    )


def chosen(label: str, options: Iterable[str], *, key: str) -> str:
    """`key` has to name whatever the options depend on."""
    return st.selectbox(
        label, list(options), format_func=title_of, key=key, persist_state="session"
    )
