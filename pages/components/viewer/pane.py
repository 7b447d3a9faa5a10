"""One image in the viewer, with its findings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Scan, Spacing
from breastfusion.records.result import Finding
from pages.components.internals import media_url
from pages.components.markup import percent
from pages.components.viewer.pixels import pixels_of, window_data

_SIDES = {"L": "Left", "R": "Right", "B": "Both sides"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Pane:
    # Zoom, window and rulers last as long as this stays the same, and edits come back under it.
    id: str
    scan: Scan
    label: str
    # Side and view, and the scale, where the reader has corrected the file's.
    projection: str | None = None
    spacings: Sequence[Spacing] | None = None
    # One more line for the corner.
    remark: str = ""
    # The edge that the image rests on. A linked left and right pane move as mirror images.
    align: Literal["left", "centre", "right"] = "centre"
    findings: Sequence[Finding] = ()
    selected: int | None = None
    # The findings are tiles, shown as a probability map.
    tiled: bool = False
    editable: bool = False
    can_undo: bool = False
    can_reset: bool = False
    # While an edit is being analysed, its stroke stays on show.
    busy: bool = False


def pane_data(pane: Pane, *, place: str) -> dict[str, Any]:
    scan, pixels = pane.scan, pixels_of(pane.scan)
    spacings = scan.spacings if pane.spacings is None else pane.spacings
    frame = f"Frame {scan.frame + 1} of {scan.frame_count}" if scan.frame_count > 1 else ""
    date = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", scan.tags.study_date)
    # The browser fetches the pixels once, so that no rerun has to carry them. Streamlit tells
    # large files apart by a sample and by name, so the name holds the digest.
    url = media_url(pixels.packed, "application/gzip", name=f"{pane.id}-{scan.digest}", place=place)
    return {
        "id": pane.id,
        "label": pane.label,
        "details": [pane.projection or projection_of(scan), date, frame, pane.remark],
        "align": pane.align,
        "image": {
            "url": url,
            "width": scan.shape[1],
            "height": scan.shape[0],
            "channels": 1 if scan.pixels.ndim == 2 else 3,
            "offset": pixels.offset,
            "slope": pixels.slope,
            "inverted": scan.inverted and scan.pixels.ndim == 2,
        },
        "windows": [window_data(window) for window in pixels.windows],
        "spacings": [{"row": s.row_mm, "column": s.column_mm, "area": s.area} for s in spacings],
        "findings": [_finding_data(pane, index) for index in range(len(pane.findings))],
        "selected": pane.selected,
        "tiled": pane.tiled,
        "editable": pane.editable,
        "canUndo": pane.can_undo,
        "canReset": pane.can_reset,
        "busy": pane.busy,
    }


def projection_of(scan: Scan) -> str:
    side, view = _SIDES.get(scan.tags.laterality, scan.tags.laterality), scan.tags.view
    if side and view:
        return f"{side} {view}"
    if side or view:
        return f"{side}, view not stated" if side else f"{view}, side not stated"
    return "Side and view not stated"


def _finding_data(pane: Pane, index: int) -> dict[str, Any]:
    finding = pane.findings[index]
    data = {
        "box": [int(edge) for edge in finding.region.box],
        "label": f"{index + 1} · {percent(finding.score)}{' abnormal' * (not finding.suspicion)}",
        "probability": finding.score,
        "suspicion": finding.suspicion or "uncertain",
    }
    if pane.tiled and index != pane.selected:
        return data
    heat = {
        "frame": [int(edge) for edge in finding.heat_map.frame],
        "values": np.rint(255 * finding.heat_map.values).astype(int).tolist(),
    }
    return data | {"contours": _contours(finding.region), "heat": heat}


def _contours(region: Region) -> list[list[float]]:
    found, _ = cv2.findContours(
        region.inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    corner = np.array([region.box.x0, region.box.y0]) + 0.5
    return [(cv2.approxPolyDP(each, 0.7, True)[:, 0] + corner).ravel().tolist() for each in found]
