"""What on a slide is worth scoring: tissue, and not glass, pen marks or blur."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.slides.slide import Rgb
from breastfusion.modalities.histology.stains import glass_colour, optical_density
from breastfusion.modalities.histology.tissue import fields_of
from breastfusion.modalities.profile import InspectedTile, SlideRules
from breastfusion.preprocessing.glass import beyond_section, filled
from breastfusion.preprocessing.morphology import disc
from breastfusion.records.slide import Skipped

# Shares of a tile.
_LEAST_TISSUE, _MOST_INK = 0.08, 0.3
# Optical densities.
_FAINT_COLOUR, _DARK, _BLACK = 0.03, 0.3, 3
# In microns. Ink is laid on more thickly than any nucleus is wide.
_INK_WIDTH = 22
# A fat cell or a duct's lumen is tissue, and a wider blank is not.
_WIDEST_HOLE = 120
# Of the contrast within a nucleus, to that between nuclei.
_LEAST_SHARPNESS = 0.15
_LEAST_GRAIN = 0.004


def glass_of(overview: Rgb) -> NDArray[np.float32]:
    return glass_colour(np.divide(overview, 255, dtype=np.float32))


def stained(overview: Rgb) -> NDArray[np.bool_]:
    """At low power, all that may be tissue."""
    rgb = np.divide(overview, 255, dtype=np.float32)
    return _is_stained(optical_density(rgb, glass_colour(rgb)))


def inspect(tile: Rgb, glass: NDArray[np.float32], microns: float) -> InspectedTile:
    """`microns` is the size of its pixels."""
    density = optical_density(np.divide(tile, 255, dtype=np.float32), glass)
    smooth = np.asarray(cv2.GaussianBlur(density, (0, 0), 2 / microns), np.float32)
    ink = _ink(smooth, disc(max(round(_INK_WIDTH / 2 / microns), 1)))
    covered = _is_stained(smooth)
    tissue = covered & ~ink

    green = np.divide(tile[..., 1], 255, dtype=np.float32)
    fine, coarse = (cv2.GaussianBlur(green, (0, 0), each / microns) for each in (1, 3))
    detail, contrast = np.abs(green - fine), np.abs(fine - coarse)
    window = (max(round(10 / microns), 1),) * 2
    textured = float((covered & (cv2.blur(detail, window) > _LEAST_GRAIN)).mean())

    skipped = gap = None
    if ink.mean() > _MOST_INK:
        hides_tissue = tissue.mean() > _LEAST_TISSUE or textured > ink.mean() / 2
        skipped = Skipped.INK if hides_tissue else Skipped.GLASS
    elif tissue.mean() < _LEAST_TISSUE:
        skipped = Skipped.GLASS
    elif _sharpness(detail[tissue], contrast[tissue]) < _LEAST_SHARPNESS:
        skipped = Skipped.BLUR
    else:
        gap = ink | beyond_section(~covered, round(_WIDEST_HOLE / microns))
        tile = filled(tile, gap)
    return InspectedTile(tile, tissue, textured, skipped, gap)


def _sharpness(detail: NDArray[np.float32], contrast: NDArray[np.float32]) -> float:
    """Noise and JPEG's blocks pass for detail, so it is measured where there are edges."""
    return float(np.maximum(detail - _LEAST_GRAIN, 0) @ contrast / (contrast @ contrast + 1e-6))


def _is_stained(density: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Shadows and dust have no colour, and what was not scanned may be black."""
    red, green, blue = np.moveaxis(density, -1, 0)
    most, least = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    coloured = (most - least > _FAINT_COLOUR) & (most > 2 * _FAINT_COLOUR)
    return (coloured | (most > _DARK)) & (least < _BLACK)


def _ink(density: NDArray[np.float32], nib: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Both stains absorb green most, where blue and green pens absorb red. And no section is as
    dark in red or blue, over a pen's width, as any pen makes it."""
    red, green, blue = np.moveaxis(density, -1, 0)
    inked = (red > 1.25 * green + 0.15) | (red > 1.6) | (blue > 1.15)
    marked = cv2.morphologyEx(inked.astype(np.uint8), cv2.MORPH_OPEN, nib)
    return cv2.dilate(marked, nib) > 0 if marked.any() else marked > 0


RULES = SlideRules(
    # BACH's, the one training set with a stated scale.
    microns=0.42,
    glass=glass_of,
    stained=stained,
    fields=fields_of,
    inspect=inspect,
)
