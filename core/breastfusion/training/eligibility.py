"""Which of a user's cases a recipe can learn from, and what each of them teaches."""

import logging
import random
from collections.abc import Sequence

from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.datasets.folds import is_for_training, require_patients
from breastfusion.datasets.loading import load_scan
from breastfusion.errors import InputError
from breastfusion.imaging.formats import DICOM, SUFFIXES, suffix_of
from breastfusion.learning.training_set import Classes
from breastfusion.models.recipe import Recipe, ScoringUnit

_log = logging.getLogger(__name__)


def eligible(recipe: Recipe, cases: Sequence[Case]) -> list[Case]:
    cases = _without(cases, [case for case in cases if not case.label], "have no label")
    crops = [case for case in cases if case.boxes == "all"]
    if recipe.scoring_unit is ScoringUnit.LESIONS:
        again = list(filter(is_for_training, _cropped_views(cases)))
        cases = _without(cases, again, "are whole views of a set that has crops of its lesions")
        normal = [c for c in cases if is_for_training(c) and not class_of(recipe, c, c.label)]
        cases = _without(cases, normal, "are of none of this method's classes")
    if recipe.scoring_unit is ScoringUnit.BREAST or (
        recipe.scoring_unit is ScoringUnit.IMAGE and len(crops) < len(cases)
    ):
        cases = _without(cases, crops, "are crops, and this method reads whole images")
    if recipe.scoring_unit is ScoringUnit.PATCHES:
        cases = _for_patches(cases)
    if recipe.excludes_implants:
        cases = _without(cases, [case for case in cases if _has_implant(case)], "show an implant")
    return list(cases)


def for_paper(recipe: Recipe, cases: Sequence[Case]) -> list[Case]:
    """Of the eligible cases, those that the paper's protocol divides anew."""
    if recipe.protocol is None:
        return []
    cases = without_further_tests(recipe, cases)
    return [case for case in cases if case.source == recipe.protocol.source] or cases


def without_further_tests(recipe: Recipe, cases: Sequence[Case]) -> list[Case]:
    """Without an outside test, and the whole views that test a method which learns from crops."""
    views = set(_cropped_views(cases) if recipe.scoring_unit is ScoringUnit.LESIONS else ())
    return [case for case in cases if case.split != OUTSIDE and case not in views]


def _cropped_views(cases: Sequence[Case]) -> list[Case]:
    cropped = {case.source for case in cases if case.boxes == "all"}
    return [case for case in cases if case.source in cropped and case.boxes != "all"]


def masses_only(cases: Sequence[Case]) -> list[Case]:
    """For what finds or scores masses. An outside test stays whole."""
    others = [case for case in cases if case.no_mass and case.split != OUTSIDE]
    return _without(cases, others, "show calcifications or a distortion, and no mass")


def class_of(recipe: Recipe, case: Case, label: str | None) -> str | None:
    """Of a finding with that label in the case. None if it is none of the recipe's classes."""
    names = (
        case.subtype if label == case.label else None,
        label,
        recipe.merged_labels.get(label or ""),
    )
    return next((name for name in names if name in recipe.classes.names), None)


def require_both_sides(recipe: Recipe, named: Sequence[tuple[Case, str | None]], kind: str) -> None:
    """`kind` has a place for the name of the class."""
    classes = recipe.classes
    negative = [name for name in classes.names if name not in classes.positive]
    for side, title in (negative, "benign"), (classes.positive, "malignant"):
        cases = [case for case, name in named if name in side]
        require_patients(cases, kind.format(title if classes.malignancy else side[0]))


def subtype_classes(cases: Sequence[Case]) -> Classes:
    labels = {(case.subtype, case.label) for case in cases if case.subtype}
    names = sorted({name for name, _ in labels if name})
    if len(names) < 3:
        raise InputError("The data names fewer than three subtypes. Leave out --target subtype.")
    if len(labels) > len(names):
        raise InputError("A subtype stands under two labels. Give each subtype one label.")
    return Classes(tuple(names), tuple(name for name in names if (name, "malignant") in labels))


def _for_patches(cases: Sequence[Case]) -> list[Case]:
    """Each normal image gives one patch. As in the paper, there are as many as abnormal ones."""
    unmarked = [
        case
        for case in cases
        if case.label != "normal" and not (case.abnormalities or case.boxes or case.masks)
    ]
    cases = _without(cases, unmarked, "are abnormal, but do not say where")
    normal = [case for case in cases if case.label == "normal" and case.boxes != "all"]
    patches = sum(len(case.abnormalities) or 1 for case in cases if case.label != "normal")
    random.Random(0).shuffle(normal)
    return _without(cases, normal[patches:], "are normal, and would outnumber the abnormal patches")


def _has_implant(case: Case) -> bool:
    is_dicom = suffix_of(case.image) not in SUFFIXES - set(DICOM.suffixes)
    return bool(case.implant) or (is_dicom and load_scan(case).tags.implant)


def _without(cases: Sequence[Case], unfit: Sequence[Case], reason: str) -> list[Case]:
    if unfit:
        _log.warning("%d images %s. They are left out.", len(unfit), reason)
    dropped = set(unfit)
    return [case for case in cases if case not in dropped]
