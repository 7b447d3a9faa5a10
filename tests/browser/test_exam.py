"""The Exam page, as a reader uses it."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.region import Box
from breastfusion.imaging.writing import png_bytes


def settled(page, panes):
    expect(page.locator(".pane[data-ready=true][data-busy=false]")).to_have_count(panes)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def on_screen(pane, x, y):
    left, top, across, down = json.loads(pane.get_attribute("data-view"))
    box = pane.bounding_box()
    return box["x"] + left + across * x, box["y"] + top + down * y


def test_a_view_stored_the_other_way_round_hangs_zooms_and_is_edited_in_place(page, app_url):
    # Its chest wall is on the left, as a right breast's is on some films.
    picture = PHANTOMS[2].draw()[0]
    width, content = picture.shape[1], png_bytes(picture)
    page.goto(f"{app_url}/exam")
    page.locator(".st-key-views input[type=file]").set_input_files(
        [
            {"name": name, "mimeType": "image/png", "buffer": content}
            for name in ("mlo_left.png", "R MLO.png", "LCC.png")
        ]
    )
    settled(page, 3)
    right, left = (page.get_by_role("group", name=f"{side} MLO") for side in ("Right", "Left"))
    if (force := page.locator(".st-key-breast-R").get_by_text("Analyse anyway")).count():
        force.click()
        expect(right).to_contain_text("forced")
        settled(page, 3)
    expect(right).to_contain_text("Mirrored")
    expect(left).not_to_contain_text("Mirrored")
    gap = page.get_by_text("Right CC is missing").bounding_box()
    assert gap["x"] == right.bounding_box()["x"] and gap["y"] < right.bounding_box()["y"]
    middle, beside = on_screen(right, width, 0), on_screen(left, 0, 0)
    assert middle == pytest.approx(beside, abs=3.5)

    page.mouse.move(*on_screen(right, 400, 750))
    page.mouse.wheel(0, -200)
    page.get_by_role("button", name="Box", exact=True).click()
    (x, y), mirrored = on_screen(right, width - 100, 800), on_screen(left, 100, 800)
    assert on_screen(right, width, 0)[0] > middle[0] + 10
    assert mirrored == pytest.approx((middle[0] + beside[0] - x, y), abs=2)

    # The mask is in stored pixels, so the stroke has to be flipped back.
    page.mouse.move(*on_screen(right, width - 560, 640))
    page.mouse.down()
    page.mouse.move(*on_screen(right, width - 460, 740), steps=3)
    page.mouse.up()
    expect(right).to_have_attribute("data-busy", "false")
    settled(page, 3)
    expect(page.get_by_role("heading", name="Right MLO, mass")).to_be_attached()
    expect(right).to_have_class("pane active")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download this view's mask").click()
    mask = np.array(Image.open(download.value.path())) > 0
    assert mask[Box(460, 640, 560, 740).slices].mean() > 0.1
