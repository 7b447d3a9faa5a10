"""The installed models and their figures, computed once for each state of a folder."""

from pathlib import Path

import streamlit as st

from breastfusion.cards import Card, folder_digest, read_card, shipped_models
from breastfusion.errors import ModelError
from breastfusion.evaluation.report import headlines_of, tables_of
from breastfusion.evaluation.tables import Headline, Table

_KINDS = ("classifier", "segmenter", "recogniser")


def installed_cards() -> dict[Path, Card]:
    """Classifiers first. A damaged folder is reported and does not hide the rest."""
    cards = {}
    for folder in shipped_models().values():
        try:
            cards[folder] = read_card(folder)
        except ModelError as error:
            st.error(str(error))
    return dict(sorted(cards.items(), key=lambda item: _place(item[1])))


def stored_tables(folder: Path) -> list[Table]:
    return _tables(folder, folder_digest(folder))


def stored_headlines(folder: Path) -> list[Headline]:
    return _headlines(folder, folder_digest(folder))


def _place(card: Card) -> tuple[int, bool]:
    return _KINDS.index(card.kind), card.modality == "histology"


@st.cache_resource(max_entries=32, show_spinner="Resampling patients")
def _tables(folder: Path, digest: str) -> list[Table]:
    return tables_of(folder)


@st.cache_resource(max_entries=32, show_spinner=False)
def _headlines(folder: Path, digest: str) -> list[Headline]:
    return headlines_of(folder)
