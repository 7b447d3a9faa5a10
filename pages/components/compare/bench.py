"""One visitor's images and labels. They live in memory, and in no shared cache."""

from dataclasses import dataclass, field

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.comparing import Comparison
from breastfusion.datasets.class_folders import images_and_masks
from breastfusion.datasets.manifest import Label, read_labels
from breastfusion.errors import InputError
from pages.components import unsaved

_KEY = "comparison"


@dataclass(eq=False)
class Bench:
    comparison: Comparison = field(default_factory=Comparison)
    labels: dict[str, Label] = field(default_factory=dict)
    # The labels that the editor was opened with, and how often it was opened anew.
    opening_labels: dict[str, Label] = field(default_factory=dict)
    turn: int = 0
    # How often images were added or removed.
    changes: int = 0
    # Why the last upload came to nothing.
    problem: str | None = None
    # What the last table of labels held that was not read.
    unread: list[str] = field(default_factory=list)

    @property
    def images(self) -> dict[str, tuple[str, ...]]:
        """Each with its masks."""
        return images_and_masks(self.comparison.files)

    @property
    def label(self) -> str:
        return f"Images to compare: {len(self.images):,}"

    @property
    def edited(self) -> bool:
        return any(map(any, self.labels.values()))

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.comparison.files.values()))

    def add_images(self, files: list[UploadedFile]) -> None:
        self.problem, self.turn, self.changes = None, self.turn + 1, self.changes + 1
        try:
            self.comparison.add([(file.name, file.getvalue()) for file in files])
        except InputError as error:
            self.problem = str(error)

    def add_labels(self, files: list[UploadedFile]) -> None:
        self.problem, self.unread, self.turn = None, [], self.turn + 1
        try:
            self.labels |= read_labels(files[0].getvalue(), self.images, tell=self.unread.append)
        except InputError as error:
            self.problem = str(error)


def own_bench() -> Bench:
    bench = unsaved.current(_KEY) or resume_bench(Bench())
    if bench.comparison.files:
        unsaved.hold(_KEY, bench)
    return bench


def resume_bench(bench: Bench) -> Bench:
    unsaved.leave(_KEY)
    st.session_state[_KEY] = bench
    return bench


def offer_earlier() -> None:
    unsaved.offer_others(_KEY, resume_bench)


def clear_bench() -> None:
    last = own_bench()
    unsaved.leave(_KEY, forget=True)
    resume_bench(Bench(turn=last.turn + 1, changes=last.changes + 1))
