"""Marking masses with a centre-point detector on frozen DINOv2 tokens, and outlining them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.locating import LesionFinder, is_measurable
from breastfusion.modalities.mammography.breast import Breast, find_breast
from breastfusion.modalities.mammography.mass import outline_mass
from breastfusion.modalities.profile import Check
from breastfusion.modalities.segmenter import Segmenter, View, encode
from breastfusion.networks import decoders, dinov2
from breastfusion.networks.backbones import ENCODER
from breastfusion.networks.runtime import keras
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.intensity import equalise, stretch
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


def view_of(grey: NDArray[np.float32], breast: Breast) -> View:
    # The muscle stays in: a mass may lie over it, and its edge is not always found right.
    tissue = breast.mask | breast.pectoral
    area = Box.around(tissue) if tissue.any() else Box.whole(grey.shape)
    across = slice(None, None, 1 if breast.chest_on_left else -1)
    inside = resized(tissue[area.slices], SHAPE)[:, across] > 0.5
    fitted = Step(
        "Cut out the breast",
        resized(grey[area.slices], SHAPE)[:, across] * inside,
        {"to": f"{SHAPE[1]} × {SHAPE[0]} px", "mirrored": "no" if breast.chest_on_left else "yes"},
    )
    stretched = stretch(fitted.picture, inside)
    steps = (fitted, stretched, equalise(stretched.picture))
    return View(area, steps, mirrored=not breast.chest_on_left)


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
        view = view_of(image.picture, find_breast(image.picture))
        detector = MassDetector.shipped()
        regions = [
            self.outlined(image, box, Origin.AUTOMATIC, confidence)
            for box, confidence in detector.candidates(view, encode(view.picture, BLOCKS))
            if confidence >= detector.threshold and is_measurable(box)
        ]
        regions = list(filter(has_tissue, regions))
        return Located(regions, "Marked by the mass detector, then outlined", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        return Located([self.outlined(image, box, Origin.BOX)], "Outlined in your box")

    @staticmethod
    def outlined(
        image: Cleaned, box: Box, origin: Origin, confidence: float | None = None
    ) -> Region:
        """The region keeps the box that it was given, since the model's crop follows the box."""
        return Region(box, outline_mass(image.picture, box).within(box), origin, confidence)

    def load(self, *, searching: bool, boxes: bool) -> None:
        if searching:
            MassDetector.shipped()


FINDER = MammogramFinder()
