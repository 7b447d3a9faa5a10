"""A saliency map, and where in the source image it lies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.model_input import FILLED, ModelInput
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.transform import Transform


@dataclass(frozen=True, eq=False)
class HeatMap:
    # The square that the network saw. It may reach beyond the image's edge.
    frame: Box
    # 0 to 1 at the network's own coarse resolution. All zero if nothing raised the score.
    values: NDArray[np.float32]
    # Over the model input's own picture, where that was mirrored or registered.
    as_seen: NDArray[np.float32] | None = None

    @classmethod
    def from_evidence(cls, frame: Box, evidence: NDArray[np.floating]) -> "HeatMap":
        positive = np.maximum(evidence, 0).astype(np.float32)
        return cls(frame, positive / positive.max() if positive.any() else positive)

    @classmethod
    def over(cls, model_input: ModelInput, evidence: NDArray[np.floating]) -> "HeatMap":
        if FILLED in model_input.extras:
            evidence = evidence * (1 - resized(model_input.extras[FILLED], evidence.shape))
        seen = cls.from_evidence(model_input.frame, evidence)
        if model_input.warp is None:
            return seen
        placed = cls.from_evidence(model_input.frame, model_input.unwarped(seen.values))
        return cls(model_input.frame, placed.values, seen.values)

    def moved(self, transform: Transform) -> "HeatMap":
        values = np.ascontiguousarray(transform.turned(self.values))
        return replace(self, frame=transform.box(self.frame), values=values)

    @property
    def empty(self) -> bool:
        return not self.values.any()


def rendered(heat_maps: Iterable[HeatMap], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """The maps at an image's size, 0 to 1."""
    canvas = np.zeros(shape[:2], np.float32)
    for heat_map in heat_maps:
        frame, seen = heat_map.frame, heat_map.frame.clipped(shape)
        values = cv2.resize(heat_map.values, (frame.width, frame.height))
        values = values[seen.relative_to(frame).slices]
        canvas[seen.slices] = np.maximum(canvas[seen.slices], values)
    return canvas
