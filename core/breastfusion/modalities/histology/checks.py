"""What is not scored: other stains, and regions of bare glass."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Region
from breastfusion.modalities.checks import RefusalReason, Thumbnail
from breastfusion.modalities.histology.stains import glass_colour
from breastfusion.modalities.histology.tissue import find_tissue
from breastfusion.modalities.profile import Check
from breastfusion.preprocessing.morphology import reduced, square

_WORKING_SIDE = 1024
_LEAST_OTHER_STAIN = 0.12
# Of a region. Fat is thin walls around nothing.
_LEAST_STAIN = 0.02
# The greatest difference between colour channels, with the glass made white.
_FAINT_STAIN, _SURE_STAIN = 0.03, 0.12


def refusals(thumbnail: Thumbnail) -> Iterator[RefusalReason]:
    if thumbnail.colour is not None and is_other_stain(thumbnail.colour):
        yield RefusalReason.OTHER_STAIN


def tissue_check(rgb: NDArray[np.float32]) -> Check:
    return partial(_is_stained, rgb, glass_colour(rgb))


def is_other_stain(rgb: NDArray[np.float32]) -> bool:
    """Haematoxylin and eosin both absorb green most. Brown, yellow, green and sky blue do not."""
    small = reduced(rgb, 256).reshape(-1, 3)
    density = -np.log(np.maximum(small, 0.02))
    # Against the palest pixels, since a camera's white balance colours the glass too.
    total = density.sum(axis=1)
    glass = np.median(density[total <= np.percentile(total, 2)], axis=0)
    # A field with no glass has only pale eosin there, which is no fault of the camera.
    glass[1] = min(glass[1], max(glass[0], glass[2]))
    density -= glass
    stained = density[density.sum(axis=1) > 0.4]
    red, green, blue = stained.T
    pink_or_purple = green > 1.08 * np.minimum(red, blue) + 0.02
    if len(stained) < 0.01 * len(density) or pink_or_purple.mean() < 0.3:
        return True
    # With a margin, since salmon eosin absorbs as much blue as green.
    other = (blue > 1.1 * green + 0.03) | (red > 1.2 * green + 0.03)
    return bool(other.mean() > _LEAST_OTHER_STAIN)


def _is_stained(rgb: NDArray[np.float32], glass: NDArray[np.float32], region: Region) -> bool:
    # Looked at closely, since the walls of fat cells vanish from a reduced slide.
    frame = region.box.grown(32, 32).clipped(rgb.shape)
    near = reduced(rgb[frame.slices], _WORKING_SIDE)
    smooth = cv2.blur(near, (3, 3))
    walls = cv2.morphologyEx(smooth[..., 1], cv2.MORPH_BLACKHAT, square(11)) > _FAINT_STAIN
    stained = find_tissue(near) | walls
    # A black border or lettering has no colour, and an even stain has no structure.
    if _colour(rgb[::8, ::8]).any():
        colour = _colour(smooth / glass)
        stained = (stained & (colour > _FAINT_STAIN)) | (colour > _SURE_STAIN)
        # Against tinted glass, true grey would seem to have a colour.
        stained &= _colour(smooth) > _FAINT_STAIN
    inside = reduced(region.within(frame), _WORKING_SIDE)
    # A fragment on a wide stretch of glass counts too.
    return bool(inside[stained].sum() > _LEAST_STAIN * min(inside.sum(), 400**2))


def _colour(rgb: NDArray[Any]) -> NDArray[np.float32]:
    """The greatest difference between channels. `np.ptp` along them takes ten times as long."""
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
