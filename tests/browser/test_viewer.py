"""The viewer by itself, with no server and no model."""

import base64
import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from breastfusion.analysis.illustrations import HEAT_RAMP
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan, Spacing, Tags
from pages.components.viewer.component import SCRIPT, STYLE, Pane, pane_data
from pages.components.viewer.pixels import packed_pixels
from tests.imaging.windows import with_window

FORMS = Path(__file__).parents[1] / "imaging/forms"
RAMP = np.tile(np.linspace(0, 1, 300, dtype=np.float32), (400, 1))
PLAIN = Scan(RAMP, 4095 * RAMP)

_MOUNT = """async ([script, data]) => {
  const file = new Blob([script], {type: "text/javascript"});
  window.component ??= await import(URL.createObjectURL(file));
  window.cleanUp = component.default({parentElement: document.body, data});
}"""


def show(page, *panes, linked=False, made=0):
    data = [pane_data(pane, place="") for pane in panes]
    for each, pane in zip(data, panes, strict=True):
        each["image"]["url"] = (
            "data:;base64," + base64.b64encode(packed_pixels(pane.scan).packed).decode()
        )
    page.add_style_tag(content=STYLE)
    viewer = {"columns": len(panes), "linked": linked, "height": "700px", "received": 0}
    page.evaluate(
        _MOUNT, [SCRIPT, viewer | {"made": made, "panes": data, "ramp": HEAT_RAMP.tolist()}]
    )
    expect(page.locator(".pane[data-ready=true]")).to_have_count(len(panes))
    return page.locator(".pane").all()


def on_screen(pane, x, y):
    left, top, across, down = json.loads(pane.get_attribute("data-view"))
    box = pane.bounding_box()
    return box["x"] + left + across * x, box["y"] + top + down * y


def drag(page, start, end, *, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=3)
    page.mouse.up(button=button)


def displayed(page, pane, shape):
    """The canvas under the image, at one screen pixel to a source pixel."""
    page.get_by_role("button", name="1:1").click()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    address = pane.locator("canvas").first.evaluate("(canvas) => canvas.toDataURL()")
    canvas = np.array(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))
    x, y = map(round, json.loads(pane.get_attribute("data-view"))[:2])
    return canvas[y : y + shape[0], x : x + shape[1], 0].astype(int)


def test_every_form_and_preset_looks_as_the_library_displays_it(page):
    with (FORMS / "forms.csv").open() as table:
        names = [row[0] for row in csv.reader(table)][1:]
    presets = 0
    for name in names:
        scan = read_scan(FORMS / name)
        [pane] = show(page, Pane(id=name, scan=scan, label=name, spacings=()))
        red = np.atleast_3d(scan.display)[..., 0]
        assert np.abs(displayed(page, pane, scan.shape) - red).max() <= 1, name
        for window in scan.windows[1:]:
            page.get_by_label("Window preset").select_option(label=window.name)
            expected = with_window(scan, window).display
            assert np.abs(displayed(page, pane, scan.shape) - expected).max() <= 1, window.name
            presets += 1
    assert presets


def test_a_narrow_window_shows_steps_that_eight_bits_would_lose(page):
    values = np.full((100, 200), 30_000, np.float32)
    values[:, 100:] += 40
    values[0, :2] = 0, 60_000
    [pane] = show(page, Pane(id="a", scan=Scan(values / 60_000, values), label="a"))
    assert np.ptp(displayed(page, pane, values.shape)[50]) <= 1
    drag(page, (1300, 300), (100, 300), button="right")
    narrow = displayed(page, pane, values.shape)[50]
    assert narrow[150] - narrow[50] > 15
    page.get_by_role("button", name="Invert").click()
    assert np.abs(displayed(page, pane, values.shape)[50] + narrow - 255).max() <= 1


@pytest.mark.parametrize(
    ("spacings", "length", "unit"),
    [
        ((), 223.6, "px"),
        ((Spacing(0.15, 0.4, "pixel spacing"),), 50, "mm"),
        ((Spacing(0.1, 0.1, "ultrasound region", Box(0, 0, 300, 200)),), 223.6, "px"),
    ],
)
def test_the_ruler_gives_millimetres_only_where_a_scale_holds(page, spacings, length, unit):
    [pane] = show(page, Pane(id="a", scan=PLAIN, label="a", spacings=spacings))
    page.get_by_role("button", name="Ruler").click()
    drag(page, on_screen(pane, 50, 100), on_screen(pane, 150, 300))
    number, shown = pane.locator(".measured").inner_text().split()
    assert (float(number), shown) == (pytest.approx(length, rel=0.01), unit)


def test_back_to_back_views_zoom_and_pan_as_mirror_images(page):
    right, left = show(
        page,
        Pane(
            id="r",
            scan=replace(PLAIN, tags=Tags(laterality="R", view="CC")),
            label="<b>",
            align="right",
        ),
        Pane(id="l", scan=PLAIN, label="l", align="left"),
        linked=True,
    )
    assert right.locator(".corner").inner_text().split("\n") == ["<b>", "Right CC"]
    middle = (on_screen(right, 300, 0)[0] + on_screen(left, 0, 0)[0]) / 2
    start = on_screen(right, 200, 100)
    page.mouse.move(*start)
    page.mouse.wheel(0, -200)
    drag(page, start, (start[0] - 60, start[1] + 30))
    (x, y), mirrored = on_screen(right, 200, 100), on_screen(left, 100, 100)
    assert (x, y) == pytest.approx((start[0] - 60, start[1] + 30), abs=1.5)
    assert mirrored == pytest.approx((2 * middle - x, y), abs=1.5)

    page.get_by_role("button", name="Sync").click()
    page.get_by_role("button", name="Fit").click()
    assert on_screen(left, 100, 100) == mirrored
    assert on_screen(right, 200, 100) == start


def test_an_overtaken_update_and_its_clean_up_leave_the_newer_one_on_show(page):
    show(page, Pane(id="a", scan=PLAIN, label="Newer"), made=2)
    [pane] = show(page, Pane(id="a", scan=PLAIN, label="Older"), made=1)
    page.evaluate("cleanUp()")
    assert pane.get_attribute("aria-label") == "Newer"
    unmount = "(body) => { body.remove(); cleanUp(); return body.querySelector('.pane') }"
    assert page.locator("body").evaluate(unmount) is None
