"""Training the U-Net, and measuring it beside the classical method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import Box, Region, dice, painted
from breastfusion.imaging.scan import Modality
from breastfusion.learning.fitting import Batch
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.segmenter import View
from breastfusion.modalities.tokens import store_tokens, stored_tokens
from breastfusion.modalities.trainer import LabelledImage, SegmenterEvaluation, SegmenterTrainer
from breastfusion.modalities.ultrasound import finder
from breastfusion.modalities.ultrasound.annotations import remove_annotations
from breastfusion.modalities.ultrasound.finder import LesionUNet
from breastfusion.modalities.ultrasound.hypoechoic import outline_hypoechoic
from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.modalities.ultrasound.scanners import other_scanner
from breastfusion.models.limitations import Data, When
from breastfusion.networks.runtime import ops
from breastfusion.preprocessing.geometry import mirrored, resized

_VIEWS = 5
# Normal images are few, so they get more views and more than their share of each batch.
_VIEWS_OF_NORMAL = 6
_NORMAL_SHARE = 0.18
_HINTED_SHARE = 0.3
# The threshold leaves this share of the hardest fold's lesions with no clear finding.
_UNCLEAR = 0.12
_MAP_SHAPE = (finder.MAP_SIDE, finder.MAP_SIDE)


@dataclass(frozen=True, eq=False)
class LesionSample:
    tokens_key: str
    picture: NDArray[np.float32]
    # For each lesion: the share of each cell that it covers, and its box in fractions.
    lesions: list[tuple[NDArray[np.float32], NDArray[np.float64]]]

    @property
    def key(self) -> str:
        return digest_of(self.tokens_key, *(cells for cells, _ in self.lesions))


@dataclass(frozen=True, eq=False)
class PreparedUltrasound:
    shape: tuple[int, int]
    annotated: bool
    view: View
    lesions: tuple[Region, ...]
    samples: list[LesionSample]
    # Unaided, and in the largest lesion's box.
    classical: tuple[Region | None, Region | None]

    def candidates(self, unet: LesionUNet) -> list[Region]:
        return unet.candidates(self.view, stored_tokens(self.samples[0].tokens_key))

    def in_box(self, unet: LesionUNet) -> list[Region]:
        tokens = stored_tokens(self.samples[0].tokens_key)
        return [unet.outline(self.view, tokens, lesion.box) for lesion in self.lesions[:1]]


def _samples(
    grey: NDArray[np.float32], area: Box, lesions: Sequence[Region], rng: np.random.Generator
) -> list[LesionSample]:
    """The image as it will be seen in use, then augmented views of it."""
    masks = [lesion.within(Box.whole(grey.shape)) for lesion in lesions]
    samples = [_sample(grey, area, masks, mirror=False)]
    for number in range(1, _VIEWS if lesions else _VIEWS_OF_NORMAL):
        close = bool(lesions) and number == _VIEWS - 1 and rng.random() < 0.5
        frame = _close_up(lesions[0].box, grey.shape, rng) if close else _crop(area, lesions, rng)
        samples.append(_sample(_disturbed(grey, frame, rng), frame, masks, mirror=number % 2 == 1))
    if beside := _beside(area, lesions):
        # Otherwise one hospital's look would stand for "no lesion", since it gave the normals.
        missing = area.width - beside.width
        tissue = np.pad(grey[beside.slices], [(0, 0), (0, missing)], "reflect")
        whole = Box.whole(tissue.shape)
        samples.append(_sample(_disturbed(tissue, whole, rng), whole, [], mirror=False))
    return samples


def _beside(area: Box, lesions: Sequence[Region]) -> Box | None:
    """The tissue to one side of all the lesions, if there is much of it."""
    if not lesions:
        return None
    boxes = [lesion.box.grown(0.06 * area.width, 0) for lesion in lesions]
    left = area._replace(x1=min(box.x0 for box in boxes))
    right = area._replace(x0=max(box.x1 for box in boxes))
    wider = max(left, right, key=lambda side: side.width)
    return wider if 0.36 * area.width < wider.width <= area.width else None


def _sample(
    grey: NDArray[np.float32], frame: Box, masks: Sequence[NDArray[np.bool_]], *, mirror: bool
) -> LesionSample:
    view = finder.view_of(grey, frame)
    picture = mirrored(view.picture) if mirror else view.picture
    across = slice(None, None, -1 if mirror != view.mirrored else 1)
    size = (frame.width, frame.height) * 2
    seen = [mask[frame.slices][:, across] for mask in masks if mask[frame.slices].any()]
    return LesionSample(
        store_tokens(picture, finder.BLOCKS),
        resized(picture, _MAP_SHAPE),
        [(resized(mask, _MAP_SHAPE), np.array(Box.around(mask)) / size) for mask in seen],
    )


def _crop(area: Box, lesions: Sequence[Region], rng: np.random.Generator) -> Box:
    """A strip off each side, but never a part of the main lesion."""
    cuts = rng.uniform(0, (0.25, 0.1, 0.25, 0.3))
    x0, y0, x1, y1 = np.array(area) + cuts * (area.width, area.height, -area.width, -area.height)
    if lesions:
        kept = lesions[0].box
        x0, y0, x1, y1 = min(x0, kept.x0), min(y0, kept.y0), max(x1, kept.x1), max(y1, kept.y1)
    return Box(int(x0), int(y0), int(x1), int(y1))


def _close_up(box: Box, shape: tuple[int, ...], rng: np.random.Generator) -> Box:
    margin = rng.uniform(0.1, 0.7) * max(box.width, box.height)
    return box.grown(margin, margin).clipped(shape)


def _disturbed(grey: NDArray[np.float32], frame: Box, rng: np.random.Generator) -> NDArray[Any]:
    """Another scanner's look, with calipers and text in places that mean nothing."""
    grey = other_scanner(grey, rng)
    if rng.random() < 0.5:
        return grey
    drawn = np.zeros(grey.shape, np.uint8)
    x, y = rng.integers(frame[:2], frame[2:])
    reach = rng.integers(15, 80)
    for angle in rng.uniform(0, np.pi) + np.pi / 2 * np.array([0, 2, 1, 3])[: rng.choice([2, 4])]:
        place = (int(x + reach * np.cos(angle)), int(y + reach * np.sin(angle)))
        cv2.drawMarker(drawn, place, 255, int(rng.integers(2)), 12, int(rng.integers(1, 3)))
    corner = (int(rng.integers(frame.x0, frame.x1)), frame.y1 - int(rng.integers(10, 60)))
    cv2.putText(drawn, str(rng.choice(["RT UOQ", "LT 3:00", "LEFT BREAST"])), corner, 0, 0.7, 255)
    # Both what the clean-up leaves behind, and what it misses.
    if rng.random() < 0.5:
        return remove_annotations(grey, cv2.dilate(drawn, np.ones((3, 3))) > 0).picture
    return np.maximum(grey, drawn.astype(np.float32) / 255)


def _example(sample: LesionSample, rng: np.random.Generator) -> tuple[NDArray[Any], ...]:
    hint, target = None, np.zeros(_MAP_SHAPE, np.float32)
    if sample.lesions and rng.random() < _HINTED_SHARE:
        target, box = sample.lesions[rng.integers(len(sample.lesions))]
        # People draw boxes a little off, and more often loose than tight.
        slack = (
            rng.uniform(-0.3, 1, 4) * rng.choice([0.03, 0.1, 0.3]) * np.tile(box[2:] - box[:2], 2)
        )
        hint = box + slack * (-1, -1, 1, 1)
    else:
        for lesion, _ in sample.lesions:
            target = np.maximum(target, lesion)
    detail = finder.detail_of(sample.picture, hint)
    presence = np.array([bool(sample.lesions)], np.float32)
    return stored_tokens(sample.tokens_key), detail, target[..., None], presence


def _outline_loss(target: Any, logits: Any) -> Any:
    """Cross-entropy, plus Dice for each image so that small lesions count as much as large ones."""
    image = (1, 2, 3)
    found = ops.sigmoid(logits)
    dice = (2 * ops.sum(found * target, image) + 20) / (ops.sum(found + target, image) + 20)
    has_lesion = ops.max(target, image)
    entropy = ops.mean(ops.binary_crossentropy(target, logits, from_logits=True), image)
    return entropy + has_lesion * (1 - dice)


def _presence_loss(target: Any, logit: Any) -> Any:
    """Softened targets keep the few normal images from being learned by heart."""
    return 0.15 * ops.binary_crossentropy(0.05 + 0.9 * target, logit, from_logits=True)


class UNetTrainer(SegmenterTrainer):
    modality, needs = Modality.ULTRASOUND, "masks"
    build_decoder = staticmethod(LesionUNet.build_decoder)
    steps, batch_size, losses = 900, 16, (_outline_loss, _presence_loss)
    cross_validation_only = True
    summary = "Finds and outlines lesions: a U-Net decoder on a frozen DINOv2 encoder."
    intended_input = (
        "One B-mode breast ultrasound frame, cropped or as a whole screen, with or without a box "
        "around the lesion."
    )
    split = (
        "{folds}-fold cross-validation {by}. Each image is outlined by the one decoder that did "
        "not train on it, at a threshold set on the other folds. In use, the decoders are averaged."
    )
    known_failures = (
        "It misses some lesions, most often faint or very small ones. Where it sees no clear "
        "lesion it offers its best candidate, in a normal image too.",
        "Ribs, fat lobules, ducts and shadows can be outlined as lesions.",
        "The deep edge of a shadowing mass is a guess.",
        "It misses more lesions, and outlines them less well, on scanners it has not seen.",
        When(Data.NORMALS_OF_BUSI, "Nearly all of its normal images come from one hospital."),
        When(Data.NO_NORMALS, "It never saw a normal image, only the tissue beside lesions."),
    )

    def accepts(self, image: LabelledImage) -> bool:
        return bool(image.mask or image.normal)

    def prepare(self, image: LabelledImage, *, augmented: bool) -> PreparedUltrasound:
        shown, lesions = image.read()
        cleaned = profile_of(self.modality).clean(shown.scan)
        grey, area = cleaned.picture, find_scan_area(cleaned.picture)
        return PreparedUltrasound(
            shown.scan.shape,
            cleaned.annotated or image.annotated,
            finder.view_of(grey, area),
            lesions,
            _samples(grey, area, lesions, image.rng),
            (
                outline_hypoechoic(grey),
                outline_hypoechoic(grey, lesions[0].box) if lesions else None,
            ),
        )

    def batches(self, samples: Sequence[LesionSample], rng: np.random.Generator) -> Iterator[Batch]:
        normal = np.array([not sample.lesions for sample in samples])
        weights = np.where(
            normal, _NORMAL_SHARE / max(normal.sum(), 1), (1 - _NORMAL_SHARE) / (~normal).sum()
        )
        while True:
            chosen = rng.choice(len(samples), self.batch_size, p=weights / weights.sum())
            tokens, details, targets, presence = map(
                np.stack, zip(*(_example(samples[index], rng) for index in chosen), strict=True)
            )
            yield (tokens, details), (targets, presence)

    def evaluate(self) -> SegmenterEvaluation:
        folds, prepared = self.folds_, self.prepared_
        unets: dict[Any, LesionUNet] = {f: LesionUNet.of(own) for f, own in self.decoders_.items()}
        found = {image: prepared[image].candidates(unets[fold]) for image, fold in folds.items()}
        lesions = [image for image in folds if prepared[image].lesions]

        def threshold(without: int | None) -> float:
            # Fold by fold, since each decoder's confidence has a level of its own.
            return min(
                float(np.quantile(own, _UNCLEAR))
                for fold in unets.keys() - {without}
                if (own := [found[i][0].confidence for i in lesions if folds[i] == fold])
            )

        thresholds = {fold: threshold(fold) for fold in unets}
        rows, outlines = [], {}
        for image, fold in folds.items():
            outlines[image] = finder.findings(found[image], thresholds[fold])
            rows += self._rows(image, "U-Net", outlines[image], prepared[image].in_box(unets[fold]))
            classical = [[region] if region else [] for region in prepared[image].classical]
            rows += self._rows(image, "Classical", *classical)
        return SegmenterEvaluation(rows, outlines, {"threshold": threshold(None)})

    def _rows(
        self, image: LabelledImage, method: str, found: Sequence[Region], in_box: Sequence[Region]
    ) -> list[tuple[LabelledImage, dict[str, Any]]]:
        """Unaided against every lesion, and given the largest lesion's box against that lesion."""
        own, rows = self.prepared_[image], []
        for given, regions, truth in (
            ("nothing", found, own.lesions),
            ("box", in_box, own.lesions[:1]),
        ):
            if truth or given == "nothing":
                overlap = dice(painted(regions, own.shape), painted(truth, own.shape))
                row = {"annotated": own.annotated, "method": method, "given": given}
                clear = sum(not region.tentative for region in regions)
                rows.append((image, row | {"findings": clear, "dice": overlap}))
        return rows


TRAINER = UNetTrainer
