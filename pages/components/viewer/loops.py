"""A loop's frames and the lesions' tracks, in the form that the browser plays."""

import hashlib
import math
import struct
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from breastfusion.analysis.review import Review
from breastfusion.errors import InputError
from breastfusion.imaging.loop import Loop
from breastfusion.imaging.scan import Scan
from breastfusion.records.loop import Scope
from breastfusion.reporting.wording import percent
from pages.components.internals import media_url
from pages.components.viewer.pixels import stored

# Larger frames are halved or more. So are those of a long loop, which keeps it to some 40 MB.
_LONGEST_SIDE, _MOST_PIXELS = 1280, 250_000_000
_QUALITY = 85

# With their digest. An entry goes when its session lets go of the loop.
_packed: WeakKeyDictionary[Loop, tuple[bytes, str]] = WeakKeyDictionary()


def loop_data(scan: Scan, review: Review | None, *, wanted: bool, place: str) -> dict[str, Any]:
    """Its frames are packed only once the browser has `wanted` them, so the image need not wait."""
    assert scan.loop is not None
    data: dict[str, Any] = {
        "count": scan.loop.count,
        "frames": scan.loop.sampled,
        "rate": scan.loop.rate,
        "frame": scan.frame,
        "size": scan.shape[::-1],
        "tracks": [],
        "passedOver": [],
    }
    if wanted:
        try:
            if scan.loop not in _packed:
                _packed[scan.loop] = _pack(scan.loop, scan.shape)
            content, digest = _packed[scan.loop]
            data["url"] = media_url(content, "application/gzip", name=digest, place=place)
        except InputError as error:
            data["problem"] = str(error)
    result = review.state.result if review and review.state else None
    if not (review and result and result.loop and result.model):
        return data
    whole = review.unedited.loop
    tracks = [
        {
            "boxes": {frame: list(map(int, box)) for frame, box in track.boxes.items()},
            "frame": track.frame,
            "scored": [
                {
                    "frame": each.frame,
                    "score": each.score,
                    "label": percent(each.score),
                    "suspicion": each.suspicion or "uncertain",
                }
                for each in track.scored
            ],
        }
        for track in result.loop.tracks
    ]
    return data | {
        "tracks": tracks,
        "passedOver": result.loop.passed_over,
        "thresholds": [result.model.thresholds.lower, result.model.thresholds.higher],
        "choosable": review.can_choose_frame,
        "alone": result.loop.scope is not Scope.LOOP and result.frame == scan.frame,
        "canGoBack": review.edited and whole is not None and whole.scope is Scope.LOOP,
    }


def _pack(loop: Loop, shape: tuple[int, int]) -> tuple[bytes, str]:
    """JPEG files, each after its length."""
    frames = loop.sampled
    crowded = math.sqrt(len(frames) * math.prod(shape) / _MOST_PIXELS)
    parts = []
    for scan in loop.frames(frames, math.ceil(max(max(shape) / _LONGEST_SIDE, crowded))):
        shown = scan.display if scan.display.ndim == 2 else scan.display[..., ::-1]
        options = [cv2.IMWRITE_JPEG_QUALITY, _QUALITY]
        jpeg = cv2.imencode(".jpg", np.ascontiguousarray(shown), options)[1].tobytes()
        parts += [struct.pack("<I", len(jpeg)), jpeg]
    content = stored(b"".join(parts))
    return content, hashlib.sha256(content).hexdigest()
