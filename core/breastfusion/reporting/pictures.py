"""A result drawn on its image, for handing on."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from breastfusion.analysis.illustrations import CYAN, DIMMED, Picture, heated, in_colour, outlined
from breastfusion.imaging.region import Box, Origin, painted
from breastfusion.modalities.profile import profile_of
from breastfusion.records.heat_map import HeatMap, rendered
from breastfusion.records.result import Result

_OPACITY = 0.7


def with_outlines(result: Result, pixels: NDArray[np.float32], area: Box, side: int) -> Picture:
    """`area` of the image's `pixels`, with its longer side at the given length."""
    inside = painted((finding.region for finding in result.findings), pixels.shape)
    for finding in result.findings:
        if profile_of(str(result.modality)).tiled and finding.region.origin is not Origin.MASK:
            # The whole tile: ink on glass passes for tissue, whose outline would spell it out.
            inside[finding.region.box.slices] = True
    picture = in_colour(pixels[area.slices], side)
    return outlined(picture, inside[area.slices], CYAN, width=2)


def with_heat(result: Result, pixels: NDArray[np.float32], area: Box, side: int) -> Picture:
    heat = rendered((finding.heat_map for finding in result.findings), pixels.shape)
    shown = pixels[area.slices]
    grey = DIMMED * (shown.mean(axis=-1) if shown.ndim == 3 else shown)
    return heated(in_colour(grey, side), HeatMap(area, heat[area.slices]), _OPACITY)


def numbered(picture: Picture, result: Result, most: int) -> Picture:
    """`picture` shows the whole image. The first findings get their numbers."""
    assert result.scan is not None
    image, size = Image.fromarray(picture), max(picture.shape) // 24
    draw, scale = ImageDraw.Draw(image), max(picture.shape) / max(result.scan.shape)
    for number, finding in enumerate(result.findings[:most], start=1):
        corner = scale * finding.region.box.x0 + 4, scale * finding.region.box.y0
        font = ImageFont.load_default(size)
        draw.text(corner, str(number), CYAN, font, stroke_width=3, stroke_fill="black")
    return np.asarray(image)
