"""Gathering and hanging the views. No model runs here."""

import io
import re
import threading
from pathlib import Path

import numpy as np
import pydicom
import pytest

from breastfusion.analysis import exam as exam_module
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.patient_files import files_at
from breastfusion.analysis.review import Review
from breastfusion.errors import InputError
from breastfusion.imaging.writing import png_bytes
from tests.handmade import dicom_source
from tests.meeting import as_zip

NAMES = ("RCC", "LCC", "RMLO", "LMLO")


@pytest.fixture(autouse=True)
def no_analysis(monkeypatch):
    monkeypatch.setattr(Review, "_analyse", lambda review: None)


def breast(grey=150):
    """With the chest wall on the left."""
    y, x = np.indices((120, 80))
    return png_bytes((grey * (np.hypot(x, y - 60) < 50)).astype(np.uint8))


def dicom(side, view, patient="A", date="20200131", name=""):
    dataset = pydicom.dcmread(Path(__file__).parents[1] / "imaging/forms/monochrome1.dcm")
    dataset.pop("ViewCodeSequence", None)
    dataset.ImageLaterality, dataset.ViewPosition = side, view
    dataset.PatientID, dataset.StudyDate, dataset.PatientName = patient, date, name
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def exam_of(*files, exam=None):
    exam = exam or Exam()
    exam.add((f, breast(150 + i)) if isinstance(f, str) else f for i, f in enumerate(files))
    exam.wait()
    return exam


def test_views_hang_right_before_left_whatever_order_they_come_in():
    hanging = exam_of(*NAMES[::-1]).hanging()
    assert tuple(view.name for view in hanging.hung.values()) == NAMES
    assert (hanging.missing, hanging.spare) == ([], [])


def test_chest_walls_end_up_back_to_back_and_the_reader_is_told():
    exam = exam_of("RCC", "LCC")
    right, left = exam.hanging().hung.values()
    assert right.shown.scan.pixels[60, -1] > 0 == right.shown.scan.pixels[60, 0]
    assert np.array_equal(left.shown.scan.pixels, left.scan.pixels)
    assert right.review.scan.pixels[60, 0] > 0
    [note] = exam.hanging().notes()
    assert note.startswith("Mirrored to hang back to back: Right CC.")

    exam.correct(right, chest_on_left=False)
    exam.correct(left, side="R", projection="MLO")
    assert [view.mirrored for view in exam.hanging().hung.values()] == [False, True]


def test_missing_repeated_and_unplaced_views_are_named():
    hanging = exam_of("LCC", "L-CC", ("IM3", dicom("", ""))).hanging()
    assert list(map(str, hanging.missing)) == ["Right CC", "Right MLO", "Left MLO"]
    assert set(map(hanging.title, hanging.spare)) == {"Left CC, repeated", "Not placed"}
    assert "Left CC is repeated: L-CC and LCC." in hanging.notes()
    assert (
        "IM3 is not placed: neither header nor file name gives its side and view."
        in hanging.notes()
    )
    assert not re.search("IM3|LCC", " ".join(hanging.notes(named=False)))


def test_an_unreadable_file_stops_no_other_and_one_given_twice_counts_once():
    exam = exam_of(("a_RCC", b"not an image"), *NAMES, "fifth")
    assert [name for name, _ in exam.left_out] == ["a_RCC"]
    assert len(exam_of(("again", breast()), ("again", breast()), exam=exam).images) == 6


def test_past_the_limit_the_oldest_images_are_left_out(monkeypatch):
    monkeypatch.setattr(exam_module, "MAX_IMAGES", 2)
    exam = exam_of(
        *((year, dicom("L", "CC", date=f"{year}0101")) for year in ("2018", "2022", "2020"))
    )
    assert [image.label for image in exam.images] == ["2022", "2020"]
    assert [(name, "up to 2 images" in why) for name, why in exam.left_out] == [("2018", True)]


def test_priors_hang_by_date_and_a_recall_does_not_make_the_other_views_priors():
    visits = {
        "recall": ("L", "CC", "20220310"),
        "screening left": ("L", "CC", "20220301"),
        "screening right": ("R", "CC", "20220301"),
        "earlier": ("R", "MLO", "20200301"),
    }
    exam = exam_of(*((name, dicom(s, v, date=day)) for name, (s, v, day) in visits.items()))
    hanging = exam.hanging()
    assert [view.name for view in hanging.hung.values()] == ["screening right", "recall"]
    priors = {day: [v.name for v in own.values()] for day, own in hanging.hung_priors.items()}
    assert priors == {"20220301": ["screening left"], "20200301": ["earlier"]}
    assert not hanging.spare


@pytest.mark.parametrize("prior", ["prior/LCC.png", "LCC previous.png", "2020-03-01/LCC.png"])
def test_a_picture_file_is_a_prior_by_its_name(prior):
    hanging = exam_of("2022-03-01/LCC.png", prior).hanging()
    assert [view.name for view in hanging.priors] == [prior]


@pytest.mark.parametrize("packed", [True, False], ids=["ZIP", "folder"])
def test_a_hospital_disc_gives_its_breast_images_and_nothing_else(tmp_path, packed):
    disc = {
        "DICOMDIR": b"",
        "AUTORUN.INF": b"[autorun]",
        "Viewer/viewer.exe": b"MZ",
        "Viewer/logo.png": breast(),
        "DICOM/PAT1/SE1/P0000001": dicom("L", "CC"),
        "DICOM/PAT1/SE2/P0000002": dicom("L", "MLO"),
        "DICOM/PAT1/SE3/P0000003": dicom_source(Modality="MR", PatientID="A"),
        "DICOM/PAT1/SE4/P0000004": dicom_source(Modality="SR", PatientID="A"),
    }
    files = {"disc.zip": as_zip(disc)} if packed else disc
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    exam = exam_of(*files_at([tmp_path / "disc.zip" if packed else tmp_path]))
    assert list(map(str, exam.patient().hanging.hung)) == ["Left CC", "Left MLO"]
    assert not exam.left_out
    assert exam.passed_over == {"files of the disc's viewer": 3, "MR images": 1, "reports": 1}


def test_a_mask_outlines_its_image_and_is_no_image_itself():
    exam = exam_of("a.png", "a_mask.png", "b_mask.png")
    assert [(image.label, len(image.review.masks)) for image in exam.images] == [("a.png", 1)]
    assert [name for name, _ in exam.left_out] == ["b_mask.png"]


@pytest.mark.parametrize(
    "files",
    [
        [(name, dicom("L", "CC", patient=name)) for name in "ABC"],
        ["P_00004_LEFT_CC", "P_00016_LEFT_MLO", "P_00017_RIGHT_CC"],
        ["patient 1/LCC.png", "patient 2/LMLO.png", "patient 3/RCC.png"],
    ],
    ids=["headers", "names", "folders"],
)
def test_each_further_patient_raises_the_question(files):
    exam = exam_of(*files[:2])
    assert exam.hanging().in_question
    with pytest.raises(InputError, match="different patients"):
        exam.patient()
    exam.declare_one_patient(exam.hanging())
    assert not exam.hanging().in_question
    assert "different patients" in exam.hanging().notes()[0]
    assert exam_of(files[2], exam=exam).hanging().in_question


def test_one_id_raises_the_question_only_under_another_name():
    names = ("", "Doe^Jane", "DOE^J", "Roe^Mary")
    files = [(f"file {name}", dicom("L", "CC", name=name)) for name in names]
    exam = exam_of(*files[:3])
    assert not exam.hanging().in_question
    assert exam_of(files[3], exam=exam).hanging().in_question


def test_weaker_signs_get_a_note_and_no_question():
    dated = exam_of(("a", dicom("R", "CC")), ("b", dicom("L", "CC", date="20200301"))).hanging()
    assert "different study dates: 2020-01-31 and 2020-03-01" in dated.notes()[0]
    named = exam_of("smith_LCC.png", "jones_LMLO.png").hanging()
    assert named.notes() == ["Nothing in these files confirms that they are from one patient."]
    assert not (dated.in_question or named.in_question)
    assert exam_of("smith_L_CC.png", "smith_LMLO.png").hanging().notes() == []
    copied = exam_of(("LCC", breast()), ("LMLO", breast())).hanging()
    assert copied.notes() == ["LCC and LMLO are copies of one file."]


def test_a_view_is_there_while_the_next_is_still_being_read(monkeypatch):
    read, reached, go_on = exam_module.open_image, threading.Event(), threading.Event()

    def held_up(content):
        if content == breast(200):
            reached.set()
            go_on.wait(60)
        return read(content)

    monkeypatch.setattr(exam_module, "open_image", held_up)
    exam = Exam()
    exam.add([("LCC", breast()), ("RCC", breast(200))])
    assert reached.wait(60)
    assert exam.reading and [view.name for view in exam.hanging().views] == ["LCC"]
    go_on.set()
    exam.wait()
    assert len(exam.hanging().views) == 2
