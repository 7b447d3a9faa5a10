"""The frames of a cine loop or a video, decoded only when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.source import Content, opened
from breastfusion.imaging.unzipping import as_source
from breastfusion.once import Memo

if TYPE_CHECKING:
    from breastfusion.imaging.scan import Scan

# Gives those frames, which are in rising order, each shrunk by that whole factor.
Decode = Callable[[BinaryIO, Sequence[int], int], Iterator["Scan"]]

# Of a longer loop, this many are followed and played.
MOST_FRAMES = 600
_USUAL_RATE = 25.0


class Loop:
    def __init__(self, content: Content, decode: Decode, count: int, rate: float) -> None:
        self.content, self._decode, self.count = content, decode, count
        # Frames a second.
        self.rate = rate if 0.5 <= rate <= 500 else _USUAL_RATE
        # What has been worked out from it, and the frames that were last shown.
        self.memo, self.shown = Memo(size=8), Memo(size=12)

    @property
    def sampled(self) -> list[int]:
        """Evenly spread."""
        spread = np.linspace(0, self.count - 1, min(self.count, MOST_FRAMES))
        return [round(each) for each in spread.tolist()]

    def frames(self, frames: Sequence[int], factor: int = 1) -> Iterator["Scan"]:
        """As `Decode`. They hold pixels, and nothing of the header."""
        with opened(as_source(self.content)) as stream:
            yield from self._decode(stream, frames, factor)


def shrunk(samples: NDArray[Any], factor: int) -> NDArray[Any]:
    if factor == 1 or min(samples.shape[:2]) < factor:
        return samples
    if samples.dtype not in (np.uint8, np.uint16, np.int16, np.float32):
        return samples[::factor, ::factor]
    return cv2.resize(samples, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
