"""Training the U-Net of nuclei, and measuring it against known masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import find_boundaries
from tqdm import tqdm

from breastfusion.features.cache import digest_of
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import dice
from breastfusion.imaging.scan import Modality
from breastfusion.learning.fitting import Batch
from breastfusion.modalities.histology.augmentation import restained
from breastfusion.modalities.histology.nuclei import RADIUS, find_nuclei, typical_radius
from breastfusion.modalities.histology.nuclei_network import NucleiNetwork
from breastfusion.modalities.histology.profile import clean
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.trainer import LabelledImage, SegmenterEvaluation, SegmenterTrainer
from breastfusion.networks.runtime import ops
from breastfusion.preprocessing.geometry import resized

_PATCH = 96
# A nucleus' core is what lies deeper in it than this share of its deepest point.
_CORE = 0.35


@dataclass(frozen=True, eq=False)
class NucleiSample:
    # Red, green, blue, nucleus and core, with the nuclei at twice the network's size.
    layers: NDArray[np.float32]

    @property
    def key(self) -> str:
        return digest_of(self.layers)


@dataclass(frozen=True, eq=False)
class PreparedField:
    samples: list[NucleiSample]


def _with_truth(image: LabelledImage) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The field, and a number for each nucleus, whether the mask has one value or many."""
    assert image.nuclei is not None
    shown = presented(image.scan())
    grey = shown.transform.pixels(read_scan(image.nuclei).grey)
    return clean(shown.scan).picture, label(np.searchsorted(np.unique(grey), grey))


def _cores(nuclei: NDArray[np.int32]) -> NDArray[np.bool_]:
    depth = ndimage.distance_transform_edt((nuclei > 0) & ~find_boundaries(nuclei, mode="inner"))
    deepest = ndimage.maximum(depth, nuclei, np.arange(nuclei.max() + 1))
    return depth > _CORE * np.asarray(deepest)[nuclei]


def _patch(layers: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """At any angle and a nearby size, in another laboratory's colours and focus."""
    centre = rng.uniform(0.1, 0.9, 2) * layers.shape[1::-1]
    angle, scale = rng.uniform(0, 360), np.exp(rng.uniform(-0.35, 0.35))
    matrix = np.array(cv2.getRotationMatrix2D(centre.tolist(), angle, scale), float)
    matrix[:, 2] += _PATCH - centre
    large = cv2.warpAffine(layers, matrix, (2 * _PATCH,) * 2, borderMode=cv2.BORDER_REFLECT)
    patch = np.asarray(large, np.float32).reshape(_PATCH, 2, _PATCH, 2, -1).mean(axis=(1, 3))
    rgb = np.ascontiguousarray(patch[..., :3])
    if rng.random() < 0.5:
        rgb = restained(rgb, rng)
    rgb = rgb ** np.exp(rng.uniform(-0.3, 0.8) + rng.normal(0, 0.12, 3)).astype(np.float32)
    rgb += rng.uniform(-1, 1) * (rgb - cv2.GaussianBlur(rgb, (0, 0), 1.2))
    patch[..., :3] = rgb * rng.uniform(0.85, 1.05) + rng.normal(0, rng.uniform(0, 0.02), rgb.shape)
    return patch.clip(0, 1)


def _loss(target: Any, logits: Any) -> Any:
    """Cross-entropy, and soft Dice over the batch."""
    found, axes = ops.sigmoid(logits), (0, 1, 2)
    overlap = 2 * ops.sum(found * target, axes) / (ops.sum(found + target, axes) + 1)
    entropy = ops.binary_crossentropy(target, logits, from_logits=True)
    return ops.mean(entropy, (1, 2, 3)) + 1 - ops.mean(overlap)


class NucleiTrainer(SegmenterTrainer):
    modality, needs, encodes, one_hold_out = Modality.HISTOLOGY, "masks of nuclei", False, True
    build_decoder = staticmethod(NucleiNetwork.build_decoder)
    steps, batch_size, losses = 2000, 8, (_loss,)
    summary = "Outlines single nuclei with a small U-Net, at a size that it judges from the image."
    intended_input = "An H&E field at 40× to 400×."
    split = "One network, trained without a fifth of the {drawn}. Those and outside images test it."
    known_failures = (
        "Crowded nuclei merge and pale ones are missed, so counts are estimates.",
        "It does not tell tumour nuclei from lymphocytes or stroma.",
    )

    def accepts(self, image: LabelledImage) -> bool:
        return bool(image.nuclei)

    def prepare(self, image: LabelledImage, *, augmented: bool) -> PreparedField:
        if not augmented:
            return PreparedField([])
        rgb, nuclei = _with_truth(image)
        scale = 2 * RADIUS / typical_radius(rgb)
        shape = tuple(round(scale * side) for side in nuclei.shape)
        parts = (rgb, nuclei > 0, _cores(nuclei))
        return PreparedField([NucleiSample(np.dstack([resized(part, shape) for part in parts]))])

    def batches(self, samples: Sequence[NucleiSample], rng: np.random.Generator) -> Iterator[Batch]:
        while True:
            chosen = rng.choice(len(samples), self.batch_size)
            patches = np.stack([_patch(samples[index].layers, rng) for index in chosen])
            yield patches[..., :3], (patches[..., 3:],)

    def evaluate(self) -> SegmenterEvaluation:
        network, rows = NucleiNetwork.of(*self.decoders_.values()), []
        tested = [image for image, fold in self.folds_.items() if fold is None]
        for image in tqdm(tested, "Measuring", unit="image"):
            rgb, truth = _with_truth(image)
            nuclei = find_nuclei(rgb, network)
            row = {"method": "U-Net", "given": "nothing", "findings": nuclei.max()}
            rows.append((image, row | {"dice": dice(nuclei > 0, truth > 0)}))
        return SegmenterEvaluation(rows)


TRAINER = NucleiTrainer
