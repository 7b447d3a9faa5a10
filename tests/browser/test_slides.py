"""A whole slide in Case review, as a pathologist uses it."""

import re

import pytest
from playwright.sync_api import expect

from breastfusion.datasets.phantom_slides import write_slide
from breastfusion.datasets.public import breakhis
from breastfusion.imaging.reading import read_scan
from breastfusion.locations import data_root
from tests.browser.test_case_review import upload


@pytest.fixture(scope="module")
def slide(real_data, tmp_path_factory):
    """Twelve fields in two pieces, on 17 × 13 mm of glass."""
    cases = [case for case in breakhis.read(real_data / "breakhis") if case.magnification == "100×"]
    fields = [f for f in (read_scan(c.image).display for c in cases[::25]) if f.shape[1] == 700]
    pieces = {
        (10240 + 1024 * (n % 3) + 15360 * (n // 6), 7680 + 768 * (n // 3)): field
        for n, field in enumerate(fields[:12])
    }
    return write_slide(tmp_path_factory.mktemp("slide") / "a.tif", (40960, 30720), pieces)


@pytest.mark.slow
def test_she_zooms_steps_through_the_regions_and_keeps_the_slide(page, app_url, slide):
    page.goto(app_url)
    tiles, maps = [], []
    page.on(
        "response",
        lambda r: (maps if "/map" in r.url else tiles).append(r) if "/slides/" in r.url else None,
    )
    upload(page, slide.read_bytes())
    pane, verdict = page.locator(".slide .pane"), page.get_by_role("region", name="Verdict")
    expect(pane).to_have_attribute("data-complete", "true")
    assert verdict.count() == 0 and pane.get_attribute("data-scored") != "12"
    expect(pane.locator(".scale-bar")).to_have_text(re.compile(r"^\d mm$"))
    expect(verdict).to_contain_text(
        re.compile("that this slide shows cancer.*never on a real slide")
    )
    expect(pane).to_have_attribute("data-scored", "12")
    assert maps and {each.headers["cache-control"] for each in tiles} == {"private, no-store"}
    expect(page.get_by_role("heading", name="Region 1:")).to_be_attached()
    expect(page.locator(".bf-segmentation")).to_contain_text(re.compile("Median diameter.*µm"))

    for _ in range(2):
        page.get_by_role("button", name="Next region").click()
    expect(page.get_by_role("heading", name="Region 2:")).to_be_attached()
    expect(page.get_by_role("combobox", name="Finding")).to_have_value(re.compile("Region 2"))
    expect(pane.locator(".scale-bar")).to_have_text(re.compile(r"^\d+ µm$"))
    expect(pane).to_have_attribute("data-complete", "true")
    page.get_by_role("button", name="40×").click()
    expect(pane).to_have_attribute("data-scale", re.compile(r"^1\.6[78]"))
    for name in ("Probability", "Regions"):
        (button := page.get_by_role("button", name=name, exact=True)).click()
        expect(button).to_have_attribute("aria-pressed", "false")
        button.click()

    # No two regions touch, so one of two neighbours is none.
    page.get_by_role("button", name="Whole slide").click()
    expect(pane.locator(".scale-bar")).to_contain_text("mm")
    box, scale = pane.bounding_box(), float(pane.get_attribute("data-scale"))
    opened = set()
    for x in (10752, 11776):
        page.mouse.click(
            box["x"] + box["width"] / 2 + scale * (x - 20480),
            box["y"] + box["height"] / 2 + scale * (8064 - 15360),
        )
        expect(pane).to_contain_text("This tile")
        share = re.search(r"This tile: (\d+%)", pane.inner_text())[1]
        expect(heading := page.get_by_role("heading", name=f": {share}")).to_be_attached()
        opened.add(heading.inner_text().partition(":")[0])
    assert "Your tile" in opened

    answer = verdict.locator("h2").inner_text()
    page.get_by_role("button", name="Add to worklist").click()
    expect(page).to_have_url(re.compile("case="))
    page.reload()
    expect(verdict.locator("h2")).to_have_text(answer)
    expect(pane).to_have_attribute("data-scored", "12")
    expect(pane).to_have_attribute("data-complete", "true")
    page.get_by_role("button", name="Open the patient").click()
    expect(page.get_by_text("from 1 of 1 slides")).to_be_attached()
    expect(page.locator(".pane[data-ready=true]")).to_be_visible()
    # The worklist has the slide now, so the copy of the upload goes. The session from before the
    # reload may still refer to it, and Streamlit keeps that for two minutes.
    for _ in range(400):
        if not (left := list((data_root() / "open-slides").glob("*/"))):
            break
        page.wait_for_timeout(500)
    assert left == []
    made_up = re.sub(r"/slides/[^/]+", "/slides/made-up", tiles[0].url)
    assert page.request.get(made_up).status == 404


def test_a_slide_is_shown_before_any_model_has_loaded(page, cold_server, slide, tmp_path):
    bare = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "BREASTFUSION_WEIGHTS": ""}
    with cold_server(STREAMLIT_SERVER_BASE_URL_PATH="tools/review", **bare) as address:
        page.goto(address)
        upload(page, slide.read_bytes())
        pane = page.locator(".slide .pane")
        expect(pane).to_have_attribute("data-complete", "true")
        page.get_by_role("button", name="20×").click()
        expect(pane.locator(".scale-bar")).to_have_text("50 µm")
        page.keyboard.press("0")
        expect(pane.locator(".scale-bar")).to_have_text("2 mm")
        expect(pane).to_have_attribute("data-complete", "true")
