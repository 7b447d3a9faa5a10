"""What a classifier learns from and is tested on: the features of each region in each case."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

from breastfusion.analysis.batches import in_batches
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import is_for_training, patient_of
from breastfusion.datasets.public.catalogue import about
from breastfusion.errors import InputError
from breastfusion.features.cache import Arrays
from breastfusion.features.extraction import measure_resumably
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Region
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.training_set import CalibrationGroups, Codes, TrainingSet
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import feature_table
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.training.eligibility import class_of, for_paper, require_both_sides
from breastfusion.training.regions import LabelledCase, rng_for

# The split of the patients who test a network, where the data has no test split.
HOLD_OUT = "hold-out"
_REFERENCE_CASES = 300


@dataclass(frozen=True, eq=False)
class Example:
    outline: RoiSource
    # None for an automatic outline that lies away from every known lesion.
    label: str | None
    measured: Measurements
    # Of its augmented copies.
    copies: Sequence[Measurements] = ()
    # As its region is.
    tentative: bool = False
    # How many of the first copies are the recipe's `parts` of it.
    parts: int = 0


@dataclass(frozen=True, eq=False)
class MeasuredCase:
    """It may have been searched automatically and still have no automatic example."""

    examples: list[Example]
    outlines: list[RoiSource]
    annotated: bool
    # A mark away from the labelled lesion may lie on another.
    partly_marked: bool = False


@dataclass(frozen=True, eq=False)
class TrainingRow:
    case: Case
    example: Example
    # The example's own, or a copy's.
    measured: Measurements
    class_name: str


@dataclass(frozen=True, eq=False)
class MeasuredCohort:
    recipe: Recipe
    measured: Mapping[Case, MeasuredCase]
    # The cases to learn from. The others only test.
    training: Sequence[Case]
    seed: int = 0
    # What the recipe's preprocessing learned from them.
    reference: Arrays = field(default_factory=dict)
    # The cases that the paper's protocol divides anew, with the outlines that it reads.
    for_paper: "MeasuredCohort | None" = None

    @cached_property
    def rows(self) -> list[TrainingRow]:
        return [
            TrainingRow(case, example, measured, name)
            for case in self.training
            for example in self.measured[case].examples
            if (name := self._learned_as(case, example))
            for measured in (example.measured, *example.copies)
        ]

    @cached_property
    def breasts(self) -> dict[Case, int]:
        """A number for each breast with two searched views, by view."""
        views = defaultdict(list)
        for case, measured in self.measured.items():
            if case.side and RoiSource.AUTOMATIC in measured.outlines:
                views[patient_of(case), case.side].append(case)
        pairs = (own for own in views.values() if len(own) == 2)
        return {case: number for number, pair in enumerate(pairs) for case in pair}

    def _learned_as(self, case: Case, example: Example) -> str | None:
        recipe = self.recipe
        name = class_of(recipe, case, example.label)
        if _only_tests(recipe, example.outline, self.measured[case].outlines):
            return None
        if name or recipe.scoring_unit is not ScoringUnit.FINDINGS:
            return name
        # A mark on a normal image is benign, and in some modalities a false mark too.
        false_marks = profile_of(recipe.modality).learns_false_marks
        learned = example.label or (false_marks and not self.measured[case].partly_marked)
        return "benign" if learned and "benign" in recipe.classes.names else None

    def _calibrates(self, row: TrainingRow) -> bool:
        """Outlines that give the label away would make a reader's own seem surer than it is."""
        leaks = about(row.case.source).outlines_leak and row.example.outline is RoiSource.SUPPLIED
        is_copy = row.measured is not row.example.measured
        return not (is_copy or (leaks and self.recipe.ensemble.by_source))

    @cached_property
    def training_set(self) -> TrainingSet:
        rows, classes = self.rows, self.recipe.classes
        names, cases = tuple(rows[0].measured.radiomics), [row.case for row in rows]
        patient = np.unique([patient_of(case) for case in cases], return_inverse=True)[1]
        # Many images of one patient tell less than as many of different patients.
        weight = np.bincount(patient)[patient] ** -0.5
        numbers = {case: number for number, case in enumerate(cases)}
        image = np.array([numbers[case] for case in cases])
        return TrainingSet(
            feature_table([row.measured for row in rows], names),
            np.array([classes.names.index(row.class_name) for row in rows]),
            weight / weight.mean(),
            patient,
            np.array([not self._calibrates(row) for row in rows]),
            classes,
            self.seed,
            names,
            CalibrationGroups(
                np.array([str(row.example.outline) for row in rows]),
                image,
                np.array([class_of(self.recipe, c, c.label) in classes.positive for c in cases]),
                np.array([self.breasts.get(case, -1) for case in cases]),
            ),
            np.unique([case.source for case in cases], return_inverse=True)[1],
            image,
        )

    def row_folds(self, folds: Mapping[str, int]) -> Codes:
        return np.array([folds[patient_of(row.case)] for row in self.rows])


def measure_cohort(
    recipe: Recipe, cases: Sequence[Case], *, seed: int = 0, scheduler: str | None = None
) -> MeasuredCohort:
    """The slow part, which depends on no fold. `cases` are labelled."""
    named = [(c, class_of(recipe, c, c.label)) for c in cases if is_for_training(c)]
    require_both_sides(recipe, named, "labelled {}")
    training = list(dict.fromkeys(case for case, _ in named if case.split != HOLD_OUT))
    reference: Arrays = {}
    if recipe.learn_reference:
        chosen = random.Random(seed).sample(training, min(len(training), _REFERENCE_CASES))
        reference = recipe.learn_reference(_regions(recipe, chosen))
        recipe = recipe.with_reference(reference)

    def measured(some: Sequence[Case], **options: Any) -> dict[Case, MeasuredCase]:
        if not some:
            return {}
        work = partial(measure_cases, recipe=recipe, seed=seed, **options)
        outcomes = in_batches(work, some, title="Measuring", scheduler=scheduler)
        return dict(zip(some, outcomes, strict=True))

    listed, papers = Counter(case.image for case in cases), dict.fromkeys(for_paper(recipe, cases))
    learned = [c for c in cases if is_for_training(c) or (c.curated and c in papers)]
    done = measured(learned, augmented=True)
    done |= measured([c for c in cases if c.curated and c not in done], augmented=False)
    curated = {
        case: replace(done[case], partly_marked=len(case.masks) > 1 or listed[case.image] > 1)
        for case in cases
        if case.curated
    }
    cohort = MeasuredCohort(recipe, curated, training, seed, reference)
    rows = replace(cohort, training=[case for case, _ in named]).rows
    found = [(row.case, row.class_name) for row in rows if row.example.label]
    require_both_sides(recipe, found, "with a {} finding to measure")
    if not recipe.protocol:
        return cohort
    own = {case: curated[case] for case in papers if case.curated}
    if recipe.protocol.supplied_outlines:
        own = measured(list(papers), augmented=True, supplied=True)
    return replace(cohort, for_paper=MeasuredCohort(recipe, own, list(own), seed))


def measure_cases(
    cases: Sequence[Case], *, recipe: Recipe, seed: int, augmented: bool, supplied: bool = False
) -> list[MeasuredCase]:
    measured: list[MeasuredCase] = []
    drafts: list[tuple[MeasuredCase, RoiSource, str | None, int, bool, int]] = []
    model_inputs: list[ModelInput] = []
    for case in cases:
        rng = rng_for(case, seed)
        try:
            image = LabelledCase(case, recipe)
            regions = image.supplied_regions() if supplied else image.regions()
            annotated = image.analyzer.cleaned.annotated or bool(case.annotated)
            measured.append(MeasuredCase([], list(regions), annotated))
            for outline, labelled in regions.items():
                learned = augmented and not _only_tests(recipe, outline, regions)
                for region, label in labelled:
                    original = image.analyzer.cut_out(region)
                    copies = recipe.augment(original, rng) if recipe.augment and learned else []
                    parts = recipe.parts(original) if recipe.parts else []
                    copies = [*parts, *copies]
                    model_inputs += [original, *copies]
                    counted = len(copies), region.tentative, len(parts)
                    drafts.append((measured[-1], outline, label, *counted))
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from error
    features = iter(measure_resumably(model_inputs, recipe.extractors, radiomics=recipe.radiomics))
    for owner, outline, label, count, tentative, of_parts in drafts:
        own, *of_copies = islice(features, 1 + count)
        owner.examples.append(Example(outline, label, own, of_copies, tentative, of_parts))
    return measured


def _only_tests(recipe: Recipe, outline: RoiSource, outlines: Collection[RoiSource]) -> bool:
    beside_supplied = outline is RoiSource.AUTOMATIC and RoiSource.SUPPLIED in outlines
    return beside_supplied and recipe.scoring_unit is ScoringUnit.LESIONS


def _regions(recipe: Recipe, cases: Sequence[Case]) -> Iterator[tuple[Cleaned, Region]]:
    for case in tqdm(cases, "Learning the reference", unit="image"):
        image = LabelledCase(case, recipe)
        for labelled in image.regions().values():
            for region, _ in labelled:
                yield image.analyzer.cleaned, image.analyzer.presentation.region(region)
