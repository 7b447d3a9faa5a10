"""A published method's figures: its paper's, ours by the paper's protocol, and ours by patient."""

from collections.abc import Mapping

import pandas as pd

from breastfusion.cards import PAPER_PROTOCOL
from breastfusion.evaluation.classifier import Classifier, class_rows, over_all_classes
from breastfusion.evaluation.predictions import (
    ENSEMBLE,
    POSITIVE,
    class_columns,
    names_patients,
    read_rows,
)
from breastfusion.evaluation.variants import BY_PAPER, by_patient, figures, read_variants, scored
from breastfusion.reporting.benchmarks.tables import OUTLINE_NAMES, Row, Table

NOT_MEASURED = "not measured"
THEIRS, OURS = "Ours by their protocol", "Ours by patient"
BY_IMAGE = "Ours by image, with no patient ids"
NOTE = (
    "Reported figures are the papers' own, on their data. Ours count each image, over all of a "
    "method's classes; with more than two, the AUC is the mean of each class's against the rest. "
    "By patient means that no patient is on both sides of the split, and only those models are "
    "offered for cases."
)
_VARIANTS = "The paper's variants"
_VARIANTS_NOTE = (
    "Each variant is trained anew with this model's other settings, and then discarded. Its "
    "accuracy is over all its classes, and its AUC is for the task named."
)


def paper_table(models: Mapping[str, Classifier]) -> Table:
    rows = [{"Method": name} | row for name, model in models.items() for row in paper_rows(model)]
    blank = dict.fromkeys((column for row in rows for column in row), NOT_MEASURED)
    return Table("Reported and measured", [blank | row for row in rows], NOTE)


def paper_sentences(model: Classifier) -> list[str]:
    """What stands behind its three columns."""
    paper = model.card.paper
    if paper is None:
        return []
    sizes = [f"{column} is on {_size(rows)}." for column, rows in _runs(model).items()]
    return [f"{paper.citation}.", paper.protocol, paper.explanation, *sizes]


def variant_table(model: Classifier) -> Table:
    if not model.card.variants:
        return Table(_VARIANTS, [])
    stored, rows = read_variants(model.folder), list[Row]()
    own = scored(pd.concat(_runs(model).values()), model.card)
    for variant in model.card.variants:
        predicted = own if variant.measured else stored.get(variant.name)
        row: Row = {"Variant": variant.name, "Reported": variant.reported}
        measured = "this model" if variant.measured else "measured"
        row["Here"] = NOT_MEASURED if predicted is None else measured
        rows.append(row | ({} if predicted is None else _variant_figures(predicted)))
    columns = dict.fromkeys(column for row in sorted(rows, key=len, reverse=True) for column in row)
    return Table(_VARIANTS, [dict.fromkeys(columns, "–") | row for row in rows], _VARIANTS_NOTE)


def _variant_figures(rows: pd.DataFrame) -> Row:
    theirs = rows[rows.split == BY_PAPER]
    ours = by_patient(rows, theirs)
    runs = {"their protocol": theirs, "patient" if names_patients(rows) else "image": ours}
    row: Row = {
        f"{metric} by {protocol}": figure
        for protocol, own in runs.items()
        for metric, figure in (figures(own) if len(own) else {}).items()
    }
    task, sided = rows.task.iloc[0], ours[POSITIVE].count()
    if "normal" not in set(ours.label):
        task = task.removeprefix("normal or ")
    if sided < len(ours):
        task = f"of which {sided:,} are in the AUC of {task}"
    return row | {"Tested on": f"{_size(ours)}, {task}; {len(theirs):,} by their protocol"}


def paper_rows(model: Classifier) -> list[Row]:
    paper = model.card.paper
    if paper is None:
        return []
    measured = {column: over_all_classes(rows, model.card) for column, rows in _runs(model).items()}
    rows = []
    for metric, title in {"accuracy": "Accuracy", "AUC": "AUC"}.items():
        reported = "; ".join(
            f"{each.value:{'.1%' if metric == 'accuracy' else '.3f'}} on {each.data}"
            for each in paper.reported
            if each.metric == metric
        )
        row: Row = {"Measure": title, "Reported": reported or "not reported"}
        for column in (THEIRS, _ours(model)):
            row[column] = measured[column][metric] if column in measured else NOT_MEASURED
        rows.append(row)
    return rows


def _ours(model: Classifier) -> str:
    return OURS if names_patients(model.rows) else BY_IMAGE


def _size(rows: pd.DataFrame) -> str:
    given = " or ".join(name for kind, name in OUTLINE_NAMES.items() if kind in set(rows.outline))
    return f"{len(rows):,} samples of {', '.join(rows.source.unique())} ({given})"


def _runs(model: Classifier) -> dict[str, pd.DataFrame]:
    """Of each protocol that was run. By patient, they are of the test set most like the paper's."""
    runs = {}
    if (model.folder / PAPER_PROTOCOL).exists():
        columns = ("outline", ENSEMBLE, *class_columns(model.card))
        runs[THEIRS] = class_rows(read_rows(model.folder, PAPER_PROTOCOL, columns), model.card)
    rows = class_rows(model.rows, model.card)
    runs[_ours(model)] = by_patient(rows, runs.get(THEIRS, rows[:0]))
    return {column: rows for column, rows in runs.items() if len(rows)}
