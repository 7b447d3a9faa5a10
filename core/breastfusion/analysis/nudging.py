"""How far a finding's score moves when its outline is drawn a little differently."""

from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from breastfusion.analysis.analyzer import Analyzer, Request, score
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box, Region
from breastfusion.records.located import Located
from breastfusion.records.result import Finding, Result

# Of the finding's size.
NUDGE = 0.08
# A scale, and a move across and down.
_NUDGES = {
    "larger": (1 + NUDGE, 0),
    "smaller": (1 - NUDGE, 0),
    "up and left": (1, -NUDGE / 2),
    "down and right": (1, NUDGE / 2),
}


def nudged_scores(result: Result, finding: Finding) -> dict[str, float]:
    """By kind of nudge. One that leaves too little to measure is left out."""
    assert result.scan is not None and result.model is not None
    analyzer, prepared = Analyzer.resuming(result, Request(model=result.model.folder)), {}
    for name, (scale, move) in _NUDGES.items():
        region = nudged(finding.region, scale, move, result.scan.shape)
        if region.inside.any():
            with suppress(InputError):
                prepared[name] = analyzer.find(Located([region], "Nudged"))
    scored = score(list(prepared.values()))
    return {name: each.findings[0].score for name, each in zip(prepared, scored, strict=True)}


def nudged(region: Region, scale: float, move: float, shape: tuple[int, int]) -> Region:
    """The box follows the outline, except around an image that is already a crop."""
    box, whole = region.box, Box.whole(shape)
    across, down = move * box.width, move * box.height
    moved = box.grown(box.width * (scale - 1) / 2, box.height * (scale - 1) / 2)
    moved = moved.moved(round(across), round(down))
    frame = whole if box == whole else moved.clipped(shape)
    inside = cv2.resize(region.inside.astype(np.uint8) * 255, (moved.width, moved.height)) > 127
    kept = np.zeros((frame.height, frame.width), bool)
    seen = moved.clipped(shape)
    kept[seen.relative_to(frame).slices] = inside[seen.relative_to(moved).slices]
    return replace(region, box=frame, inside=kept)
