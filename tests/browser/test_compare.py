import csv
import io
import json
import shutil

import pytest
from playwright.sync_api import expect

from breastfusion.cards import remember_model, shipped_models
from breastfusion.locations import data_root
from tests.browser.test_viewer import drag, on_screen

# Copies of one model, since loading five different ones would take a minute.
MINE = ("mine", "mine 2", "mine 3", "=mine (4)")


@pytest.fixture(autouse=True)
def own_models(tmp_path):
    # The shared server would also offer those that other tests have trained.
    shutil.rmtree(data_root() / "trained-models", ignore_errors=True)
    folders = [shutil.copytree(shipped_models()["ultrasound"], tmp_path / n) for n in MINE]
    for folder in folders:
        remember_model(folder)
    yield
    for folder in folders:
        shutil.rmtree(folder)


def views(page):
    return {pane.get_attribute("data-view") for pane in page.locator(".pane").all()}


def test_five_models_share_one_screen_one_crop_and_one_zoom(page, app_url, phantom_files, tmp_path):
    image, mask = phantom_files["ultrasound"]
    (tmp_path / "view.png").write_text("Not an image")
    fetched = []
    page.on("request", lambda request: request.url.endswith(".gz") and fetched.append(request))
    page.goto(f"{app_url}/compare")
    page.get_by_role("combobox", name="Kind of image").click()
    page.get_by_role("option", name="Ultrasound").click()
    page.get_by_role("button", name="Remove HyFusion-X (ultrasound)").click()
    expect(page.get_by_text("HyFusion-X (ultrasound)")).to_have_count(0)
    files = [image, mask, tmp_path / "view.png"]
    page.locator(".st-key-compared-images input").set_input_files(files)
    expect(page.get_by_role("cell", name="failed").last).to_be_visible()

    panes, cards = page.locator(".pane[data-ready=true]"), page.locator(".bf-compared section")
    expect(panes).to_have_count(5)
    expect(cards.last).to_contain_text("For this lesion")
    for part in (*panes.all(), *cards.all()):
        expect(part).to_be_in_viewport(ratio=1)
    assert len(fetched) == 1
    # The mass is about 184 pixels wide, of the image's 580.
    [fitted] = views(page)
    assert 184 * json.loads(fitted)[2] > panes.first.bounding_box()["width"] / 2
    centre = on_screen(panes.nth(1), 280, 175)
    page.mouse.move(*centre)
    page.mouse.wheel(0, -200)
    drag(page, centre, (centre[0] + 30, centre[1]))
    [moved] = views(page)
    assert moved != fitted
    drag(page, centre, (centre[0] + 30, centre[1]), button="right")
    assert len(set(page.locator(".readout").all_text_contents())) == 1

    page.get_by_role("radio", name="Whole image").click()
    expect(cards.last).to_contain_text("For lesion 1")
    expect(panes.last).not_to_have_attribute("data-view", moved)
    page.mouse.click(*on_screen(panes.last, 280, 175))
    expect(cards.last).to_contain_text("For this lesion")
    expect(panes.last).to_have_attribute("data-view", fitted)

    page.get_by_role("button", name="Download", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Table of all images").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert len(rows) == 2 * 5 + 5
    assert "'=mine (4)" in {row["model"] for row in rows}

    page.reload()
    expect(panes).to_have_count(5)
    page.get_by_role("button", name="Remove all images").click()
    expect(page.get_by_text("Add one or more images")).to_be_visible()
    expect(page.get_by_role("button", name="Remove mine 2")).to_be_visible()
    expect(page.get_by_role("button", name="Continue")).to_have_count(0)
