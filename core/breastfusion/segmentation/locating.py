"""Placing an image's findings: the user's mask or box where given, a segmenter's otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from breastfusion.cards import models_root, read_card
from breastfusion.errors import InputError, RegionTooSmallError
from breastfusion.imaging.region import Box, Mask, Origin, Region, painted
from breastfusion.imaging.scan import Modality
from breastfusion.networks.decoders import FILE_NAME, load_decoders
from breastfusion.once import loaded_once
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.scan_area import find_scan_area
from breastfusion.preprocessing.step import Step
from breastfusion.segmentation import lesion_unet, mass_detector
from breastfusion.segmentation.breast import find_breast
from breastfusion.segmentation.mass import outline_mass
from breastfusion.segmentation.presence import INSTEAD, Check, tissue_check
from breastfusion.segmentation.tiles import tile
from breastfusion.segmentation.tissue import find_tissue

# Fewer pixels than this across hold no margin or texture to judge.
SMALLEST_SIDE = 8
MAX_OUTLINES = 20


@dataclass(frozen=True)
class Located:
    regions: Sequence[Region]
    method: str
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    # Why a box or an outline that was given is not among the regions.
    reason: str | None = None


class Finder(Protocol):
    def find(self, image: Cleaned, has_tissue: Check) -> Located: ...

    def in_box(self, image: Cleaned, box: Box) -> Located: ...

    def in_mask(self, regions: Sequence[Region], has_tissue: Check) -> Located: ...


class _LesionFinder:
    def in_mask(self, regions: Sequence[Region], has_tissue: Check) -> Located:
        kept = [region for region in regions if is_measurable(region.box)]
        if not kept:
            require_measurable(regions[0].box)
        if len(kept) > MAX_OUTLINES:
            raise InputError(
                f"The mask has {len(kept)} separate pieces, and at most {MAX_OUTLINES} lesions "
                "are analysed in one image. Check that it is a lesion mask."
            )
        left_out = f"Pieces of the mask under {SMALLEST_SIDE} pixels across were not assessed."
        warnings = (left_out,) * (len(kept) < len(regions))
        return Located(list(filter(has_tissue, kept)), "Your outline", warnings=warnings)


class UltrasoundFinder(_LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = lesion_unet.view_of(image.picture, find_scan_area(image.picture))
        regions = shipped_unet().find(view, lesion_unet.encode(view.picture))
        regions = [each for each in regions if is_measurable(each.box) and has_tissue(each)]
        return Located(regions, "Found and outlined by the U-Net", view.steps)

    def in_box(self, image: Cleaned, box: Box) -> Located:
        whole = Box.whole(image.picture.shape)
        area = find_scan_area(image.picture)
        view = lesion_unet.view_of(image.picture, area if area.holds(box) else whole)
        tokens = lesion_unet.encode(view.picture)
        # A crop's edge says nothing about where the lesion ends, so it is no hint at first.
        found = shipped_unet().candidates(view, tokens)[:1] if box == whole else []
        regions = [
            replace(region, origin=Origin.BOX, confidence=None)
            for region in found
            if is_measurable(region.box)
        ] or [shipped_unet().outline(view, tokens, box)]
        return Located(regions, "Outlined in your box by the U-Net", view.steps)


class MammogramFinder(_LesionFinder):
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        view = mass_detector.view_of(image.picture, find_breast(image.picture))
        marks = shipped_detector().find(view, mass_detector.encode(view.picture))
        regions = [
            self.outlined(image, box, Origin.AUTOMATIC, confidence)
            for box, confidence in marks
            if is_measurable(box)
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


class HistologyFinder:
    def find(self, image: Cleaned, has_tissue: Check) -> Located:
        tiles = tile(find_tissue(image.picture), Box.whole(image.picture.shape), Origin.AUTOMATIC)
        return _tiled(list(filter(has_tissue, tiles)), "Tissue found by its stain")

    def in_box(self, image: Cleaned, box: Box) -> Located:
        tissue = find_tissue(image.picture[box.slices])
        # An even stain, or a box of a few cells, can show too little structure to be found.
        tiles = tile(tissue, box, Origin.BOX) or tile(np.ones_like(tissue), box, Origin.BOX)
        return _tiled(tiles, "Tissue in your box")

    def in_mask(self, regions: Sequence[Region], has_tissue: Check) -> Located:
        """Pieces of tissue, or nuclei, are parts of one field and not findings of their own."""
        corners = np.array([region.box for region in regions])
        area = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
        tissue = painted(regions, (area.y1, area.x1))[area.slices]
        require_measurable(area)
        if not (tiles := tile(tissue, area, Origin.MASK)):
            raise RegionTooSmallError(
                f"The mask marks {tissue.sum()} scattered pixels, too few to measure. "
                "Mark an area of tissue."
            )
        return _tiled(list(filter(has_tissue, tiles)), "Your outline")


def _tiled(tiles: Sequence[Region], method: str) -> Located:
    warning = (
        f"The image was scored in {len(tiles)} tiles and the highest is reported, which runs "
        "higher than one field would. The others are in the list of findings."
    )
    return Located(tiles, method, warnings=(warning,) * (len(tiles) > 1))


FINDERS: dict[Modality, Finder] = {
    Modality.ULTRASOUND: UltrasoundFinder(),
    Modality.MAMMOGRAM: MammogramFinder(),
    Modality.HISTOLOGY: HistologyFinder(),
}


def locate(
    image: Cleaned,
    modality: Modality,
    mask: Mask | None = None,
    boxes: Sequence[Box] | Literal["all"] = (),
) -> Located:
    finder, shape = FINDERS[modality], image.picture.shape
    given = [
        _checked(box, shape) for box in ([Box.whole(shape)] if isinstance(boxes, str) else boxes)
    ]
    holds_tissue = tissue_check(image.picture, modality)
    if mask is None and not given:
        return finder.find(image, holds_tissue)

    empty: list[Box] = []

    def has_tissue(region: Region) -> bool:
        if not (held := holds_tissue(region)):
            empty.append(region.box)
        return held

    parts = [
        finder.in_box(image, box)
        for box in given
        if has_tissue(Region(box, np.ones((box.height, box.width), bool)))
    ]
    if mask is not None and mask.regions:
        parts.append(finder.in_mask(mask.regions, has_tissue))
    regions = [region for part in parts for region in part.regions]
    warnings = tuple(warning for part in parts for warning in part.warnings)
    reason = _no_tissue(empty, modality) if empty else None
    method = "; ".join(dict.fromkeys(part.method for part in parts))
    return Located(
        regions,
        method or ("Your box" if given else "Your outline"),
        parts[0].steps if parts else (),
        (*warnings, reason) if reason and regions else warnings,
        reason,
    )


def _no_tissue(boxes: Sequence[Box], modality: Modality) -> str:
    places = " and ".join(",".join(map(str, box)) for box in boxes[:3])
    more = f" and {len(boxes) - 3} more places" * (len(boxes) > 3)
    return (
        f"What is marked at {places}{more} holds no tissue, and was not scored. "
        + INSTEAD[modality]
    )


def _checked(box: Box, shape: tuple[int, ...]) -> Box:
    seen = box.clipped(shape)
    if seen.width <= 0 or seen.height <= 0:
        raise InputError(
            f"The box {','.join(map(str, box))} lies outside the image, which is "
            f"{shape[1]} × {shape[0]} pixels. Give X0,Y0,X1,Y1 in the image's own pixels."
        )
    require_measurable(seen)
    return seen


def is_measurable(box: Box) -> bool:
    return min(box.width, box.height) >= SMALLEST_SIDE


def require_measurable(box: Box) -> None:
    if not is_measurable(box):
        raise RegionTooSmallError(
            f"The region is {box.width} × {box.height} pixels, too small to measure. "
            f"Mark at least {SMALLEST_SIDE} pixels each way."
        )


@loaded_once
def shipped_unet() -> lesion_unet.LesionUNet:
    folder = models_root() / "ultrasound-segmenter"
    threshold = read_card(folder).settings["threshold"]
    unet = lesion_unet.LesionUNet(
        load_decoders(folder / FILE_NAME, lesion_unet.build_decoder), threshold
    )
    unet.warm_up()
    return unet


@loaded_once
def shipped_detector() -> mass_detector.MassDetector:
    folder = models_root() / "mammogram-segmenter"
    threshold = read_card(folder).settings["threshold"]
    detector = mass_detector.MassDetector(
        load_decoders(folder / FILE_NAME, mass_detector.build_decoder), threshold
    )
    detector.warm_up()
    return detector


def load_segmenter(modality: Modality, mask: Mask | None, boxes: object) -> None:
    """Loads whichever network `locate` will run, if any."""
    if modality is Modality.ULTRASOUND and (mask is None or boxes):
        shipped_unet()
    if modality is Modality.MAMMOGRAM and mask is None and not boxes:
        shipped_detector()
