"""Patients in the store."""

from datetime import date

import pytest

from breastfusion.analysis import patient as changes
from breastfusion.errors import ConflictError, InputError, StoreError
from breastfusion.reporting.patient import PatientSummary
from breastfusion.worklist.cases import NewCase
from breastfusion.worklist.intake import gather, take_in
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.patients import StoredPatient, join_patients, store_patient
from breastfusion.worklist.store import Store
from tests.handmade import dicom_source, speckle
from tests.patients import around, exam_with, field, mammogram, ultrasound
from tests.stored_cases import picture


def reopened(store, record, reader=None):
    listing = Listing(Store(store.folder), reader)
    stored = StoredPatient(listing, record)
    for _ in range(2):
        stored.refresh(listing)
        stored.exam.wait()
    return stored


def grouped(store, **filters):
    patients = Listing(store, None).patients(Filters(**filters))
    return sorted([case.number for case in each.cases] for each in patients)


@pytest.fixture
def exam():
    exam = exam_with(
        mammogram("L", "CC", around(80, 170)),
        ultrasound((60, 50, 140, 110)),
        field("core.png", 0.2),
    )
    exam.change(changes.link(*exam.patient().lesions))
    lesion, [specimen] = exam.patient().lesions[0], exam.patient().specimens
    exam.accept(lesion)
    exam.change(changes.assess(lesion, "BI-RADS 5"))
    exam.change(changes.biopsied(specimen, lesion))
    exam.change(changes.record_pathology(specimen, {"category": "B2", "type": "Only in her notes"}))
    exam.correct(specimen.fields[0], side="L", date="20240310")
    exam.wait()
    return exam


def test_she_opens_as_she_was_left(store, exam):
    stored = reopened(store, store_patient(store, exam))
    summary = PatientSummary.of(stored.exam)
    assert summary.text == PatientSummary.of(exam).text and "Discordant" in summary.text
    assert "*" not in summary.text
    listed = [(case.side, case.view, case.study_date) for case in stored.listed.cases]
    assert listed == [("L", "CC", "20240229"), ("L", None, "20240229"), ("L", None, "20240310")]
    assert not any(case.edited for case in stored.listed.cases)


def test_a_second_tabs_change_is_refused_until_it_has_seen_the_firsts(store, exam):
    record = store_patient(store, exam)
    first, second = reopened(store, record), reopened(store, record)
    first.exam.change(changes.assess("L", "BI-RADS 5"))
    with pytest.raises(ConflictError):
        second.exam.change(changes.assess("R", "BI-RADS 1"))
    second.refresh(Listing(store, None))
    second.exam.change(changes.assess("R", "BI-RADS 1"))
    assert set(reopened(store, record).exam.notes.breasts) == {"L", "R"}


def test_next_years_images_join_her_and_keep_her_notes(store, exam):
    record = store_patient(store, exam)
    later = exam_with(mammogram("L", "CC", around(80, 170, 14), date="20250301"))
    assert store_patient(store, later) == record
    [lesion] = reopened(store, record).exam.patient().lesions
    assert (lesion.notes.assessment.category, lesion.change.word) == ("BI-RADS 5", "larger")
    other = exam_with(mammogram("R", "CC", PatientName="Roe^Mary", PatientBirthDate="19700101"))
    assert store_patient(store, other) != record


def test_a_file_that_two_patients_share_does_not_join_them(store, exam):
    store_patient(store, exam)
    store_patient(store, exam_with(field("core.png", 0.2), field("other.png", 0.3)))
    assert grouped(store) == [[1, 2, 3], [4, 5]]


def test_a_file_of_another_patient_is_not_stored_before_she_has_answered(store, exam):
    stored = reopened(store, store_patient(store, exam))
    stored.exam.add([("other", dicom_source(speckle(5), PatientID="Another"))])
    stored.exam.wait()
    assert not stored.take_in() and grouped(store) == [[1, 2, 3]]
    stored.exam.declare_one_patient(stored.exam.hanging())
    assert stored.take_in() and grouped(store) == [[1, 2, 3, 4]]
    again = reopened(store, stored.record)
    assert not again.exam.hanging().in_question
    again.remove(again.exam.images[-1].id)
    assert grouped(store) == [[1, 2, 3], [4]]


def test_cases_are_grouped_by_header_and_by_an_id_within_one_table(store):
    for seed, patient in enumerate("ABA"):
        store.add(NewCase(name="x", image=dicom_source(speckle(seed), PatientID=patient)))
    for first in (0, 2):
        table = f"image,patient\n{first}.png,1\n{first + 1}.png,1\n".encode()
        files = [(f"{seed}.png", picture(seed)) for seed in (first, first + 1)]
        take_in(store, gather([("cases.csv", table), *files]))
    assert grouped(store) == [[1, 3], [2], [4, 5], [6, 7]]
    records = [each.record for each in Listing(store, None).patients(Filters())]
    with pytest.raises(InputError, match="different patients"):
        join_patients(store, records[2:])
    join_patients(store, records[1:3])
    assert grouped(store) == [[1, 3, 4, 5], [2], [6, 7]]


def test_patients_whom_a_table_gave_one_id_are_parted_whole(store):
    for seed, patient in enumerate("ABBA"):
        image = dicom_source(speckle(seed), PatientID=patient)
        store.add(NewCase(name="x", image=image, record="1"))
    stored = reopened(store, "1")
    assert stored.exam.hanging().in_question
    stored.part(stored.exam.hanging())
    assert grouped(store) == [[1, 4], [2, 3]]


def test_a_second_reading_of_the_same_images_replaces_and_hides_nothing(store, exam):
    first = store_patient(store, exam)
    again = exam_with(mammogram("L", "CC", around(80, 170)))
    again.change(changes.assess(again.patient().lesions[0], "BI-RADS 2"))
    records = first, store_patient(store, again)
    lesions = [reopened(store, each).exam.patient().lesions[0] for each in records]
    assert [each.notes.assessment.category for each in lesions] == ["BI-RADS 5", "BI-RADS 2"]


def test_search_finds_her_as_people_type_and_never_a_blind_patient(store, exam):
    store_patient(store, exam)
    hidden = dicom_source(speckle(5), PatientID="B", PatientName="Müller^Eva", StudyDate="20200101")
    store.add(NewCase(name="cancer.dcm", image=hidden), blind=True)
    for words in ("muller", "ZOE, Müller", "pid-481", "core.png"):
        assert grouped(store, search=words) == [[1, 2, 3]]
    for words in ("eva", "cancer", "%", "' OR 1=1 --"):
        assert grouped(store, search=words) == []
    assert grouped(store, until=date(2024, 2, 28)) == [[4]]
    assert grouped(store, since=date(2024, 3, 1), modalities=("histology",)) == [[1, 2, 3]]
    assert Listing(store, None).patients(Filters())[0].name == "Patient of case 4"


def test_one_blind_image_hides_the_answers_on_her_others(store, exam):
    record = store_patient(store, exam)
    store.add(NewCase(name="x", image=dicom_source(speckle(5))), blind=True)
    stored = reopened(store, record, "Ada")
    assert stored.listed.most_suspicious is None
    assert [(view.name, view.result) for view in stored.exam.hanging().views] == [
        (f"Case {number}", None) for number in (1, 2, 3, 4)
    ]


def test_deleting_her_cases_deletes_her_notes(store, exam):
    record = store_patient(store, exam)
    store.delete([1, 2, 3])
    assert b"Only in her notes" not in (store.folder / "cases.sqlite").read_bytes()
    with pytest.raises(StoreError, match="not in the worklist"):
        reopened(store, record)
