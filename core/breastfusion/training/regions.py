"""Where in a case a recipe looks: with each kind of outline that it may meet in use."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from breastfusion.analysis.roi_selection import gathered, place
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask
from breastfusion.imaging.region import Box, Mask, Origin, Region
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.locating import SMALLEST_SIDE, is_measurable
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.located import Located
from breastfusion.training.outlines import held_out_regions

# A region's label is None for an automatic outline that lies away from every known lesion.
LabelledRegions = dict[RoiSource, list[tuple[Region, str | None]]]

_log = logging.getLogger(__name__)


def rng_for(case: Case, seed: int) -> np.random.Generator:
    """Random numbers that depend on the seed and the case, and not on the order of the work."""
    return np.random.default_rng([seed, zlib.crc32(case.name.encode())])


def case_regions(case: Case, image: Cleaned, recipe: Recipe) -> LabelledRegions:
    if recipe.scoring_unit is ScoringUnit.BREAST:
        return _labelled(case, RoiSource.WHOLE, place(recipe, image).regions)
    if case.boxes == "all":
        return _labelled(case, RoiSource.CROP, place(recipe, image, None, "all").regions)
    if recipe.scoring_unit is ScoringUnit.IMAGE:
        return _labelled(case, RoiSource.AUTOMATIC, _found(case, image, recipe))
    if recipe.scoring_unit is ScoringUnit.PATCHES:
        return _labelled(case, RoiSource.SUPPLIED, _patches(case, image, recipe))

    labelled: LabelledRegions = {}
    lesions: Sequence[Region] = ()
    mask = _labelled_mask(case, image)
    if case.boxes or (mask and mask.regions and case.label != "normal"):
        lesions = place(recipe, image, mask, case.boxes).regions
        if not lesions:
            # Its outline holds no tissue, so nothing says which automatic mark has the label.
            _log.warning("%s is left out: its outline holds no tissue.", case.name)
            return {}
        labelled |= _labelled(case, RoiSource.SUPPLIED, lesions)
    if recipe.scoring_unit is ScoringUnit.FINDINGS or not lesions:
        found = _found(case, image, recipe)
        labelled[RoiSource.AUTOMATIC] = [(each, _label_of(each, case, lesions)) for each in found]
    return labelled


def supplied_regions(case: Case, image: Cleaned, recipe: Recipe) -> LabelledRegions:
    """As a paper has it that masks each image with the data set's own marks, even empty ones."""
    assert image.scan is not None
    mask, regions = load_mask(case, image.scan), _ellipses(case)
    if mask and not mask.regions:
        regions = [Region(Box.whole(mask.pixels.shape), mask.pixels, Origin.MASK)]
    elif mask:
        regions = [region for region in mask.regions if is_measurable(region.box)]
    if not regions:
        return case_regions(case, image, recipe)
    return _labelled(
        case, RoiSource.SUPPLIED, gathered(recipe, image, Located(regions, "")).regions
    )


def _labelled(case: Case, outline: RoiSource, regions: Sequence[Region]) -> LabelledRegions:
    return {outline: [(region, case.label) for region in regions]}


def _labelled_mask(case: Case, image: Cleaned) -> Mask | None:
    """The label is that of the first mask. Further masks are other lesions, of unknown kind."""
    assert image.scan is not None
    return load_mask(replace(case, masks=case.masks[:1]), image.scan)


def _found(case: Case, image: Cleaned, recipe: Recipe) -> Sequence[Region]:
    """As in use, but never by a segmenter that trained on this patient."""
    stored = None if recipe.search else held_out_regions(case, recipe.modality)
    if stored is None:
        return place(recipe, image).regions
    regions = [region for region in stored if is_measurable(region.box)]
    return gathered(recipe, image, Located(regions, "")).regions


def _label_of(region: Region, case: Case, lesions: Sequence[Region]) -> str | None:
    on_lesion = any(lesion.box.contains(*region.box.centre) for lesion in lesions)
    return case.label if on_lesion or not lesions else None


def _patches(case: Case, image: Cleaned, recipe: Recipe) -> Sequence[Region]:
    if case.label != "normal":
        mask = _labelled_mask(case, image)
        return mask.regions if mask else _ellipses(case)
    assert recipe.normal_patch is not None
    return [_ellipse(recipe.normal_patch(image, rng_for(case, 0)))]


def _ellipses(case: Case) -> list[Region]:
    boxes = () if isinstance(case.boxes, str) else case.abnormalities or case.boxes
    return [_ellipse(box) for box in boxes]


def _ellipse(box: Box) -> Region:
    box = box.grown(*(max(SMALLEST_SIDE - side + 1, 0) // 2 for side in (box.width, box.height)))
    inside = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (box.width, box.height)) > 0
    return Region(box, inside, Origin.BOX)
