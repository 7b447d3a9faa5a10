import csv
import io
import math

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from breastfusion.errors import InputError
from breastfusion.worklist import sheets
from breastfusion.worklist.sheets import to_csv, to_excel

TEXT = st.text(st.characters(min_codepoint=32, max_codepoint=0xD7FF), max_size=20)


@settings(max_examples=30)
@given(TEXT, st.lists(st.floats(), max_size=8))
@example('null, "<c>" &\r\n ', [math.nan, 1e-300, math.inf, 0.1, math.nan])
def test_other_readers_get_back_every_digit_and_letter(text, numbers):
    row = [f"a{text}", None, 7, numbers]
    exact = [each if math.isfinite(each) else None for each in numbers]

    sheet = openpyxl.load_workbook(io.BytesIO(to_excel([row, row]))).active
    assert list(sheet.values) == [(row[0], None, 7, *exact)] * 2
    assert sheet.freeze_panes == "B2"

    _, read = csv.reader(io.StringIO(to_csv([row, row]).decode("utf-8-sig"), newline=""))
    assert read[0].replace("'", "") == row[0].replace("'", "")
    assert [float(each) if each else None for each in read[1:]] == [None, 7, *exact]


def test_too_large_a_workbook_is_refused(monkeypatch):
    monkeypatch.setattr(sheets, "_LARGEST_SHEET", 5_000)
    with pytest.raises(InputError, match="as CSV"):
        to_excel([[[0.5] * 100]] * 10)
