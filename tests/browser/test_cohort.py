"""The Cohort page, as a researcher with an Excel table uses it."""

import io
import json
import os
import re
import zipfile
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from tests.browser.test_patient import choose, click, idle
from tests.own_cohorts import real_study

NAME = "Köln <b>2026</b> *a*"


def look(page, name):
    idle(page)
    assert not page.get_by_test_id("stException").all_inner_texts()
    if folder := os.environ.get("BREASTFUSION_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/cohort-{name}.png")


def step(page, name):
    page.get_by_role("tab", name=name).click()
    idle(page)


def finished(page):
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=600_000)
    idle(page)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_bytes()


def create(page, address):
    page.goto(f"{address}/cohort")
    page.get_by_label("Name of the new cohort").fill(NAME)
    click(page, "Create")
    expect(page.get_by_role("heading", name=NAME)).to_be_visible()


def checked(page, images):
    expect(page.get_by_text(f"{images}, of which {images} are included")).to_be_visible()
    idle(page)


def test_from_uploads_to_a_zip_for_a_paper(page, app_url, real_data, tmp_path):
    study = real_study(real_data, tmp_path / "study", 6)
    create(page, app_url)
    look(page, "empty")
    page.locator(".st-key-cohort-files input[type=file]").set_input_files(
        list(study.parent.iterdir())
    )
    checked(page, 13)
    expect(page.get_by_text('The column "Befund" was taken for the labels.')).to_be_visible()
    look(page, "cases")

    # She leaves the third image out, in the grid.
    grid = page.locator(".st-key-cohort-grid canvas").first
    grid.scroll_into_view_if_needed()
    box = grid.bounding_box()
    page.mouse.click(box["x"] + 30, box["y"] + 35 * 3.5)
    for key in *["ArrowRight"] * 3, "Enter":
        page.wait_for_timeout(150)
        page.keyboard.press(key)
    expect(page.get_by_text("13, of which 12 are included")).to_be_visible()
    look(page, "grid")
    click(page, "Undo the corrections")
    checked(page, 13)

    step(page, "Validate")
    click(page, "Validate", exact=True)
    expect(page.get_by_role("heading", name="Discrimination")).to_be_visible()
    page.reload()
    expect(
        page.get_by_text("12 images are included. Left out: in the model's training data (1)")
    ).to_be_visible()
    look(page, "validate")
    for view in "Calibration and net benefit", "Outlines", "Subgroups", "Left out", "Worst errors":
        page.get_by_role("radio", name=view).click()
        look(page, view)

    step(page, "Radiomics")
    click(page, "Measure")
    expect(page.get_by_text("1,311 features of 13 outlines, in millimetres.")).to_be_visible()
    look(page, "radiomics")
    assert len(pd.read_csv(io.BytesIO(downloaded(page, "Table (CSV)")))) == 13

    step(page, "Export")
    look(page, "export")
    archive = zipfile.ZipFile(io.BytesIO(downloaded(page, "ZIP for a paper")))
    rows = pd.read_csv(archive.open("predictions.csv")).dropna(subset="probability")
    auc = roc_auc_score(rows.label == "malignant", rows.probability)
    assert json.loads(archive.read("metrics.json"))["models"]["ultrasound"]["auc"] == pytest.approx(
        auc
    )
    assert b"700101" in downloaded(page, "Predictions, with names")
    step(page, "Validate")
    page.get_by_role("radio", name="Results").click()
    expect(page.get_by_role("cell", name=f"{auc:.3f}").first).to_be_visible()

    page.get_by_role("radio", name="Worst errors").click()
    click(page, "Review", exact=True)
    expect(page.locator(".bf-verdict")).to_be_visible()


@pytest.mark.slow
def test_long_steps_are_cancelled_resumed_and_outlast_a_restart(
    page, cold_server, real_data, tmp_path
):
    study = real_study(real_data, tmp_path / "study", 12)
    home = {"BREASTFUSION_HOME": str(tmp_path / "home")}
    with cold_server(**home) as address:
        create(page, address)
        page.get_by_label("Or the path of a table or folder").fill(str(study))
        page.keyboard.press("Enter")
        checked(page, 25)
        step(page, "Validate")
        click(page, "Validate", exact=True)
        expect(
            page.get_by_text(re.compile(r"Scoring with Default \(ultrasound\), \d+ of 25"))
        ).to_be_visible()
        look(page, "progress")
        page.goto("about:blank")

    with cold_server(port=urlsplit(address).port, **home):
        page.goto(f"{address}/cohort?step=Validate")
        expect(page.get_by_role("heading", name="Discrimination")).to_be_visible()

        step(page, "Recalibrate")
        expect(page.get_by_text("Too few cancers to set a threshold")).to_be_visible()
        look(page, "recalibrate")
        for _ in range(5):
            page.get_by_role("slider").press("ArrowLeft")
        expect(
            page.get_by_text("Too few cancers to be sure of a sensitivity of 90%")
        ).to_be_visible()
        page.get_by_text("How many patients does it take?").click()
        expect(page.get_by_role("cell", name="Shenzhen")).to_be_visible()
        page.get_by_label("Name of your site's model").fill("our site")
        click(page, "Save the model")
        expect(page.get_by_role("button", name="Compare it with the original")).to_be_visible()
        look(page, "recalibrated")

        step(page, "Train")
        choose(page, "Recipe", "HyFusion-X")
        page.get_by_text("Settings").click()
        look(page, "train")
        choose(page, "Recipe", "default")
        page.get_by_label("Name of the new model").fill("mine")
        click(page, "Train", exact=True)
        click(page, "Cancel")
        expect(page.get_by_text("Training mine has stopped. It was cancelled.")).to_be_visible()
        click(page, "Resume")
        expect(page.get_by_text(re.compile(r"Measuring, \d+ of 25"))).to_be_visible()
        finished(page)
        look(page, "trained")
        click(page, "Compare it with the default model")
        expect(page.get_by_role("heading", name="Paired tests")).to_be_visible()
        expect(page.get_by_text("mine was trained on 25 of these images")).to_be_visible()
        look(page, "compare")

        page.get_by_text("Rename or delete").click()
        page.wait_for_timeout(1000)
        page.get_by_text("I want to delete it").click()
        idle(page)
        click(page, "Delete the cohort")
        expect(page.get_by_text("Bring your own labelled images.")).to_be_visible()
    assert study.exists() and (tmp_path / "home/models/mine/card.json").exists()
    left = (path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())
    assert not any(b"us11.png" in each for each in left)
