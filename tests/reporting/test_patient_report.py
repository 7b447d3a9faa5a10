"""A patient's report, as Poppler, dicom3tools and DCMTK read it."""

import json
import shutil
import subprocess

import pytest

from breastfusion.analysis import patient as changes
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.reporting.exports import patient_files
from breastfusion.reporting.patient import PatientSummary
from tests.handmade import PATIENT, SECRETS, speckle
from tests.patients import around, exam_with, field, mammogram, ultrasound
from tests.reporting.test_dicom import errors_in, read, references, run

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("pdftotext", "dciodvfy", "dsrdump"))),
    reason="needs Poppler, dicom3tools and DCMTK",
)
TYPED = "#panic() *not bold* <b> ] $x$ 肿块"
PICTURE = ("Müller left.png", png_bytes(speckle(7)), "ultrasound", [(60, 50, 140, 110)])


def words_of(pdf):
    done = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True)
    return " ".join(done.stdout.decode().split())


@pytest.fixture
def exam():
    exam = exam_with(
        mammogram("L", "CC", around(80, 170)),
        mammogram("L", "MLO", around(105, 190)),
        mammogram("L", "CC", around(80, 170, 6), around(150, 300), date="20220228"),
        ultrasound(),
        PICTURE,
        field("Müller core.png", 0.2),
    )
    exam.left_out.append(("Müller letter.rtf", "It is no image."))
    lesion, [specimen] = exam.patient().lesions[0], exam.patient().specimens
    exam.describe(lesion, Modality.MAMMOGRAM, {"shape": "oval"})
    exam.change(changes.assess(lesion, "BI-RADS 5", "Ada"))
    exam.change(changes.biopsied(specimen, lesion))
    exam.change(changes.record_pathology(specimen, {"category": "B2", "type": TYPED}))
    exam.wait()
    return exam


def test_what_she_confirmed_stays_apart_from_what_was_proposed(exam):
    summary = PatientSummary.of(exam)
    assert "Mammography: shape oval. BI-RADS 5." in summary.text
    assert "Ultrasound: shape irregular*." in summary.text and "Left MLO*" in summary.text
    said = words_of(patient_files(summary)["report"])
    assert "Mammography: shape oval irregular; radiologists agreed 8 of 10 times" in said
    assert said.index("Lesion A: Discordant: BI-RADS 5 with B2.") < said.index("Findings")
    assert TYPED in said and "BI-RADS 5 (Ada)" in said
    printed = json.loads(json.dumps(summary.to_dict()))
    shape = printed["lesions"][0]["descriptors"]["mammogram"]["shape"]
    assert shape == {"proposed": "irregular", "confirmed": "oval"}
    # The prior's second mark is in its image's result, and is no lesion of today.
    assert len(printed["lesions"]) == 2 and printed["images"][-1]["status"] == "error"


def test_a_report_on_tissue_alone_does_not_speak_of_masses(exam):
    tissue = PatientSummary.of(exam_with(field("core.png", 0.2)))
    said = words_of(patient_files(tissue)["report"])
    assert "Only masses" not in said and "does not rule out cancer" in said
    assert PatientSummary.of(exam).scope.startswith("Only masses")


def test_it_names_nobody_unless_asked(exam):
    summary = PatientSummary.of(exam)
    plain, named = (words_of(patient_files(summary, identify=each)["report"]) for each in (0, 1))
    assert not [secret for secret in (*SECRETS, "2022-02-28", "20220228") if secret in plain]
    assert "in 24 months" in plain and "Files not read: 1." in plain
    assert all(each in named for each in ("Müller Zoë", "PID-48151", "2022-02-28", "letter.rtf"))


def test_her_text_is_printed_as_hers_and_says_when_it_is_behind(exam):
    exam.change(changes.write(exam.patient(), TYPED, PatientSummary.of(exam).draft))
    assert PatientSummary.of(exam).authorship == "Edited by a reader."
    exam.change(changes.enter(exam.patient().lesions[0], {"size_mm": 30.0}))
    said = words_of(patient_files(PatientSummary.of(exam))["report"])
    assert f"Findings {TYPED} Edited by a reader. The lesions" in said


@pytest.mark.parametrize("kind", ["mixed", "pictures", "nothing marked"])
def test_the_dicom_objects_are_valid_and_are_one_patients(exam, kind, tmp_path):
    others = {"pictures": (PICTURE, field("a.png", 0.2)), "nothing marked": (ultrasound(),)}
    exam = exam_with(*others[kind]) if kind in others else exam
    files = patient_files(PatientSummary.of(exam), report=False, dicom=True)
    made = read(files)
    for content in files.values():
        assert errors_in(content, tmp_path) == set()
    assert run("dsrdump", files["sr"], tmp_path).returncode == 0
    assert len({(each.PatientID, each.StudyInstanceUID) for each in made.values()}) == 1
    assert (made["sr"].PatientID == PATIENT["PatientID"]) == (kind != "pictures")
    assert "BreastFusion report" in words_of(made["pdf"].EncapsulatedDocument)
    sources = read({image.id: image.source for image in exam.images if image.scan.tags.modality})
    known = {each.SOPInstanceUID: each.SOPClassUID for each in (sources | made).values()}
    for each in references(made["sr"]):
        assert known[each.ReferencedSOPInstanceUID] == each.ReferencedSOPClassUID
    again = read(patient_files(PatientSummary.of(exam), report=False, dicom=True))
    assert again["sr"].SOPInstanceUID == made["sr"].SOPInstanceUID


def test_a_lesions_findings_share_their_name_and_a_change_gives_new_objects(exam):
    def report():
        return read(patient_files(PatientSummary.of(exam), report=False, dicom=True))["sr"]

    first, tracked = report(), []
    first.walk(lambda item, e: e.keyword == "TextValue" and tracked.append(e.value))
    assert sum(each.endswith(":Bidirectional:Lesion A") for each in tracked) == 3
    exam.change(changes.assess("L", "BI-RADS 5"))
    assert report().SOPInstanceUID != first.SOPInstanceUID
