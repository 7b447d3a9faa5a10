"""The crops that several methods share."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb2hed

from breastfusion.features.deep import parts_of
from breastfusion.features.model_input import FILLED, RADIOMICS_SIDE, SIDE, ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import (
    centred_square,
    crop,
    cut,
    leans_right,
    mirrored,
    resize,
    resized,
    square_around,
    within_borders,
)
from breastfusion.preprocessing.glass import filled, glass_in
from breastfusion.preprocessing.intensity import even_colours, even_gamma, stretch
from breastfusion.preprocessing.step import Step

_NUCLEAR_PERCENT = 30


def lesion_input(
    image: Cleaned, region: Region, *, context: float, finest: int | None = None
) -> ModelInput:
    """A square `context` times the lesion's size, or all of an image that is already a crop.

    A crop with more than `finest` pixels across is first reduced to that, so that it is no sharper
    than those that the model learned from.
    """
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, context)
    steps = _cut_out(image, frame, SIDE, finest)
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    steps.append(stretch(steps[-1].picture, resized(cut(valid, frame), (SIDE, SIDE)) > 0.99))
    return ModelInput(frame, tuple(steps), resized(region.within(frame), (SIDE, SIDE)))


def even_lesion_input(
    image: Cleaned, region: Region, *, context: float, side: int, finest: int | None = None
) -> ModelInput:
    """As `lesion_input`, but the same whatever the image's padding, gamma or mirroring."""
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else centred_square(region.box, context)
    counted = resized(cut(image.unpadded, frame), (side, side)) > 0.99
    steps = _cut_out(image, frame, side, finest)
    return normalised_crop(frame, steps, resized(region.within(frame), (side, side)), counted)


def _cut_out(image: Cleaned, frame: Box, side: int, finest: int | None) -> list[Step]:
    steps = [*image.steps, crop(image.picture, frame)]
    if finest and max(frame.width, frame.height) > finest:
        steps.append(replace(resize(steps[-1].picture, finest), name="Limit the detail"))
    return [*steps, resize(steps[-1].picture, side)]


def normalised_crop(
    frame: Box, steps: list[Step], cover: NDArray[np.float32], counted: NDArray[Any] | None = None
) -> ModelInput:
    stretched = stretch(steps[-1].picture, counted)
    even = even_gamma(stretched.picture, counted)
    close_up = _facing_left(frame, even.picture, cover)
    return ModelInput(frame, (*steps, stretched, even), cover, close_up=close_up)


def tissue_input(image: Cleaned, region: Region, *, side: int = SIDE) -> ModelInput:
    """Stains are left as they are: normalising them cross-validates far worse."""
    cropped = crop(image.picture, region.box)
    steps = (cropped, resize(cropped.picture, side))
    return ModelInput(region.box, steps, resized(region.inside, (side, side)))


def field_input(
    image: Cleaned, region: Region, *, part: int, fills_glass: bool = False
) -> ModelInput:
    """A field in a usual section's colours, with SIDE pixels for about every `part` of its own."""
    inner = within_borders(image.picture[region.box.slices])
    frame = inner.moved(region.box.x0, region.box.y0)
    shape = [SIDE * max(round(length / part), 1) for length in (frame.height, frame.width)]
    cover = resized(region.inside[inner.slices], (*shape,))
    cropped = crop(image.picture, frame)
    sizes = {"from": f"{frame.width} × {frame.height} px", "to": f"{shape[1]} × {shape[0]} px"}
    smaller = Step("Resize", resized(cropped.picture, cover.shape), sizes)
    steps, glass = [cropped, smaller], glass_in(smaller.picture, SIDE // 4) if fills_glass else None
    if glass is None:
        return _with_nuclei(frame, (*steps, even_colours(smaller.picture, cover)), cover)
    whole = filled(np.dstack([smaller.picture, cover]), glass)
    picture, cover = np.ascontiguousarray(whole[..., :3]), np.ascontiguousarray(whole[..., 3])
    steps.append(Step("Fill the glass with tissue", picture, {"glass": f"{glass.mean():.0%}"}))
    field = _with_nuclei(frame, (*steps, even_colours(picture, cover)), cover)
    return replace(field, extras={FILLED: glass})


def field_parts(field: ModelInput) -> list[ModelInput]:
    """Those of a wide field, each with its own colours evened, as a slide's tiles are. They also
    teach a higher magnification."""
    uneven = field.steps[-2].picture
    parts = [*zip(parts_of(uneven, SIDE), parts_of(field.cover, SIDE), strict=True)]
    return [
        _with_nuclei(field.frame, (even_colours(np.ascontiguousarray(picture), cover),), cover)
        for picture, cover in (parts if len(parts) > 1 else ())
    ]


def field_copies(field: ModelInput, rng: np.random.Generator) -> list[ModelInput]:
    """To train on, from one part of it. One is turned, since squeezing a wide field stretches its
    nuclei one way, which would otherwise pass for a sign. Half the time another has patches
    painted out, since a blank would otherwise pass for a sheet of tumour."""
    parts = [*zip(parts_of(field.picture, SIDE), parts_of(field.cover, SIDE), strict=True)]
    picture, cover = parts[rng.integers(len(parts))]
    copies = [(np.rot90(picture).copy(), np.rot90(cover).copy())]
    if rng.random() < 0.5:
        noise = cv2.GaussianBlur(rng.random(cover.shape), (0, 0), rng.uniform(4, 14))
        hidden = noise > np.quantile(noise, rng.uniform(0.7, 0.9))
        copies.append((np.where(hidden[..., None], picture.mean(axis=(0, 1)), picture), cover))
    return [_with_nuclei(field.frame, (Step("Copy", each, {}),), own) for each, own in copies]


def _with_nuclei(frame: Box, steps: tuple[Step, ...], cover: NDArray[np.float32]) -> ModelInput:
    """Radiomics are measured on the haematoxylin, where there is most of it."""
    small = resized(rgb2hed(steps[-1].picture)[..., 0], (RADIOMICS_SIDE, RADIOMICS_SIDE))
    stain = stretch(small).picture
    nuclei = stain >= np.percentile(stain, 100 - _NUCLEAR_PERCENT)
    return ModelInput(frame, steps, cover, close_up=_facing_left(frame, stain, nuclei))


def _facing_left(frame: Box, grey: NDArray[np.float32], cover: NDArray[Any]) -> ModelInput:
    """For radiomics, whose wavelets tell left from right."""
    if leans_right(grey):
        grey, cover = mirrored(grey), mirrored(cover)
    return ModelInput(frame, (Step("For radiomics", grey, {}),), cover.astype(np.float32))
