"""Which figures are shown of a model folder, whatever its kind."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from breastfusion.cards import COST, Card, Source, models_root, read_card
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.errors import ModelError
from breastfusion.evaluation.chance import beats_chance
from breastfusion.evaluation.classifier import (
    read_classifier,
)
from breastfusion.evaluation.predictions import (
    count_images,
    count_patients,
    names_patients,
    read_decisions,
    read_json,
    read_predictions,
)
from breastfusion.reporting.benchmarks import classifier, descriptors, recogniser, segmenter
from breastfusion.reporting.benchmarks.tables import Amount, Headline, Row, Table

# Each column's key, and its unit.
_COSTS = {
    "CPU seconds an image": ("seconds_per_image", 1),
    "GFLOPs": ("gigaflops", 1),
    "Million parameters": ("parameters", 1e6),
    "Networks, MB": ("network_megabytes", 1),
    "Minutes to train": ("training_minutes", 1),
}


def has_figures(card: Card) -> bool:
    """Of lesions. The recogniser's, of refusals, stand apart."""
    return card.kind != "recogniser"


def headlines(folder: Path) -> list[Headline]:
    """One for each test set, for the product as it works unaided."""
    card = read_card(folder)
    if card.kind == "recogniser":
        return recogniser.headlines(read_decisions(folder))
    if card.kind == "segmenter":
        return list(segmenter.headlines(card, read_predictions(folder)))
    if card.kind == "descriptors":
        return descriptors.headlines(card, read_predictions(folder))
    return classifier.headlines(read_classifier(folder))


def next_step(folder: Path) -> str:
    """For a model that has just been made."""
    card = read_card(folder)
    if card.kind != "classifier":
        place = models_root() / "-".join(filter(None, (card.modality, card.kind)))
        return f"To use it, keep a copy of {place}, and put this model's files in its place."
    if not beats_chance(folder):
        advice = (
            "" if card.recalibration else ", or recalibrate the default model, which takes fewer"
        )
        return (
            f"It is not clearly better than chance, so it gives no verdict. Add patients{advice}."
        )
    return "It can now be chosen in Case review and Compare models."


def model_tables(folder: Path, *, brief: bool = False, every_member: bool = False) -> list[Table]:
    """The main table first. Members show only their AUC, unless `every_member`. The `brief` ones
    are those that fit in a document."""
    card = read_card(folder)
    if card.kind == "recogniser":
        tables = recogniser.tables(read_decisions(folder))
    elif card.kind == "segmenter":
        tables = segmenter.tables(card, read_predictions(folder))
    elif card.kind == "descriptors":
        tables = descriptors.tables(card, read_predictions(folder))
    elif brief:
        tables = classifier.brief_tables(read_classifier(folder))
    else:
        tables = classifier.all_tables(read_classifier(folder), every_member=every_member)
    return [table for table in tables if table.rows]


def source_rows(folder: Path) -> list[Row]:
    """What it learned from, and the public sets that it was only tested on. Its card does not name
    those, and they keep their credit."""
    card, without_ids = read_card(folder), set()
    sources = {source.name: source for source in card.sources}
    read = read_predictions if has_figures(card) else read_decisions
    # Its headlines report a damaged table.
    with suppress(ModelError):
        for name, rows in read(folder).groupby("source"):
            if has_figures(card) and not names_patients(rows):
                without_ids.add(name)
            if name not in sources and (about := public_sets().get(name)):
                size = count_images(rows), count_patients(rows)
                sources[f"{name} (test only)"] = Source(name, *size, about.credit, about.terms)
    return [
        {
            "Data": name,
            "Images": source.images,
            "Patients": "no ids" if source.name in without_ids else source.patients,
            "Credit": source.credit,
            "Licence terms": source.terms,
        }
        for name, source in sources.items()
    ]


def cost_table(folders: Mapping[str, Path]) -> Table:
    rows: list[Row] = [
        {"Model": name}
        | {column: _amount(cost.get(key), unit) for column, (key, unit) in _COSTS.items()}
        for name, folder in folders.items()
        if (cost := read_json(folder, COST))
    ]
    note = (
        "Times are from the machine that trained the model. The time per image excludes detection. "
        "Training time is shown only for fine-tuned networks."
    )
    return Table("Cost", rows, note)


def _amount(stored: object, unit: float) -> Amount:
    return Amount(stored / unit if isinstance(stored, int | float) else math.nan)
