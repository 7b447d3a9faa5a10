"""Features from frozen backbones. Each runs once, for every member and for the heat map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.networks import backbones
from breastfusion.networks.backbones import Convolutional
from breastfusion.networks.dinov2 import Dinov2
from breastfusion.networks.runtime import CompiledNetwork, Network
from breastfusion.networks.weights import checksum
from breastfusion.once import loaded_once
from breastfusion.preprocessing.geometry import resized

CONTEXT = "second look"
_COVER = "second cover"

_RIM_WIDTH = 0.06


@dataclass(frozen=True)
class DeepExtractor(ABC):
    backbone: str

    @abstractmethod
    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]: ...

    @abstractmethod
    def network(self) -> Network:
        """Its first output is the feature map."""

    @property
    def origin(self) -> str:
        return backbones.backbone(self.backbone, Convolutional).weights.origin

    def weights_digest(self) -> str:
        """Of the file in use, so that a model can refuse others than it was trained on."""
        return checksum(backbones.backbone(self.backbone, Convolutional).weights.locate())

    def zones(self, cover: NDArray[np.float32], grid: tuple[int, ...]) -> NDArray[np.float32]:
        """How the map is pooled into the block that bears the backbone's name."""
        return np.full((1, *grid), 1 / np.prod(grid), np.float32)

    def pictures(self, model_inputs: Sequence[ModelInput]) -> NDArray[np.float32]:
        shape = self.network().shape
        return np.stack([backbones.as_rgb(resized(each.picture, shape)) for each in model_inputs])


@dataclass(frozen=True)
class ZonedFeatures(DeepExtractor):
    """A map's means over the crop, the lesion and its rim, and how far it varies over the crop."""

    blocks: tuple[int, ...]
    # The cost goes with the area: 112 px is a quarter of a pass.
    side: int = SIDE
    # False for the crop's mean alone, where the outline is not a lesion's.
    outlined: bool = True

    @property
    def spread(self) -> str:
        return f"{self.backbone} spread"

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        (maps,) = self.network()(self.pictures(model_inputs))
        return [
            Measurements(
                {},
                {
                    self.backbone: self.pooled(each, model_input.cover),
                    self.spread: each.std(axis=(0, 1)),
                },
                {self.backbone: each},
            )
            for model_input, each in zip(model_inputs, maps, strict=True)
        ]

    def network(self) -> Network:
        return backbones.mirror_equivariant(self.backbone, self.side, self.blocks)

    @property
    def origin(self) -> str:
        return backbones.backbone(self.backbone, Dinov2).weights.origin

    def weights_digest(self) -> str:
        """No file but the pinned one is ever loaded."""
        return f"{backbones.backbone(self.backbone, Dinov2).weights.sha256} blocks {self.blocks}"

    def zones(self, cover: NDArray[np.float32], grid: tuple[int, ...]) -> NDArray[np.float32]:
        return _zone_weights(cover, grid) if self.outlined else super().zones(cover, grid)

    def pooled(
        self, features: NDArray[np.float32], cover: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        return np.tensordot(self.zones(cover, features.shape[:2]), features, 2).ravel()


@dataclass(frozen=True)
class FieldFeatures(ZonedFeatures):
    """A field at two magnifications: whole, and in parts. Its map is the mean of the two."""

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        (wholes,) = self.network()(self.pictures(model_inputs))
        maps = map(self._with_parts, wholes, model_inputs)
        return [
            Measurements({}, {self.backbone: each.mean(axis=(0, 1))}, {self.backbone: each})
            for each in maps
        ]

    def _with_parts(self, whole: NDArray[np.float32], field: ModelInput) -> NDArray[np.float32]:
        rows, columns = (length // self.side for length in field.cover.shape)
        if rows * columns <= 1:
            return whole
        (parts,) = self.network()(np.stack(parts_of(field.picture, self.side)))
        close = np.vstack([np.hstack([*row]) for row in np.split(parts, rows)])
        return (close + whole.repeat(rows, axis=0).repeat(columns, axis=1)) / 2


def parts_of(picture: NDArray[np.float32], side: int) -> list[NDArray[np.float32]]:
    """Squares, row by row."""
    rows = np.split(picture, len(picture) // side)
    return [part for row in rows for part in np.split(row, row.shape[1] // side, axis=1)]


@dataclass(frozen=True)
class PlainFeatures(DeepExtractor):
    """A map's mean, and the vector that the ImageNet classifier reads."""

    side: int

    @property
    def vector(self) -> str:
        return f"{self.backbone} vector"

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        maps, vectors = self.network()(self.pictures(model_inputs))
        return [
            Measurements(
                {},
                {self.backbone: each.mean(axis=(0, 1)), self.vector: vector},
                {self.backbone: each},
            )
            for each, vector in zip(maps, vectors, strict=True)
        ]

    def network(self) -> Network:
        return _descriptor(self.backbone, self.side)


@loaded_once
def _descriptor(name: str, side: int) -> Network:
    return CompiledNetwork(backbones.descriptor(name, (side, side)))


def with_context(
    model_input: ModelInput, picture: NDArray[np.float32], cover: NDArray[np.float32]
) -> ModelInput:
    return replace(model_input, extras={CONTEXT: picture, _COVER: cover})


def context_of(model_input: ModelInput) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Its picture and its cover."""
    return model_input.extras[CONTEXT], model_input.extras[_COVER]


@dataclass(frozen=True)
class ContextFeatures(ZonedFeatures):
    """Those of a second picture of a finding, which shows what the first one hides."""

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        (maps,) = self.network()(self.pictures(model_inputs))
        return [
            Measurements({}, {CONTEXT: self.pooled(each, model_input.extras[_COVER])})
            for model_input, each in zip(model_inputs, maps, strict=True)
        ]

    def pictures(self, model_inputs: Sequence[ModelInput]) -> NDArray[np.float32]:
        return np.stack([backbones.as_rgb(each.extras[CONTEXT]) for each in model_inputs])


def _zone_weights(cover: NDArray[np.float32], grid: tuple[int, ...]) -> NDArray[np.float32]:
    """For the crop, the lesion and its rim, weights for the map's cells that add up to 1."""
    side = 2 * round(_RIM_WIDTH * len(cover)) + 1
    rim = cv2.morphologyEx(cover, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))
    # The small floor turns a zone that is absent, such as the rim of a whole field, into the crop.
    zones = np.stack([resized(zone, grid) + 1e-3 for zone in (np.ones_like(cover), cover, rim)])
    return zones / zones.sum(axis=(1, 2), keepdims=True)
