"""The views that the mass detector learns from, and its loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.modalities.mammography import finder
from breastfusion.modalities.mammography.finder import MAP_SHAPE, SHAPE, USUAL_SIZE
from breastfusion.modalities.segmenter import View
from breastfusion.networks.runtime import keras
from breastfusion.training.decoder_fitting import Batch, store_tokens, stored_tokens

ops = keras.ops

_VIEWS = 2


@dataclass(frozen=True, eq=False)
class Sample:
    tokens_key: str
    detail: NDArray[np.float32]
    # At each cell: nearness to a mass's centre, and that mass's log width and height.
    target: NDArray[np.float32]


def samples_of(view: View, masses: Sequence[Box], rng: np.random.Generator) -> list[Sample]:
    """The image as it will be seen in use, then augmented views of it."""
    boxes = np.array([view.to_fractions(mass) for mass in masses]).reshape(-1, 4)
    views = [(view.picture, boxes)]
    views += [_disturbed(view.picture, boxes, rng) for _ in range(_VIEWS - 1)]
    return [
        Sample(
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
        target[nearer, 1:] = np.log(size / USUAL_SIZE)
    return target


def batches(samples: Sequence[Sample], size: int, rng: np.random.Generator) -> Iterator[Batch]:
    while True:
        chosen = [samples[index] for index in rng.choice(len(samples), size)]
        tokens = np.stack([stored_tokens(sample.tokens_key) for sample in chosen])
        details = np.stack([sample.detail for sample in chosen])
        yield (tokens, details), (np.stack([sample.target for sample in chosen]),)


def loss(target: Any, maps: Any) -> Any:
    """Quality focal loss (Li 2020) on the centres, and absolute error on sizes near them."""
    nearness, logits = target[..., 0], maps[..., 0]
    entropy = ops.binary_crossentropy(nearness, logits, from_logits=True)
    focal = ops.sum(entropy * ops.square(ops.sigmoid(logits) - nearness), (1, 2)) / 4
    size_error = ops.sum(ops.abs(maps[..., 1:] - target[..., 1:]), -1) * nearness
    return focal + ops.sum(size_error, (1, 2)) / (ops.sum(nearness, (1, 2)) + 1)
