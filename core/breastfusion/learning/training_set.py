"""What a classifier learns from, and the small interface that every classifier answers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

# Blocks of features by name, with a row for each model input.
Table = Mapping[str, NDArray[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...] = ("benign", "malignant")
    # A model's score is the probability of these together.
    positive: tuple[str, ...] = ("malignant",)
    # False where the positive classes hold benign lesions too.
    malignancy: bool = True

    @property
    def is_positive(self) -> Flags:
        return np.isin(self.names, self.positive)

    def log_odds(self, logits: Floats) -> Floats:
        """From a logit for each class, those of the positive ones against the rest."""
        positive = self.is_positive
        return logsumexp(logits[:, positive], axis=1) - logsumexp(logits[:, ~positive], axis=1)


@dataclass(frozen=True, eq=False)
class CalibrationGroups:
    """For each row: its kind of outline, its image, and whether that image is a positive case."""

    outline: NDArray[np.str_]
    image: Codes
    positive: Flags

    def part(self, rows: Flags) -> "CalibrationGroups":
        return CalibrationGroups(self.outline[rows], self.image[rows], self.positive[rows])

    def highest(self, scores: Floats) -> Flags:
        """The row that stands for each image, with each kind of outline."""
        order = np.argsort(-scores, kind="stable")
        keys = np.rec.fromarrays([self.outline, self.image])
        _, first = np.unique(keys[order], return_index=True)
        return np.isin(np.arange(len(scores)), order[first])


@dataclass(frozen=True, eq=False)
class TrainingSet:
    table: Table
    # Each row's place in `classes.names`.
    target: Codes
    weight: Floats
    patient: Codes
    # An augmented copy is learned from, but never calibrates or tests.
    is_copy: Flags
    classes: Classes = Classes()
    seed: int = 0
    # The names of the radiomics block's columns.
    radiomics_names: tuple[str, ...] = ()
    # For a learner that stops early.
    validation: "TrainingSet | None" = None
    # For an ensemble that is calibrated by outline.
    calibration_groups: CalibrationGroups | None = None

    @property
    def positive(self) -> Flags:
        return self.classes.is_positive[self.target]

    def part(self, rows: Flags) -> "TrainingSet":
        return replace(
            self,
            table=rows_of(self.table, rows),
            target=self.target[rows],
            weight=self.weight[rows],
            patient=self.patient[rows],
            is_copy=self.is_copy[rows],
            calibration_groups=self.calibration_groups and self.calibration_groups.part(rows),
        )


def rows_of(table: Table, chosen: Flags) -> Table:
    return {name: block[chosen] for name, block in table.items()}


def joined(table: Table, blocks: tuple[str, ...]) -> Floats:
    return np.hstack([table[name] for name in blocks])


class Member(Protocol):
    def score(self, table: Table) -> Floats:
        """Uncalibrated log-odds of the positive classes."""

    def save(self, folder: Path, name: str) -> None: ...


@runtime_checkable
class MulticlassClassifier(Protocol):
    """A member that also tells the classes on each side apart."""

    def logits(self, table: Table) -> Floats:
        """A column for each class."""


class Learner(Protocol):
    """A member's settings. All that learns, scaling and selection too, is in `fit`."""

    def fit(self, training_set: TrainingSet) -> Member: ...

    def load(self, folder: Path, name: str, classes: Classes) -> Member: ...
