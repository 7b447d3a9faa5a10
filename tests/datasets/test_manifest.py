from pathlib import Path

import openpyxl
import pytest

from breastfusion.datasets.case import Case
from breastfusion.datasets.manifest import read_manifest
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality

CLEAN = """image,modality,mask,box,patient,label,split
us/ä 1.png,ultrasound,m/a.png|m/b.png,,007,benign,train
b.dcm,mammogram,,"1,2,30,40|5,6,70,80",7,malignant,test
c.png,histology,,all,,normal,
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(tmp_path / "cases.csv")

    return read_text


def test_a_clean_manifest(read, tmp_path):
    first, second, third = read(CLEAN)
    assert first == Case(
        name="us/ä 1.png",
        image=tmp_path / "us" / "ä 1.png",
        source="manifest",
        modality=Modality.ULTRASOUND,
        patient="007",
        label="benign",
        masks=(tmp_path / "m" / "a.png", tmp_path / "m" / "b.png"),
        split="train",
    )
    assert second.boxes == (Box(1, 2, 30, 40), Box(5, 6, 70, 80))
    assert (third.boxes, third.patient, third.split) == ("all", None, None)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Image study, spring\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("image,modality", " Image ,MODALITY").replace("ultrasound", "US"),
        CLEAN.replace("benign", "B").replace("malignant", "m").replace("normal", "Normal"),
        CLEAN.replace("benign", "0").replace("malignant", "1.0"),
        CLEAN.replace("m/", "m\\").replace(",,", ",NA,"),
        CLEAN.replace("\n", ",notes\n"),
    ],
)
def test_as_people_save_it(text, read):
    assert read(text) == read(CLEAN)


def test_paths(read, tmp_path):
    windows, absolute = read("image\n.\\us\\a.png\n/data/b.png\n")
    assert (windows.name, windows.image) == (".\\us\\a.png", tmp_path / "us" / "a.png")
    assert absolute.image == Path("/data/b.png")


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in (["Cohort"], [], [None, "Image", "Patient", "Label"], [None, "a.png", 7, 1.0]):
        sheet.append(row)
    sheet.append([None, "b.png", "0012", 0])
    sheet["C4"].number_format = "000"
    book.save(tmp_path / "cases.xlsx")
    assert [(c.name, c.patient, c.label) for c in read_manifest(tmp_path / "cases.xlsx")] == [
        ("a.png", "007", "malignant"),
        ("b.png", "0012", "benign"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", 'no column "image"'),
        ("file,label\na.png,B\n", 'no column "image"'),
        ("image,label\n", "no cases"),
        ("image,label,Label\na.png,B,M\n", 'two columns "label"'),
        ("image,label\na.png,B\n\nb.png,2\n", 'Row 4 .*"2" is not a label'),
        ("image,modality\na.png,MRI\n", "mammogram, ultrasound or histology"),
        ("image,label\n,B\n", "Row 2 .*names no image"),
        ("image,box\na.png,1,2,3,4\n", "Row 2 .*quotes"),
        ("image,box\na.png,1 2 3\n", "Row 2 .*not a box"),
        ("image,box\na.png,all|1 2 3 4\n", "both"),
        ("image\nä.png\n".encode("cp1252"), "CSV UTF-8"),
        (b"\xd0\xcf\x11\xe0", "old or protected Excel"),
        (b"PK\x03\x04", "damaged"),
    ],
)
def test_the_cause_is_named(text, cause, read):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_missing_manifest(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_manifest(tmp_path / "gone.csv")
