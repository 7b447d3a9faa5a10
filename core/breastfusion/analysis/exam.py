"""Up to four mammographic views of one patient, and how they hang.

Files are read one after another on a thread, and each is analysed while the next is being read.
"""

import hashlib
import logging
import threading
from collections.abc import Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.breasts import BreastScore, places_in_breast, score_breast, symmetric
from breastfusion.analysis.editing import Edit
from breastfusion.analysis.review import Review
from breastfusion.analysis.view_position import (
    SIDES,
    STANDARD_VIEWS,
    Flip,
    Positioning,
    ViewPosition,
    chest_on_left,
    patient_in,
    positioning_of,
    rest_of,
)
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Origin
from breastfusion.imaging.scan import Modality, Scan, Tags
from breastfusion.once import Memo
from breastfusion.published.screening_ensemble.views import pooled_views
from breastfusion.records.patient import Lesion, Patient
from breastfusion.records.result import Finding, Result

# Of the files given at once, no more than this are read in search of the four views.
MAX_READ = 12
SCREENING_MODEL = "screening-ensemble"

_FULL = "An exam holds four images. Remove one to make room."
_SYNTHETIC = "These images are synthetic. Their scores show how the software works, and no more."
_log = logging.getLogger(__name__)


class PatientId(NamedTuple):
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
        self.patient_id = PatientId(scan.tags.patient_key or None, patient_in(name))
        self.analyse(force=force)
        # The reader can correct these three.
        self.positioning = positioning_of(name, scan.tags)
        self.chest_on_left = chest_on_left(scan)
        self.upside_down = False
        self._shown, self._places = Memo(size=1), Memo(size=1)

    def analyse(self, *, force: bool) -> None:
        self.review = Review(self.scan, Request(modality=Modality.MAMMOGRAM, force=force))

    @property
    def place(self) -> ViewPosition | None:
        return self.positioning.place

    @property
    def side(self) -> str | None:
        return self.place.side if self.place else None

    def put(self, place: ViewPosition | None) -> None:
        self.positioning = Positioning(
            place, "by hand" if place else "you took it out of its place"
        )

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.review.findings

    @property
    def marks(self) -> dict[Finding, NDArray[np.float64]]:
        """Where in the breast each automatic finding lies, as it is hung."""
        marks = tuple(each for each in self.findings if each.region.origin is Origin.AUTOMATIC)
        boxes = [self.flip.box(each.region.box) for each in marks]
        places = self._places.get(
            (marks, self.flip), lambda: places_in_breast(self.shown.grey, boxes)
        )
        return dict(zip(marks, places, strict=True))

    def screening(self) -> Future[Result]:
        """The whole view's score, by the published screening ensemble."""
        request = Request(model=SCREENING_MODEL, force=self.review.request.force)
        return self.review.detail(request, lambda: attempt(Analyzer(self.scan, request).analyze))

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


@dataclass(frozen=True, eq=False)
class Hanging:
    views: tuple[ExamView, ...]
    # Those whom the reader has declared to be one patient.
    one_patient: frozenset[PatientId] = frozenset()
    links: tuple[Lesion, ...] = ()

    @cached_property
    def results(self) -> dict[Result, ExamView]:
        """Of the views that are analysed so far, each under its file's name."""
        states = {view: view.review.state for view in self.views}
        return {replace(s.result, image=view.name): view for view, s in states.items() if s}

    @property
    def patient(self) -> Patient:
        if self.in_question:
            raise InputError(
                "The files are from different patients. Keep one's, or declare that they are one."
            )
        sides = {result: view.side for result, view in self.results.items() if view.side}
        patient = Patient(tuple(self.results), sides)
        present = {finding for result in self.results for finding in result.findings}
        for lesion in self.links:
            # An edit, or a view's new side, may have undone it.
            with suppress(InputError):
                patient = patient.link(*present.intersection(lesion.findings))
        return patient

    @cached_property
    def hung(self) -> dict[ViewPosition, ExamView]:
        """Of two files for one place, the first that was not refused."""
        latest_first = sorted(self.views, key=lambda view: view.review.refused)[::-1]
        taken = {view.place: view for view in latest_first}
        return {place: taken[place] for place in STANDARD_VIEWS if place in taken}

    @property
    def spare(self) -> list[ExamView]:
        """Repeated and unplaced. They are shown and analysed too, since a mass may be in one."""
        return [view for view in self.views if view not in self.hung.values()]

    @property
    def missing(self) -> list[ViewPosition]:
        return [place for place in STANDARD_VIEWS if place not in self.hung]

    def title(self, view: ExamView) -> str:
        if view.place is None:
            return "Not placed"
        return f"{view.place}, repeated" if view in self.spare else str(view.place)

    @property
    def patients(self) -> dict[PatientId, list[ExamView]]:
        """Headers that differ only in how they write her name go under the first of them."""
        alike: list[list[str]] = []
        patients: dict[PatientId, list[ExamView]] = {}
        for view in self.views:
            key = view.patient_id.in_header
            if key:
                own = next((ks for ks in alike if all(one_patient(key, k) for k in ks)), None)
                if own is None:
                    alike.append(own := [])
                own.append(key)
                key = own[0]
            patients.setdefault(view.patient_id._replace(in_header=key), []).append(view)
        return patients

    @property
    def differing(self) -> str | None:
        """What says that there is more than one patient, if anything does."""
        if _differ(patient.in_header for patient in self.patients):
            return "headers"
        return "names" if _differ(patient.in_name for patient in self.patients) else None

    @property
    def in_question(self) -> bool:
        """The views must not be shown together until the reader has answered."""
        return self.differing is not None and not self.one_patient >= self.patients.keys()

    def by_breast(self) -> dict[str | None, list[ExamView]]:
        """Sides, then views, by their most suspicious mass. Unplaced views are under None."""
        ranked = sorted([*self.hung.values(), *self.spare], key=lambda view: -_highest(view))
        sides: dict[str | None, list[ExamView]] = {
            side: [view for view in ranked if view.side == side] for side in (*SIDES, None)
        }
        order = sorted(sides, key=lambda side: -max(map(_highest, sides[side]), default=-1))
        return {side: sides[side] for side in order if side or sides[side]}

    def breast_score(self, side: str) -> BreastScore | None:
        """As `score_breast`, of the views that are analysed so far."""
        cc, mlo = (
            [result for result, view in self.results.items() if view.place == (side, projection)]
            for projection in ("CC", "MLO")
        )
        return score_breast(cc, mlo)

    def is_symmetric(self, view: ExamView, finding: Finding) -> bool:
        """Whether the search marked its place in the other breast too. No score depends on it."""
        place = view.place
        facing = (
            other
            for at, other in self.hung.items()
            if place and at.projection == place.projection and at.side != place.side
        )
        other = next(facing, None)
        if not (other and other.findings and finding in (own := view.marks)):
            return False
        return symmetric(own[finding], [*other.marks.values()])

    def notes(self) -> list[str]:
        notes = self._on_the_patient()
        dates = sorted({view.scan.tags.study_date for view in self.views} - {""})
        if len(dates) > 1:
            days = (f"{date[:4]}-{date[4:6]}-{date[6:]}" for date in dates)
            notes.append(f"The views are from different study dates: {_listed(days)}.")
        for place in STANDARD_VIEWS:
            names = [view.name for view in self.views if view.place == place]
            if len(names) > 1:
                notes.append(f"{place} is repeated: {_listed(names)}.")
        for one, other in combinations(self.views, 2):
            if one.file_digest == other.file_digest and one.place != other.place:
                notes.append(f"{one.name} and {other.name} are copies of one file.")
        for view in self.views:
            if view.place is None:
                notes.append(f"{view.name} is not placed: {view.positioning.basis}.")
            elif view.positioning.disputed:
                notes.append(f"{view.name} is {view.place} by its header, against its name.")
        if mirrored := [self.title(view) for view in self.views if view.flip.across]:
            notes.append(
                f"Mirrored to hang back to back: {_listed(mirrored)}. Check the side, and which "
                "way is up, against the marker."
            )
        return notes

    def _on_the_patient(self) -> list[str]:
        if self.differing:
            return [f"The {self.differing} give different patients. You said that they are one."]
        patients = self.patients
        confirmed = all(each.in_header for each in patients) or all(
            each.in_name is not None for each in patients
        )
        if not confirmed and len({rest_of(view.name) for view in self.views}) > 1:
            return ["Nothing in these files confirms that they are from one patient."]
        return []


def pooled(screened: Iterable[Result]) -> float | None:
    """The screening score of a breast's views, or of all the patient's. None if none was scored."""
    members = [result.members for result in screened if result.findings]
    return pooled_views(members) if members else None


def _differ(values: Iterable[Hashable]) -> bool:
    return len(set(values) - {None}) > 1


def _highest(view: ExamView) -> float:
    return max((finding.score for finding in view.findings), default=-1)


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


class Exam:
    """A `synthetic` exam is analysed even where its images would be refused."""

    def __init__(self, *, synthetic: bool = False) -> None:
        self.synthetic = synthetic
        # The name of each file that is not in the exam, and why.
        self.left_out: list[tuple[str, str]] = []
        self._views: list[ExamView] = []
        self._one_patient: frozenset[PatientId] = frozenset()
        self._chosen: ExamView | None = None
        self._links: tuple[Lesion, ...] = ()
        self._reader = ThreadPoolExecutor(1, "exam")
        self._reading: list[Future[None]] = []
        self._lock = threading.Lock()

    def add(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Takes names and contents, and returns at once."""
        ordered = sorted(files, key=lambda file: positioning_of(file[0], Tags()).place is None)
        self.left_out += [(name, _FULL) for name, _ in ordered[MAX_READ:]]
        self._reading += [self._reader.submit(self._read, *file) for file in ordered[:MAX_READ]]

    def remove(self, *views: ExamView) -> None:
        with self._lock:
            self._views = [view for view in self._views if view not in views]
        if self._chosen in views:
            self._chosen = None

    @property
    def label(self) -> str:
        return ", ".join(view.name for view in self._views) or "No views"

    @property
    def edited(self) -> bool:
        return any(view.review.can_undo for view in self._views)

    @property
    def nbytes(self) -> int:
        """Roughly, with its results."""
        return sum(6 * view.scan.pixels.nbytes + 10**7 for view in self._views)

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)

    def declare_one_patient(self, patients: Iterable[PatientId]) -> None:
        """A file from anyone else raises the question again."""
        self._one_patient = frozenset(patients)

    def hanging(self) -> Hanging:
        return Hanging(tuple(self._views), self._one_patient, self._links)

    def patient(self) -> Patient:
        """With the views that are analysed so far."""
        return self.hanging().patient

    def link(self, *findings: Finding) -> None:
        """As `Patient.link`. A finding leaves its lesion when its outline is changed."""
        self._links = self.patient().link(*findings).links

    def notes(self, hanging: Hanging) -> list[str]:
        """Missing views are named once every file is read."""
        notes = [_SYNTHETIC] * self.synthetic
        if hanging.views and hanging.missing and not self.reading:
            notes.append(f"Missing: {', '.join(map(str, hanging.missing))}.")
        return notes + hanging.notes()

    def edit(self, view: ExamView, edit: Edit) -> None:
        """In stored pixels. It also makes the view the chosen one."""
        self._chosen = view
        view.review.edit(edit)

    def chosen(self, hanging: Hanging) -> ExamView | None:
        """The view that the reader last worked in, or else that of the most suspicious mass."""
        if self._chosen in hanging.views:
            return self._chosen
        ranked = (view for views in hanging.by_breast().values() for view in views)
        return next(
            (view for view in ranked if view.review.state and not view.review.refused), None
        )

    @property
    def reading(self) -> bool:
        return not all(each.done() for each in self._reading)

    def pending(self) -> list[Future[None]]:
        # Reading first: a file that is done by then has its view in the list.
        reading = [each for each in self._reading if not each.done()]
        return reading + [view.review.work for view in self._views if not view.review.work.done()]

    def wait(self) -> None:
        while pending := self.pending():
            wait(pending)

    def _read(self, name: str, content: bytes) -> None:
        try:
            self._admit(name, content)
        except InputError as error:
            self.left_out.append((name, str(error)))
        except Exception:
            _log.exception("A file of an exam could not be read.")
            self.left_out.append((name, "It could not be read. The server's log has the cause."))

    def _admit(self, name: str, content: bytes) -> None:
        if not self.hanging().missing:
            raise InputError(_FULL)
        scan = read_scan(content)
        hanging = self.hanging()
        if len(hanging.views) == len(STANDARD_VIEWS):
            # A missing view takes the room of a spare one, unless the reader has worked on that.
            idle = [view for view in hanging.spare if not view.review.can_undo]
            if not idle or positioning_of(name, scan.tags).place not in hanging.missing:
                raise InputError(_FULL)
            self.remove(idle[-1])
            self.left_out.append((idle[-1].name, _FULL))
        view = ExamView(name, content, scan, force=self.synthetic)
        with self._lock:
            self._views = [*self._views, view]
