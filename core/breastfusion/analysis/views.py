"""One of a patient's images: its file and its review, and how it stands at one moment."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple
from uuid import uuid4

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.input_check import tagged_modality
from breastfusion.analysis.patient_files import PatientFile
from breastfusion.analysis.review import Review, State
from breastfusion.analysis.view_position import (
    SIDES,
    STANDARD_VIEWS,
    Positioning,
    ViewPosition,
    chest_on_left,
    is_called_prior,
    patient_in,
    positioning_of,
    side_in,
    study_date_of,
)
from breastfusion.imaging.reading import scan_at
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Scan, Spacing, special
from breastfusion.imaging.source import Source
from breastfusion.imaging.unzipping import as_source
from breastfusion.modalities.mammography.location import (
    Landmarks,
    Offset,
    find_landmarks,
    offset_of,
)
from breastfusion.modalities.presentation import Presentation, presented
from breastfusion.modalities.profile import profile_of
from breastfusion.once import Memo
from breastfusion.records.patient import ImageNotes
from breastfusion.records.result import Finding, Result

SCREENING_MODEL = "screening-ensemble"
_PAIRED = next(each for each in Modality if profile_of(each).paired)


class PatientId(NamedTuple):
    """Whom a file is from, as far as it says."""

    in_header: str | None = None
    in_name: int | None = None
    in_folder: int | None = None


class ExamImage:
    def __init__(self, file: PatientFile, scan: Scan, *, id: str | None = None) -> None:
        self.id, self.file, self.scan = id or uuid4().hex, file, scan
        self.label = file.shown
        # None until it is analysed, and while its reader may not see the answer.
        self.review: Review | None = None
        # The reader's scale, in place of the file's, and what keeps it.
        self.spacings: tuple[Spacing, ...] = ()
        self.save_scale: Callable[[tuple[Spacing, ...]], None] = lambda _: None
        key, path = scan.tags.patient_key, file.path
        # A disc numbers its files and folders as it likes.
        named = path.suffix or not key
        numbers = (patient_in(part) if named else None for part in (path.name, str(path.parent)))
        self.patient_id = PatientId(key or None, *numbers)
        self.positioning = positioning_of(path.name, scan.tags)
        known = self.positioning.place or special(self.positioning.modifiers)
        if not known and (whole := positioning_of(file.name, scan.tags)).place:
            self.positioning = whole
        # As far as its header or its name says.
        is_view = self.positioning.place or all(self.positioning.projection)
        self.modality = tagged_modality(scan.tags) or (_PAIRED if is_view else None)
        self.digest = hashlib.sha256(f"{scan.digest}{scan.tags}".encode()).digest()
        self.memo = Memo(size=8)

    @property
    def source(self) -> Source:
        return as_source(self.file.content)

    @cached_property
    def chest_on_left(self) -> bool | None:
        """Before any flip."""
        presentation = presented(self.scan)
        found = chest_on_left(presentation.scan)
        return None if found is None else found != presentation.transform.across

    def analyse(
        self,
        *,
        modality: Modality | None = None,
        force: bool = False,
        turn: AbstractContextManager[object] | None = None,
    ) -> None:
        """Starts it, and returns at once."""
        request = Request(modality=modality or self.modality, force=force)
        masks = [as_source(mask) for mask in self.file.masks]
        if self.review:
            self.review.stop()
        # A slide's tiles are cut by its scale.
        by_scale = self.scan.slide and self.spacings
        scan = replace(self.scan, spacings=self.spacings) if by_scale else self.scan
        self.review = Review(scan, request, masks=masks, turn=turn)

    def rescale(self, spacings: tuple[Spacing, ...]) -> None:
        self.save_scale(spacings)
        changed, self.spacings = spacings != self.spacings, spacings
        if changed and self.scan.slide and self.review and not self.review.is_stored:
            self.analyse(modality=self.review.request.modality, force=self.review.request.force)


@dataclass(frozen=True, eq=False)
class View:
    """An image with what the reader has said of it, and with its findings so far."""

    image: ExamImage
    notes: ImageNotes
    review: Review | None
    state: State | None

    @property
    def id(self) -> str:
        return self.image.id

    @property
    def name(self) -> str:
        return self.image.label

    @cached_property
    def filed(self) -> Scan:
        """At the file's scale. Of a loop, the frame that its findings lie on."""
        return scan_at(self.image.scan, self.state.result.frame if self.state else None)

    @cached_property
    def scan(self) -> Scan:
        """At the reader's scale."""
        scan, own = self.filed, self.image.spacings
        rescaled = partial(replace, scan, spacings=own)
        return self.image.memo.get((scan.frame, own), rescaled) if own else scan

    @cached_property
    def result(self) -> Result | None:
        return replace(self.state.result, image=self.name, scan=self.scan) if self.state else None

    def in_frame(self, frame: int | None, selected: int = 0) -> "View":
        """Of a loop, as one of its result's `other_frames` shows it."""
        result = self.state.result.in_frame(frame) if self.state else None
        return replace(self, state=State(result, selected)) if result else self

    @cached_property
    def selection(self) -> "View":
        """In the frame of the finding that she selected last."""
        return self.in_frame(*self.state.beside) if self.state and self.state.beside else self

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings if self.result else ()

    @property
    def refused(self) -> bool:
        return self.result is not None and self.result.segmentation is None

    @property
    def modality(self) -> Modality | None:
        return (self.result and self.result.modality) or self.image.modality

    @property
    def paired(self) -> bool:
        return self.modality is _PAIRED

    @cached_property
    def positioning(self) -> Positioning:
        own, side, projection = self.image.positioning, self.notes.side, self.notes.projection
        if projection is None:
            return own
        if (side, projection) in STANDARD_VIEWS:
            own = replace(own, place=ViewPosition(str(side), projection), basis="by hand")
        else:
            own = replace(own, place=None, basis="you cleared its view")
        return replace(own, disputed=False)

    @cached_property
    def place(self) -> ViewPosition | None:
        return self.positioning.place if self.paired else None

    @property
    def is_special(self) -> bool:
        """Unless the reader has given it a standard view's place."""
        return self.paired and not self.place and bool(special(self.positioning.modifiers))

    @cached_property
    def side(self) -> str | None:
        if self.place:
            return self.place.side
        if self.is_special and self.positioning.projection[0] in SIDES:
            return self.positioning.projection[0]
        stated = self.notes.side
        return side_in(self.image.file.name, self.scan.tags) if stated is None else stated or None

    @cached_property
    def date(self) -> str:
        """As DICOM writes it, or empty."""
        if self.notes.date is not None:
            return self.notes.date
        return study_date_of(self.image.file.name, self.scan.tags)

    @cached_property
    def called_prior(self) -> bool | None:
        """None leaves it to the dates."""
        named = is_called_prior(self.image.file.name) and not self.scan.tags.study_date
        return (named or None) if self.notes.prior is None else self.notes.prior

    @property
    def chest_on_left(self) -> bool | None:
        stated = self.notes.chest_on_left
        return self.image.chest_on_left if stated is None else stated

    @property
    def mirrored(self) -> bool:
        """A left breast hangs with its chest wall on the left, whatever its header says."""
        if self.place is None or self.chest_on_left is None:
            return False
        return self._as_presented(chest_on_left=self.chest_on_left) != (self.place.side == "L")

    @property
    def upside_down(self) -> bool:
        """Whether the reader has turned it over."""
        stated = self.notes.upside_down
        return stated is not None and stated != presented(self.image.scan).transform.down

    def notes_for(self, *, mirrored: bool, upside_down: bool) -> dict[str, bool]:
        """What makes it hang so, as facts of the stored pixels, which outlast a change of side."""
        notes = {"upside_down": upside_down != presented(self.image.scan).transform.down}
        if self.place and mirrored != self.mirrored:
            left = (self.place.side == "L") != mirrored
            notes["chest_on_left"] = self._as_presented(chest_on_left=left)
        return notes

    @property
    def shown(self) -> Presentation:
        """As it hangs. That changes no score and no mask."""
        return self._flipped(self.mirrored)

    @property
    def facing(self) -> Presentation:
        """Upright, with the chest wall on the left."""
        left = self.chest_on_left
        return self._flipped(left is not None and not self._as_presented(chest_on_left=left))

    def _as_presented(self, *, chest_on_left: bool) -> bool:
        return chest_on_left != presented(self.image.scan).transform.across

    def _flipped(self, across: bool) -> Presentation:
        presentation, flips = presented(self.filed), (across, self.upside_down)
        return self.image.memo.get(
            (self.filed.chosen_frame, *flips), lambda: presentation.flipped(*flips)
        )

    @cached_property
    def landmarks(self) -> Landmarks | None:
        """In the pixels of `facing`."""
        if self.place is None:
            return None
        facing, oblique = self.facing, self.place.projection == "MLO"
        found = self.image.memo.get(
            (facing.transform, oblique), lambda: find_landmarks(facing.scan.grey, oblique=oblique)
        )
        if self.notes.nipple is None:
            return found
        nipple, whole = facing.transform.point(self.notes.nipple), facing.transform.target
        return replace(found, nipple=nipple) if found else Landmarks(nipple, 0, 0, whole)

    def offset(self, box: Box) -> Offset | None:
        if self.landmarks is None:
            return None
        facing, spacing = self.facing.transform, self.scan.spacing_at(box)
        pixel_mm = None
        if spacing:
            [spacing] = facing.spacings([spacing])
            pixel_mm = spacing.column_mm, spacing.row_mm
        return offset_of(facing.box(box), self.landmarks, pixel_mm)

    def screening(self) -> Future[Result]:
        """The whole view's score, by the published screening ensemble."""
        assert self.review is not None
        request = Request(model=SCREENING_MODEL, force=bool(self.result and self.result.forced))
        analyzer = Analyzer(self.scan, request)
        return self.review.detail((request, self.scan.spacings), lambda: attempt(analyzer.analyze))
