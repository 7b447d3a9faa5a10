"""From a recipe's name and a user's data to a model folder."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from breastfusion.cards import (
    remember_model,
)
from breastfusion.datasets.audit import audit
from breastfusion.datasets.case import Case
from breastfusion.datasets.pseudonyms import write_key
from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.models.catalogue import find_recipe, method_named
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.models.settings import changed
from breastfusion.training import classifier, descriptors, recogniser, segmenter, variants
from breastfusion.training.eligibility import eligible, masses_only, subtype_classes
from breastfusion.training.staging import staging

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    modality: Modality | None = None
    # The images are already crops of lesions.
    crops: bool = False
    seed: int = 0
    scheduler: str | None = None
    # The recipe as its paper has it, in place of the one that two cores can train.
    full: bool = False
    changes: Mapping[str, str] = field(default_factory=dict)
    subtypes: bool = False
    keep_leaks: bool = False
    # Of the paper's. It is measured beside the model that is already there, which stays as it is.
    variant: str | None = None
    # Whether to keep a table of the names behind the model's codes.
    write_key: bool = True


def train(name: str, data: Sequence[Case], out: Path, options: Options) -> None:
    method = None if name in ("recogniser", "segmenter", "descriptors") else method_named(name)
    if options.variant and (
        not method or options.full or options.changes or options.subtypes or options.keep_leaks
    ):
        raise InputError(
            "A variant is of a published method, and takes its model's settings. Leave out --full, "
            "--set, --target and --keep-leaks."
        )
    if not method and (options.scheduler or options.full or options.changes or options.subtypes):
        raise InputError(
            f"The recipe {name} trains in this process, and in one way. Leave out --scheduler, "
            "--full, --set and --target."
        )
    cases = [case.absolute() for case in data]
    if name == "recogniser":
        _write_key([case for case in cases if case.modality], out, options)
        with staging(out.resolve(), name, None) as folder:
            return recogniser.train(cases, folder, seed=options.seed)

    if options.variant:
        recipe = variants.variant_recipe(out, name, options.variant)
        cases = _admitted(recipe, _taken_as(recipe.modality, cases, options), options)[0]
        _write_key(cases, out, options)
        measured = classifier.trial(recipe, cases, seed=options.seed, scheduler=options.scheduler)
        return variants.store_variant(out, options.variant, *measured)

    only = method.MODALITIES[0] if method and len(method.MODALITIES) == 1 else None
    modality = options.modality or only or _only_modality(cases)
    cases = _taken_as(modality, cases, options)
    with staging(out.resolve(), name, modality) as folder:
        if not method:
            cases = _audited(masses_only(cases), options)[0]
            _write_key(cases, out, options)
            if name == "descriptors":
                return descriptors.train(modality, cases, folder, seed=options.seed)
            return segmenter.train(profile_of(modality).trainer(options.seed), cases, folder)
        settings = changed(method.FULL if options.full else method.Settings(), options.changes)
        _train_classifier(find_recipe(name, modality, asdict(settings)), cases, folder, options)
    return remember_model(out)


def _taken_as(modality: Modality, cases: list[Case], options: Options) -> list[Case]:
    cases = [replace(c, modality=modality) for c in cases if c.modality in (None, modality)]
    return [replace(case, masks=(), boxes="all") for case in cases] if options.crops else cases


def _admitted(
    recipe: Recipe, cases: list[Case], options: Options
) -> tuple[list[Case], dict[str, str], tuple[str, ...]]:
    """As `_audited`, with the cases that the recipe can use."""
    # Weights that cannot be had should stop the run now, and not after the images are read.
    for extractor in recipe.deep_extractors:
        extractor.weights_digest()
    if not any(case.label for case in cases) and any(case.subtype for case in cases):
        names = ", ".join(sorted({case.subtype for case in cases if case.subtype}))
        raise InputError(
            f"The data does not say which of its classes ({names}) are malignant. Put their "
            "folders under ones named benign and malignant, or give a manifest with a label."
        )
    # Before the audit, or a calcification's split or label would count against a mass.
    if recipe.scoring_unit in (ScoringUnit.FINDINGS, ScoringUnit.LESIONS):
        cases = masses_only(cases)
    cases, fingerprints, leaks = _audited(cases, options)
    return eligible(recipe, cases), fingerprints, leaks


def _train_classifier(recipe: Recipe, cases: list[Case], folder: Path, options: Options) -> None:
    cases, fingerprints, leaks = _admitted(recipe, cases, options)
    if options.subtypes:
        if not recipe.classes.malignancy or recipe.scoring_unit is ScoringUnit.BREAST:
            raise InputError(f"{recipe.name} cannot learn subtypes. Leave out --target subtype.")
        recipe = recipe.with_classes(subtype_classes(cases))
    elif recipe.subtypes and set(recipe.subtypes.names) <= {case.subtype for case in cases}:
        recipe = recipe.with_classes(recipe.subtypes)
    _write_key(cases, folder, options)
    classifier.train(
        recipe,
        cases,
        folder,
        seed=options.seed,
        scheduler=options.scheduler,
        fingerprints=fingerprints,
        leaks=leaks,
    )


def _audited(
    cases: list[Case], options: Options
) -> tuple[list[Case], dict[str, str], tuple[str, ...]]:
    """The cases to train on, their fingerprints by source and name, and the leaks that stay."""
    found = audit(cases)
    for line in found.lines:
        _log.warning("%s", line)
    fingerprints = {f"{c.source}/{c.name}": code for c, code in found.fingerprints.items()}
    if not (options.keep_leaks and found.leaks):
        return found.mended, fingerprints, ()
    _log.warning("As asked, nothing is mended or left out but unreadable files.")
    return [case for case in cases if case in found.fingerprints], fingerprints, found.leaks


def _write_key(cases: list[Case], out: Path, options: Options) -> None:
    if options.write_key and (key := write_key(cases, out.resolve().name)):
        _log.warning("The model lists your images under codes. Their key is %s.", key)


def _only_modality(cases: list[Case]) -> Modality:
    found = {case.modality for case in cases if case.modality}
    if len(found) != 1:
        holds = f"holds {' and '.join(sorted(found))} images" if found else "names no modality"
        raise InputError(f"The data {holds}. Choose one with --modality.")
    return found.pop()
