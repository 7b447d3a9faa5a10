"""Finding and outlining lesions with a U-Net on frozen DINOv2 tokens."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit
from skimage.draw import ellipse

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.locating import LesionFinder, is_measurable
from breastfusion.modalities.profile import Check
from breastfusion.modalities.segmenter import Segmenter, View, encode
from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.networks import decoders, dinov2
from breastfusion.networks.backbones import ENCODER
from breastfusion.networks.runtime import keras
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import leans_right, mirrored, resize, resized
from breastfusion.preprocessing.intensity import even_gamma, stretch
from breastfusion.preprocessing.step import Step
from breastfusion.records.located import Located

SIDE = 252
BLOCKS = (3, 6, 9, 12)
GRID = SIDE // dinov2.PATCH
MAP_SIDE = GRID * decoders.UNET_SCALE
MAX_LESIONS = 4

# Unaided, the network is hesitant at the margins of faint lesions, so the edge lies below a half.
_EDGE = 0.35
# A further lesion has to be as clear as a first one usually is, and more than a speck.
_FURTHER_PROBABILITY = 0.85
_FURTHER_SHARE = 0.002


def view_of(grey: NDArray[np.float32], area: Box) -> View:
    """A mirrored image has the same view, and so gets the mirrored outline."""
    smaller = resize(grey[area.slices], SIDE)
    stretched = stretch(smaller.picture)
    steps = (smaller, stretched, even_gamma(stretched.picture))
    if not leans_right(steps[-1].picture):
        return View(area, steps)
    return View(area, (*steps, Step("Mirror", mirrored(steps[-1].picture), {})), mirrored=True)


def detail_of(
    picture: NDArray[np.float32], hint: NDArray[np.float64] | None
) -> NDArray[np.float32]:
    """The decoder's second input: the picture, and the box (in fractions) if there is one."""
    covered = np.zeros((MAP_SIDE, MAP_SIDE))
    if hint is not None:
        x0, y0, x1, y1 = hint * MAP_SIDE
        cells = np.arange(MAP_SIDE)
        across = np.minimum(cells + 1, x1) - np.maximum(cells, x0)
        down = np.minimum(cells + 1, y1) - np.maximum(cells, y0)
        covered = np.outer(down.clip(0, 1), across.clip(0, 1))
    return np.dstack([2 * resized(picture, covered.shape) - 1, 2 * covered]).astype(np.float32)


class LesionUNet(Segmenter):
    modality, shape, blocks = Modality.ULTRASOUND, (SIDE, SIDE), BLOCKS

    @staticmethod
    def build_decoder() -> keras.Model:
        """An image's mean token holds much of its scanner's look, so the U-Net does not get it."""
        unet = decoders.unet((GRID, GRID), len(BLOCKS) * ENCODER.width)
        tokens, detail = (keras.Input(given.shape[1:], dtype=given.dtype) for given in unet.inputs)
        exact = keras.ops.cast(tokens, "float32")
        centred = exact - keras.ops.mean(exact, axis=(1, 2), keepdims=True)
        return keras.Model([tokens, detail], unet([centred, detail]))

    def candidates(self, view: View, tokens: NDArray[np.float16]) -> list[Region]:
        """The likeliest lesion, however unlikely it is, then any others that are clear."""
        probabilities, presence = self._predict(view, tokens, None)
        labels, count = ndimage.label(probabilities >= min(_EDGE, probabilities.max() / 2))
        numbers = np.arange(1, count + 1)
        sizes = np.bincount(labels.ravel())[1:]
        means = ndimage.mean(probabilities, labels, numbers)
        first, *others = np.argsort(-(means**4) * np.sqrt(sizes))
        clear = (means >= _FURTHER_PROBABILITY) & (sizes >= _FURTHER_SHARE * labels.size)
        return [
            _placed(labels == numbers[index], view.area, Origin.AUTOMATIC, presence)
            for index in [first, *(other for other in others if clear[other])][:MAX_LESIONS]
        ]

    def outline(self, view: View, tokens: NDArray[np.float16], box: Box) -> Region:
        """The lesion inside a box that lies in the view."""
        probabilities, _ = self._predict(view, tokens, view.to_fractions(box))
        labels, _ = ndimage.label(probabilities[box.relative_to(view.area).slices] > 0.5)
        sizes = np.bincount(labels.ravel(), minlength=2)[1:]
        inside = labels == sizes.argmax() + 1
        # The reader says that there is a lesion here, even where the network sees none.
        if inside.mean() < 0.1:
            centre = ((box.height - 1) / 2, (box.width - 1) / 2)
            inside[ellipse(*centre, box.height / 2, box.width / 2, inside.shape)] = True
        return _placed(inside, box, Origin.BOX, None)

    def _predict(
        self, view: View, tokens: NDArray[np.float16], hint: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.float32], float]:
        logits, presence = self._network(tokens[None], detail_of(view.picture, hint)[None])
        smooth = cv2.GaussianBlur(logits[0, ..., 0], (0, 0), 0.8)
        found = expit(resized(smooth, (view.area.height, view.area.width)))
        return mirrored(found) if view.mirrored else found, expit(presence.item())


def _placed(mask: NDArray[np.bool_], area: Box, origin: Origin, confidence: float | None) -> Region:
    box = Box.around(mask)
    inside = ndimage.binary_fill_holes(mask[box.slices])
    return Region(box.moved(area.x0, area.y0), inside, origin, confidence)


def findings(candidates: list[Region], threshold: float) -> list[Region]:
    """Cancers are among the images with no clear lesion, so those keep their best candidate."""
    clear = [each for each in candidates if (each.confidence or 0) >= threshold]
    return clear or [replace(each, tentative=True) for each in candidates[:1]]


class UltrasoundFinder(LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = view_of(image.picture, find_scan_area(image.picture))
        unet = LesionUNet.shipped()
        candidates = unet.candidates(view, encode(view.picture, BLOCKS))
        usable = [each for each in candidates if is_measurable(each.box) and has_tissue(each)]
        regions = findings(usable, unet.threshold)
        return Located(regions, "Found and outlined by the U-Net", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        whole = Box.whole(image.picture.shape)
        area = find_scan_area(image.picture)
        view = view_of(image.picture, area if area.holds(box) else whole)
        tokens = encode(view.picture, BLOCKS)
        # A crop's edge says nothing about where the lesion ends, so it is no hint at first.
        found = LesionUNet.shipped().candidates(view, tokens)[:1] if box == whole else []
        regions = [
            replace(region, origin=Origin.BOX, confidence=None)
            for region in found
            if is_measurable(region.box)
        ] or [LesionUNet.shipped().outline(view, tokens, box)]
        return Located(regions, "Outlined in your box by the U-Net", view.steps)

    def load(self, *, searching: bool, boxes: bool) -> None:
        if searching or boxes:
            LesionUNet.shipped()


FINDER = UltrasoundFinder()
