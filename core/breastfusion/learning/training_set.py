"""What a classifier learns from. This imports no scikit-learn, so any page may import it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

# Every estimator's X: a structured array, with a row for each model input and a field for each
# block of features.
Table = NDArray[Any]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int64]

# The name of an ensemble's own score, beside those of its members.
ENSEMBLE = "ensemble"
# The block with the log-odds that a mark is no false one, by the detector. 0 for other outlines.
CONFIDENCE = "confidence"
# Images of each class.
FEWEST_TO_CALIBRATE = 50


def as_table(blocks: Mapping[str, NDArray[Any]]) -> Table:
    fields = [(name, block.dtype, block.shape[1:]) for name, block in blocks.items()]
    table = np.zeros(len(next(iter(blocks.values()))), np.dtype(fields, align=True))
    for name, block in blocks.items():
        table[name] = block
    return table


def joined(table: Table, blocks: tuple[str, ...]) -> Floats:
    return np.hstack([table[name] for name in blocks])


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
    # Negative unless the image is one of a breast's two views.
    breast: Codes

    def part(self, rows: Flags) -> "CalibrationGroups":
        return CalibrationGroups(*(each[rows] for each in vars(self).values()))

    def highest(self, scores: Floats) -> Flags:
        """The row that stands for each image, with each kind of outline."""
        order = np.argsort(-scores, kind="stable")
        keys = np.rec.fromarrays([self.outline, self.image])
        _, first = np.unique(keys[order], return_index=True)
        return np.isin(np.arange(len(scores)), order[first])


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The arguments of `fit`, kept together so that they are split together."""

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
    # For an ensemble that is calibrated by outline.
    calibration_groups: CalibrationGroups | None = None
    # The hospital or laboratory of each row.
    source: Codes | None = None
    # The image that each row is a finding of, or a copy of one.
    image: Codes | None = None

    @property
    def positive(self) -> Flags:
        return self.classes.is_positive[self.target]

    def part(self, rows: Flags) -> "TrainingSet":
        return replace(
            self,
            table=self.table[rows],
            target=self.target[rows],
            weight=self.weight[rows],
            patient=self.patient[rows],
            is_copy=self.is_copy[rows],
            calibration_groups=self.calibration_groups and self.calibration_groups.part(rows),
            source=None if self.source is None else self.source[rows],
            image=None if self.image is None else self.image[rows],
        )
