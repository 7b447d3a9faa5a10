"""Calipers, text and pictograms burned into an ultrasound image.

The beam is several pixels wide, so echoes, however bright, change smoothly from left to right.
Only drawn strokes jump within one pixel. Those jumps are the seeds, and each grows along its
stroke for as long as the ink keeps its brightness.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.morphology import square
from breastfusion.preprocessing.step import Step

# Larger pictures are enlarged copies or high-resolution screens, with thicker strokes.
_LONGEST_SIDE = 1400
_MAYBE_ENLARGED = 900
_DIMMEST_INK = 0.45
_SURE_JUMP, _FAINT_JUMP = 0.28, 0.14
# In a reduced picture speckle is sharp too, so a seed has to stand out from it by this factor.
_ABOVE_SPECKLE = 7.0
_FEWEST_SEEDS = 8
_INPAINT_RADIUS = 3


def find_annotations(pixels: NDArray[np.float32]) -> NDArray[np.bool_]:
    """True on drawn marks and on their blurred rim. All False for a clean image."""
    rows, columns = pixels.shape[:2]
    if min(rows, columns) < 16:
        return np.zeros((rows, columns), bool)
    factor = -(-max(rows, columns) // _LONGEST_SIDE)
    marked = _marks(pixels, factor)
    if max(rows, columns) > _MAYBE_ENLARGED * factor:
        # Enlarging blurs the strokes, and halving makes them sharp again.
        marked |= _marks(pixels, 2 * factor)
    return marked


def remove_annotations(grey: NDArray[np.float32], marked: NDArray[np.bool_]) -> Step:
    """Fill the marked pixels from the tissue around them. No other pixel changes."""
    picture = grey
    if marked.any():
        # OpenCV's inpainting assumes the range of 8-bit values, whatever the type.
        levels = np.rint(grey * 255).astype(np.uint8)
        filled = cv2.inpaint(levels, marked.astype(np.uint8), _INPAINT_RADIUS, cv2.INPAINT_TELEA)
        picture = np.where(marked, filled.astype(np.float32) / 255, grey)
    parameters = {"pixels filled": int(marked.sum()), "radius (pixels)": _INPAINT_RADIUS}
    return Step("Remove calipers and text", picture, parameters)


def _marks(pixels: NDArray[np.float32], factor: int) -> NDArray[np.bool_]:
    rows, columns = pixels.shape[:2]
    if factor > 1:
        size = -(-columns // factor), -(-rows // factor)
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))

    ink = _ink(pixels)
    raised = cv2.morphologyEx(ink, cv2.MORPH_TOPHAT, square(9))
    seeds = _seeds(ink, raised)
    if not seeds.any():
        return np.zeros((rows, columns), bool)

    level = cv2.dilate(ink * seeds, square(19))
    same_ink = (np.abs(ink - level) < 0.16 * level) & (raised > 0.08)
    strokes = seeds.astype(np.uint8)
    for _ in range(9):
        strokes = np.asarray(cv2.dilate(strokes, square(3))) & (same_ink | seeds)
    marked = cv2.dilate(strokes | _level_lines(ink, strokes), square(3))
    return cv2.resize(marked, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _ink(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """The brightest channel, so that coloured marks count as much as white ones."""
    if pixels.ndim == 2:
        return pixels
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def _seeds(ink: NDArray[np.float32], raised: NDArray) -> NDArray[np.bool_]:
    """The bright side of sharp lateral edges, where enough of them lie together."""
    jump = cv2.filter2D(ink, -1, np.array([[-1, 2, -1]], np.float32))
    echoes = np.abs(jump[::3, ::3])[ink[::3, ::3] > 0.1]
    speckle = float(np.percentile(echoes, 75)) if echoes.size > ink.size / 90 else 0.0
    sure = max(_SURE_JUMP, min(_ABOVE_SPECKLE * speckle, 0.7))
    faint = sure * _FAINT_JUMP / _SURE_JUMP
    edges = (jump > faint) & (ink > _DIMMEST_INK) & (raised > faint)
    # Cropping leaves slivers of the screen's frame.
    edges[:, :3] = edges[:, -3:] = False
    # A stroke is darker on both sides; the rim of a fan-shaped picture only on one.
    narrow = cv2.morphologyEx(ink, cv2.MORPH_TOPHAT, np.ones((1, 9), np.uint8)) > sure
    certain = edges & narrow & (jump > sure)
    if certain.sum() < _FEWEST_SEEDS:
        return np.zeros_like(edges)

    count, groups, stats, _ = cv2.connectedComponentsWithStats(
        cv2.dilate(edges.astype(np.uint8), square(13))
    )
    keep = np.bincount(groups[certain], minlength=count) >= _FEWEST_SEEDS
    # The maker's orientation logo at the skin line is on every image and points at nothing.
    left, top, width, height = stats[:, :4].T
    keep &= ~((top == 0) & (height < 56) & (width < 90) & (left < ink.shape[1] / 4))
    # Nor does a lone dot or tick.
    keep &= np.maximum(width, height) > 17
    edges[edges] = keep[groups[edges].astype(np.intp)]
    return edges


def _level_lines(ink: NDArray[np.float32], strokes: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Ruled horizontal lines that join a stroke. They have no lateral edge to seed them."""
    thin = cv2.morphologyEx(ink, cv2.MORPH_TOPHAT, np.ones((5, 1), np.uint8)) > _FAINT_JUMP
    ruled = cv2.morphologyEx(thin.astype(np.uint8), cv2.MORPH_OPEN, np.ones((1, 31), np.uint8))
    count, lines = cv2.connectedComponents(ruled)
    joined = np.bincount(lines[cv2.dilate(strokes, square(5)) > 0], minlength=count) > 0
    joined[0] = False
    return joined[np.asarray(lines, np.int32)]
