"""What a recipe scores in an image: each finding, or the image or the breast as one."""

from dataclasses import replace
from typing import Literal

import numpy as np

from breastfusion.imaging.region import Box, Mask, Origin, Region, painted
from breastfusion.modalities.locating import locate
from breastfusion.modalities.profile import profile_of
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.located import Located

Boxes = tuple[Box, ...] | Literal["all"]

_NOT_USED = (
    "This model reads the whole breast, so your outline or box was not used. Other models use it."
)
_NOTHING_OUTLINED = "No lesion was outlined, so the whole image was scored."


def place(recipe: Recipe, image: Cleaned, mask: Mask | None = None, boxes: Boxes = ()) -> Located:
    marked = bool(boxes) or bool(mask and mask.regions)
    if mask is not None and not marked:
        return locate(image, recipe.modality, mask)
    if recipe.scoring_unit is ScoringUnit.BREAST:
        return _breast(recipe, image, marked=marked)
    if recipe.search and not marked:
        return gathered(recipe, image, recipe.search(image))
    return gathered(recipe, image, locate(image, recipe.modality, mask, boxes))


def as_outlined(recipe: Recipe, image: Cleaned, located: Located) -> Located:
    """What the recipe scores where a reader has settled the outlines."""
    if recipe.scoring_unit is ScoringUnit.BREAST:
        return _breast(recipe, image, marked=True)
    return gathered(recipe, image, located) if located.regions else located


def _breast(recipe: Recipe, image: Cleaned, *, marked: bool) -> Located:
    assert recipe.search is not None
    found = recipe.search(image)
    return replace(found, warnings=found.warnings + (_NOT_USED,) * marked)


def gathered(recipe: Recipe, image: Cleaned, located: Located) -> Located:
    if recipe.scoring_unit is not ScoringUnit.IMAGE or len(located.regions) == 1 or located.reason:
        return located
    shape = image.picture.shape[:2]
    if not located.regions:
        whole = Region(Box.whole(shape), np.ones(shape, bool), Origin.AUTOMATIC)
        return replace(located, regions=[whole], warnings=(*located.warnings, _NOTHING_OUTLINED))
    joined = Region.from_mask(painted(located.regions, shape), located.regions[0].origin)
    return replace(located, regions=[joined])


def load_placing(recipe: Recipe, mask: Mask | None, boxes: Boxes) -> None:
    """Loads whichever network `place` will run, if any."""
    if not recipe.search:
        finder = profile_of(recipe.modality).finder
        finder.load(searching=mask is None and not boxes, boxes=bool(boxes))
