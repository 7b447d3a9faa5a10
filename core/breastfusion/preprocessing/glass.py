"""Filling the bare glass beside a section with copies of its tissue.

Models learn from fields full of tissue, and take a benign one that is half glass for cancer.
"""

from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.morphology import disc, square

# Down and across, as shares of the picture.
_SHIFTS = ((0.07, 0.46), (0.43, -0.11), (0.29, 0.23), (-0.13, 0.19), (0.17, 0.05), (0.04, -0.09))
# From the lightest colour, which lamp and camera do not keep quite even.
_UNEVEN = 0.06
_LEAST_GLASS, _MOST_GLASS = 0.15, 0.95


def beyond_section(blank: NDArray[np.bool_], width: int) -> NDArray[np.bool_]:
    """Blanks that are `width` pixels across, all the way to the tissue's edge. A narrower one is a
    fat cell or a lumen."""
    bare = blank.astype(np.uint8)
    if not (core := cv2.erode(bare, square(width))).any():
        return core > 0
    return (cv2.dilate(core, square(width), iterations=2) > 0) & (cv2.dilate(bare, disc(2)) > 0)


def glass_in(rgb: NDArray[np.float32], width: int) -> NDArray[np.bool_] | None:
    """Of a field, whose glass has no known colour. None where there is little."""
    smooth = np.asarray(cv2.blur(rgb, (3, 3)), np.float32)
    lightest = np.percentile(smooth[::2, ::2], 97, axis=(0, 1))
    glass = beyond_section(np.abs(smooth - lightest).max(axis=-1) < _UNEVEN, width)
    return glass if _LEAST_GLASS < glass.mean() < _MOST_GLASS else None


def filled(picture: NDArray[Any], gap: NDArray[np.bool_]) -> NDArray[Any]:
    """From a turned copy and shifted ones. A mirror's symmetry would make a cancer look orderly."""
    picture, gap = picture.copy(), gap.copy()
    shifts = [
        partial(np.roll, shift=(round(down * len(gap)), round(across * gap.shape[1])), axis=(0, 1))
        for down, across in _SHIFTS
    ]
    for moved in (partial(np.flip, axis=(0, 1)), *shifts):
        if not gap.any():
            break
        fresh = gap & ~moved(gap)
        np.copyto(picture, moved(picture).copy(), where=fresh[..., None])
        gap &= ~fresh
    return picture
