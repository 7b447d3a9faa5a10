"""A cine loop in Case review, as a sonographer uses it."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_case_review import draw, settled, upload
from tests.browser.test_patient import choose
from tests.handmade import dicom_source
from tests.loops import two_lesions


@pytest.mark.slow
def test_she_plays_a_loop_chooses_a_frame_and_comes_back(page, app_url):
    page.goto(app_url)
    # A patient of her own, since other tests store theirs with the same server.
    upload(page, dicom_source(two_lesions(), PatientID="LOOP", PatientName="Loop"))
    verdict, player = page.get_by_role("region", name="Verdict"), page.locator(".player")
    expect(verdict).to_contain_text(re.compile("whole loop.*Higher.*not been tested on real loops"))
    expect(player).to_have_attribute("data-ready", "true")
    settled(page)
    proposed = player.get_attribute("data-frame")
    assert 45 <= int(proposed) <= 50 and page.locator(".score.proposed").count() == 2

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("button", name="Play", exact=True).click()
    expect(player).to_have_attribute("data-frame", re.compile("^1.$"))
    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Frame of the loop").fill("14")
    expect(player).to_contain_text("Frame 15 of 60")
    page.get_by_role("button", name="Invert").click()
    page.get_by_role("button", name="Invert").click()
    assert [url for url in asked if ".gz" in url] == []
    expect(verdict).to_contain_text("whole loop")

    page.get_by_role("button", name="Use this frame").click()
    expect(verdict).to_contain_text(re.compile("frame 15 alone.*Lower"))
    settled(page).press(".")
    draw(page, "Box", (180, 130), (380, 240))
    expect(verdict).to_contain_text("frame 16 alone")
    settled(page)
    page.get_by_role("button", name="Add to worklist").click()
    expect(page).to_have_url(re.compile("case="))
    page.reload()
    expect(verdict).to_contain_text("frame 16 alone")
    expect(player).to_have_attribute("data-frame", "16")
    settled(page)
    page.locator(".score.proposed").first.click()
    expect(verdict).to_contain_text(f"frame {proposed} alone")
    page.get_by_role("button", name="Whole loop").click()
    expect(verdict.locator("header")).to_contain_text("whole loop")
    page.get_by_label("Frame of the loop").fill("3")
    page.get_by_role("button", name="Show the answer").click()
    expect(player).to_have_attribute("data-frame", proposed)
    page.get_by_role("button", name="Open the patient").click()
    expect(page.locator(".pane.plotted[data-ready=true]")).to_be_visible()
    lesions = page.locator("[class*=st-key-mass-] button")
    expect(lesions).to_have_count(2)
    lesions.last.click()
    expect(player).to_have_attribute("data-frame", re.compile("^(9|[12].)$"))
    expect(verdict).to_contain_text("Lower")
    choose(page, "Your assessment", "BI-RADS 2")
    expect(lesions.last).to_contain_text("BI-RADS 2")
    page.get_by_role("button", name="Remove").click()
    expect(lesions).to_have_count(1)
    expect(verdict).to_contain_text("Higher")
    page.get_by_role("button", name="Undo").click()
    expect(lesions.last).to_contain_text("BI-RADS 2")
    page.reload()
    expect(lesions).to_contain_text([re.compile(f"frame {proposed}$"), "BI-RADS 2"])
    expect(player).to_have_attribute("data-frame", proposed)
    page.get_by_role("button", name="Play", exact=True).click()
    expect(player).to_have_attribute("data-frame", re.compile("^1.$"))
