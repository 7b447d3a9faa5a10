"""Analysing the waiting cases on a thread that belongs to the process, and not to a page."""

import threading
from contextlib import suppress

from filelock import FileLock

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.errors import BreastFusionError
from breastfusion.records.result import Result
from breastfusion.worklist.cases import StoredCase
from breastfusion.worklist.store import Store


class WorklistWorker:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Why the work has stopped: a fault of the models or the disk, and not of a case.
        self.problem: str | None = None
        self._lock = threading.Lock()
        self._asked = self._running = False

    def wake(self) -> None:
        """Does nothing after a problem, until `retry`."""
        with self._lock:
            self._asked = True
            if not self._running and not self.problem:
                self._running = True
                threading.Thread(target=self._run, name="worklist", daemon=True).start()

    def retry(self) -> None:
        self.problem = None
        self.wake()

    def _run(self) -> None:
        while self._is_wanted():
            try:
                if failed := attempt(lambda: analyse_waiting(self._store)):
                    self.problem = failed.reason
            except BreastFusionError as error:
                self.problem = str(error)

    def _is_wanted(self) -> bool:
        with self._lock:
            self._running, self._asked = self._asked and not self.problem, False
            return self._running


def analyse_waiting(store: Store) -> None:
    # One process at a time. The system frees the lock of one that is killed.
    with FileLock(store.folder / "analysis.lock", mode=0o600):
        _analyse_all(store)
        # Ahead of an export, and behind every verdict. The export names a case that fails here.
        for number in store.unmeasured():
            with suppress(BreastFusionError):
                store.radiomics(number)
            _analyse_all(store)


def _analyse_all(store: Store) -> None:
    while record := store.start_next():
        try:
            store.finish(record.number, _analysed(record))
        except BreastFusionError:
            store.put_back(record.number)
            raise


def _analysed(record: StoredCase) -> Result:
    request = Request(
        modality=record.settings.modality,
        boxes=record.settings.boxes,
        force=record.settings.force,
        public_patient=record.public_patient,
    )
    return attempt(lambda: Analyzer(record.scan(), request, masks=record.masks).analyze())
