"""The crops that several methods share."""

from dataclasses import replace

import numpy as np

from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import crop, cut, resize, resized, square_around
from breastfusion.preprocessing.intensity import stretch


def lesion_input(
    image: Cleaned, region: Region, *, context: float, finest: int | None = None
) -> ModelInput:
    """A square `context` times the lesion's size, or all of an image that is already a crop.

    A crop with more than `finest` pixels across is first reduced to that, so that it is no sharper
    than those that the model learned from.
    """
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, context)
    steps = [*image.steps, crop(image.picture, frame)]
    if finest and max(frame.width, frame.height) > finest:
        steps.append(replace(resize(steps[-1].picture, finest), name="Limit the detail"))
    steps.append(resize(steps[-1].picture, SIDE))
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    steps.append(stretch(steps[-1].picture, resized(cut(valid, frame), (SIDE, SIDE)) > 0.99))
    return ModelInput(frame, tuple(steps), resized(region.within(frame), (SIDE, SIDE)))


def tissue_input(image: Cleaned, region: Region, *, side: int = SIDE) -> ModelInput:
    """Stains are left as they are: normalising them cross-validates far worse."""
    cropped = crop(image.picture, region.box)
    steps = (cropped, resize(cropped.picture, side))
    return ModelInput(region.box, steps, resized(region.inside, (side, side)))
