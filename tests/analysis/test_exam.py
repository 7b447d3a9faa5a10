"""Gathering and hanging the views. No model runs here."""

import io
import threading
from pathlib import Path

import numpy as np
import pydicom
import pytest

from breastfusion.analysis import exam as exam_module
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.review import Review
from breastfusion.analysis.view_position import STANDARD_VIEWS, ViewPosition
from breastfusion.errors import InputError
from breastfusion.imaging.writing import png_bytes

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
    hanging = exam_of("RCC", "LCC").hanging()
    right, left = hanging.views
    assert right.shown.pixels[60, -1] > 0 == right.shown.pixels[60, 0]
    assert np.array_equal(left.shown.pixels, left.scan.pixels)
    assert right.review.scan.pixels[60, 0] > 0
    [note] = hanging.notes()
    assert note.startswith("Mirrored to hang back to back: Right CC.")

    right.mirror(False)
    assert right.shown.pixels[60, 0] > 0
    left.put(ViewPosition("R", "MLO"))
    assert left.flip.across


def test_missing_repeated_and_unplaced_views_are_named():
    hanging = exam_of("LCC", "L-CC", "IM3").hanging()
    assert list(map(str, hanging.missing)) == ["Right CC", "Right MLO", "Left MLO"]
    assert list(map(hanging.title, hanging.spare)) == ["Left CC, repeated", "Not placed"]
    assert "Left CC is repeated: LCC and L-CC." in hanging.notes()
    assert "IM3 is not placed: neither header nor name gives its side and view." in hanging.notes()


def test_an_unreadable_file_takes_no_room_and_a_fifth_is_left_out():
    exam = exam_of(("a_RCC", b"not an image"), *NAMES, "fifth")
    assert not exam.hanging().missing
    assert [name for name, _ in exam.left_out] == ["a_RCC", "fifth"]
    assert "four images" in exam.left_out[1][1]


def test_of_too_many_files_the_four_standard_views_are_kept():
    tags = [("R", "XCCL"), STANDARD_VIEWS[0], *STANDARD_VIEWS]
    exam = exam_of(*((f"IM{index}", dicom(*each)) for index, each in enumerate(tags)))
    assert [view.name for view in exam.hanging().hung.values()] == ["IM1", "IM3", "IM4", "IM5"]
    assert {name for name, _ in exam.left_out} == {"IM0", "IM2"}


@pytest.mark.parametrize(
    "files",
    [
        [(name, dicom("L", "CC", patient=name)) for name in "ABC"],
        ["P_00004_LEFT_CC", "P_00016_LEFT_MLO", "P_00017_RIGHT_CC"],
    ],
    ids=["headers", "names"],
)
def test_each_further_patient_raises_the_question(files):
    exam = exam_of(*files[:2])
    assert exam.hanging().in_question
    with pytest.raises(InputError, match="different patients"):
        exam.patient()
    exam.declare_one_patient(exam.hanging().patients)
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
    dated = exam_of(("a", dicom("R", "CC")), ("b", dicom("L", "CC", date="20220301"))).hanging()
    assert "different study dates: 2020-01-31 and 2022-03-01" in dated.notes()[0]
    named = exam_of("smith_LCC.png", "jones_LMLO.png").hanging()
    assert named.notes() == ["Nothing in these files confirms that they are from one patient."]
    assert not (dated.in_question or named.in_question)
    assert exam_of("smith_L_CC.png", "smith_LMLO.png").hanging().notes() == []
    copied = exam_of(("LCC", breast()), ("LMLO", breast())).hanging()
    assert copied.notes() == ["LCC and LMLO are copies of one file."]


def test_a_view_is_there_while_the_next_is_still_being_read(monkeypatch):
    read, reached, go_on = exam_module.read_scan, threading.Event(), threading.Event()

    def held_up(content):
        if content == breast(200):
            reached.set()
            go_on.wait(60)
        return read(content)

    monkeypatch.setattr(exam_module, "read_scan", held_up)
    exam = Exam()
    exam.add([("RCC", breast()), ("LCC", breast(200))])
    assert reached.wait(60)
    assert exam.reading and [view.name for view in exam.hanging().views] == ["RCC"]
    go_on.set()
    exam.wait()
    assert len(exam.hanging().views) == 2
