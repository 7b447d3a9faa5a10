"""Training the mass detector, and measuring it beside the classical method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import Box, Origin
from breastfusion.imaging.scan import Modality
from breastfusion.learning.fitting import Batch
from breastfusion.modalities.mammography import finder
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.finder import MAP_SHAPE, SHAPE, Mark, MassDetector
from breastfusion.modalities.mammography.mass import mass_candidates
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.segmenter import View
from breastfusion.modalities.tokens import store_tokens, stored_tokens
from breastfusion.modalities.trainer import DecoderTrainer, LabelledImage, SegmenterEvaluation
from breastfusion.models.limitations import UNLIKE, Data, When
from breastfusion.networks.runtime import keras

ops = keras.ops

_VIEWS = 2
# The threshold allows this many false marks on an image of the training folds.
_FALSE_MARKS = 0.8
_DETECTOR, _CLASSICAL = "Detector", "Classical"


@dataclass(frozen=True, eq=False)
class MassSample:
    tokens_key: str
    detail: NDArray[np.float32]
    # At each cell: nearness to a mass's centre, and that mass's log width and height.
    target: NDArray[np.float32]

    @property
    def key(self) -> str:
        return digest_of(self.tokens_key, self.target)


@dataclass(frozen=True, eq=False)
class PreparedMammogram:
    view: View
    tokens_key: str
    masses: Sequence[Box]
    samples: list[MassSample]
    classical: list[Mark]

    def hit(self, mark: Mark) -> int:
        """The number of the mass that holds its centre, or 0."""
        return next(
            (n for n, box in enumerate(self.masses, 1) if box.contains(*mark.box.centre)), 0
        )


def _samples(view: View, masses: Sequence[Box], rng: np.random.Generator) -> list[MassSample]:
    """The image as it will be seen in use, then augmented views of it."""
    boxes = np.array([view.to_fractions(mass) for mass in masses]).reshape(-1, 4)
    views = [(view.picture, boxes)]
    views += [_disturbed(view.picture, boxes, rng) for _ in range(_VIEWS - 1)]
    return [
        MassSample(
            store_tokens(picture, finder.BLOCKS),
            finder.detail_of(picture),
            _target(moved),
        )
        for picture, moved in views
    ]


def _disturbed(
    picture: NDArray[np.float32], boxes: NDArray[np.float64], rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Upside down, at another scale, and darker and sharper, as digital images are beside film."""
    scale = np.exp(rng.uniform(-0.2, 0.2, 2)) * (1, -1)
    centre = boxes.reshape(-1, 2).mean(axis=0) if len(boxes) else np.full(2, 0.5)
    # The chest wall stays at the edge, unless that would push the mass out.
    shift = np.array([min(0, 0.9 - scale[0] * centre[0]), 1 - centre[1] - scale[1] * centre[1]])
    matrix = np.c_[np.diag(scale), shift * SHAPE[::-1]]
    moved = cv2.warpAffine(picture, matrix, SHAPE[::-1]) ** np.exp(rng.uniform(-0.2, 0.7))
    moved += rng.uniform(0, 1) * (moved - cv2.GaussianBlur(moved, (0, 0), 3))
    corners = np.sort(boxes.reshape(-1, 2, 2) * scale + shift, axis=1)
    return moved.clip(0, 1).astype(np.float32), corners.reshape(-1, 4)


def _target(boxes: NDArray[np.float64]) -> NDArray[np.float32]:
    target = np.zeros((*MAP_SHAPE, 3), np.float32)
    cells = np.dstack(np.meshgrid(range(MAP_SHAPE[1]), range(MAP_SHAPE[0]))) + 0.5
    for box in boxes * (MAP_SHAPE[::-1] * 2):
        size = np.maximum(box[2:] - box[:2], 1)
        spread = np.clip(size / 4.5, 1, 3)
        nearness = np.exp(-0.5 * (((cells - (box[:2] + box[2:]) / 2) / spread) ** 2).sum(-1))
        nearer = nearness > target[..., 0]
        target[nearer, 0] = nearness[nearer]
        target[nearer, 1:] = np.log(size / finder.USUAL_SIZE)
    return target


def _loss(target: Any, maps: Any) -> Any:
    """Quality focal loss (Li 2020) on the centres, and absolute error on sizes near them."""
    nearness, logits = target[..., 0], maps[..., 0]
    entropy = ops.binary_crossentropy(nearness, logits, from_logits=True)
    focal = ops.sum(entropy * ops.square(ops.sigmoid(logits) - nearness), (1, 2)) / 4
    size_error = ops.sum(ops.abs(maps[..., 1:] - target[..., 1:]), -1) * nearness
    return focal + ops.sum(size_error, (1, 2)) / (ops.sum(nearness, (1, 2)) + 1)


class DetectorTrainer(DecoderTrainer):
    modality, network, needs = Modality.MAMMOGRAM, MassDetector, "boxes or masks"
    steps, batch_size, losses = 1300, 8, (_loss,)
    summary = (
        "Places up to three ranked marks on masses: a centre-point detector on a frozen DINOv2 "
        "encoder."
    )
    intended_input = "One whole CC or MLO mammogram, processed for presentation."
    split = (
        "{folds} decoders, each trained without one fold of the training {drawn}. The threshold "
        f"allows {_FALSE_MARKS} false marks an image on those held-out folds. Test and outside "
        "images are marked by the decoders' average, as in use."
    )
    known_failures = (
        "It looks for masses only. Calcifications and distortions are not assessed.",
        "It misses masses, most often small ones and those in dense tissue. No finding "
        "does not mean no cancer.",
        When(
            Data.NO_NORMALS,
            "It never saw a normal breast in training, and marks many. Lymph nodes, the "
            "nipple and overlapping glands draw false marks.",
            "Lymph nodes, the nipple and overlapping glands draw false marks.",
        ),
        When(
            Data.FILM,
            "It learned from scanned film. Its accuracy on digital mammograms is unmeasured.",
            UNLIKE,
        ),
    )

    def accepts(self, image: LabelledImage) -> bool:
        return image.boxes != "all" and bool(image.boxes or image.mask or image.normal)

    def prepare(self, image: LabelledImage, *, augmented: bool) -> PreparedMammogram:
        scan = image.scan()
        masses = (
            [r.box for r in image.lesions(scan)] if image.mask else [Box(*b) for b in image.boxes]
        )
        grey = profile_of(self.modality).clean(scan).picture
        breast = find_breast(grey)
        view = finder.view_of(grey, breast)
        return PreparedMammogram(
            view,
            store_tokens(view.picture, finder.BLOCKS),
            masses,
            _samples(view, masses, image.rng) if augmented else [],
            [Mark(r.box, r.confidence or 0) for r in mass_candidates(grey, breast)],
        )

    def batches(self, samples: Sequence[MassSample], rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            chosen = [samples[index] for index in rng.choice(len(samples), self.batch_size)]
            tokens = np.stack([stored_tokens(sample.tokens_key) for sample in chosen])
            details = np.stack([sample.detail for sample in chosen])
            yield (tokens, details), (np.stack([sample.target for sample in chosen]),)

    def evaluate(self) -> SegmenterEvaluation:
        """A row for each mark. Images with no fold are marked by all the decoders, as in use."""
        detectors: dict[int | None, MassDetector] = {None: MassDetector([*self.decoders_.values()])}
        detectors |= {fold: MassDetector([decoder]) for fold, decoder in self.decoders_.items()}
        found = {
            image: detectors[self.folds_[image]].candidates(
                each.view, stored_tokens(each.tokens_key)
            )
            for image, each in self.prepared_.items()
        }
        marks = {_DETECTOR: found, _CLASSICAL: {i: p.classical for i, p in self.prepared_.items()}}
        thresholds = {method: self._threshold(own) for method, own in marks.items()}
        evaluation = SegmenterEvaluation([], threshold=thresholds[_DETECTOR])
        for image, prepared in tqdm(self.prepared_.items(), "Outlining", unit="image"):
            for method, threshold in thresholds.items():
                row = {"method": method, "masses": len(prepared.masses)}
                columns = [
                    mark.box._asdict()
                    | {"confidence": mark.confidence, "hit": prepared.hit(mark)}
                    | {"shown": mark.confidence >= threshold}
                    for mark in marks[method][image]
                ]
                evaluation.rows.extend(
                    (image, row | each) for each in columns or [{"shown": False}]
                )
            cleaned = profile_of(self.modality).clean(image.scan())
            evaluation.outlines[image] = [
                finder.FINDER.outlined(cleaned, box, Origin.AUTOMATIC, confidence)
                for box, confidence in found[image]
                if confidence >= thresholds[_DETECTOR]
            ]
        return evaluation

    def _threshold(self, marks: Mapping[LabelledImage, Sequence[Mark]]) -> float:
        held_out = [image for image, fold in self.folds_.items() if fold is not None]
        false = [m.confidence for i in held_out for m in marks[i] if not self.prepared_[i].hit(m)]
        allowed = int(_FALSE_MARKS * len(held_out))
        return sorted(false, reverse=True)[allowed] if allowed < len(false) else 0.0


TRAINER = DetectorTrainer
