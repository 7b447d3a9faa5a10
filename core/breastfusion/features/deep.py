"""Features from frozen backbones. Each runs once, for every member and for the heat map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.features.pooling import zone_weights
from breastfusion.networks import backbones
from breastfusion.networks.convolutional import catalogue
from breastfusion.networks.runtime import CompiledNetwork
from breastfusion.once import loaded_once
from breastfusion.preprocessing.resizing import resized


@dataclass(frozen=True)
class DeepExtractor(ABC):
    backbone: str

    @abstractmethod
    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]: ...

    @abstractmethod
    def network(self) -> CompiledNetwork:
        """Its first output is the feature map."""

    @property
    def origin(self) -> str:
        return catalogue.origin(self.backbone)

    def weights_digest(self) -> str:
        return catalogue.weights_digest(self.backbone)

    def zones(self, cover: NDArray[np.float32], grid: tuple[int, ...]) -> NDArray[np.float32]:
        """How the map is pooled into the block that bears the backbone's name."""
        return np.full((1, *grid), 1 / np.prod(grid), np.float32)

    def pictures(self, model_inputs: Sequence[ModelInput]) -> NDArray[np.float32]:
        shape = self.network().model.inputs[0].shape[1:3]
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

    def network(self) -> CompiledNetwork:
        return backbones.backbone(self.backbone, self.side, self.blocks)

    @property
    def origin(self) -> str:
        return backbones.hub_id(self.backbone)

    def weights_digest(self) -> str:
        """No file but the pinned one is ever loaded."""
        return f"{backbones.sha256(self.backbone)} blocks {self.blocks}"

    def zones(self, cover: NDArray[np.float32], grid: tuple[int, ...]) -> NDArray[np.float32]:
        return zone_weights(cover, grid) if self.outlined else super().zones(cover, grid)

    def pooled(
        self, features: NDArray[np.float32], cover: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        return np.tensordot(self.zones(cover, features.shape[:2]), features, 2).ravel()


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

    def network(self) -> CompiledNetwork:
        return _descriptor(self.backbone, self.side)


@loaded_once
def _descriptor(name: str, side: int) -> CompiledNetwork:
    return CompiledNetwork(catalogue.descriptor(name, (side, side)))
