"""A stored case while one tab has it open."""

import threading
from functools import cached_property

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.review import Review
from breastfusion.imaging.scan import Scan, Spacing
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.result import Result
from breastfusion.worklist.cases import rescaled
from breastfusion.worklist.listing import Entry
from breastfusion.worklist.store import Store


class StoredCaseSession:
    """Saves each change at once, provided that no other tab has saved one since it began."""

    def __init__(self, store: Store, number: int) -> None:
        self.store = store
        self.record = store.record(number)
        self._revision = self.record.revision
        self.spacings = self.record.settings.spacings
        self._review: Review | None = None
        self._saving = threading.Lock()

    @cached_property
    def scan(self) -> Scan:
        """At the file's own scale."""
        return self.record.as_filed()

    def review(self, entry: Entry) -> Review | None:
        """None while there is no result, or none that this entry's reader may see."""
        if not entry.has_result:
            return None
        if self._review is None:
            record = self.store.record(entry.number)
            if not record.results:
                return None
            scan = rescaled(self.scan, self.spacings)
            results = self.store.results(record, scan)
            model = results[0].model
            # It has an answer, so whether the image is familiar was settled when it got one.
            request = Request(
                model=model.folder if model else None,
                force=True,
                public_patient=record.public_patient,
            )
            self._revision = record.revision
            self._review = Review(
                scan, request, results=results, save=self._save, save_confirmed=self._confirm
            )
        return self._review

    def is_outdated(self) -> bool:
        with self._saving:
            return self.store.record(self.record.number).revision != self._revision

    def rescale(self, spacings: tuple[Spacing, ...]) -> None:
        """With none, it goes back to the file's."""
        with self._saving:
            if spacings != self.spacings:
                self._revision = self.store.save_scale(self.record.number, self._revision, spacings)
                self.spacings = spacings

    def _confirm(self, confirmed: Confirmed) -> None:
        with self._saving:
            number = self.record.number
            self._revision = self.store.save_confirmed(number, self._revision, confirmed)

    def _save(self, edited: Result | None) -> None:
        with self._saving:
            self._revision = self.store.save_edit(self.record.number, self._revision, edited)
