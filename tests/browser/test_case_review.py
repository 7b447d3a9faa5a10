"""The Case review page, as a reader uses it."""

import io
import json
import os
import re
import time
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

from breastfusion.datasets.phantoms import PHANTOMS, SAMPLES
from breastfusion.imaging.writing import png_bytes
from tests.planted import FILE_NAME, files_with_signs, planted, signs_in

BREAST = "breast-lesions-usg/BrEaST-Lesions_USG-images_and_masks"


def ct_slice():
    dataset = pydicom.dcmread(Path(__file__).parents[1] / "imaging/forms/monochrome1.dcm")
    dataset.Modality = "CT"
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


def upload(page, content, *, name="image", to="image"):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator(f".st-key-{to} input[type=file]").set_input_files(file)


def settled(page):
    """The pane, once the analysis has caught up with the reader."""
    pane = page.locator(".pane[data-ready=true][data-busy=false]")
    expect(pane).to_be_visible()
    expect(page.locator(".bf-segmentation")).to_be_attached()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    return pane


def draw(page, tool, *points):
    left, top, across, down = json.loads(settled(page).get_attribute("data-view"))
    # The click may scroll the page, so the pane is measured after it.
    page.get_by_role("button", name=tool, exact=True).click()
    box = page.locator(".pane").bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + left + across * x, box["y"] + top + down * y)
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def downloaded_mask(page):
    settled(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the mask").click()
    return np.array(Image.open(download.value.path())) > 0


@pytest.mark.parametrize(
    ("modality", "path", "lesion", "anatomy"),
    [
        ("ultrasound", f"{BREAST}/case001.jpg", [(200, 60), (380, 260)], "Scan area"),
        ("mammogram", "mini-mias/mdb028.jpg", [(270, 640), (410, 780)], "Percent density"),
        ("histology", "breakhis/images/SOB_M_LC-14-15570-100-022.jpg", None, "Pleomorphism"),
    ],
)
def test_a_real_image_gets_all_six_parts(page, app_url, real_data, modality, path, lesion, anatomy):
    page.goto(app_url)
    upload(page, (real_data / path).read_bytes(), name="Müller <i>1.final")
    verdict = page.get_by_role("region", name="Verdict")
    # The server's first analysis also exports its networks.
    expect(verdict).to_contain_text(modality, timeout=240_000)
    if "No finding marked" in verdict.inner_text():
        draw(page, "Box", *lesion)

    expect(verdict).to_contain_text(re.compile(r"\d%.*probability.*sensitivity.*specificity"))
    pane = settled(page)
    expect(pane).to_contain_text("Müller <i>1.final")
    for part in (pane, verdict):
        expect(part).to_be_in_viewport(ratio=0.99)
    if modality == "mammogram":
        expect(verdict).to_contain_text(re.compile("Mass 1 alone.*not calcifications"))
    # Tissue is read, cropped and resized. A lesion's brightness is normalised too.
    assert page.locator(".bf-steps img").count() >= (3 if modality == "histology" else 4)
    expect(page.locator(".bf-segmentation")).to_contain_text(anatomy)
    expect(page.get_by_role("img", name="Grad-CAM", exact=True)).to_be_visible()
    expect(page.locator(".bf-contributions .bf-spread")).to_have_count(6)
    expect(page.locator(".bf-members")).to_contain_text(
        re.compile("Radiomics.*Deep.*Fusion.*Ensemble")
    )
    page.get_by_text(re.compile(r"All 1,\d{3} values")).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download all as CSV").first.click()
    assert len(download.value.path().read_text().splitlines()) > 1000


def test_the_analysis_follows_each_edit_and_the_zoom_outlasts_it(page, app_url):
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.goto(app_url)
    page.get_by_role("button", name=PHANTOMS[0].name).click()
    settled(page)
    first = np.zeros_like(PHANTOMS[0].draw()[1])
    first[100:160, 100:160] = True
    upload(page, png_bytes(first), to="masks")
    verdict = page.get_by_role("region", name="Verdict")
    expect(verdict).to_contain_text("85 × 85 px")

    fitted = settled(page).get_attribute("data-view")
    settled(page).press("+")
    zoomed = settled(page).get_attribute("data-view")
    assert json.loads(zoomed)[2] == pytest.approx(1.25 * json.loads(fitted)[2])

    draw(page, "Draw", (250, 200), (350, 200), (350, 280), (250, 280))
    drawn = downloaded_mask(page)
    assert (drawn & ~first).sum() == pytest.approx(100 * 80, rel=0.05)
    draw(page, "Add", (340, 200), (400, 200), (400, 280), (340, 280))
    draw(page, "Cut", (240, 240), (410, 240), (410, 290), (240, 290))
    edited = downloaded_mask(page)
    assert (edited & ~first).sum() == pytest.approx(150 * 40, rel=0.06)
    expect(verdict).to_contain_text(re.compile(r"15\d × \d+ px"))
    assert np.array_equal(edited[:180], first[:180])

    draw(page, "Move", (130, 130))
    expect(verdict).to_contain_text("85 × 85 px")
    draw(page, "Box", (300, 90), (380, 170))
    assert downloaded_mask(page)[88:172, 298:382].any()
    for _ in range(3):
        page.get_by_role("button", name="Undo").click()
    assert np.array_equal(downloaded_mask(page), drawn)
    page.get_by_role("button", name="Reset").click()
    assert np.array_equal(downloaded_mask(page), first)

    assert settled(page).get_attribute("data-view") == zoomed
    assert sum(each.ok and each.url.endswith(".gz") for each in responses) == 1


def test_a_bad_file_gets_a_sentence_and_the_page_stays_usable(page, app_url):
    page.goto(app_url)
    upload(page, png_bytes(PHANTOMS[0].draw()[0])[:2000], name="half.png")
    expect(page.get_by_role("alert")).to_contain_text("cut short")
    upload(page, ct_slice())
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Not analysed")
    expect(page.locator(".pane[data-ready=true]")).to_be_visible()
    expect(page.get_by_role("button", name="Analyse anyway")).to_be_visible()


def test_a_direct_link_to_a_cold_server_has_the_navigation(page, cold_server, tmp_path):
    with cold_server(HF_HOME=str(tmp_path), HF_HUB_OFFLINE="1", BREASTFUSION_WEIGHTS="") as address:
        page.goto(f"{address}/models")
        expect(page.get_by_role("heading", name="Models", exact=True)).to_be_visible()
        expect(page.get_by_text("Research software, not a medical device.")).to_be_visible()
        page.get_by_test_id("stHeader").get_by_role("link", name="Case review").click()

        # This server has neither weights nor a network.
        expect(page.get_by_text("Images cannot be analysed until")).to_be_visible()
        page.get_by_role("button", name=PHANTOMS[0].name).click()
        expect(page.get_by_role("alert")).to_contain_text("Connect to the internet once")
        assert not re.search("http|BREASTFUSION_|facebook", page.get_by_role("alert").inner_text())
        expect(page.locator(".pane[data-ready=true]")).to_be_visible()


def test_an_upload_reaches_no_disk_no_network_and_no_other_visitor(
    page, browser, app_url, server_folder, real_data
):
    # The clock that stamps files is coarse.
    began, content, fetched = time.time() - 1, planted(real_data), []
    name = f"![a](pixel.png) <img src=pixel.png> {FILE_NAME}"
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(app_url)
    upload(page, content[:-5000], name=name)
    expect(page.get_by_role("alert")).to_be_visible()
    assert signs_in(page.get_by_role("alert").inner_text().encode()) == set()
    upload(page, content, name=name)
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("ultrasound")
    if "No finding marked" in page.get_by_role("region", name="Verdict").inner_text():
        draw(page, "Box", (200, 60), (380, 260))
    expect(settled(page)).to_contain_text(name)
    page.get_by_text(re.compile(r"All 1,\d{3} values")).click()
    for button in ("Download the mask", "Download all as CSV", "PDF report"):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        file = download.value
        assert signs_in(f"{file.url} {file.suggested_filename}".encode()) == set()
        assert signs_in(file.path().read_bytes()) == set()

    with browser.new_context() as context:
        other, heard = context.new_page(), []
        other.on("websocket", lambda link: link.on("framereceived", lambda f: heard.append(f)))
        other.goto(page.url, timeout=0)
        expect(other.get_by_role("button", name=SAMPLES[-1].name)).to_be_visible()
        assert b"Review a breast image" in b"".join(heard)
        assert signs_in(b"".join(heard)) == set()
        pixels = next(url for url in fetched if url.endswith(".gz")).rpartition("/")[2]
        assert pixels.encode() not in b"".join(heard)

    for title, uploader, lead in (
        ("Patient", "views", ""),
        ("Worklist", "worklist-files", "1 chosen: "),
    ):
        page.get_by_test_id("stTopNavLink").get_by_text(title).click()
        upload(page, content, name=name, to=uploader)
        expect(page.locator(".bf-small, .bf-notice", has_text=lead + name).first).to_be_visible()
    assert not [url for url in fetched if "pixel.png" in url]

    kept = [Path(os.environ[f"BREASTFUSION_{each}"]) for each in ("CACHE", "HOME")]
    log = server_folder / "server.log"
    log.touch()
    assert files_with_signs(server_folder, *kept, since=began) == []
    # Since it started, and so through loading every model, the server has turned to nobody.
    assert "CONTACT" not in log.read_text()
