"""Reading a model folder's stored predictions, and dividing them into test sets."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from breastfusion.cards import PREDICTIONS, Card, damaged, read_card
from breastfusion.datasets.case import OUTSIDE
from breastfusion.datasets.pseudonyms import NO_ID
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.modalities.profile import profile_of

TEST = "test"
CROSS_VALIDATION = "cross-validation"
HOLD_OUT = "hold-out"
NO_FINDING = "no finding"
# The column with the probability of the positive classes.
ENSEMBLE = "ensemble"
# Before a class's name, the column with its probability.
_CLASS_PREFIX = "p:"
SUBGROUPS = ("scanner", "density", "magnification", "subtype")

# In the order of display.
_SPLITS = {
    TEST: "test split",
    CROSS_VALIDATION: "cross-validation",
    HOLD_OUT: "hold-out",
    OUTSIDE: "outside test",
}
_IDENTITY = ("source", "case", "patient", "split", "label")
_TEXTS = (*_IDENTITY, *SUBGROUPS, "side", "birads", "truth", "outline", "answer")
_NOT_SCORES = (*_TEXTS, "fold", "annotated")
_FORMULA = r"^([=+\-@\t\r])"


@dataclass(frozen=True, eq=False)
class Cohort:
    """The rows of one source and split."""

    source: str
    split: str
    rows: pd.DataFrame

    @property
    def split_name(self) -> str:
        return _SPLITS.get(self.split, self.split)

    @property
    def name(self) -> str:
        return f"{self.source}, {self.split_name}"


def read_predictions(folder: Path) -> pd.DataFrame:
    return read_rows(folder, PREDICTIONS, _columns_of(read_card(folder)))


def read_rows(folder: Path, name: str, columns: Sequence[str] = ()) -> pd.DataFrame:
    """A table of cases, which has to have these columns besides the identifying ones."""
    try:
        rows = _parsed((folder / name).read_bytes())
    except (OSError, ValueError) as error:
        raise damaged(folder, name) from error
    if rows.empty or not {*_IDENTITY, *columns} <= set(rows):
        raise damaged(folder, name)
    return rows.copy()


def read_json(folder: Path, name: str) -> dict[str, Any]:
    """Empty if the folder has no such file."""
    if not (folder / name).exists():
        return {}
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(folder, name) from error


def class_columns(card: Card) -> list[str]:
    """With two classes, the ensemble's column says it all."""
    return [_CLASS_PREFIX + name for name in card.classes] if len(card.classes) > 2 else []


def places_marks(card: Card) -> bool:
    """Whether its predictions are marks to be counted, not outlines to be overlapped."""
    return card.kind == "segmenter" and profile_of(str(card.modality)).places_marks


def cohorts_of(rows: pd.DataFrame) -> Iterator[Cohort]:
    for split in dict.fromkeys([*_SPLITS, *rows.split]):
        own = rows[rows.split == split]
        for source in sorted(own.source.unique(), key=str.casefold):
            yield Cohort(source, split, own[own.source == source])


def members_of(rows: pd.DataFrame) -> list[str]:
    """The columns with a probability of the positive classes, the ensemble's first."""
    names = [
        name for name in rows if name not in _NOT_SCORES and not name.startswith(_CLASS_PREFIX)
    ]
    return sorted(names, key=lambda name: name != ENSEMBLE)


def are_probabilities(scores: pd.DataFrame) -> bool:
    numbers = scores.select_dtypes("number")
    return numbers.shape == scores.shape and bool(((numbers >= 0) & (numbers <= 1)).all(axis=None))


def count_images(rows: pd.DataFrame) -> int:
    return len(rows.drop_duplicates(["source", "case"]))


def count_patients(rows: pd.DataFrame) -> int:
    return len(rows.drop_duplicates(["source", "patient"]))


def names_patients(rows: pd.DataFrame) -> bool:
    """False where the data had no patient ids, so that each image counts as a patient."""
    unknown = rows.patient.astype(str).str.startswith(NO_ID)
    if "case" in rows:
        # As an earlier release wrote it. In a public set, an image's name may be its patient's.
        unknown |= (rows.patient == rows.case) & ~rows.source.isin(public_sets())
    return not (len(rows) and unknown.all())


def patients_or_none(rows: pd.DataFrame) -> int | str:
    return count_patients(rows) if names_patients(rows) else "no ids"


def as_spreadsheet(rows: pd.DataFrame) -> bytes:
    """CSV in which a name that looks like a formula stays text."""
    texts = rows.select_dtypes(include=["str", "object"])
    quoted = rows.copy()
    quoted[texts.columns] = texts.replace(_FORMULA, r"'\1", regex=True)
    header = rows.columns.str.replace(_FORMULA, r"'\1", regex=True)
    return quoted.to_csv(index=False, header=list(header)).encode("utf-8-sig")


def _columns_of(card: Card) -> tuple[str, ...]:
    if card.kind == "classifier":
        return ("outline", "annotated", ENSEMBLE, "answer", *class_columns(card))
    if places_marks(card):
        return ("method", "masses", "confidence", "hit", "shown")
    return ("method", "given", "findings", "dice")


@lru_cache(maxsize=64)
def _parsed(content: bytes) -> pd.DataFrame:
    # Names stay as written: patients "007" and "7" are two, and "NA" is one.
    names = dict.fromkeys(_TEXTS, str)
    rows = pd.read_csv(BytesIO(content), dtype=names, keep_default_na=False, na_values=[""])
    return rows.fillna(dict.fromkeys(_TEXTS, ""))
