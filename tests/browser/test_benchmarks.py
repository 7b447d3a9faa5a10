import pandas as pd
import pytest
from playwright.sync_api import expect

from breastfusion.cards import PREDICTIONS, read_card, shipped_models


def test_a_reviewer_goes_from_the_curves_to_the_cases_and_the_card(page, app_url):
    folder = shipped_models()["mammogram"]
    page.goto(f"{app_url}/benchmarks")
    expect(page.get_by_text("Of 100 cancers, it missed")).to_have_count(3)
    expect(page.locator(".questions")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Physician 6")).to_be_attached()
    page.get_by_text("Leaderboards", exact=True).click()
    expect(page.get_by_text("All on the same")).to_be_in_viewport()
    page.get_by_text("One model", exact=True).click()
    expect(page.get_by_text("AUC, automatic outline")).to_be_in_viewport()
    expect(page.locator(".js-plotly-plot")).to_have_count(5)

    matrix = page.locator(".heatmaplayer")
    expect(matrix.locator("text")).to_have_count(4)
    at_half = matrix.locator("text").all_text_contents()
    page.get_by_role("slider").press("Home")
    expect(matrix.locator("text")).not_to_have_text(at_half)

    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").first.click()
    name = "roc-default-mammogram-cbis-ddsm-test-split-automatic-outline.svg"
    assert download.value.suggested_filename == name
    assert "(mammogram) · CBIS-DDSM, test split" in download.value.path().read_text("utf-8")

    page.get_by_text("Every case", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").last.click()
    stored = pd.read_csv(folder / PREDICTIONS).query("split == 'test' & outline == 'automatic'")
    saved = pd.read_csv(download.value.path())
    pd.testing.assert_frame_equal(saved, stored.reset_index(drop=True), check_dtype=False)

    page.get_by_role("link", name="Models", exact=True).click()
    expect(page.get_by_text(read_card(folder).known_failures[0])).to_be_visible()


@pytest.mark.slow
def test_a_worst_error_opens_in_case_review(page, app_url, real_data):
    rows = pd.read_csv(shipped_models()["mammogram"] / PREDICTIONS, low_memory=False)
    cancers = rows[
        (rows.split == "test") & (rows.outline == "automatic") & (rows.label == "malignant")
    ]
    worst = cancers.case[cancers.ensemble.idxmin()]
    page.goto(app_url)
    page.get_by_text("Data folder", exact=True).click()
    page.get_by_label("Folder or manifest").fill(str(real_data / "cbis-ddsm"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("Data set", exact=True)).to_be_visible()

    page.get_by_role("link", name="Benchmarks").click()
    page.get_by_text("One model", exact=True).click()
    page.get_by_text("Worst errors", exact=True).click()
    page.get_by_role("button", name="Review", exact=True).first.click()
    expect(page.get_by_text(f"CBIS-DDSM: {worst}").first).to_be_attached()
