"""A model folder's figures, whatever its kind."""

from pathlib import Path

from breastfusion.cards import Card, Source, read_card
from breastfusion.datasets.credits import CREDITS
from breastfusion.evaluation import classifier_figures, mark_figures, outline_figures
from breastfusion.evaluation.intervals import RESAMPLES
from breastfusion.evaluation.predictions import (
    cohorts_of,
    count_images,
    count_patients,
    places_marks,
    read_predictions,
)
from breastfusion.evaluation.tables import Headline, Table
from breastfusion.imaging.scan import Modality

INTERVALS = (
    f"Brackets hold 95% intervals, from {RESAMPLES:,} resamples of patients. An interval is left "
    "out where every resample agrees, and a dash is a figure that the cases cannot give."
)


def has_figures(card: Card) -> bool:
    return card.kind != "recogniser"


def headlines_of(folder: Path) -> list[Headline]:
    """One for each test set, for the product as it works unaided."""
    card = read_card(folder)
    if not has_figures(card):
        return []
    rows = read_predictions(folder)
    if card.kind == "classifier":
        return [
            classifier_figures.headline_of(group, cohort.name)
            for cohort in cohorts_of(rows)
            for group in classifier_figures.groups_of(cohort)[:1]
        ]
    return (mark_figures if places_marks(card) else outline_figures).headlines(rows)


def outside_sources(folder: Path) -> list[Source]:
    """Public sets that it was only tested on. Its card does not name them, and they keep their
    credit."""
    card = read_card(folder)
    if not has_figures(card):
        return []
    uncredited = CREDITS.keys() - {source.name for source in card.sources}
    return [
        Source(str(name), count_images(rows), count_patients(rows), *CREDITS[str(name)])
        for name, rows in read_predictions(folder).groupby("source")
        if name in uncredited
    ]


def tables_of(folder: Path, *, every_member: bool = False) -> list[Table]:
    """The main table first. Members show only their AUC, unless `every_member`."""
    card = read_card(folder)
    if not has_figures(card):
        return []
    rows = read_predictions(folder)
    if card.kind == "classifier":
        groups = classifier_figures.all_groups(rows)
        metrics = (
            classifier_figures.members_table if every_member else classifier_figures.ensemble_table
        )
        tables = [
            classifier_figures.auc_table(groups),
            metrics(groups),
            classifier_figures.answers_table(groups),
            classifier_figures.normal_tissue_table(rows),
        ]
        if card.modality == Modality.ULTRASOUND:
            tables.append(classifier_figures.caliper_table(groups))
        if card.modality == Modality.HISTOLOGY:
            tables.append(classifier_figures.patient_table(groups))
    elif places_marks(card):
        tables = [mark_figures.mass_table(rows)]
    elif card.modality == Modality.ULTRASOUND:
        tables = [outline_figures.lesion_table(rows), outline_figures.caliper_table(rows)]
    else:
        tables = [outline_figures.nuclei_table(rows)]
    return [table for table in tables if table.rows]
