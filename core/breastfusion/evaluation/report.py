"""A model folder's figures, whatever its kind."""

from pathlib import Path

from breastfusion.cards import Card, Source, read_card
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.evaluation import classifier_report, mark_tables, outline_tables, refusal_tables
from breastfusion.evaluation.groups import read_classifier
from breastfusion.evaluation.intervals import RESAMPLES
from breastfusion.evaluation.predictions import (
    count_images,
    count_patients,
    names_patients,
    places_marks,
    read_predictions,
)
from breastfusion.evaluation.tables import Headline, Table
from breastfusion.modalities.profile import profile_of

INTERVALS = (
    f"Brackets hold 95% intervals, from {RESAMPLES:,} resamples of patients, or of images where "
    "there are no patient ids. An interval is left out where every resample agrees, and a dash is "
    "a figure that the cases cannot give."
)


def has_figures(card: Card) -> bool:
    """Of lesions. The recogniser's, of refusals, stand apart."""
    return card.kind != "recogniser"


def headlines_of(folder: Path) -> list[Headline]:
    """One for each test set, for the product as it works unaided."""
    card = read_card(folder)
    if card.kind == "recogniser":
        return refusal_tables.headlines(refusal_tables.read_decisions(folder))
    rows = read_predictions(folder)
    if card.kind == "classifier":
        return classifier_report.headlines(read_classifier(folder))
    return (mark_tables if places_marks(card) else outline_tables).headlines(rows)


def outside_sources(folder: Path) -> list[Source]:
    """Public sets that it was only tested on. Its card does not name them, and they keep their
    credit."""
    card = read_card(folder)
    read = refusal_tables.read_decisions if card.kind == "recogniser" else read_predictions
    uncredited = public_sets().keys() - {source.name for source in card.sources}
    return [
        Source(
            str(name),
            count_images(rows),
            count_patients(rows),
            public_sets()[str(name)].credit,
            public_sets()[str(name)].terms,
        )
        for name, rows in read(folder).groupby("source")
        if name in uncredited
    ]


def sources_without_ids(folder: Path) -> set[str]:
    card = read_card(folder)
    if card.kind == "recogniser":
        return set()
    sources = read_predictions(folder).groupby("source")
    return {str(name) for name, rows in sources if not names_patients(rows)}


def tables_of(folder: Path, *, every_member: bool = False) -> list[Table]:
    """The main table first. Members show only their AUC, unless `every_member`."""
    card = read_card(folder)
    if card.kind == "recogniser":
        return refusal_tables.tables(refusal_tables.read_decisions(folder))
    rows = read_predictions(folder)
    if card.kind == "classifier":
        tables = classifier_report.all_tables(read_classifier(folder), every_member=every_member)
    elif places_marks(card):
        tables = [mark_tables.mass_table(rows)]
    elif not profile_of(str(card.modality)).tiled:
        tables = [outline_tables.lesion_table(rows), outline_tables.caliper_table(rows)]
    else:
        tables = [outline_tables.nuclei_table(rows)]
    return [table for table in tables if table.rows]


def brief_tables(folder: Path) -> list[Table]:
    """Those that fit in a document."""
    if read_card(folder).kind != "classifier":
        return tables_of(folder)
    return [
        table for table in classifier_report.brief_tables(read_classifier(folder)) if table.rows
    ]
