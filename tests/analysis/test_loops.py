"""With the real models, on loops that are made from phantoms."""

import io
import json
import shutil
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pydicom
import pytest

from breastfusion import analyze
from breastfusion.analysis import patient as changes
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.comparing import Comparison, ModelVersion, Settings
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.patient_files import PatientFile
from breastfusion.analysis.review import Review
from breastfusion.analysis.views import ExamImage
from breastfusion.cards import read_card, shipped_models
from breastfusion.cohorts.scoring import Score, _with_overlap
from breastfusion.datasets.case import Case
from breastfusion.datasets.phantom_loops import swept, write_video
from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.loop import UNTESTED, Scope
from breastfusion.reporting.exports import dicom_files, patient_files
from breastfusion.reporting.outlines import qupath_annotations
from breastfusion.reporting.patient import PatientSummary
from breastfusion.reporting.pdf.report import report_pdf
from breastfusion.worklist import cases
from breastfusion.worklist.listing import Listing
from breastfusion.worklist.session import StoredCaseSession
from breastfusion.worklist.store import Store
from breastfusion.worklist.worker import analyse_waiting
from tests.handmade import dicom_source
from tests.loops import drawn, two_lesions, with_flow


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("loop") / "loop.dcm"
    path.write_bytes(dicom_source(two_lesions()))
    return path


@pytest.fixture(scope="module")
def scan(path):
    """It keeps what was worked out, so only the first test pays for that."""
    return read_scan(path)


@pytest.fixture(scope="module")
def result(scan):
    return Analyzer(scan, Request()).analyze()


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    """One lesion, frozen, and absent from the middle frame."""
    oval = drawn()[0]
    path = tmp_path_factory.mktemp("short") / "short.dcm"
    path.write_bytes(dicom_source(np.stack([oval] * 2 + [0 * oval] * 5)))
    return path


@pytest.fixture
def exam(scan, path, result):
    exam, image = Exam(), ExamImage(PatientFile("loop.dcm", path.read_bytes()), scan)
    image.review = Review(scan, Request(), results=[result])
    exam.images.append(image)
    exam.wait()
    return exam


def test_the_more_suspicious_lesion_answers_though_it_is_brief_and_off_the_middle(result, path):
    brief, oval = result.loop.tracks
    assert result.frame == brief.frame and 44 <= brief.frame < 50 and 5 <= oval.frame < 25
    assert (result.suspicion, oval.answer.suspicion) == ("higher", "lower")
    np.testing.assert_array_equal(result.scan.display, two_lesions()[result.frame])
    alone = analyze(path, frame=result.frame)
    assert alone.loop is None
    assert alone.probability_malignant == pytest.approx(result.probability_malignant, abs=1e-4)

    fields = json.loads(json.dumps(result.to_dict()))
    assert fields["frame"] == fields["findings"][0]["frame"] == result.frame + 1
    assert {(each["lesion"], each["frame"] - 1) for each in fields["findings"]} == {
        (number, each.frame) for number, track in ((1, brief), (2, oval)) for each in track.scored
    }
    said = " ".join(fields["warnings"])
    assert UNTESTED in said and "second lesion" in said and "only frame" not in said


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_exports_lie_on_its_frame_and_tell_of_the_other_lesion(result, path):
    printed = subprocess.check_output(["pdftotext", "-", "-"], input=report_pdf(result))
    text = " ".join(printed.decode().split())
    assert f"frame {result.frame + 1} of 60" in text and "Lesion 2" in text and UNTESTED in text
    report = pydicom.dcmread(io.BytesIO(dicom_files(result, source=path)["sr"]))
    frames = {each.value for each in report.iterall() if each.keyword == "ReferencedFrameNumber"}
    assert frames == {result.frame + 1}
    assert any("second lesion" in each.value for each in report.iterall() if each.VR == "UT")


def test_an_outline_goes_to_the_frame_that_it_names_or_else_fits(result, scan, path):
    named = Analyzer(scan, Request(), masks=[qupath_annotations(result)]).analyze()
    assert (named.frame, named.loop) == (result.frame, None)
    oval = result.loop.tracks[1]
    fitted = Analyzer(scan, Request(), masks=[png_bytes(result.mask)]).analyze()
    assert 44 <= fitted.frame < 50 and fitted.loop.scope is Scope.FITTED

    # In a cohort her outline is the truth, and the answer's own frame cannot be held against it.
    case = Case("", path, "", boxes=(oval.answer.box,))
    assert _with_overlap(Score(), case, result) == Score(found=True)


def test_a_chosen_frame_and_an_edit_are_stored_and_reopen_on_their_frame(
    result, scan, path, tmp_path
):
    store, oval = Store(tmp_path), result.loop.tracks[1]
    number = store.add_analysed(cases.NewCase(name="loop", image=path), result, result)

    def reopened():
        review = StoredCaseSession(store, number).review(Listing(store, None).entry(number))
        review.work.result()
        return review

    def after(review, edit):
        review.edit(edit)
        review.work.result()
        return review.state.result

    review = reopened()
    assert review.state.result.to_dict() == result.to_dict()
    assert after(review, Edit(Action.FRAME, frame=0)).frame == result.frame
    assert "Frame 1 was not analysed" in str(review.problem)
    chosen = after(review, Edit(Action.FRAME, frame=oval.frame))
    assert chosen.probability_malignant == pytest.approx(oval.answer.score, abs=1e-4)
    assert f"frame {oval.frame + 1} of 60 alone. The whole loop scores" in chosen.warnings[0]

    review = reopened()
    np.testing.assert_array_equal(review.scan.display, two_lesions()[oval.frame])
    corners = (190, 130), (370, 130), (370, 240), (190, 240)
    drawn_on = after(review, Edit(Action.OUTLINE, corners, frame=oval.frame + 1))
    assert (drawn_on.scan.frame, drawn_on.loop.scope) == (oval.frame + 1, Scope.FRAME)
    assert after(reopened(), Edit(Action.RESET)).warnings == result.warnings

    # Her outlines keep to their frame under another analysis of the loop.
    other = Review(scan, Request(force=True), edits=review.edits)
    other.work.result()
    assert other.scan.digest == drawn_on.scan.digest
    assert other.findings[0].score == pytest.approx(drawn_on.findings[0].score, abs=1e-4)


def test_her_list_and_report_hold_the_lesion_of_other_frames(exam, result):
    frames = [track.frame for track in result.loop.tracks]
    summary = PatientSummary.of(exam)
    fields = json.loads(json.dumps(summary.to_dict()))
    for lesion, track in zip(fields["lesions"], result.loop.tracks, strict=True):
        [own] = lesion["findings"]
        finding = fields["images"][own["image"]]["findings"][own["finding"]]
        assert (finding["frame"] - 1, finding["box"]) == (track.frame, list(track.answer.box))
        assert own["probability_malignant"] == track.answer.score
        assert lesion["size_mm"] == pytest.approx(
            0.2 * max(track.answer.box.width, track.answer.box.height), rel=0.15
        )
        assert f"frame {track.frame + 1}." in fields["text"]
    report = pydicom.dcmread(io.BytesIO(patient_files(summary, dicom=True)["sr"]))
    referred = {each.value for each in report.iterall() if each.keyword == "ReferencedFrameNumber"}
    assert referred == {frame + 1 for frame in frames}
    second = summary.reported[1].findings[0]
    np.testing.assert_array_equal(second.in_frame.shown.scan.display, two_lesions()[frames[1]])

    exam.change(changes.link(*summary.reported))
    [joined] = exam.patient().lesions
    exam.change(changes.unlink(joined, joined.findings[1]))
    assert len(exam.patient().lesions) == 2


def test_what_she_says_of_a_lesion_follows_it_and_passes_to_no_other(exam, result):
    first, second = exam.patient().lesions
    assert first.findings[0].box.overlap(second.findings[0].box) > 0.25
    exam.describe(second, Modality.ULTRASOUND, {"shape": "round"})
    exam.change(changes.assess(second, "BI-RADS 3"))
    for frame in None, second.findings[0].spot.frame + 1, 30:
        exam.edit(exam.hanging().views[0], Edit(Action.FRAME, frame=frame))
        exam.wait()
        said = [
            (each.letter, each.notes.assessment is not None, own.result.confirmed_at(own.box))
            for each in exam.patient().lesions[:2]
            for own in each.findings
        ]
        assert said == [("A", False, {}), ("B", True, {"shape": "round"})]


def test_work_on_a_second_lesion_is_stored_and_leaves_the_answer(result, path, tmp_path):
    store, oval = Store(tmp_path), result.loop.tracks[1]
    number = store.add_analysed(cases.NewCase(name="loop", image=path), result, result)

    def after(*edits):
        review = StoredCaseSession(store, number).review(Listing(store, None).entry(number))
        for edit in edits:
            review.edit(edit)
        review.work.result()
        assert review.problem is None
        own = review.state.result
        assert (own.frame, own.suspicion) == (result.frame, result.suspicion)
        return [list(other.marked[at].region.box) for other, at in own.elsewhere]

    select = Edit(Action.SELECT, frame=oval.frame)
    assert after(select) == [list(oval.answer.box)]
    corners = (190, 130), (350, 130), (350, 220), (190, 220)
    [drawn_box] = after(select, Edit(Action.OUTLINE, corners, frame=oval.frame))
    assert drawn_box == pytest.approx([190, 130, 350, 220], abs=1)
    assert after(Edit(Action.OUTLINE, corners[:3], frame=result.frame), Edit(Action.UNDO)) == [
        drawn_box
    ]
    assert after(select, Edit(Action.REMOVE, frame=oval.frame)) == after() == []
    assert after(Edit(Action.RESET)) == [list(oval.answer.box)]


def test_a_compressed_video_says_so(tmp_path, result):
    path, still = tmp_path / "loop.mp4", cv2.GaussianBlur(drawn()[0], (0, 0), 1)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, still.shape[::-1])
    for _ in range(3):
        writer.write(np.dstack([still] * 3))
    writer.release()
    own = analyze(path, force=True)
    # The frames are alike, so the first holds nearly all of the file.
    assert own.cautions.compression == pytest.approx(still.size / path.stat().st_size, rel=0.4)
    assert any(f"about {own.cautions.compression} to 1" in each for each in own.warnings)
    poor = replace(own, cautions=replace(own.cautions, compression=80))
    assert any("heavily compressed" in each for each in poor.warnings)
    assert result.cautions.compression is None


def test_a_frozen_image_gets_its_own_answer_everywhere(short, tmp_path):
    still = Analyzer(read_scan(dicom_source(drawn()[0])), Request()).analyze()
    exam, store, comparison = Exam(), Store(tmp_path), Comparison()
    exam.add([("loop.dcm", short.read_bytes())])
    exam.wait()
    [view] = exam.hanging().views
    assert view.shown.scan.digest == still.scan.digest
    number = store.add(cases.NewCase(name="loop", image=short))
    analyse_waiting(store)
    record = store.record(number)
    comparison.add([("loop.dcm", short.read_bytes())])
    models = {Modality.ULTRASOUND: {"own": ModelVersion(shipped_models()["ultrasound"], "")}}
    compared = comparison.compared("loop.dcm", Settings(models=models))
    shown = compared.outcomes["own"].restored(comparison.scan(compared.image, compared.frame))
    for each in view.result, store.results(record, record.scan())[0], shown:
        assert each.scan.digest == still.scan.digest and len(each.loop.searched) == 1
        assert each.probability_malignant == pytest.approx(still.probability_malignant, abs=1e-4)


def test_a_loop_that_is_all_doppler_is_refused(tmp_path):
    result = analyze(write_video(tmp_path / "flow.avi", [with_flow(drawn()[0])] * 5))
    assert (result.status, result.loop) == ("refused", None)


def test_stacks_are_no_loops_and_limits_come_before_decoding(short, monkeypatch):
    stack = np.zeros((3, 40, 40), np.uint8)
    volume = pydicom.uid.EnhancedUSVolumeStorage
    for tags in {"Modality": "MG"}, {"SOPClassUID": volume}:
        assert read_scan(dicom_source(stack, **tags)).loop is None
    scan = read_scan(short)
    monkeypatch.setattr(limits, "MAX_VIDEO_PIXELS", 10**6)
    monkeypatch.setattr("breastfusion.imaging.dicom.reading.decode_frame", None)
    with pytest.raises(InputError, match="which is the limit"):
        Analyzer(scan, Request()).analyze()


@pytest.mark.slow
def test_a_lesion_gets_the_median_of_its_frames_and_another_model_the_same_frame():
    scan = read_scan(dicom_source(swept(drawn()[0], count=40)))
    result = Analyzer(scan, Request()).analyze()
    [track] = result.loop.tracks
    scores = [each.score for each in track.scored]
    assert len(scores) == 5 and result.probability_malignant == np.median(scores)
    cards = {name: read_card(folder) for name, folder in shipped_models().items()}
    for name, card in cards.items():
        if (card.kind, card.modality) == ("classifier", "ultrasound"):
            other = Analyzer(scan, Request(model=name)).analyze()
            assert other.frame == result.frame and other.model.name == name and other.answer
