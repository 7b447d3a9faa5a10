import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.testing.v1 import AppTest

from breastfusion.analysis.analyzer import Analyzer
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.warming import WARM_UP
from breastfusion.datasets.phantoms import PHANTOMS, SAMPLES
from breastfusion.imaging.scan import Spacing
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.result import Result, Status
from breastfusion.worklist.calls import add_call, end_blinding
from breastfusion.worklist.cases import NewCase, Settings
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker, analyse_waiting
from pages.components import unsaved
from tests.stored_cases import model_in, new_case, picture, result_of, scored

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    # Each test analyses what it needs, and leaves no thread behind.
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    monkeypatch.setattr(WorklistWorker, "wake", lambda _: None)


def tab(*, case=None, page=None):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
    if case:
        app.query_params["case"] = str(case)
    app.session_state["worklist-tab"] = "Cases"
    app.run()
    return app.switch_page(page).run() if page else app


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def words(app):
    assert not app.exception
    pieces = (each.proto.body for each in app.get("html"))
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(pieces)).split())


def call(app, assessment, note=""):
    labelled(app.selectbox, "Your call").select(assessment)
    labelled(app.text_area, "Note").input(note)
    next(button for button in app.button if "my call" in button.label).click().run()


def test_a_case_is_stored_only_on_request_and_opens_as_it_was_left(monkeypatch):
    app = tab()
    labelled(app.button, PHANTOMS[0].name).click().run()
    labelled(app.file_uploader, "Your outlines").upload("m", png_bytes(PHANTOMS[0].draw()[1])).run()
    labelled(app.number_input, "Pixel width").set_value(0.1).run()
    app.session_state["case"]._shown.edit(
        Edit(Action.OUTLINE, ((20, 20), (70, 20), (70, 60), (20, 60)))
    )
    assert not store_folder().exists()
    labelled(app.button, "Add to worklist").click().run()
    verdict = re.compile(r"this lesion .* Size [\d.]+ × [\d.]+ mm .* At hospitals")
    before = verdict.search(words(app))[0]

    monkeypatch.setattr(Analyzer, "analyze", lambda *_, **__: pytest.fail("analysed again"))
    again = tab(case=1)
    assert verdict.search(words(again))[0] == before
    assert "synthetic" in before
    assert len(labelled(again.selectbox, "Finding").options) == 2
    assert labelled(again.number_input, "Pixel width").value == 0.1

    shutil.rmtree(store_folder() / "models")
    assert re.search("estimated probability .* without the model that gave", words(tab(case=1)))


def test_a_call_from_a_second_tab_is_refused_and_its_note_is_kept(tmp_path):
    store = Store(store_folder())
    number = scored(store, model_in(tmp_path / "model"), 0.9, blind=True)
    app = tab(case=number)
    call(app, "BI-RADS 2")
    assert "Type your name first" in words(app)
    assert "estimated probability" not in words(app)

    labelled(app.text_input, "Your name").input("A").run()
    add_call(store, number, "A", "BI-RADS 3", "", earlier=0)
    call(app, "BI-RADS 5", "<i>spiculated")
    assert "in another tab" in words(app)
    assert labelled(app.text_area, "Note").value == "<i>spiculated"
    labelled(app.button, "Revise my call").click().run()
    assert re.search("BI-RADS 3 · blind .* BI-RADS 5 .* &lt;i&gt;spiculated", words(app))

    store.delete([number])
    assert "may have been deleted" in words(app.run())


def test_files_are_added_listed_and_a_bad_one_says_why():
    app = tab(page="pages/worklist.py")
    files = [("bad.png", b"no image", "image/png"), ("<b>x_mask.png", picture(), "image/png")]
    labelled(app.file_uploader, "Images").set_value(files).run()
    labelled(app.button, "Add to worklist").click().run()
    assert "Added 1 case. Left out: 1. &lt;b&gt;x_mask.png: This mask" in words(app)
    assert list(app.dataframe[0].value["Status"]) == ["Waiting"]
    analyse_waiting(Store(store_folder()))
    [row] = app.run().dataframe[0].value.to_dict("records")
    assert (row["File"], row["Status"]) == ("bad.png", "Failed")

    opened = tab(case=1)
    assert row["Reason"] in words(opened).replace("&#x27;", "'")
    labelled(opened.button, "Close").click().run()
    assert labelled(opened.button, PHANTOMS[0].name)


def test_stepping_follows_the_filtered_list_and_skips_what_was_deleted(tmp_path):
    store, model = Store(store_folder()), model_in(tmp_path / "model")
    for probability in (0.75, 0.1, 0.95, 0.85):
        scored(store, model, probability)
    app = tab(page="pages/worklist.py")
    labelled(app.multiselect, "Suspicion").select("higher").run()
    assert list(app.dataframe[0].value["Probability"]) == [95, 85, 75]
    labelled(app.button, "Start reading").click().run()
    assert "1 of 3 in the list" in words(app)
    store.delete([4])
    app.switch_page("pages/case_review.py").run()
    labelled(app.button, "Next").click().run()
    assert re.search("75% estimated probability.*2 of 2 in the list", words(app))
    assert Listing(store, None).count(Filters()) == 3


def test_a_refused_case_can_be_forced_and_a_copy_leaves_it_alone(monkeypatch, tmp_path):
    store, forced = Store(store_folder()), result_of(model_in(tmp_path / "model"), 0.9)

    def analyse(analyzer):
        scan, request = analyzer.scan, analyzer.request
        return forced if request.force else Result("", Status.REFUSED, "Unfamiliar.", scan=scan)

    monkeypatch.setattr(Analyzer, "analyze", analyse)
    app = tab(case=store.add(new_case()))
    assert "Analysing" in words(app)
    analyse_waiting(store)
    labelled(app.run().button, "Analyse anyway").click().run()
    analyse_waiting(store)
    assert "90% estimated probability" in words(app.run())
    labelled(app.selectbox, "By pathology").select("benign").run()

    labelled(app.button, "Open a copy").click().run()
    assert "Unfamiliar." in words(app)
    [entry] = Listing(store, None).entries(Filters())
    assert (entry.probability, entry.truth) == (0.9, "benign")


def test_a_blind_cases_name_and_truth_stay_off_the_list_while_she_may_revise(tmp_path):
    store, model = Store(store_folder()), model_in(tmp_path / "model")
    number = scored(store, model, 0.9, blind=True, name="cancer.png", truth="malignant")
    add_call(store, number, "A", "BI-RADS 3", "", earlier=0)
    app = tab(page="pages/worklist.py")
    labelled(app.text_input, "Your name").input("A").run()
    shown = ["File", "Probability", "Truth"]
    assert app.dataframe[0].value[shown].fillna("").to_numpy().tolist() == [["", 90, ""]]
    end_blinding(store, [number])
    assert list(app.run().dataframe[0].value.loc[0, shown]) == ["cancer.png", 90, "Malignant"]


def test_a_newer_store_gets_its_sentence():
    Store(store_folder())
    with closing(sqlite3.connect(store_folder() / "cases.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "saved by a newer BreastFusion" in words(tab(page="pages/worklist.py"))


def test_a_copy_of_a_blind_case_tells_nothing_and_goes_back_to_that_case():
    store, content = Store(store_folder()), png_bytes(PHANTOMS[0].draw()[0])
    new = NewCase(name="cancer.png", image=content, truth="malignant")
    number = store.add(replace(new, settings=Settings(force=True)), blind=True)
    analyse_waiting(store)
    app = tab(case=number)
    labelled(app.text_input, "Your name").input("A").run()
    call(app, "BI-RADS 3")
    assert not any(box.label.startswith("By pathology") for box in app.selectbox)

    labelled(app.button, "Open a copy").click().run()
    assert app.session_state["case"].label == "Case 1"
    assert "The data set" not in words(app)
    labelled(app.button, "Add to worklist").click().run()
    assert [entry.hidden for entry in Listing(store, "B").entries(Filters())] == [True]

    labelled(app.button, "Make it final").click().run()
    assert labelled(app.selectbox, "By pathology").value == "malignant"
    assert not any("my call" in button.label for button in app.button)


def test_a_cleared_scale_is_the_files_again(tmp_path):
    store = Store(store_folder())
    number = scored(store, model_in(tmp_path / "model"), 0.9)
    store.save_scale(number, 0, (Spacing(0.2, 0.1, "typed in"),))
    app = tab(case=number)
    assert [labelled(app.number_input, f"Pixel {s}").value for s in ("w", "h")] == [0.1, 0.2]

    for side in ("width", "height"):
        labelled(app.number_input, f"Pixel {side}").set_value(None).run()
    assert store.record(number).scan().spacings == ()


def test_the_receipt_names_conflicting_labels_and_ignored_columns():
    app = tab(page="pages/worklist.py")
    table = b"image,label,lable\na.png,benign,\nb.png,malignant,"
    files = {"a.png": picture(), "b.png": picture(), "cases.csv": table}
    labelled(app.file_uploader, "Images").set_value([(n, c, "") for n, c in files.items()]).run()
    for _ in range(2):
        labelled(app.button, "Add to worklist").click().run()

    assert re.search("Two different labels came with the image of case 1.*lable", words(app))
    assert list(app.dataframe[0].value["Truth"]) == ["Two labels"]


def test_storing_a_whole_breast_score_neither_drops_her_outline_nor_makes_the_breast_one():
    app = tab()
    labelled(app.button, SAMPLES[2].name).click().run()
    case = app.session_state["case"]
    case._shown.edit(Edit(Action.BOX, ((240, 400), (340, 500))))
    labelled(app.selectbox, "Model").select("screening-ensemble").run()

    labelled(app.button, "Add to worklist").click().run()
    labelled(app.button, "Open a copy").click().run()

    assert case in unsaved._held
    assert not app.session_state["case"].edited


@pytest.mark.parametrize("typed", [False, True], ids=["upload", "path"])
def test_a_second_click_while_cases_are_added_leaves_the_first_ones_receipt(
    monkeypatch, tmp_path, typed
):
    add = Store.add

    def clicked_meanwhile(store, *case, **options):
        get_script_run_ctx().script_requests.request_stop()
        return add(store, *case, **options)

    app = tab(page="pages/worklist.py")
    if typed:
        (tmp_path / "benign").mkdir()
        (tmp_path / "benign/a.png").write_bytes(picture())
        labelled(app.text_input, "Or a folder").input(str(tmp_path / "benign"))
    else:
        labelled(app.file_uploader, "Images").set_value([("a.png", picture(), "")]).run()
    button = labelled(app.button, "Add to worklist")
    with monkeypatch.context() as first_click:
        first_click.setattr(Store, "add", clicked_meanwhile)
        button.click().run()
    button.click().run()

    assert re.search(r"Added 1 case\.(?! Already)", words(app))
    assert labelled(app.text_input, "Or a folder").value == ""
