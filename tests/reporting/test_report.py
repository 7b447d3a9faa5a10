"""The PDF is read back with Poppler, which shares no code with Typst."""

import io
import re
import shutil
import subprocess
import unicodedata
from dataclasses import replace
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
import typst
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from breastfusion.analysis.jobs import pictures_of
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.errors import InputError
from breastfusion.evaluation.track_record import track_record
from breastfusion.imaging.region import Box, Origin
from breastfusion.imaging.writing import png_bytes
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion
from breastfusion.modalities.histology.tissue import find_tissue
from breastfusion.records.calls import ReaderCall
from breastfusion.records.cautions import Cautions
from breastfusion.records.result import Result, Status
from breastfusion.reporting.burned_in import has_burned_in_text
from breastfusion.reporting.exports import dicom_files, file_stem
from breastfusion.reporting.pdf import fonts
from breastfusion.reporting.pdf.report import report_pdf
from tests.handmade import SECRETS, dicom_source, rectangle, result_of, speckle

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
needs_noto = pytest.mark.skipif(
    not {"Noto Sans Thai", "Noto Sans CJK JP"} <= set(fonts.families()), reason="needs Noto's fonts"
)


@pytest.fixture(scope="module")
def source():
    return dicom_source()


@pytest.fixture(scope="module")
def result(source):
    return result_of(source)


def poppler(pdf, *command):
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout


def pages_of(pdf):
    text = poppler(pdf, "pdftotext", "-raw", "-", "-").decode()
    return [" ".join(page.split()) for page in text.split("\f")[:-1]]


def words_of(pdf):
    return " ".join(pages_of(pdf))


def noting(note):
    return ReaderCall("Reader A", "BI-RADS 4B", note, datetime(2026, 3, 1, 9, 30, tzinfo=UTC))


def pictures_in(pdf):
    starts = [found.start() for found in re.finditer(b"\xff\xd8\xff\xe0", pdf)]
    return [np.asarray(Image.open(io.BytesIO(pdf[start:])).convert("L")) for start in starts]


def test_it_holds_the_answer_its_meaning_the_call_and_the_model(result):
    pdf = report_pdf(result, calls=[noting("Biopsy advised.")])
    cancers, total = track_record(result.model.folder, RoiSource.AUTOMATIC).answers["higher"]
    for expected in (
        "Higher suspicion",
        "90% estimated probability",
        f"{cancers} of {total} with this answer were cancer",
        # 80 by 60 pixels of 0.2 mm.
        "20.0 × 19.2 mm 192.0 mm²",
        "Main features",
        "Limits",
        "BI-RADS 4B",
        "Biopsy advised.",
        result.model.digest,
    ):
        assert expected in words_of(pdf)
    assert all("not a medical device" in page for page in pages_of(pdf))
    assert "FORCED" not in words_of(pdf)
    assert len(pictures_in(pdf)) == 3


def test_a_crowded_case_fits_two_pages_and_each_says_forced(source):
    masks = [rectangle(x, 60, x + 12, 90) for x in range(10, 290, 14)]
    crowded = result_of(
        source,
        masks,
        overruled="Unfamiliar.",
        cautions=Cautions(file=("A warning of some length. " * 6,) * 3),
    )
    call = noting("The margin is indistinct. " * 60)
    pages = pages_of(report_pdf(crowded, calls=[call], source=source, identify=True))
    assert len(pages) == 2
    assert all("FORCED RESULT" in page for page in pages)
    assert "14 more" in " ".join(pages)
    assert "forced" in file_stem(crowded)


def test_it_names_the_patient_only_when_asked(result, source):
    pdf = report_pdf(result, source=source)
    everything = words_of(pdf) + poppler(pdf, "pdfinfo", "-meta", "-").decode() + file_stem(result)
    assert [secret for secret in SECRETS if secret in everything] == []
    named = words_of(report_pdf(result, source=source, identify=True))
    assert all(each in named for each in ("Müller Zoë", "PID-48151", "1963-04-17", "ACC-62342"))


@pytest.fixture
def bare_computer(monkeypatch):
    """With no fonts but Typst's own."""
    own = typst.Fonts(include_system_fonts=False)
    monkeypatch.setattr(typst, "Fonts", lambda: own)
    kept = (fonts.fonts, fonts.families, fonts._printable_cluster)
    for each in kept:
        each.cache_clear()
    yield
    for each in kept:
        each.cache_clear()


@needs_noto
def test_each_script_has_all_its_letters(result):
    lines = ["كتلة في الثدي", "גוש בשד שמאל", "左乳不规则肿块", "左乳房にしこり", "왼쪽 유방 종괴"]
    note = "\n".join([*lines, "बाएँ स्तन में गाँठ", "ก้อนที่เต้านมซ้าย", "Образование слева"])
    pdf = report_pdf(result, calls=[noting(note)])
    printed = unicodedata.normalize("NFKC", words_of(pdf))
    assert set(note.replace("\n", "")) <= set(printed)
    assert "[U+" not in printed
    assert "NotoSansCJKjp" in poppler(pdf, "pdffonts", "-").decode()


def test_a_computer_with_no_fonts_names_the_scripts_that_it_lacks(result, bare_computer, caplog):
    assert "cannot print" not in words_of(report_pdf(result, calls=[noting("Łucja Образование")]))
    printed = words_of(report_pdf(result, calls=[noting("Zoë 左 བ ≥5")]))
    assert "Zoë [U+5DE6] [U+0F56] ≥5" in printed
    assert "20.0 × 19.2 mm 192.0 mm²" in printed
    assert "no font for them (Han, Tibetan)" in printed
    assert "no font for them (Han, Tibetan)" in caplog.text


@needs_noto
def test_a_right_to_left_line_starts_at_the_right_and_its_letters_join(result):
    beh = "\N{ARABIC LETTER BEH}"
    note = f"א 111 ב 222\n333 {beh * 6} 444\n555 {(beh + chr(0x200C)) * 6} 666"
    boxes = poppler(
        report_pdf(result, calls=[noting(note)]), "pdftotext", "-bbox", "-", "-"
    ).decode()
    left = {word: float(x) for x, word in re.findall(r'xMin="([\d.]+)"[^>]*>(\d{3})<', boxes)}
    assert left["111"] > left["222"] > 400
    joined, apart = left["333"] - left["444"], left["555"] - left["666"]
    assert 0 < joined < 0.8 * apart


def test_markup_in_a_note_stays_text(result):
    note = '#panic("x") *bold* $x^2$ <b>b</b> @ref \\ // ] "quoted" -- `raw`'
    assert note in words_of(report_pdf(result, calls=[noting(note)]))


@pytest.mark.parametrize(
    ("note", "spelled"),
    [("a\u0378b", "a[U+0378]b"), ("a\0b", "a[U+0000]b"), ("\ud800", "[U+D800]")],
)
def test_what_cannot_be_printed_is_spelled_out(result, note, spelled):
    printed = words_of(report_pdf(result, calls=[noting(note)]))
    assert spelled in printed
    assert "cannot print" in printed


@settings(max_examples=25)
@given(st.text(st.characters(max_codepoint=0x3100), max_size=120) | st.text(max_size=60))
@example("\u10de\u200d\u26e8 a\u0e31 \u0f56\u093e \u0628\U0001f3fb")
def test_any_note_gives_a_pdf_a_file_which_can_hold_no_empty_box(result, note):
    refused = replace(result, status=Status.REFUSED, findings=(), segmentation=None, model=None)
    assert b"pdfaid:part" in report_pdf(refused, calls=[noting(note)])


def test_a_long_word_stays_on_the_page(result):
    pdf = report_pdf(result, calls=[noting("W" * 300)])
    boxes = poppler(pdf, "pdftotext", "-bbox", "-", "-").decode()
    assert words_of(pdf).count("W") >= 300
    assert max(map(float, re.findall(r'xMax="([\d.]+)"', boxes))) < 560


def test_an_old_result_borrows_nothing_from_a_newer_model(result):
    printed = words_of(report_pdf(replace(result, model=replace(result.model, digest="0" * 64))))
    assert "90% estimated" in printed
    assert "has since been replaced" in printed
    assert "In testing" not in printed
    assert "Main features" not in printed


def test_no_finding_a_refusal_and_an_unread_file(source, result):
    nothing = report_pdf(result_of(source, []))
    assert "No finding marked" in words_of(nothing)
    assert len(pictures_in(nothing)) == 1
    refused = report_pdf(Result("a", Status.REFUSED, "It is a letter.", scan=result.scan))
    assert "Not analysed It is a letter." in words_of(refused)
    assert pictures_in(refused) == []
    with pytest.raises(InputError, match="nothing to report"):
        report_pdf(Result("a", Status.ERROR))


@pytest.mark.parametrize("modality", ["ultrasound", "mammogram"])
def test_a_name_in_the_margin_is_warned_of_and_hidden(modality):
    screen = np.zeros((300, 400), np.uint8)
    screen[80:283, :301] = speckle()
    masks = [rectangle(100, 150, 160, 200, screen.shape)]
    assert not has_burned_in_text(result_of(png_bytes(screen), masks, modality=modality), None)
    cv2.putText(screen, "DOE, JANE 1963", (20, 35), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255)
    result = result_of(png_bytes(screen), masks, modality=modality)
    assert has_burned_in_text(result, None)
    hidden, shown = (
        max(pictures_in(report_pdf(result, identify=asked)), key=np.size) for asked in (False, True)
    )
    assert hidden[:130].max() < 10 < 200 < shown[:130].max()
    assert abs(hidden[300:600, :700].mean() - shown[300:600, :700].mean()) < 1


def named(pixels, ink, scale, place):
    cv2.putText(pixels, "KOWALSKA MARIA", place, cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 2)
    return pixels


def likeness(picture, name):
    """How closely the picture's detail follows the strokes of the name, from 0 to 1."""
    picture = cv2.resize(picture, name.shape[::-1], interpolation=cv2.INTER_AREA).astype(float)
    line = Box.around(name > 0).slices
    details = (each - cv2.GaussianBlur(each, (0, 0), 4) for each in (picture, name.astype(float)))
    return abs(np.corrcoef([each[line].ravel() for each in details])[0, 1])


@pytest.mark.parametrize("phantom", PHANTOMS[1:], ids=lambda phantom: phantom.modality)
@pytest.mark.parametrize(
    ("ink", "opacity", "scale"),
    [((255, 255, 255), 1, 1.6), ((0, 0, 0), 1, 0.6), ((255, 255, 0), 1, 0.9), ((0, 0, 0), 0.4, 1)],
    ids=["large", "dark", "yellow", "faint"],
)
def test_a_name_across_the_finding_is_only_in_a_report_that_asks(phantom, ink, opacity, scale):
    pixels, lesion = phantom.draw()
    lesion = rectangle(100, 100, 500, 400, pixels.shape[:2]) if lesion is None else lesion
    name = named(
        np.zeros(lesion.shape, np.uint8), 255, scale, (90, int(Box.around(lesion).centre[1]))
    )
    cover = opacity * name[..., None] / 255
    pixels = np.rint((1 - cover) * np.atleast_3d(pixels) + cover * ink).astype(np.uint8)
    result = result_of(png_bytes(pixels), [lesion], modality=phantom.modality)
    hidden, shown = (
        max(pictures_in(report_pdf(result, identify=asked)), key=np.size) for asked in (False, True)
    )
    assert likeness(hidden, name) < 0.15 < 0.4 < likeness(shown, name)
    assert np.corrcoef(hidden.ravel(), shown.ravel())[0, 1] > 0.5


def test_the_outline_of_tissue_does_not_trace_a_label_on_the_glass():
    pixels = np.vstack([PHANTOMS[-1].draw()[0], np.full((200, 700, 3), 243, np.uint8)])
    name = named(np.zeros(pixels.shape[:2], np.uint8), 255, 1.5, (90, 580))
    pixels[name > 127] = 30
    tissue = find_tissue(pixels.astype(np.float32) / 255)
    assert tissue[name > 127].mean() > 0.9
    pdf = report_pdf(result_of(png_bytes(pixels), [tissue], modality="histology"))
    assert likeness(max(pictures_in(pdf), key=np.size), name) < 0.15


def test_the_headers_flag_is_warned_of(result):
    assert not has_burned_in_text(result, dicom_source())
    assert has_burned_in_text(result, dicom_source(BurnedInAnnotation="YES"))


def test_vendors_files_are_warned_of_only_where_they_have_text(real_data):
    def warned(name, modality):
        source = real_data / "dicom" / name
        return has_burned_in_text(result_of(source, [], modality=modality), source)

    assert warned("US1_J2KR.dcm", "ultrasound")
    assert not warned("GH133.dcm", "mammogram")


@pytest.mark.parametrize("forced", [False, True])
def test_the_pictures_of_a_forced_result_say_so_too(result, forced):
    pictures = pictures_of(replace(result, overruled="Unfamiliar." if forced else None))
    for kind in ("mask", "gradcam"):
        assert (
            "Forced" in Image.open(io.BytesIO(pictures[kind])).info.get("Warning", "")
        ) == forced


def test_a_model_with_no_malignant_class_gives_its_own_classes(result, source):
    classes = {"normal": 0.3, "abnormal": 0.7}
    finding = replace(
        result.findings[0], probability_malignant=None, suspicion=None, class_probabilities=classes
    )
    result = replace(result, findings=(finding,))
    printed = words_of(report_pdf(result))
    assert "Most like: abnormal normal 30%, abnormal 70%" in printed
    assert "estimated probability" not in printed
    report = dicom_files(result, source=source)["sr"]
    assert b"abnormal 70%" in report
    assert b"Probability of cancer" not in report


def test_no_clear_lesion_has_no_band_of_lower_suspicion(result):
    finding = result.findings[0]
    region = replace(finding.region, tentative=True)
    unclear = replace(
        finding, region=region, probability_malignant=0.01, suspicion=Suspicion.UNCERTAIN
    )
    printed = words_of(report_pdf(result.with_findings([unclear])))
    assert "No clear lesion" in printed
    assert "Lower: under" not in printed
    assert "Lower: under" in words_of(report_pdf(result))


def test_a_readers_lesion_is_told_from_the_models(source):
    found = result_of(source, [rectangle(60, 50, 140, 110), rectangle(10, 10, 40, 40)])
    first, second = found.findings
    boxed = replace(second, region=replace(second.region, origin=Origin.BOX))
    mixed = found.with_findings([first, boxed])
    assert "Marked by the reader: Lesion 2." in words_of(report_pdf(mixed))
    assert "Marked by" not in words_of(report_pdf(found))


def test_it_holds_every_readers_call_and_her_prevalence(result):
    calls = [replace(noting(""), reader=reader) for reader in ("Reader A", "Reader B")]
    printed = words_of(report_pdf(replace(result, prevalence=0.02), calls=calls))
    for part in ("Reader A", "Reader B", "prevalence of 2%"):
        assert part in printed
    assert "None was recorded" not in printed
