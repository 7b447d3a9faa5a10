"""The case that is open. All that belongs to it lives here, so the next case inherits nothing."""

import hashlib
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NoReturn
from uuid import uuid4

import streamlit as st

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.review import Edits, Review
from breastfusion.analysis.tiling import MODALITY as OF_SLIDES
from breastfusion.analysis.views import ExamImage
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_image
from breastfusion.datasets.phantoms import Phantom
from breastfusion.imaging.reading import open_image, read_scan
from breastfusion.imaging.scan import Modality, Scan, Spacing
from breastfusion.imaging.source import Source, stream_of
from breastfusion.imaging.writing import png_bytes
from breastfusion.once import Memo
from breastfusion.records.calls import ReaderCall
from breastfusion.records.cautions import SYNTHETIC
from breastfusion.worklist.cases import public_patient
from breastfusion.worklist.session import StoredCaseSession
from pages.components import unsaved
from pages.components.viewer.component import Pane
from pages.components.worklist.shared import shared_store

# The address names a stored case, so that it is still open after a reload.
_ADDRESS = "case"


@dataclass(eq=False)
class OpenCase:
    label: str
    # Takes the keyword `frame`.
    read: Callable[..., Scan]
    # The file that it is read from.
    source: Source
    # What the reader has chosen in the sidebar, by name. A new session's widgets start from it.
    choices: dict[str, Any] = field(default_factory=dict)
    # What the reader should know of where the image came from.
    caution: str | None = None
    synthetic: bool = False
    # Its entry in a data folder.
    listed: Case | None = None
    # As a `Request` has it.
    public_patient: str | None = None
    # Its place in the worklist.
    session: StoredCaseSession | None = None
    # Or its place among the images of a patient who is not stored.
    exam: Exam | None = None
    exam_image: ExamImage | None = None
    masks: tuple[bytes, ...] = ()
    earlier: Pane | None = None
    # For a copy of a stored case: that case's edits, and the calls on it that she may see.
    copied_edits: Edits | None = None
    copied_calls: Sequence[ReaderCall] = ()
    # She is still reading that case blind.
    copied_blind: bool = False
    # What the image was last taken for, with the modality left to the product.
    recognised: Modality | None = None
    # The chosen frames and modalities for which the reader has overruled a refusal.
    forced: set[tuple[int | None, Modality | None]] = field(default_factory=set)
    # Part of every widget's key.
    id: str = field(default_factory=lambda: uuid4().hex)
    # Of a slide, the region that was last opened.
    regions: Memo = field(default_factory=lambda: Memo(size=1))
    _scans: Memo = field(default_factory=lambda: Memo(size=3))
    _reviews: Memo = field(default_factory=lambda: Memo(size=4))
    # By frame and supplied outline. No model, modality, scale or crop is part of the key.
    _edits: dict[Hashable, Edits] = field(default_factory=dict)
    _shown: Review | None = None

    @property
    def modality(self) -> Modality | None:
        return self.choices.get("modality") or self.recognised

    @property
    def edited(self) -> bool:
        return any(edits.changed for edits in list(self._edits.values()))

    @property
    def nbytes(self) -> int:
        """Roughly, with its results."""
        pixels = self._shown.scan.pixels.nbytes if self._shown else 0
        return 6 * pixels + (len(self.source) if isinstance(self.source, bytes) else 0) + 10**7

    @cached_property
    def content(self) -> Source:
        """Its bytes, which outlast the file, unless it is a slide."""
        if self.scan().slide or isinstance(self.source, bytes):
            return self.source
        with stream_of(self.source) as stream:
            return stream.read()

    def scan(self, frame: int | None = None) -> Scan:
        scan = self._scans.get(frame, lambda: self.read(frame=frame))
        self.recognised = OF_SLIDES if scan.slide else self.recognised
        if scan.slide and scan.slide.path:
            # So that an upload is not kept in memory too.
            self.source, self.read = scan.slide.path, lambda frame: scan
        return scan

    def review(self, scan: Scan, request: Request, masks: tuple[Source, ...]) -> Review:
        digests = tuple(hashlib.sha256(m).digest() if isinstance(m, bytes) else m for m in masks)
        image = (scan.chosen_frame, () if request.boxes == "all" else request.boxes, digests)
        if image not in self._edits:
            self._edits[image] = Edits() if self._edits else self.copied_edits or Edits()
        review = self._reviews.get(
            (image, scan.spacings, scan.warnings, request),
            lambda: Review(scan, request, masks=masks, edits=self._edits[image]),
        )
        if review is not self._shown:
            self.pause()
            review.catch_up()
        self._shown = review
        return review

    def pause(self) -> None:
        """A slide's analysis goes on when she comes back to it."""
        if self._shown and not self._shown.work.done():
            self._shown.stop()
            self._shown = None

    def note_modality(self, review: Review) -> bool:
        """Whether the review tells something new, which changes the models on offer."""
        request, result = review.request, review.state and review.state.result
        if (
            self.session
            or self.exam
            or request.modality
            or request.model
            or not result
            or not result.modality
        ):
            return False
        if result.forced:
            self.forced.add((review.opened.chosen_frame, result.modality))
        before, self.recognised = self.recognised, result.modality
        return before is not self.recognised

    def forget_reviews(self) -> None:
        self._reviews.clear()


def current_case() -> OpenCase | None:
    return unsaved.current("case")


def addressed_case() -> OpenCase | None:
    """The stored case that the address names, or else the one that is open."""
    case, asked = current_case(), st.query_params.get(_ADDRESS, "")
    number = case.session.record.number if case and case.session else None
    if re.fullmatch("[0-9]{1,15}", asked):
        if int(asked) != number:
            open_stored(int(asked))
    elif number:
        st.query_params[_ADDRESS] = str(number)
    elif case:
        unsaved.hold("case", case)
    return current_case()


def ask_for_stored(number: int, *, saved: bool = False) -> None:
    """It is read afresh on the next run, which can also say what is wrong with it."""
    unsaved.leave("case", forget=saved)
    st.query_params[_ADDRESS] = str(number)


def switch_to_stored(number: int) -> NoReturn:
    close_case()
    st.switch_page("pages/case_review.py", query_params={_ADDRESS: str(number)})


def switch_to_image(exam: Exam, image: ExamImage) -> NoReturn:
    """The two pages share its review, and so her edits."""
    choices, scan = scale_choices(image.spacings), image.scan
    case = OpenCase(image.label, lambda frame: scan, image.source, choices)
    case.exam, case.exam_image, case.caution = exam, image, SYNTHETIC if exam.synthetic else None
    open_case(case)
    st.switch_page("pages/case_review.py")


def copy_of(review: Review | None, *, described: bool = True) -> Edits | None:
    """Her present outlines and descriptors, for another analysis of the image."""
    if review is None:
        return None
    review.work.result()
    outlines = review.edits.history[-1] if review.unedited.takes_outlines else None
    return Edits(outlines, review.edits.confirmed if described else None)


def open_stored(number: int) -> None:
    _leave()
    session = StoredCaseSession(shared_store(), number)
    st.session_state["case"] = OpenCase(
        f"Case {number}",
        lambda frame: session.scan,
        session.record.image,
        choices=scale_choices(session.spacings),
        session=session,
    )


def scale_choices(typed: Sequence[Spacing]) -> dict[str, Any]:
    """The sidebar's, for a scale that a reader has saved."""
    if not typed:
        return {}
    width, height = typed[0].column_mm, typed[0].row_mm
    return {"pixel-width": width, "pixel-height": None if height == width else height}


def open_case(case: OpenCase) -> None:
    close_case()
    st.session_state["case"] = case


def close_case() -> None:
    _leave()
    st.query_params.pop(_ADDRESS, None)


def _leave() -> None:
    if case := st.session_state.get("case"):
        case.pause()
    unsaved.leave("case")


def open_upload(name: str, content: bytes) -> None:
    open_case(OpenCase(name, partial(open_image, content), content))


def open_phantom(phantom: Phantom) -> None:
    content = phantom_file(phantom.name, phantom)
    open_case(
        OpenCase(
            f"Synthetic: {phantom.name.lower()}",
            partial(read_scan, content),
            content,
            choices={"modality": phantom.modality},
            caution=SYNTHETIC,
            synthetic=True,
        )
    )


def open_listed(case: Case, choices: dict[str, Any] | None = None) -> None:
    """With `choices` it starts afresh from those, even if it is open already."""
    if choices is None and (current := current_case()) and current.listed == case:
        return
    open_case(
        OpenCase(
            f"{case.source}: {case.name}",
            partial(load_image, case),
            case.image,
            choices={"modality": case.modality, "crop": case.boxes == "all"} | (choices or {}),
            listed=case,
            public_patient=public_patient(case),
        )
    )


@st.cache_resource(show_spinner=False)
def phantom_file(name: str, _phantom: Phantom) -> bytes:
    return png_bytes(_phantom.draw()[0])
