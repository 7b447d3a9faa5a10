"""One patient's images of any modality and date, as they are gathered, analysed and annotated.

Files are read one after another on a thread, and each is analysed while the next is being read.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.lesions import Lesion
from breastfusion.analysis.patient import Change, Patient, accept, link
from breastfusion.analysis.patient_files import PatientFile, sort_out
from breastfusion.analysis.views import ExamImage, View
from breastfusion.datasets.sorting import not_opened
from breastfusion.errors import InputError
from breastfusion.imaging.reading import open_image
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.unzipping import as_source
from breastfusion.records.patient import ImageNotes, PatientNotes
from breastfusion.records.result import Finding

# All are held in memory. The pixels are those of about 35 large mammograms.
MAX_IMAGES, MAX_PIXELS = 200, 500_000_000
# More at once would be no faster, and would take memory.
_ANALYSED_AT_ONCE = 2

SYNTHETIC = "These images are synthetic. Their scores show how the software works, and no more."
_log = logging.getLogger(__name__)


class Exam:
    """A `synthetic` one is analysed even where its images would be refused. One that is not
    `analysed` leaves that for later. `save` gets each change to the notes, and one that it
    refuses is void."""

    def __init__(
        self,
        *,
        synthetic: bool = False,
        analysed: bool = True,
        max_pixels: int = MAX_PIXELS,
        save: Callable[[PatientNotes], None] = lambda _: None,
    ) -> None:
        self.synthetic, self.analysed = synthetic, analysed
        self.notes = PatientNotes()
        self.images: list[ExamImage] = []
        # The name of each file that is not among the images, and why.
        self.left_out: list[tuple[str, str]] = []
        self.passed_over = Counter[str]()
        # The image that the reader last worked in.
        self.chosen: str | None = None
        # Those that she has seen together, and so may have written of.
        self.settled: set[str] = set()
        self._max_pixels, self._save = max_pixels, save
        self._reader = ThreadPoolExecutor(1, "exam")
        self._reading: list[Future[None]] = []
        self._turn = threading.Semaphore(_ANALYSED_AT_ONCE)
        self._lock = threading.RLock()

    # Gathering

    def add(self, files: Iterable[tuple[str, bytes] | PatientFile]) -> None:
        """Takes names and contents, which may be ZIPs, and returns at once."""
        given = [each if isinstance(each, PatientFile) else PatientFile(*each) for each in files]
        self._later("The files", lambda: self._sort_out(given))

    def restore(self, name: str, read: Callable[[], ExamImage]) -> None:
        """An image that was gathered earlier."""
        self._later(name, lambda: self._admit(read, once=False))

    def analyse(self) -> None:
        """Starts on the images that have no review yet."""
        for image in self.images:
            if image.review is None:
                image.analyse(force=self.synthetic, turn=self._turn)

    def remove(self, *ids: str) -> None:
        with self._lock:
            for image in self.images:
                if image.review and image.id in ids:
                    image.review.stop()
            self.images = [image for image in self.images if image.id not in ids]

    @property
    def reading(self) -> bool:
        return not all(each.done() for each in self._reading)

    def pending(self) -> list[Future[None]]:
        # Reading first: a file that is done by then has its image in the list.
        reading = [each for each in self._reading if not each.done()]
        reviews = (image.review for image in self.images)
        return reading + [each.work for each in reviews if each and not each.work.done()]

    def wait(self) -> None:
        while pending := self.pending():
            wait(pending)

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)
        for review in filter(None, (image.review for image in self.images)):
            review.stop()

    def _later(self, name: str, step: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                step()
            except InputError as error:
                self.left_out.append((name, str(error)))
            except Exception:
                _log.exception("A patient's file could not be read.")
                self.left_out.append((name, "It could not be read. The log has the cause."))

        self._reading.append(self._reader.submit(guarded))

    def _sort_out(self, files: list[PatientFile]) -> None:
        sorting = sort_out(files)
        self.left_out += sorting.unreadable
        self.passed_over += sorting.passed_over
        for file in sorting.images:
            self._later(file.shown, partial(self._admit, partial(_read, file), once=True))

    def _admit(self, read: Callable[[], ExamImage], *, once: bool) -> None:
        pixels = sum(image.scan.values.size for image in self.images)
        if len(self.images) >= MAX_IMAGES or pixels >= self._max_pixels:
            raise InputError(
                f"A patient's record holds up to {MAX_IMAGES} images and "
                f"{self._max_pixels // 10**6} million pixels, the latest first. Remove some to "
                "make room."
            )
        image = read()
        known = ((each.digest, each.file.name) for each in self.images)
        if once and (image.digest, image.file.name) in known:
            return
        with self._lock:
            self.images = [*self.images, image]
            if self.analysed:
                self.analyse()

    # As it stands

    def hanging(self) -> Hanging:
        notes, views = self.notes, []
        for image in self.images:
            review, own = image.review, notes.images.get(image.id, ImageNotes())
            views.append(View(image, own, review, review.state if review else None))
        return Hanging(tuple(views), notes.one_patient)

    def patient(self) -> Patient:
        """With the images that are analysed so far."""
        if (hanging := self.hanging()).in_question:
            raise InputError(
                f"The files' {hanging.differing} indicate different patients. Keep one patient's "
                "files, or declare that they are one."
            )
        return Patient(hanging, self.notes)

    def cautions(self, hanging: Hanging, *, named: bool = True) -> list[str]:
        """Missing views are named once every file is read."""
        notes = list[str]()
        if any(view.paired for view in hanging.views) and hanging.missing and not self.reading:
            notes.append(f"Missing, so not assessed: {', '.join(map(str, hanging.missing))}.")
        return notes + not_opened(self.passed_over) + hanging.notes(named=named)

    @property
    def label(self) -> str:
        names = [image.label for image in self.images]
        return self.notes.name or ", ".join(names[:3]) + ", …" * (len(names) > 3) or "No images"

    @property
    def edited(self) -> bool:
        return self.notes != PatientNotes() or any(
            image.spacings or (image.review and image.review.edits.changed) for image in self.images
        )

    @property
    def nbytes(self) -> int:
        """Roughly, with its results."""
        return sum(3 * image.scan.pixels.nbytes + 10**7 for image in self.images)

    # The reader's work

    def change(self, change: Change) -> None:
        with self._lock:
            if (notes := change(self.notes)) != self.notes:
                self._save(notes)
                self.notes = notes

    def correct(self, view: View, **facts: object) -> None:
        """Any of the fields of `ImageNotes`."""
        self.change(lambda notes: notes.with_image(view.id, **facts))

    def declare_one_patient(self, hanging: Hanging) -> None:
        """A file from anyone else raises the question again."""
        ids = tuple(view.id for view in hanging.views)
        self.change(lambda notes: notes.but(one_patient=ids))

    def edit(self, view: View, edit: Edit) -> None:
        """In stored pixels. It also makes the view the chosen one."""
        self.chosen = view.id
        if edit.action is Action.NIPPLE:
            found, point = view.landmarks, edit.points[-1]
            reach = 0.03 * max(view.facing.scan.shape)
            seen = view.facing.transform.point(point)
            if found and not found.frame.grown(reach, reach).contains(*seen):
                raise InputError("That is outside the breast. Click the nipple, on the skin line.")
            self.correct(view, nipple=point)
        elif view.review:
            view.review.edit(edit)

    def link(self, *findings: Finding) -> None:
        """As one lesion, together with whatever they are linked to already."""
        patient = self.patient()
        self.change(link(*map(patient.lesion_with, findings)))

    def describe(self, lesion: Lesion, modality: Modality, terms: Mapping[str, str | None]) -> None:
        for each in lesion.described_in(modality):
            if each.view.review:
                each.view.review.confirm(each.spot, terms)

    def describe_breasts(self, hanging: Hanging, terms: Mapping[str, str | None]) -> None:
        for view in hanging.described:
            if view.review:
                view.review.confirm(None, terms)

    def accept(self, lesion: Lesion) -> None:
        """Confirms its pairs, its measurements and its descriptors as they are proposed."""
        self.change(accept(lesion))
        for modality, own in lesion.descriptors.items():
            self.describe(lesion, modality, {d.name: d.confirmed or d.proposed for d in own})


def _read(file: PatientFile) -> ExamImage:
    scan = open_image(file.content)
    if scan.slide and scan.slide.path:
        # So that an upload is not kept in memory too.
        file = replace(file, content=scan.slide.path)
    if scan.loop:
        # So that one in a ZIP is not kept unpacked.
        scan.loop.content = file.content
    return ExamImage(replace(file, masks=tuple(map(as_source, file.masks))), scan)
