"""Outlines that a segmenter drew on patients it was not trained on, kept for the classifiers."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from breastfusion.datasets.case import Case
from breastfusion.imaging.region import Box, Origin, Region

FILE_NAME = "outlines.json"


def key_of(case: Case) -> str:
    return f"{case.source}/{case.name}"


def write_outlines(folder: Path, outlines: Mapping[str, Sequence[Region]]) -> None:
    stored = {
        key: [{"confidence": r.confidence, "box": r.box, "edge": _edge(r)} for r in regions]
        for key, regions in outlines.items()
    }
    (folder / FILE_NAME).write_text(json.dumps(stored, separators=(",", ":")))


def read_outlines(folder: Path) -> dict[str, list[Region]]:
    stored = json.loads((folder / FILE_NAME).read_bytes())
    return {key: [_region(**each) for each in regions] for key, regions in stored.items()}


def _edge(region: Region) -> list[int]:
    """x, y, x, y… within the box."""
    edges, _ = cv2.findContours(
        region.inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return max(edges, key=len).ravel().tolist()


def _region(confidence: float, box: list[int], edge: list[int]) -> Region:
    frame = Box(*box)
    inside = np.zeros((frame.height, frame.width), np.uint8)
    cv2.fillPoly(inside, [np.array(edge, np.int32).reshape(-1, 2)], 1)
    return Region(frame, inside > 0, Origin.AUTOMATIC, confidence)
