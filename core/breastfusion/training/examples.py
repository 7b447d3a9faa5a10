"""What a classifier learns from and is tested on: the features of each place in each case."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from tqdm import tqdm

from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_scan
from breastfusion.errors import InputError
from breastfusion.features.cache import Arrays
from breastfusion.features.extraction import measure_resumably
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Region
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.profile import profile_of
from breastfusion.models.recipe import Recipe
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.training.roi_selection import Places, places_in
from breastfusion.training.seeds import rng_for

Placer = Callable[[Case, Cleaned, Recipe], Places]

_REFERENCE_CASES = 300


@dataclass(frozen=True, eq=False)
class Example:
    outline: RoiSource
    # None for an automatic outline that lies away from every known lesion.
    label: str | None
    measured: Measurements
    # Of its augmented copies.
    copies: Sequence[Measurements] = ()


@dataclass(frozen=True, eq=False)
class Measured:
    """One case. It may have been searched automatically and still have no automatic example."""

    examples: list[Example]
    outlines: list[RoiSource]
    annotated: bool


def measure_cases(
    cases: Sequence[Case], *, recipe: Recipe, seed: int, placer: Placer = places_in
) -> list[Measured]:
    drafts: list[tuple[Measured, RoiSource, str | None, int]] = []
    model_inputs: list[ModelInput] = []
    measured = []
    for case in cases:
        rng = rng_for(case, seed)
        try:
            image = profile_of(recipe.modality).clean(load_scan(case))
            places = placer(case, image, recipe)
            measured.append(Measured([], list(places), image.annotated or bool(case.annotated)))
            for outline, regions in places.items():
                for region, label in regions:
                    original = recipe.model_input(image, region)
                    copies = recipe.augment(original, rng) if recipe.augment else []
                    model_inputs += [original, *copies]
                    drafts.append((measured[-1], outline, label, len(copies)))
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from error
    features = iter(measure_resumably(model_inputs, recipe.extractors, radiomics=recipe.radiomics))
    for owner, outline, label, count in drafts:
        owner.examples.append(Example(outline, label, next(features), [*islice(features, count)]))
    return measured


def learn_reference(recipe: Recipe, training: Sequence[Case], seed: int) -> Arrays:
    if recipe.learn_reference is None:
        return {}
    chosen = random.Random(seed).sample(training, min(len(training), _REFERENCE_CASES))
    return recipe.learn_reference(_regions(recipe, chosen))


def _regions(recipe: Recipe, cases: Sequence[Case]) -> Iterator[tuple[Cleaned, Region]]:
    for case in tqdm(cases, "Learning the reference", unit="image"):
        image = profile_of(recipe.modality).clean(load_scan(case))
        for regions in places_in(case, image, recipe).values():
            yield from ((image, region) for region, _ in regions)
