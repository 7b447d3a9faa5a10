"""The case that is open. All that belongs to it lives here, so the next case inherits nothing."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import streamlit as st

from breastfusion.analysis.memo import Memo
from breastfusion.analysis.request import Request
from breastfusion.analysis.review import Review
from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import CREDITS
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.phantoms import Phantom
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.source import Source
from breastfusion.imaging.writing import png_bytes
from pages.components.viewer.pane import Pane

_SYNTHETIC = "This image is synthetic. Its score shows how the software works, and nothing else."
_PUBLIC = "The model may have learned from this public case, which would flatter its score."


@dataclass(eq=False)
class OpenCase:
    label: str
    # Takes the keyword `frame`.
    read: Callable[..., Scan]
    modality: Modality | None = None
    # What the reader should know of where the image came from.
    caution: str | None = None
    synthetic: bool = False
    # Its entry in a data folder.
    listed: Case | None = None
    masks: tuple[bytes, ...] = ()
    earlier: Pane | None = None
    # The frames and modalities for which the reader has overruled a refusal.
    forced: set[tuple[int, Modality | None]] = field(default_factory=set)
    # Part of every widget's key.
    id: str = field(default_factory=lambda: uuid4().hex)
    _scans: Memo = field(default_factory=lambda: Memo(size=3))
    _reviews: Memo = field(default_factory=lambda: Memo(size=4))

    def scan(self, frame: int | None = None) -> Scan:
        return self._scans.get(frame, lambda: self.read(frame=frame))

    def review(self, scan: Scan, request: Request, masks: tuple[Source, ...]) -> Review:
        digests = tuple(hashlib.sha256(m).digest() if isinstance(m, bytes) else m for m in masks)
        key = (scan.digest, scan.frame, scan.warnings, request, digests)
        return self._reviews.get(key, lambda: Review(scan, request, masks=masks))

    def forget_reviews(self) -> None:
        self._reviews.clear()


def current_case() -> OpenCase | None:
    return st.session_state.get("case")


def open_upload(name: str, content: bytes) -> None:
    st.session_state["case"] = OpenCase(name, partial(read_scan, content))


def open_phantom(phantom: Phantom) -> None:
    st.session_state["case"] = OpenCase(
        f"Synthetic: {phantom.name.lower()}",
        partial(read_scan, phantom_file(phantom.name, phantom)),
        modality=phantom.modality,
        caution=_SYNTHETIC,
        synthetic=True,
    )


def open_listed(case: Case) -> None:
    if (current := current_case()) and current.listed == case:
        return
    st.session_state["case"] = OpenCase(
        f"{case.source}: {case.name}",
        partial(load_scan, case),
        modality=case.modality,
        caution=_PUBLIC if case.source in CREDITS else None,
        listed=case,
    )


@st.cache_resource(show_spinner=False)
def phantom_file(name: str, _phantom: Phantom) -> bytes:
    return png_bytes(_phantom.draw()[0])
