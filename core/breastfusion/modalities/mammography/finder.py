"""Marking masses with a centre-point detector on frozen DINOv2 tokens, and outlining them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.locating import LesionFinder, is_measurable
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.mass import outline_mass
from breastfusion.modalities.profile import Check
from breastfusion.modalities.segmenter import Segmenter, View, encode
from breastfusion.networks import decoders, dinov2
from breastfusion.networks.backbones import ENCODER
from breastfusion.networks.runtime import keras
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import leans_right, mirrored, resized, within_borders
from breastfusion.preprocessing.intensity import equalise, even_gamma, stretch
from breastfusion.preprocessing.step import Step
from breastfusion.records.located import Located

SHAPE = (616, 364)
BLOCKS = (4, 7, 10)
GRID = (SHAPE[0] // dinov2.PATCH, SHAPE[1] // dinov2.PATCH)
MAP_SHAPE = (GRID[0] * decoders.DETECTOR_SCALE, GRID[1] * decoders.DETECTOR_SCALE)
# Sizes are predicted as the logarithm of their ratio to this many cells of the map.
USUAL_SIZE = 7.0
MAX_MARKS = 3


class Mark(NamedTuple):
    box: Box
    confidence: float
    # As a `Region` is.
    tentative: bool = False


def shown(marks: Sequence[Mark], threshold: float, first_threshold: float) -> list[Mark]:
    """Where none is clear, the best may be a candidate: an image with no mark passes for normal."""
    clear = [mark for mark in marks if mark.confidence >= threshold]
    return clear or [
        m._replace(tentative=True) for m in marks[:1] if m.confidence >= first_threshold
    ]


def view_of(grey: NDArray[np.float32]) -> View:
    """The same whatever the image's padding or mirroring, and nearly so whatever its gamma."""
    # In 256 levels, as CLAHE reads it, or the bit depth of a file could move a mark by a pixel.
    grey = np.divide(np.rint(grey * 255), 255, dtype=np.float32)
    inner = within_borders(grey)
    part, flipped = grey[inner.slices], leans_right(grey[inner.slices])
    turned = np.s_[:, :: -1 if flipped else 1]
    breast = find_breast(np.ascontiguousarray(part[turned]))
    # The muscle stays in: a mass may lie over it, and its edge is not always found right.
    tissue = (breast.mask | breast.pectoral)[turned]
    area = Box.around(tissue) if tissue.any() else Box.whole(part.shape)
    mirror = breast.chest_on_left == flipped
    across = np.s_[:, :: -1 if mirror else 1]
    inside = resized(tissue[area.slices][across], SHAPE) > 0.5
    fitted = Step(
        "Cut out the breast",
        resized(part[area.slices][across], SHAPE) * inside,
        {"to": f"{SHAPE[1]} × {SHAPE[0]} px", "mirrored": "yes" if mirror else "no"},
    )
    steps = (fitted, *evened(fitted.picture, inside))
    return View(area.moved(inner.x0, inner.y0), steps, mirrored=mirror)


def evened(breast: NDArray[np.float32], inside: NDArray[np.bool_]) -> tuple[Step, ...]:
    stretched = stretch(breast, inside)
    even = even_gamma(stretched.picture, inside)
    return stretched, even, equalise(even.picture)


def detail_of(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return 2 * resized(picture, MAP_SHAPE)[..., None] - 1


class MassDetector(Segmenter):
    modality, shape, blocks = Modality.MAMMOGRAM, SHAPE, BLOCKS

    @staticmethod
    def build_decoder() -> keras.Model:
        return decoders.detector(GRID, len(BLOCKS) * ENCODER.width)

    def candidates(self, view: View, tokens: NDArray[np.float16]) -> list[Mark]:
        """The likeliest separate places, best first, however unlikely they are."""
        maps = self._network(tokens[None], detail_of(view.picture)[None])[0][0]
        logits = ndimage.gaussian_filter(maps[..., 0], 0.7)
        in_breast = resized(view.steps[0].picture, MAP_SHAPE) > 0
        peaks = np.argwhere((logits == ndimage.maximum_filter(logits, 3)) & in_breast)
        marks: list[Mark] = []
        for row, column in sorted(peaks, key=lambda peak: -logits[tuple(peak)]):
            centre = np.array([column, row]) + 0.5
            half = USUAL_SIZE * np.exp(maps[row, column, 1:]) / 2
            box = view.to_source(np.r_[centre - half, centre + half] / (MAP_SHAPE[::-1] * 2))
            if not any(box.same_place(mark.box) for mark in marks):
                marks.append(Mark(box, float(expit(logits[row, column]))))
            if len(marks) == MAX_MARKS:
                break
        return marks


class MammogramFinder(LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = view_of(image.picture)
        detector = MassDetector.shipped()
        marks = detector.candidates(view, encode(view.picture, BLOCKS))
        regions = [
            self.outlined(image, mark.box, Origin.AUTOMATIC, mark.confidence, mark.tentative)
            for mark in shown(marks, detector.threshold, detector.first_threshold)
            if is_measurable(mark.box)
        ]
        regions = list(filter(has_tissue, regions))
        return Located(regions, "Marked by the mass detector, then outlined", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        return Located([self.outlined(image, box, Origin.BOX)], "Outlined in your box")

    @staticmethod
    def outlined(
        image: Cleaned,
        box: Box,
        origin: Origin,
        confidence: float | None = None,
        tentative: bool = False,
    ) -> Region:
        """The region keeps the box that it was given, since the model's crop follows the box."""
        # Rays favour a side, so they always see the brighter one on the left.
        if leans_right(image.picture[box.slices]):
            turned = box.mirrored(image.picture.shape[1])
            inside = mirrored(outline_mass(image.picture[:, ::-1], turned).within(turned))
        else:
            inside = outline_mass(image.picture, box).within(box)
        return Region(box, inside, origin, confidence, tentative)

    def load(self, *, searching: bool, boxes: bool) -> None:
        if searching:
            MassDetector.shipped()


FINDER = MammogramFinder()
