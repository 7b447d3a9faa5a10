"""What the networks that find lesions share: their view of an image, its tokens, and loading."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from breastfusion.cards import models_root, read_card
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality
from breastfusion.networks.backbones import as_rgb, encoder, encoder_sha256
from breastfusion.networks.decoders import FILE_NAME, averaged, load_decoders
from breastfusion.networks.runtime import CompiledNetwork, Network, keras
from breastfusion.once import loaded_once
from breastfusion.preprocessing.step import Step


@dataclass(frozen=True, eq=False)
class View:
    """What a network is shown of an image, and the way back to source pixels."""

    # The part of the source that fills the picture.
    area: Box
    # The last one's picture is the network's input.
    steps: tuple[Step, ...]
    mirrored: bool = False

    @property
    def picture(self) -> NDArray[np.float32]:
        return self.steps[-1].picture

    def to_fractions(self, box: Box) -> NDArray[np.float64]:
        """A source box as x0, y0, x1, y1 in fractions of the picture."""
        area = self.area
        return self._mirror((np.array(box) - area[:2] * 2) / ((area.width, area.height) * 2))

    def to_source(self, fractions: NDArray[np.float64]) -> Box:
        area = self.area
        corners = self._mirror(fractions.clip(0, 1)) * ((area.width, area.height) * 2)
        return Box(*(round(float(corner)) for corner in corners + area[:2] * 2))

    def _mirror(self, fractions: NDArray[np.float64]) -> NDArray[np.float64]:
        x0, y0, x1, y1 = fractions
        return np.array([1 - x1, y0, 1 - x0, y1]) if self.mirrored else fractions


def encode(picture: NDArray[np.float32], blocks: tuple[int, ...]) -> NDArray[np.float16]:
    return encoder(picture.shape[:2], blocks)(as_rgb(picture)[None])[0][0].astype(np.float16)


class Segmenter(ABC):
    """The average of decoders that read the frozen encoder's tokens."""

    modality: ClassVar[Modality]
    # Of its view, and the encoder's blocks that give the tokens.
    shape: ClassVar[tuple[int, int]]
    blocks: ClassVar[tuple[int, ...]]

    def __init__(
        self, network: Network, threshold: float = 0.0, first_threshold: float = 1.0
    ) -> None:
        self._network = network
        # A candidate whose confidence is below this is no clear finding.
        # Below the second, not even the best one is offered.
        self.threshold, self.first_threshold = threshold, min(first_threshold, threshold)

    @staticmethod
    @abstractmethod
    def build_decoder() -> keras.Model: ...

    @classmethod
    def of(cls, *decoders: keras.Model) -> Self:
        return cls(CompiledNetwork(averaged(decoders)))

    @classmethod
    @loaded_once
    def shipped(cls) -> Self:
        folder = models_root() / f"{cls.modality}-segmenter"
        decoders = load_decoders(folder / FILE_NAME, cls.build_decoder, encoder_sha256())
        segmenter = cls(decoders, **read_card(folder).settings)
        encoder(cls.shape, cls.blocks).warm_up()
        segmenter._network.warm_up()
        return segmenter
