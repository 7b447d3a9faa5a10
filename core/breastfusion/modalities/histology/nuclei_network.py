"""The small U-Net that marks nuclei and their cores."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import NDArray

from breastfusion.cards import models_root
from breastfusion.imaging.region import Box
from breastfusion.modalities.histology.nuclei import tiles_of
from breastfusion.networks import decoders
from breastfusion.networks.runtime import CompiledNetwork, Network, keras
from breastfusion.once import loaded_once
from breastfusion.preprocessing.geometry import cut

_TILE, _MARGIN = 272, 24


class NucleiNetwork:
    build_decoder = staticmethod(decoders.nuclei_unet)

    def __init__(self, network: Network) -> None:
        self._network = network

    def __call__(self, rgb: NDArray[np.float32]) -> NDArray[np.float32]:
        logits = np.empty((*rgb.shape[:2], 2), np.float32)
        for box in tiles_of(rgb.shape, _TILE):
            frame = Box(*box[:2], box.x0 + _TILE, box.y0 + _TILE).grown(_MARGIN, _MARGIN)
            [[found]] = self._network(cut(rgb, frame, "edge")[None])
            logits[box.slices] = found[box.relative_to(frame).slices]
        return logits

    @classmethod
    def of(cls, unet: keras.Model) -> Self:
        return cls(CompiledNetwork(decoders.averaged([unet], _frame_shape())))

    @classmethod
    @loaded_once
    def shipped(cls) -> Self:
        path = models_root() / "histology-segmenter" / decoders.FILE_NAME
        return cls(decoders.load_decoders(path, cls.build_decoder, {}, _frame_shape()))


def _frame_shape() -> tuple[int, int, int]:
    return _TILE + 2 * _MARGIN, _TILE + 2 * _MARGIN, 3
