"""Training the mass detector, and measuring it beside the classical method."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import Box, Origin, Region, painted
from breastfusion.imaging.scan import Modality
from breastfusion.learning.fitting import Batch
from breastfusion.modalities.locating import is_measurable
from breastfusion.modalities.mammography import finder
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.finder import MAP_SHAPE, SHAPE, Mark, MassDetector
from breastfusion.modalities.mammography.mass import mass_candidates
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.segmenter import View
from breastfusion.modalities.tokens import store_tokens, stored_tokens
from breastfusion.modalities.trainer import LabelledImage, SegmenterEvaluation, SegmenterTrainer
from breastfusion.models.limitations import UNLIKE, Data, When
from breastfusion.networks.runtime import ops
from breastfusion.preprocessing.geometry import resized

# An outline is a mass's if it fills this share of its box, which spans at most that of the breast.
_LEAST_FILL, _MOST_SPAN = 0.5, 0.4
_MADE_DIGITAL = 0.7
# The threshold allows this many clear false marks on a held-out image.
_FALSE_MARKS = 0.3
# That of a candidate leaves this share of the abnormal images unmarked, in the hardest source.
_UNMARKED = 0.04
_DETECTOR, _CLASSICAL = "Detector", "Classical"


@dataclass(frozen=True, eq=False)
class MassSample:
    tokens_key: str
    detail: NDArray[np.float32]
    # At each cell: nearness to a mass's centre, that mass's log width and height, and whether
    # it is known to hold no other abnormality.
    target: NDArray[np.float32]

    @property
    def key(self) -> str:
        return digest_of(self.tokens_key, self.target)


@dataclass(frozen=True, eq=False)
class PreparedMammogram:
    view: View
    tokens_key: str
    masses: Sequence[Box]
    # Outlined, and not shaped like a mass: thickened skin, say, or a whole quadrant.
    others: Sequence[Region]
    samples: list[MassSample]
    classical: list[Mark]

    def hit(self, mark: Mark) -> int:
        """The number of the mass that holds its centre, -1 on another abnormality, or 0."""
        x, y = mark.box.centre
        on_other = any(
            each.box.contains(x, y) and each.inside[int(y) - each.box.y0, int(x) - each.box.x0]
            for each in self.others
        )
        return next((n for n, box in enumerate(self.masses, 1) if box.contains(x, y)), -on_other)


def _is_mass(region: Region, view: View) -> bool:
    span = max(region.box.width, region.box.height) / max(view.area.width, view.area.height)
    return bool(region.inside.mean() >= _LEAST_FILL and span <= _MOST_SPAN)


def _samples(
    view: View, masses: Sequence[Box], others: NDArray[np.bool_], rng: np.random.Generator
) -> list[MassSample]:
    """The image as it will be seen in use, and upside down at another scale and contrast."""
    boxes = np.array([view.to_fractions(mass) for mass in masses]).reshape(-1, 2, 2)
    unknown = resized(others[view.area.slices][:, :: -1 if view.mirrored else 1], SHAPE)

    scale = np.exp(rng.uniform(-0.2, 0.2, 2)) * (1, -1)
    centre = boxes.mean(axis=(0, 1)) if len(boxes) else np.full(2, 0.5)
    # The chest wall stays at the edge, unless that would push the mass out.
    shift = np.array([min(0, 0.9 - scale[0] * centre[0]), 1 - centre[1] - scale[1] * centre[1]])

    def moved(picture: NDArray[np.float32]) -> NDArray[np.float32]:
        matrix = np.c_[np.diag(scale), shift * SHAPE[::-1]]
        return np.asarray(cv2.warpAffine(picture, matrix, SHAPE[::-1]), np.float32)

    views = (
        (view.picture, boxes, unknown),
        (
            moved(_processed(view.steps[0].picture, rng)),
            np.sort(boxes * scale + shift, axis=1),
            moved(unknown),
        ),
    )
    return [
        MassSample(
            store_tokens(picture, finder.BLOCKS),
            finder.detail_of(picture),
            _target(corners.reshape(-1, 4), unsure),
        )
        for picture, corners, unsure in views
    ]


def _processed(breast: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Most often as a digital unit shows it: even up to a bright skin line, and far sharper."""
    inside = breast > 0
    cover = inside.astype(np.float32)

    def detail(sigma: float) -> NDArray[np.float32]:
        blurred, share = (cv2.GaussianBlur(each, (0, 0), sigma) for each in (breast, cover))
        return np.asarray(breast - blurred / (share + 1e-6))

    picture = breast + rng.uniform(0, 1) * detail(3)
    if inside.any() and rng.random() < _MADE_DIGITAL:
        flat = rng.uniform(0.4, 0.9)
        picture = (1 - flat) * picture + flat * detail(35) + rng.uniform(0.3, 1.5) * detail(2.5)
        skin = cv2.GaussianBlur(1 - cover, (0, 0), rng.uniform(1, 2.5))
        picture += rng.uniform(0, 8) * picture[inside].std() * skin
    even = finder.evened(picture.astype(np.float32), inside)[-1].picture
    return even ** np.float32(np.exp(rng.uniform(-0.2, 0.4)))


def _target(boxes: NDArray[np.float64], unknown: NDArray[np.float32]) -> NDArray[np.float32]:
    target = np.zeros((*MAP_SHAPE, 4), np.float32)
    cells = np.dstack(np.meshgrid(range(MAP_SHAPE[1]), range(MAP_SHAPE[0]))) + 0.5
    for box in boxes * (MAP_SHAPE[::-1] * 2):
        size = np.maximum(box[2:] - box[:2], 1)
        spread = np.clip(size / 4.5, 1, 3)
        nearness = np.exp(-0.5 * (((cells - (box[:2] + box[2:]) / 2) / spread) ** 2).sum(-1))
        nearer = nearness > target[..., 0]
        target[nearer, 0] = nearness[nearer]
        target[nearer, 1:3] = np.log(size / finder.USUAL_SIZE)
    target[..., 3] = resized(unknown, MAP_SHAPE) == 0
    return target


def _loss(target: Any, maps: Any) -> Any:
    """Quality focal loss (Li 2020) on the centres, and absolute error on sizes near them."""
    nearness, logits = target[..., 0], maps[..., 0]
    entropy = ops.binary_crossentropy(nearness, logits, from_logits=True) * target[..., 3]
    focal = ops.sum(entropy * ops.square(ops.sigmoid(logits) - nearness), (1, 2)) / 4
    size_error = ops.sum(ops.abs(maps[..., 1:] - target[..., 1:3]), -1) * nearness
    return focal + ops.sum(size_error, (1, 2)) / (ops.sum(nearness, (1, 2)) + 1)


class DetectorTrainer(SegmenterTrainer):
    modality, needs = Modality.MAMMOGRAM, "boxes or masks"
    build_decoder = staticmethod(MassDetector.build_decoder)
    steps, batch_size, losses = 1300, 8, (_loss,)
    summary = (
        "Places up to three ranked marks on masses: a centre-point detector on a frozen DINOv2 "
        "encoder."
    )
    intended_input = "One whole CC or MLO mammogram, processed for presentation."
    split = (
        "{folds} decoders, each trained without one fold of the training {drawn}. The thresholds "
        "are set on those held-out folds. Test and outside images are marked by the decoders' "
        "average, as in use."
    )
    known_failures = (
        "It looks for masses only. Calcifications and distortions are not assessed.",
        "It misses masses, most often small ones and those in dense tissue. No finding "
        "does not mean no cancer.",
        When(
            Data.NO_NORMALS,
            "It was not trained on normal breasts, and marks many of them. Lymph nodes, the nipple "
            "and overlapping tissue cause false marks.",
            "Lymph nodes, the nipple and overlapping glands draw false marks.",
        ),
        When(
            Data.WITH_CDD_CESM,
            "Its few digital training images were at low resolution, and all showed cancer. Its "
            "false marks on normal digital mammograms are unmeasured.",
            UNLIKE,
        ),
    )

    def accepts(self, image: LabelledImage) -> bool:
        return image.boxes != "all" and bool(image.boxes or image.mask or image.normal)

    def prepare(self, image: LabelledImage, *, augmented: bool) -> PreparedMammogram:
        shown, outlines = image.read()
        grey = profile_of(self.modality).clean(shown.scan).picture
        view = finder.view_of(grey)
        others = [region for region in outlines if not _is_mass(region, view)]
        masses = [region.box for region in outlines if region not in others]
        masses = masses if image.mask else [shown.box(Box(*box)) for box in image.boxes]
        return PreparedMammogram(
            view,
            store_tokens(view.picture, finder.BLOCKS),
            masses,
            others,
            _samples(view, masses, painted(others, grey.shape), image.rng) if augmented else [],
            [Mark(r.box, r.confidence or 0) for r in mass_candidates(grey, find_breast(grey))],
        )

    def batches(self, samples: Sequence[MassSample], rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            chosen = [samples[index] for index in rng.choice(len(samples), self.batch_size)]
            tokens = np.stack([stored_tokens(sample.tokens_key) for sample in chosen])
            details = np.stack([sample.detail for sample in chosen])
            yield (tokens, details), (np.stack([sample.target for sample in chosen]),)

    def evaluate(self) -> SegmenterEvaluation:
        """A row for each mark. Images with no fold are marked by all the decoders, as in use."""
        detectors: dict[int | None, MassDetector] = {
            None: MassDetector.of(*self.decoders_.values())
        }
        detectors |= {fold: MassDetector.of(decoder) for fold, decoder in self.decoders_.items()}
        found = {
            image: detectors[self.folds_[image]].candidates(
                each.view, stored_tokens(each.tokens_key)
            )
            for image, each in self.prepared_.items()
        }
        marks = {_DETECTOR: found, _CLASSICAL: {i: p.classical for i, p in self.prepared_.items()}}
        thresholds = {method: self._thresholds(own) for method, own in marks.items()}
        evaluation = SegmenterEvaluation([], settings=thresholds[_DETECTOR])
        for image, prepared in tqdm(self.prepared_.items(), "Outlining", unit="image"):
            kept = {name: finder.shown(marks[name][image], **thresholds[name]) for name in marks}
            for method in marks:
                row = {"method": method, "masses": len(prepared.masses)}
                columns = [
                    mark.box._asdict()
                    | {"confidence": mark.confidence, "hit": prepared.hit(mark)}
                    | {"shown": rank < len(kept[method])}
                    | {"clear": mark.confidence >= thresholds[method]["threshold"]}
                    for rank, mark in enumerate(marks[method][image])
                ]
                evaluation.rows.extend(
                    (image, row | each) for each in columns or [{"shown": False, "clear": False}]
                )
            cleaned = profile_of(self.modality).clean(presented(image.scan()).scan)
            evaluation.outlines[image] = [
                finder.FINDER.outlined(cleaned, box, Origin.AUTOMATIC, confidence, tentative)
                for box, confidence, tentative in kept[_DETECTOR]
                if is_measurable(box)
            ]
        return evaluation

    def _thresholds(self, marks: Mapping[LabelledImage, Sequence[Mark]]) -> dict[str, float]:
        held_out = {i: self.prepared_[i] for i, fold in self.folds_.items() if fold is not None}
        false = [m.confidence for i, own in held_out.items() for m in marks[i] if not own.hit(m)]
        allowed = int(_FALSE_MARKS * len(held_out))
        threshold = sorted(false, reverse=True)[allowed] if allowed < len(false) else 0.0
        best = defaultdict(list)
        for image, own in held_out.items():
            if own.masses or own.others:
                best[image.source].append(marks[image][0].confidence if marks[image] else 0.0)
        first = min(np.quantile(each, _UNMARKED, method="lower") for each in best.values())
        return {"threshold": threshold, "first_threshold": min(float(first), threshold)}


TRAINER = DetectorTrainer
