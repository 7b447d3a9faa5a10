"""What was found on a whole slide, beyond its ranked regions. Boxes are in its finest pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.learning.thresholds import Thresholds

UNTESTED = (
    "Slide scores were calibrated and tested only on simulated slides (mosaics of fields), never "
    "on a real slide."
)
# With more of its tissue unscored than this, a slide is never of lower suspicion.
MOST_SKIPPED = 0.2


class Skipped(IntEnum):
    """Why a tile has no score. The numbers are stored."""

    BLUR = 1
    INK = 2
    GLASS = 3


_BECAUSE = {Skipped.BLUR: "out of focus", Skipped.INK: "under ink"}


@dataclass(frozen=True, eq=False, kw_only=True)
class SlideFindings:
    width: int
    height: int
    # The size of a pixel that the tiles were cut by, and whether the file or the reader gave it.
    microns: float
    scale_known: bool
    # A row for each tile that holds tissue, or may.
    boxes: NDArray[np.int32]
    # NaN for a tile that was skipped, or is still to come.
    scores: NDArray[np.float32]
    # 0, or a `Skipped`.
    skipped: NDArray[np.uint8]
    # Of one tile. Those of the slide's own answer are its result's.
    thresholds: Thresholds
    # Only what lies in the reader's box or outline was scored.
    marked: bool = False
    # Hers, over the low-power view.
    outline: NDArray[np.bool_] | None = None

    @property
    def scored(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.scores)

    @property
    def done(self) -> float:
        """The share of its tiles that have been looked at."""
        return float((self.scored | (self.skipped > 0)).mean()) if len(self.boxes) else 1.0

    @property
    def suspicious(self) -> NDArray[np.bool_]:
        return self.scores >= self.thresholds.higher

    @property
    def skipped_share(self) -> float:
        return float((self.skipped > 0).mean()) if len(self.boxes) else 0.0

    def tiles(self) -> Iterator[tuple[Box, float]]:
        """Those with a score."""
        boxes, scores = self.boxes[self.scored].tolist(), self.scores[self.scored].tolist()
        return ((Box(*box), score) for box, score in zip(boxes, scores, strict=True))

    def mm2(self, chosen: NDArray[np.bool_]) -> float:
        """The area of those tiles."""
        sides = self.boxes[chosen, 2:] - self.boxes[chosen, :2]
        return float(sides.prod(axis=1, dtype=float).sum() * (self.microns / 1000) ** 2)

    def sentences(self) -> Iterator[str]:
        if self.scored.any():
            yield UNTESTED
        if not self.scale_known:
            yield (
                f"The file gives no scale, so {self.microns:g} µm a pixel (about 20×) was assumed. "
                "If that is wrong, enter the pixel size."
            )
        if self.marked:
            yield "Only the tissue in your box or outline was scored."
        for why, words in _BECAUSE.items():
            if (own := self.skipped == why).any():
                share = f"{own.mean():.0%}" if own.mean() >= 0.01 else "Under 1%"
                yield f"{share} of the tissue is {words}, and was not scored."

    def to_dict(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "height": self.height,
            "microns_per_pixel": self.microns,
            "scale_known": self.scale_known,
            "scored_mm2": round(self.mm2(self.scored), 3),
            "suspicious_mm2": round(self.mm2(self.suspicious), 3),
            "skipped": {
                why.name.lower(): self.boxes[self.skipped == why].tolist() for why in _BECAUSE
            },
            "tiles": [[*box, round(score, 4)] for box, score in self.tiles()],
            "tested_on_real_slides": False,
        }
