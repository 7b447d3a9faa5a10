"""Measuring another form of a trained method, and keeping its predictions beside the model's."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from breastfusion.cards import CARD, VARIANTS, Card, read_card
from breastfusion.errors import InputError
from breastfusion.evaluation.variants import read_variants, scored
from breastfusion.imaging.scan import Modality
from breastfusion.locations import write_whole
from breastfusion.models.catalogue import find_recipe, settings_of
from breastfusion.models.recipe import Recipe
from breastfusion.training.predictions import Row


def variant_recipe(folder: Path, recipe: str, variant: str) -> Recipe:
    """The model's own settings, changed as the variant has it."""
    if not (folder / CARD).is_file() or (card := read_card(folder)).recipe != recipe:
        raise InputError(
            f"{folder} holds no {recipe} model to compare a variant with. Train that first, "
            "without --variant."
        )
    modality, settings = Modality(str(card.modality)), settings_of(card)
    known = {each.name: each.changes for each in find_recipe(recipe, modality, settings).variants}
    if variant not in known:
        has = f"It has {'; '.join(known)}." if known else "It has none."
        raise InputError(f"This model has no variant {variant}. {has}")
    return find_recipe(recipe, modality, {**settings, **known[variant]})


def store_variant(folder: Path, name: str, card: Card, rows: Sequence[Row]) -> None:
    """In place of an earlier run of it. `card` is the variant's."""
    variants = read_variants(folder) | {name: scored(pd.DataFrame(rows), card).assign(variant=name)}
    text = pd.concat(variants.values()).to_csv(index=False, float_format="%.5g")
    try:
        write_whole({folder / VARIANTS: text.encode()})
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
