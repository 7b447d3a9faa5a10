"""The card of a classifier that has just been trained."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from breastfusion.cards import Card, installed_checksums
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import FOLDS
from breastfusion.models.catalogue import method_named
from breastfusion.models.recipe import Recipe
from breastfusion.models.settings import differences
from breastfusion.training.wording import data_of, sources_of, split_by, true_of, unit_of

_INSIDE = "Scaling, selection, calibration and thresholds are fitted inside the training folds."
_OTHER_DATA = "This run has other data than the paper, so their figures do not compare."


def card_of(
    name: str,
    recipe: Recipe,
    training: Sequence[Case],
    *,
    seed: int,
    tested: bool,
    leaks: Sequence[str],
    prevalence: float,
) -> Card:
    split = f"{FOLDS}-fold cross-validation {split_by(training)}. {_INSIDE}"
    split += " Test and outside cases are scored by the final model, which never saw them." * tested
    if recipe.ensemble_spec.tuned:
        split = (
            f"One hold-out {split_by(training)}. Of the other {unit_of(training)}s, one group "
            "stops the network's training and calibrates it. Nothing is fitted on the hold-out."
        )
    if leaks:
        split += " It was trained across leaks on request, so its figures are too high."
    paper = recipe.paper
    if paper and recipe.explained_on not in data_of(training):
        paper = replace(paper, explanation=_OTHER_DATA)
    return Card(
        name=name,
        kind="classifier",
        modality=recipe.modality,
        recipe=recipe.name,
        summary=recipe.summary,
        intended_input=recipe.intended_input,
        split=split,
        known_failures=true_of(recipe.known_failures, training),
        sources=sources_of(training),
        backbones=list(dict.fromkeys(each.origin for each in recipe.deep_extractors)),
        seed=seed,
        settings=asdict(recipe.settings),
        spec=recipe.spec,
        calibrated_with=installed_checksums(recipe.modality, detector=not recipe.search),
        classes=list(recipe.classes.names),
        positive=list(recipe.classes.positive),
        differences=differences(recipe.settings, method_named(recipe.name).FULL),
        prevalence=round(prevalence, 4),
        paper=paper,
        variants=list(recipe.variants),
    )
