"""A patient in the store: the cases of one record, and her notes."""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import combinations, product
from pathlib import PurePath
from uuid import uuid4

import msgspec

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.patient_files import PatientFile
from breastfusion.analysis.view_position import patient_in
from breastfusion.analysis.views import ExamImage, PatientId
from breastfusion.errors import BreastFusionError, ConflictError, InputError
from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.scan import Modality
from breastfusion.records.calls import ReaderCall
from breastfusion.records.patient import PatientNotes
from breastfusion.worklist.cases import NewCase, Settings
from breastfusion.worklist.copies import image_key, link_copies
from breastfusion.worklist.files import digest
from breastfusion.worklist.filing import record_with
from breastfusion.worklist.listing import Entry, Listing
from breastfusion.worklist.session import StoredCaseSession
from breastfusion.worklist.store import Store

# Of her own cases, or of one that is by itself. Another patient's is never taken.
_ADOPT = """
UPDATE cases SET patient_record = :record, blind = blind OR :blind WHERE number = (
    SELECT number FROM cases own WHERE image_key = :key
    AND (:model IS NULL OR model_digest = :model AND latest_file = first_file AND NOT masks)
    AND (
        patient_record = :record
        OR patient_record NOT IN (SELECT record FROM patients)
        AND (SELECT count(*) FROM cases WHERE patient_record = own.patient_record) = 1
    )
    ORDER BY patient_record != :record
) RETURNING number
"""


def record_of(store: Store, exam: Exam) -> str | None:
    """Of the stored patient whom these headers name, if there is just one."""
    with store.database.reading() as connection:
        keys = {image.scan.tags.patient_key for image in exam.images}
        known = set(filter(None, map(partial(record_with, connection), keys)))
    return known.pop() if len(known) == 1 else None


def store_patient(store: Store, exam: Exam, *, blind: bool = False) -> str:
    """Returns her record. It is the one that her headers already have, unless the two readings
    would then compete for the same images or the same text."""
    exam.patient()
    record = record_of(store, exam)
    if record and exam.edited:
        query = "SELECT pixel_digest FROM cases WHERE patient_record = ?"
        theirs = set(store.database.column(query, (record,)))
        shared = any((image.review or image).scan.digest in theirs for image in exam.images)
        with store.database.reading() as connection:
            texts = exam.notes.text and _read_notes(connection, record)[0].text
        record = None if shared or texts else record
    record = record or uuid4().hex
    ids = _store_images(store, record, exam.images, exam.notes, blind=blind)
    with store.database.writing() as connection:
        notes, revision = _read_notes(connection, record)
        _write_notes(connection, record, notes.joined(exam.notes.renamed(ids)), revision + 1)
    return record


def join_patients(store: Store, records: Sequence[str]) -> None:
    """Into the first. It is refused where their files give different patients."""
    first, *others = dict.fromkeys(records)
    query = "SELECT patient_key, name FROM cases WHERE patient_record = ?"
    with store.database.writing() as connection:
        files = [connection.execute(query, (each,)).fetchall() for each in (first, *others)]
        for ours, theirs in combinations(files, 2):
            if any(_disagree(*pair) for pair in product(ours, theirs)):
                raise InputError(
                    "The files indicate different patients, so the records were not joined. If "
                    "they are one patient, open one record and add the other's files."
                )
        notes, revision = _read_notes(connection, first)
        for other in others:
            notes = notes.joined(_read_notes(connection, other)[0])
            connection.execute("DELETE FROM patients WHERE record = ?", (other,))
            query = "UPDATE cases SET patient_record = ? WHERE patient_record = ?"
            connection.execute(query, (first, other))
        _write_notes(connection, first, notes, revision + 1)


def _disagree(one: sqlite3.Row, other: sqlite3.Row) -> bool:
    if one["patient_key"] and other["patient_key"]:
        return not one_patient(one["patient_key"], other["patient_key"])
    return len({patient_in(PurePath(each["name"]).name) for each in (one, other)} - {None}) > 1


class StoredPatient:
    """While one tab has her open. Each change is saved at once."""

    def __init__(self, listing: Listing, record: str) -> None:
        self.store, self.record, self.listed = listing.store, record, listing.patient(record)
        self.exam = Exam(analysed=False, save=self._save)
        self._sessions: dict[str, StoredCaseSession] = {}
        # What the last `refresh` found: images whose findings are no longer those on show, and
        # why a change to one of them was not saved.
        self.changed_elsewhere: set[str] = set()
        self.refusal: BreastFusionError | None = None
        self._seen: list[ExamImage] = []
        self._revision = -1

    @property
    def entries(self) -> dict[str, Entry]:
        """By image."""
        return {case.folder: case for case in self.listed.cases}

    @property
    def waiting(self) -> bool:
        return any(entry.status == "waiting" for entry in self.entries.values())

    @property
    def calls(self) -> dict[str, Sequence[ReaderCall]]:
        return {image: entry.last_calls for image, entry in self.entries.items()}

    def refresh(self, listing: Listing) -> None:
        """Takes up what the worker and other tabs have stored, as this reader may see it."""
        self.listed = listing.patient(self.record)
        self.changed_elsewhere, self.refusal = set(), None
        self.exam.remove(*self._sessions.keys() - self.entries.keys())
        self._sessions = {key: own for key, own in self._sessions.items() if key in self.entries}
        with self.store.database.reading() as connection:
            self.exam.notes, self._revision = _read_notes(connection, self.record)
        for key, entry in self.entries.items():
            if key not in self._sessions:
                self._sessions[key] = session = StoredCaseSession(self.store, entry.number)
                self.exam.restore(f"Case {entry.number}", partial(_restored, key, session))
        entries = self.entries
        self._seen = [image for image in self.exam.images if image.id in entries]
        for image in self._seen:
            self._attach(image, entries[image.id])

    def has_seen(self, hanging: Hanging) -> bool:
        """Whether all these images are stored, and were there at the last `refresh`."""
        return all(view.image in self._seen for view in hanging.views)

    def take_in(self) -> bool:
        """Stores the files that were added, once they are read and known to be hers."""
        new = [image for image in self.exam.images if image.id not in self._sessions]
        if not new or self.exam.reading or self.exam.hanging().in_question:
            return False
        blind = any(entry.blind for entry in self.entries.values())
        try:
            ids = _store_images(self.store, self.record, new, self.exam.notes, blind=blind)
        except BreastFusionError as error:
            self.exam.left_out += [(image.label, str(error)) for image in new]
            return False
        finally:
            self.exam.remove(*(image.id for image in new))
        with self.store.database.writing() as connection:
            notes, revision = _read_notes(connection, self.record)
            _write_notes(connection, self.record, notes.renamed(ids), revision + 1)
        return True

    def remove(self, *images: str) -> None:
        """Their cases stay in the worklist, together, as another patient's."""
        other = uuid4().hex
        with self.store.database.writing() as connection:
            query = "UPDATE cases SET patient_record = ? WHERE folder = ? AND patient_record = ?"
            connection.executemany(query, [(other, key, self.record) for key in images])
        self.exam.remove(*images)

    def part(self, hanging: Hanging) -> None:
        """The first patient whom the files name keeps the record, and the nameless files."""
        named = [views for whose, views in hanging.patients.items() if whose != PatientId()]
        for views in named[1:]:
            self.remove(*(view.id for view in views))

    def _attach(self, image: ExamImage, entry: Entry) -> None:
        session = self._sessions[image.id]
        if session.record.number != entry.number or session.is_outdated():
            if review := image.review:
                self.changed_elsewhere.add(image.id)
                self.refusal = review.problem or self.refusal
            session = self._sessions[image.id] = StoredCaseSession(self.store, entry.number)
            session.scan = image.scan
        image.label = (not self.listed.concealed and entry.name) or f"Case {entry.number}"
        image.modality = Modality(entry.assessed_as) if entry.assessed_as else image.modality
        image.spacings, image.save_scale = session.spacings, session.rescale
        image.review = None if self.listed.hidden else session.review(entry)

    def _save(self, notes: PatientNotes) -> None:
        with self.store.database.writing() as connection:
            if _read_notes(connection, self.record)[1] != self._revision:
                raise ConflictError(
                    "This patient was changed in another tab, so your change was not saved."
                )
            _write_notes(connection, self.record, notes, self._revision + 1)
        self._revision += 1


def _restored(key: str, session: StoredCaseSession) -> ExamImage:
    record = session.record
    file = PatientFile(record.name, record.image, f"Case {record.number}")
    return ExamImage(file, session.scan, id=key)


def _store_images(
    store: Store, record: str, images: Iterable[ExamImage], notes: PatientNotes, *, blind: bool
) -> dict[str, str]:
    """Returns each image's id in the store. A failure leaves none of them there."""
    numbers, added = {}, []
    noted = {anchor.image for lesion in notes.lesions.values() for anchor in lesion.anchors}
    try:
        for image in images:
            number = _adopt(store, record, image, blind=blind, noted=image.id in noted)
            if number is None:
                added.append(number := _add(store, record, image, blind=blind))
            numbers[image.id] = number
    except Exception:
        store.delete(added)
        raise
    return {key: store.record(number).image.parent.name for key, number in numbers.items()}


def _adopt(store: Store, record: str, image: ExamImage, *, blind: bool, noted: bool) -> int | None:
    """A case of the same file stands for it, unless that would lose any of the reader's work.
    Where she has `noted` its findings, the case has to have the same ones."""
    review = image.review
    worked_on = review is not None and (review.edits.changed or review.request.force)
    if worked_on or image.spacings or image.file.masks:
        return None
    key = image_key(digest(image.file.content), None)
    model = review.unedited.model if noted and review and review.state else None
    values = {"record": record, "key": key, "blind": blind, "model": model and model.digest}
    with store.database.writing() as connection:
        for [number] in connection.execute(_ADOPT, values).fetchall():
            link_copies(connection, number)
            return int(number)
    return None


def _add(store: Store, record: str, image: ExamImage, *, blind: bool) -> int:
    review, file = image.review, image.file
    request = review.request if review else None
    settings = Settings(
        modality=request.modality if request else image.modality,
        force=bool(request and request.force),
        spacings=image.spacings,
    )
    case = NewCase(
        name=file.name, image=file.content, masks=file.masks, settings=settings, record=record
    )
    if review and (state := review.state):
        return store.add_analysed(case, review.unedited, state.result, again=True)
    number = store.add(case, blind=blind, again=True)
    assert number is not None
    return number


def _read_notes(connection: sqlite3.Connection, record: str) -> tuple[PatientNotes, int]:
    query = "SELECT notes, revision FROM patients WHERE record = ?"
    for notes, revision in connection.execute(query, (record,)):
        return msgspec.json.decode(notes, type=PatientNotes), revision
    return PatientNotes(), 0


def _write_notes(
    connection: sqlite3.Connection, record: str, notes: PatientNotes, revision: int
) -> None:
    """The list follows her corrections of side, view and date."""
    row = record, notes.name or None, msgspec.json.encode(notes), revision
    connection.execute("REPLACE INTO patients VALUES (?, ?, ?, ?)", row)
    connection.executemany(
        "UPDATE cases SET side = nullif(coalesce(?, side), ''),"
        " view = nullif(coalesce(?, view), ''),"
        " study_date = nullif(coalesce(?, study_date), '') WHERE folder = ?",
        [(own.side, own.projection, own.date, key) for key, own in notes.images.items()],
    )
