"""One file of an exam: its place, the way it faces, and its review."""

import hashlib
from typing import NamedTuple
from uuid import uuid4

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.flipping import Flip, chest_on_left
from breastfusion.analysis.memo import Memo
from breastfusion.analysis.review import Review
from breastfusion.analysis.view_position import (
    Positioning,
    ViewPosition,
    patient_in,
    positioning_of,
)
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.records.result import Finding, Status


class Patient(NamedTuple):
    """Whom a file is from, as far as it says."""

    in_header: str | None
    in_name: int | None


class ExamView:
    """Starts the analysis at once."""

    def __init__(self, name: str, content: bytes, scan: Scan, *, force: bool = False) -> None:
        self.id = uuid4().hex
        self.name = name
        self.scan = scan
        self.file_digest = hashlib.sha256(content).digest()
        self.patient = Patient(scan.tags.patient_key or None, patient_in(name))
        self.analyse(force=force)
        # The reader can correct these three.
        self.placing = positioning_of(name, scan.tags)
        self.chest_on_left = chest_on_left(scan)
        self.upside_down = False
        self._shown = Memo(size=1)

    def analyse(self, *, force: bool) -> None:
        self.review = Review(self.scan, Request(modality=Modality.MAMMOGRAM, force=force))

    @property
    def place(self) -> ViewPosition | None:
        return self.placing.place

    def put(self, place: ViewPosition | None) -> None:
        self.placing = Positioning(place, "by hand" if place else "you took it out of its place")

    @property
    def findings(self) -> tuple[Finding, ...]:
        state = self.review.state
        return state.result.findings if state else ()

    @property
    def refused(self) -> bool:
        state = self.review.state
        return state is not None and state.result.status is Status.REFUSED

    @property
    def flip(self) -> Flip:
        """A left breast hangs with its chest wall on the left, whichever way it was stored."""
        across = False
        if self.place and self.chest_on_left is not None:
            across = self.chest_on_left != (self.place.side == "L")
        return Flip(self.scan.shape, across, self.upside_down)

    def mirror(self, mirrored: bool) -> None:
        # Kept as a fact about the image, so that it still holds if the side is corrected.
        if self.place:
            self.chest_on_left = (self.place.side == "L") != mirrored

    @property
    def shown(self) -> Scan:
        return self._shown.get(flip := self.flip, lambda: flip.scan(self.scan))
