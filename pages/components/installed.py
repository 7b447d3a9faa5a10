"""The installed models and their figures, computed once for each state of a folder."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from breastfusion.cards import Card, folder_digest, known_models, read_card, shipped_models
from breastfusion.evaluation.predictions import is_tiled
from pages.components.access import is_demo
from pages.components.markup import errors_shown

Figures = TypeVar("Figures")

_KINDS = ("classifier", "segmenter", "descriptors", "recogniser")


@dataclass(frozen=True)
class Installed:
    folder: Path
    card: Card

    @property
    def digest(self) -> str:
        return folder_digest(self.folder)

    def stored(self, read: Callable[[Path], Figures]) -> Figures:
        return remembered(read, self.folder, version=self.digest)


def installed_models() -> dict[str, Installed]:
    """Classifiers first. A damaged folder is reported and does not hide the rest."""
    models = {}
    for name, folder in (shipped_models() if is_demo() else known_models()).items():
        with errors_shown():
            models[name] = Installed(folder, read_card(folder))
    return dict(sorted(models.items(), key=lambda item: _place(item[1].card)))


def classifiers_of(models: Mapping[str, Installed]) -> dict[str, Installed]:
    return {name: model for name, model in models.items() if model.card.kind == "classifier"}


def remembered(compute: Callable[..., Figures], *arguments: Hashable, version: str = "") -> Figures:
    """For figures of what `Installed.stored` gave, which is a new object when its folder changes.
    All visitors share them, so nothing of an upload belongs here."""
    with st.spinner("Resampling patients"):
        return _remembered(compute, arguments, version)


def _place(card: Card) -> tuple[int, bool, bool]:
    return _KINDS.index(card.kind), card.paper is not None, is_tiled(card)


@lru_cache(maxsize=384)
def _remembered(compute: Callable[..., Any], arguments: tuple[Hashable, ...], version: str) -> Any:
    return compute(*arguments)
