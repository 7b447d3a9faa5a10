"""The two sides that a classifier's score tells apart."""

from dataclasses import dataclass

import pandas as pd

from breastfusion.cards import Card
from breastfusion.learning.roi_source import RoiSource

# The column that says which side a case is on.
POSITIVE = "is_positive"


@dataclass(frozen=True)
class Task:
    negatives: tuple[str, ...] = ("benign",)
    positives: tuple[str, ...] = ("malignant",)
    # The column that holds these words.
    column: str = "label"

    @property
    def negative(self) -> str:
        return " or ".join(self.negatives)

    @property
    def positive(self) -> str:
        return " or ".join(self.positives)

    @property
    def name(self) -> str:
        return f"{self.negative} against {self.positive}"

    def cases(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The images on either side."""
        rows = images_of(rows)
        rows = rows[rows[self.column].isin(self.negatives + self.positives)]
        return rows.assign(**{POSITIVE: rows[self.column].isin(self.positives)})


MALIGNANCY = Task()


def task_of(card: Card, rows: pd.DataFrame) -> Task:
    """Benign against malignant wherever a model allows it. Normal images would be easy negatives,
    and a model that has them would look better than one that has not."""
    if "truth" in rows and (rows.label[rows.truth.isin(card.positive)] != "malignant").any():
        negatives = tuple(name for name in card.classes if name not in card.positive)
        return Task(negatives, tuple(card.positive), "truth")
    return MALIGNANCY if (rows.label == "benign").any() else Task(negatives=("normal",))


def images_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.outline != RoiSource.FALSE_MARK] if "outline" in rows else rows
