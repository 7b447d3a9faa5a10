"""Up to four mammographic views of one patient.

Files are read one after another on a thread, and each is analysed while the next is being read.
"""

import logging
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from breastfusion.analysis.editing import Edit
from breastfusion.analysis.exam_view import ExamView, Patient
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.view_position import STANDARD_VIEWS, positioning_of
from breastfusion.errors import InputError
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Tags

# Of the files given at once, no more than this are read in search of the four views.
MAX_READ = 12

_FULL = "An exam holds four images. Remove one to make room."
_log = logging.getLogger(__name__)


class Exam:
    """A `synthetic` exam is analysed even where its images would be refused."""

    def __init__(self, *, synthetic: bool = False) -> None:
        self.synthetic = synthetic
        # The name of each file that is not in the exam, and why.
        self.left_out: list[tuple[str, str]] = []
        self._views: list[ExamView] = []
        self._one_patient: frozenset[Patient] = frozenset()
        self._chosen: ExamView | None = None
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

    def declare_one_patient(self, patients: Iterable[Patient]) -> None:
        """A file from anyone else raises the question again."""
        self._one_patient = frozenset(patients)

    def hanging(self) -> Hanging:
        return Hanging(tuple(self._views), self._one_patient)

    def edit(self, view: ExamView, edit: Edit) -> None:
        """In stored pixels. It also makes the view the chosen one."""
        self._chosen = view
        view.review.edit(edit)

    def chosen(self, hanging: Hanging) -> ExamView | None:
        """The view that the reader last worked in, or else that of the most suspicious mass."""
        if self._chosen in hanging.views:
            return self._chosen
        ranked = (view for views in hanging.by_breast().values() for view in views)
        return next((view for view in ranked if view.review.state and not view.refused), None)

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
