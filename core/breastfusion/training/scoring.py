"""The rows of a classifier's stored predictions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from breastfusion.datasets.case import Case
from breastfusion.datasets.pseudonyms import coded
from breastfusion.learning.ensemble import ENSEMBLE, Ensemble
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.training_set import Table
from breastfusion.models.folder import table_of
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.training.eligibility import class_of
from breastfusion.training.examples import Example, Measured
from breastfusion.training.rows import Row, identify

_SUBGROUPS = ("side", "scanner", "density", "magnification", "birads", "subtype")
_AT_ONCE = 256


def described(recipe: Recipe, case: Case, folds: Mapping[str, int]) -> Row:
    subgroups = {name: getattr(case, name) for name in _SUBGROUPS}
    return identify(case, folds) | subgroups | {"truth": class_of(recipe, case, case.label)}


def scored(ensemble: Ensemble, table: Table, outline: str = "") -> list[Row]:
    members = ensemble.predict(table, outline)
    classes = ensemble.class_probabilities(table, members[ENSEMBLE])
    columns = members | {f"p:{name}": each for name, each in classes.items()}
    rows: list[Row] = pd.DataFrame(columns).to_dict("records")
    malignancy = ensemble.classes.malignancy
    return [
        row | {"answer": ensemble.thresholds.suspicion(row[ENSEMBLE]) if malignancy else None}
        for row in rows
    ]


def scored_examples(
    examples: Sequence[Example], ensemble: Ensemble, names: Sequence[str]
) -> dict[Example, Row]:
    """Many at once, since asking a booster about one costs nearly as much."""
    scores: dict[Example, Row] = {}
    for outline in RoiSource:
        own = [example for example in examples if example.outline is outline]
        for start in range(0, len(own), _AT_ONCE):
            batch = own[start : start + _AT_ONCE]
            table = table_of([example.measured for example in batch], names)
            scores |= zip(batch, scored(ensemble, table, outline), strict=True)
    return scores


def predictions(
    recipe: Recipe, case: Case, measured: Measured, ensemble: Ensemble, known: Mapping[Example, Row]
) -> Iterator[Row]:
    scores = {example: known[example] for example in measured.examples}
    marks = {"annotated": measured.annotated}
    if recipe.scoring_unit is ScoringUnit.PATCHES:
        for number, (example, row) in enumerate(scores.items(), 1):
            name = f"{coded(case).name} patch {number}"
            yield {"case": name, "outline": example.outline} | marks | row
        return
    for outline in measured.outlines:
        own = [row for example, row in scores.items() if example.outline is outline]
        highest = max(own, key=lambda row: row[ENSEMBLE], default=_nothing(ensemble))
        yield {"outline": outline} | marks | highest
    for example, row in scores.items():
        if recipe.scoring_unit is ScoringUnit.FINDINGS and example.label in (None, "normal"):
            yield {"label": "normal", "truth": None, "outline": RoiSource.FALSE_MARK} | marks | row


def write_rows(rows: Sequence[Row], path: Path) -> None:
    pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5f")


def _nothing(ensemble: Ensemble) -> Row:
    """An image in which nothing was found counts as the lowest score, and so as a missed cancer."""
    classes = ensemble.classes
    first_negative = next(name for name in classes.names if name not in classes.positive)
    return (
        dict.fromkeys([*ensemble.members, ENSEMBLE], 0.0)
        | {f"p:{name}": float(name == first_negative) for name in classes.names}
        | {"answer": "no finding"}
    )
