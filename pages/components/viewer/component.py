"""The viewer as a Streamlit component: the panes that it gets, and the edits that come back."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import streamlit as st

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.illustrations import HEAT_RAMP
from breastfusion.analysis.input_check import tagged_modality
from breastfusion.analysis.loops import loop_modality
from breastfusion.analysis.review import Review
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Correction, Modality, Scan, Spacing
from breastfusion.modalities.presentation import Presentation, presented
from breastfusion.modalities.profile import profile_of
from breastfusion.once import Memo
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.result import Finding
from breastfusion.reporting.wording import percent
from pages.components.internals import media_url
from pages.components.viewer.loops import loop_data
from pages.components.viewer.pixels import packed_pixels, window_data

_SIDES = {"L": "Left", "R": "Right", "B": "Both sides"}
_CORRECTIONS = {
    Correction.SCREENSHOT: "cropped from a screenshot",
    Correction.INVERTED: "inverted",
    Correction.EYEPIECE: "cropped from a photograph",
    Correction.TURNED: "reoriented from the header",
}
# Short of the screen, which leaves room to say what lies below.
HEIGHT = "max(30rem, 100vh - 8.6rem)"
_WEB = Path(__file__).parent / "web"
# Streamlit takes one script, so these share one scope.
_SCRIPTS = (
    "vendor/konva.min",
    "picture",
    "overlays",
    "player",
    "pane",
    "gestures",
    "toolbar",
    "viewer",
)
SCRIPT = "\n".join((_WEB / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
STYLE = (_WEB / "viewer.css").read_text("utf-8")

# The numbers of each viewer's edits. After a laptop's sleep it repeats them to a new session.
_received = Memo(size=1000)
_receiving = threading.Lock()

_mount = st.components.v2.component("breastfusion_viewer", css=STYLE, js=SCRIPT)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pane:
    """One image, with its findings. They, and the edits that come back, are in stored pixels."""

    # Zoom, window and rulers last as long as this stays the same, and edits come back under it.
    id: str
    scan: Scan
    label: str
    # What the image is taken for, where its header does not say.
    modality: Modality | None = None
    # Where it does not hang as its file is presented.
    presentation: Presentation | None = None
    # Side and view, the date and the scale, where the reader has corrected the file's.
    projection: str | None = None
    date: str | None = None
    spacings: Sequence[Spacing] | None = None
    # One more line for the corner.
    remark: str = ""
    # The edge that the image rests on. A linked left and right pane move as mirror images.
    align: Literal["left", "centre", "right"] = "centre"
    findings: Sequence[Finding | UnscoredFinding] = ()
    # For each, what stands in place of its number.
    names: Sequence[str] = ()
    selected: int | None = None
    # The findings are tiles, shown as a probability map.
    tiled: bool = False
    # Without one, its outlines cannot be edited.
    review: Review | None = None
    # While an edit is being analysed, its stroke stays on show.
    busy: bool = False
    # A click beside its findings is reported too.
    choosable: bool = False
    # (x, y), or empty if it is not known. With None, it cannot be placed.
    nipple: Sequence[float] | None = None
    # The part of the image that fills the pane at first, if not all of it.
    frame: Box | None = None


def viewer(
    panes: Sequence[Pane | str],
    *,
    key: str,
    columns: int | None = None,
    linked: bool = False,
    height: str = HEIGHT,
    one_image: bool = False,
) -> None:
    """The panes in one row unless `columns` says otherwise. `linked` is how their zoom starts.

    Text in place of a pane leaves a gap with those words. At least one has to be a pane.
    Panes of `one_image` fetch it once, share its zoom and window, and fill in their heat maps.
    """
    played = (st.session_state.get(key) or {}).get("played") or ()

    def cell(pane: Pane, place: str) -> dict[str, Any]:
        own = pane_data(pane, place=place, name=key if one_image else pane.id)
        if one_image or not loop_modality(pane.scan):
            return own
        loop = loop_data(pane.scan, pane.review, wanted=pane.id in played, place=f"{place}.loop")
        # The player counts the frames.
        return own | {
            "loop": loop,
            "details": [e for e in own["details"] if e != _frame(pane.scan)],
        }

    data = {
        "panes": [
            pane if isinstance(pane, str) else cell(pane, f"{key}.{index}")
            for index, pane in enumerate(panes)
        ],
        "columns": columns or len(panes),
        "linked": linked or one_image,
        "oneImage": one_image,
        "height": height,
        "ramp": HEAT_RAMP.tolist(),
        "received": st.session_state.get(f"{key}-received", 0),
    }
    # Updates can reach the script out of order. An unchanged one is not sent again.
    sent, made = st.session_state.get(f"{key}-sent", (None, 0))
    if data != sent:
        # From the clock, since the script may outlive this session.
        made = max(made + 1, round(1000 * time.time()))
        st.session_state[f"{key}-sent"] = data, made
    _mount(
        key=key,
        data=data | {"made": made},
        on_edits_change=lambda: None,
        on_played_change=lambda: None,
    )


def new_edits(key: str) -> list[tuple[str, Edit]]:
    """Each edit once, in order, with its pane's id. Call it before `viewer`.

    The browser repeats an edit until it is received, so none is lost when reruns merge.
    """
    sent = (st.session_state.get(key) or {}).get("edits") or []
    if not sent:
        return []
    with _receiving:
        received: set[int] = _received.get(sent[0]["viewer"], set)
        fresh = [each for each in sent if each["number"] not in received]
        received.update(each["number"] for each in fresh)
    st.session_state[f"{key}-received"] = max(received)
    return [
        (
            each["pane"],
            Edit(
                Action(each["action"]),
                tuple(map(tuple, each["points"])),
                each["finding"],
                each["kind"],
                each.get("frame"),
            ),
        )
        for each in fresh
    ]


def pane_data(pane: Pane, *, place: str, name: str = "") -> dict[str, Any]:
    shown = pane.presentation or presented(pane.scan)
    scan, review, pixels, to = shown.scan, pane.review, packed_pixels(shown.scan), shown.transform
    spacings = to.spacings(pane.scan.spacings if pane.spacings is None else pane.spacings)
    pane = replace(pane, findings=list(map(shown.finding, pane.findings)))
    corrected = ", ".join(filter(None, map(_CORRECTIONS.get, scan.corrections))).capitalize()
    date = shown_date(scan.tags.study_date) if pane.date is None else pane.date
    projection = projection_of(scan, pane.modality) if pane.projection is None else pane.projection
    profile = profile_of(str(review.unedited.modality)) if review and review.can_edit else None
    # The browser fetches the pixels once, so that no rerun has to carry them. Streamlit tells
    # large files apart by a sample and by name, so the name holds the digest.
    url = media_url(pixels.packed, "application/gzip", name=f"{name}-{scan.digest}", place=place)
    return {
        "id": pane.id,
        "label": pane.label,
        "details": [projection, date, _frame(scan), corrected, pane.remark],
        "align": pane.align,
        "frame": pane.frame and list(to.box(pane.frame)),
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
        "editable": bool(review and review.can_edit),
        "canUndo": bool(review and review.can_undo),
        "canReset": bool(review and review.edited),
        "busy": pane.busy,
        "kinds": [profile.finding_kind, *profile.other_kinds] if profile else [],
        "choosable": pane.choosable,
        "nipple": pane.nipple and list(map(float, to.point((pane.nipple[0], pane.nipple[1])))),
        # Where the origin, one step across and one step down lie in the stored pixels.
        "stored": [list(map(int, to.inverse.point(each))) for each in ((0, 0), (1, 0), (0, 1))],
    }


def projection_of(scan: Scan, modality: Modality | None) -> str:
    """The header's side and view. Either is missed only on a kind of image that has one."""
    side, view = _SIDES.get(scan.tags.laterality, scan.tags.laterality), scan.tags.view
    if scan.tags.modifiers:
        return ", ".join(filter(None, (f"{side} {view}".strip(), *scan.tags.modifiers)))
    if side and view:
        return f"{side} {view}"
    known = tagged_modality(scan.tags) or modality
    if known is None or profile_of(known).tiled:
        return side or view
    if side:
        return f"{side}, view not stated" if profile_of(known).paired else side
    if view:
        return f"{view}, side not stated"
    return "Side and view not stated" if profile_of(known).paired else "Side not stated"


def _frame(scan: Scan) -> str:
    return f"Frame {scan.frame + 1} of {scan.frame_count}" if scan.frame_count > 1 else ""


def _finding_data(pane: Pane, index: int) -> dict[str, Any]:
    finding = pane.findings[index]
    box = [int(edge) for edge in finding.region.box]
    name = (pane.names[index] if pane.names else "") or index + 1
    if isinstance(finding, UnscoredFinding):
        label, contours = f"{name} · {finding.kind}", _contours(finding.region)
        return {"box": box, "label": label, "suspicion": "unscored", "contours": contours}
    data = {
        "box": box,
        "label": f"{name} · {percent(finding.score)}{' abnormal' * (not finding.suspicion)}",
        "probability": finding.score,
        "suspicion": finding.suspicion or "uncertain",
    }
    if pane.tiled and index != pane.selected:
        return data
    heat = {
        "frame": [int(edge) for edge in finding.heat_map.frame],
        "values": np.rint(255 * finding.heat_map.values).astype(int).tolist(),
    }
    # Rings around the empty spaces in tissue would look like findings.
    holes = not pane.tiled or finding.region.origin is Origin.MASK
    return data | {"contours": _contours(finding.region, holes=holes), "heat": heat}


def _contours(region: Region, *, holes: bool = True) -> list[list[float]]:
    which = cv2.RETR_LIST if holes else cv2.RETR_EXTERNAL
    found, _ = cv2.findContours(region.inside.astype(np.uint8), which, cv2.CHAIN_APPROX_NONE)
    corner = np.array([region.box.x0, region.box.y0]) + 0.5
    return [(cv2.approxPolyDP(each, 0.7, True)[:, 0] + corner).ravel().tolist() for each in found]
