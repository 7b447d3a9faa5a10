import csv
import io
from dataclasses import replace
from functools import partial

import numpy as np
import openpyxl
import pytest
from PIL import Image

from breastfusion.cli.main import main
from breastfusion.errors import ConflictError
from breastfusion.imaging.scan import Modality, Spacing
from breastfusion.records.result import Result, Status, TrainingOverlap
from breastfusion.worklist.calls import add_call, end_blinding, make_final
from breastfusion.worklist.cases import NewCase, Settings
from breastfusion.worklist.export import export_objects, export_table
from breastfusion.worklist.listing import Filters, Listing, Order
from breastfusion.worklist.sheets import to_csv, to_excel
from breastfusion.worklist.store import Store
from tests.handmade import PATIENT, dicom_source
from tests.handmade import result_of as handmade_result
from tests.stored_cases import new_case, picture, result_of, scored


@pytest.fixture
def listing(store, model):
    for probability, gap in ((0.2, 0.3), (0.9, 0.1), (0.5, 0.6)):
        scored(store, model, probability, gap=gap)
    store.finish(store.add(new_case(seed=4)), Result("", Status.ERROR, "Unreadable."))
    store.add(new_case(seed=5))
    add_call(store, 3, "B", "BI-RADS 3", "", earlier=0)
    add_call(store, 2, "a", "BI-RADS 5", "", earlier=0)
    return Listing(store, "A")


@pytest.mark.parametrize(
    ("view", "numbers"),
    [
        (Filters(), [2, 3, 1, 4, 5]),
        (Filters(order=Order.DISAGREEMENT), [3, 1, 2, 4, 5]),
        (Filters(order=Order.STATUS), [4, 2, 1, 3, 5]),
        (Filters(order=Order.READER, statuses=("ok", "uncertain")), [2, 3, 1]),
        (Filters(answers=("lower", "higher")), [2, 1]),
        (Filters(disagreement=0.2), [3, 1]),
        (Filters(read_by="b"), [3]),
        (Filters(unread=True, order=Order.ADDED), [1, 3, 4, 5]),
    ],
)
def test_orders_and_filters(listing, view, numbers):
    assert listing.numbers(view) == numbers
    assert listing.count(view) == len(numbers)
    assert [entry.number for entry in listing.entries(view, start=1, limit=2)] == numbers[1:3]


def test_blind_cases_look_the_same_whatever_the_model_and_others_said(tmp_path, model):
    def seen(name, probabilities, truth, assessment):
        store = Store(tmp_path / name)
        for probability in probabilities:
            number = scored(
                store, model, probability, gap=probability / 5, blind=True, name=name, truth=truth
            )
            add_call(store, number, "Other", assessment, name, earlier=0)
        last = store.add(new_case(name, patient=name), blind=True)
        result = result_of(
            model, 0.9, seed=0, overruled="Unfamiliar." if truth == "benign" else None
        )
        refusal = replace(result, findings=(), status=Status.REFUSED, reason="Unfamiliar.")
        store.finish(last, refusal if truth == "benign" else result)
        listing = Listing(store, "Me")
        views = [Filters(order=order) for order in Order]
        views += [
            Filters(answers=("higher",)),
            Filters(statuses=("ok",)),
            Filters(disagreement=0.1),
        ]
        random = dict.fromkeys(("added_at", "folder", "patient_record"))
        entries = [replace(each, **random) for each in listing.entries(Filters())]
        table = rows_of(to_csv(export_table(listing, Filters(), identified=True)))
        return [listing.numbers(v) for v in views], entries, [r | {"added": ""} for r in table]

    one = seen("one", (0.1, 0.5, 0.9), "benign", "BI-RADS 2")
    assert len(one[1]) == 4
    assert one == seen("two", (0.95, 0.2, 0.25), "malignant", "BI-RADS 5")


def test_her_call_reveals_the_case_to_her_alone_and_both_calls_stay(store, model):
    number = scored(store, model, 0.9, blind=True)
    add_call(store, number, "A", "BI-RADS 3", "", earlier=0)
    add_call(store, number, "A", "BI-RADS 4B", "", earlier=1)
    entry = Listing(store, "a").entry(number)
    assert entry.probability == 0.9
    calls = [(call.assessment, call.blind) for call in entry.calls]
    assert calls == [("BI-RADS 3", True), ("BI-RADS 4B", False)]
    assert all(Listing(store, other).entry(number).hidden for other in ("B", None))

    end_blinding(store, [number])
    add_call(store, number, "B", "BI-RADS 5", "", earlier=0)
    assert not Listing(store, None).entry(number).calls[-1].blind


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_the_truth_shows_once_her_call_is_final_and_not_before(store, model):
    number = scored(
        store, model, 0.9, blind=True, name="cancer.png", truth="malignant", patient="P"
    )
    for reader in "AB":
        add_call(store, number, reader, "BI-RADS 3", "", earlier=0)

    def seen_by(reader):
        rows = rows_of(to_csv(export_table(Listing(store, reader), Filters(), identified=True)))
        return [(row["reader"], row["truth"], row["file"], row["patient"]) for row in rows]

    assert seen_by("A") == [("A", "", "", "")]
    for reader in "AC":
        make_final(store, [number], reader)
    assert seen_by("A") == [(reader, "malignant", "cancer.png", "P") for reader in "AB"]
    assert (seen_by("B"), seen_by("C")) == ([("B", "", "", "")], [("", "", "", "")])
    end_blinding(store, [number])
    for reader in "AB":
        with pytest.raises(ConflictError, match="final"):
            add_call(store, number, reader, "BI-RADS 5", "", earlier=1)


def mean_inside(probability):
    """Of the region of `result_of`, in the picture that `scored` stores."""
    pixels = np.array(Image.open(io.BytesIO(picture(int(1e6 * probability)))))
    return pixels[5:25, 5:25][np.tri(20, dtype=bool)].mean()


def test_both_exports_hold_the_same_values_and_the_sources_radiomics(listing):
    rows = rows_of(to_csv(export_table(listing, Filters())))

    assert [(row["case"], row["last_call"]) for row in rows] == [
        *(("2", "BI-RADS 5"), ("3", "BI-RADS 3")),
        *(("1", ""), ("4", ""), ("5", "")),
    ]
    means = [row["original_firstorder_Mean"] for row in rows]
    assert list(map(float, means[:3])) == pytest.approx(list(map(mean_inside, (0.9, 0.5, 0.2))))
    assert means[3:] == ["", ""]
    book = openpyxl.load_workbook(io.BytesIO(to_excel(export_table(listing, Filters()))))
    header, first, *_ = book.active.values
    assert list(header) == list(rows[0])
    assert first[header.index("original_firstorder_Mean")] == pytest.approx(float(means[0]))


def test_each_value_stays_under_its_name_where_cases_have_different_ones(listing, monkeypatch):
    values = {2: {"a": 1.5, "c": 2.5}, 3: {"b": 3.5, "c": float("inf"), "a": 4.5}, 1: {}}
    monkeypatch.setattr("breastfusion.worklist.export._CASES_AT_ONCE", 1)
    monkeypatch.setattr(listing.store, "radiomics", values.get)
    rows = rows_of(to_csv(export_table(listing, Filters())))
    assert [[row[name] for name in "abc"] for row in rows[:3]] == [
        ["1.5", "", "2.5"],
        ["4.5", "3.5", ""],
        ["", "", ""],
    ]


def test_the_command_writes_the_pages_table(listing, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("breastfusion.worklist.store.store_folder", lambda: listing.store.folder)
    for name in ("table.csv", "table.XLSX"):
        assert main(["worklist", "--out", str(tmp_path / name)]) == 0
    table = export_table(Listing(listing.store, None), Filters(order=Order.ADDED))
    assert (tmp_path / "table.csv").read_bytes() == to_csv(table)
    _, *rows = openpyxl.load_workbook(tmp_path / "table.XLSX").active.values
    assert {row[0] for row in rows} == {1, 2, 3, 4, 5}
    for name, cause in {"table.pdf": ".csv or .xlsx", "table.csv/a.csv": "Cannot write"}.items():
        assert main(["worklist", "--out", str(tmp_path / name)]) == 1
        assert cause in capsys.readouterr().err


def test_exported_sizes_follow_her_scale(listing):
    def area():
        first, *_ = rows_of(to_csv(export_table(listing, Filters())))
        return float(first["original_shape2D_PixelSurface"])

    assert area() == 210
    listing.store.save_scale(2, 0, (Spacing(0.5, 0.5, "typed in"),))
    assert area() == 210 / 4


def test_the_export_has_what_the_page_says_of_a_result(store):
    source = dicom_source()
    overlap = TrainingOverlap(True, "uncertain", 0.4, "automatic")
    model = handmade_result(source).model
    result = result_of(model, 0.9, overruled="Unfamiliar.", training_overlap=overlap)
    store.finish(store.add(NewCase(name="a.dcm", image=source)), result)

    own = {"ultrasound": 0.02, "mammogram": 0.5}
    [row] = rows_of(
        to_csv(export_table(Listing(store, None), Filters(), identified=True, prevalences=own))
    )

    assert (row["forced"], row["trained_on"], row["held_out_probability"]) == ("1", "1", "0.4")
    assert (row["patient"], row["your_prevalence"]) == (PATIENT["PatientID"], "0.02")
    mix = model.card().prevalence
    odds = 9 * (0.02 / 0.98) / (mix / (1 - mix))
    assert float(row["probability_at_your_prevalence"]) == pytest.approx(odds / (1 + odds))


def test_a_lost_result_is_named_in_the_export_and_stops_no_other(listing):
    listing.store.record(2).results[0].unlink()
    lost, kept, *_ = rows_of(to_csv(export_table(listing, Filters())))
    assert "missing or damaged" in lost["reason"]
    assert lost["original_firstorder_Mean"] == ""
    assert float(kept["original_firstorder_Mean"]) == pytest.approx(mean_inside(0.5))


def test_exports_name_nobody_unless_asked_and_text_stays_text(store, model):
    number = scored(store, model, 0.9, name="=SURNAME()", patient="007")
    add_call(store, number, "@me", "BI-RADS 5", "x;+1\x07 Ж\n-2", earlier=0)
    table = partial(export_table, Listing(store, None), Filters())
    assert not {"=SURNAME()", "'=SURNAME()", "007"} & set(rows_of(to_csv(table()))[0].values())
    assert "Ж".encode() not in to_csv(table())

    [row] = rows_of(to_csv(table(identified=True)))
    assert (row["file"], row["reader"]) == ("'=SURNAME()", "'@me")
    assert row["last_note"] == "x;'+1\x07 Ж\n'-2"
    sheet = openpyxl.load_workbook(io.BytesIO(to_excel(table(identified=True)))).active
    assert [(cell.value, cell.data_type) for cell in sheet[2][1:3]] == [
        ("=SURNAME()", "s"),
        ("007", "s"),
    ]


def test_a_blind_case_that_failed_gives_its_reason_and_not_its_name(store):
    number = store.add(new_case("malignant/1.png"), blind=True)
    store.finish(number, Result("", Status.ERROR, "Unreadable."))
    listing = Listing(store, "A")

    entry = listing.entry(number)
    assert (entry.status, entry.reason, entry.name) == ("error", "Unreadable.", None)
    assert b"1.png" not in to_csv(export_table(listing, Filters(), identified=True))
    assert [each["image"] for each in export_objects(listing, identified=True)] == ["Case 1"]
    end_blinding(store, [number])
    assert listing.entry(number).name == "malignant/1.png"


@pytest.mark.parametrize("way", ["same file", "other settings", "same pixels", "a second time"])
def test_no_call_is_blind_once_the_answer_has_been_on_the_list(store, model, way):
    first = scored(store, model, 0.8, blind=way == "a second time")
    end_blinding(store, [first])
    assert Listing(store, "A").entry(first).probability == 0.8

    again = new_case(seed=1 if way == "same pixels" else 800_000)
    again = replace(again, settings=Settings(force=way == "other settings"))
    number = store.add(again, blind=True) or first
    store.finish(number, result_of(model, 0.8))
    store.delete({first} - {number})

    assert Listing(store, "A").entry(number).hidden
    add_call(store, number, "A", "BI-RADS 5", "", earlier=0)
    assert not Listing(store, "A").entry(number).calls[0].blind


def test_a_hidden_case_offers_the_calls_of_its_modality(store, model):
    for index, modality in enumerate(Modality, start=1):
        scored(store, model, index / 10, blind=True, result={"modality": modality})
    store.add(new_case(seed=1))
    kinds = [entry.assessment_kind for entry in Listing(store, "A").entries(Filters())]
    assert kinds == ["BI-RADS", "BI-RADS", "Diagnosis", None]
