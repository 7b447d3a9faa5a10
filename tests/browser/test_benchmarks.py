import pandas as pd
from playwright.sync_api import expect

from breastfusion.cards import PREDICTIONS, read_card, shipped_models


def test_a_reviewer_goes_from_the_curves_to_the_cases_and_the_card(page, app_url):
    folder = shipped_models()["mammogram"]
    page.goto(f"{app_url}/benchmarks")
    expect(page.get_by_text("AUC, automatic outline")).to_be_in_viewport()
    expect(page.locator(".js-plotly-plot")).to_have_count(4)

    matrix = page.locator(".heatmaplayer")
    expect(matrix.locator("text")).to_have_count(4)
    at_half = matrix.locator("text").all_text_contents()
    page.get_by_role("slider").press("Home")
    expect(matrix.locator("text")).not_to_have_text(at_half)

    page.get_by_role("tab", name="Every case").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").last.click()
    stored = pd.read_csv(folder / PREDICTIONS)
    pd.testing.assert_frame_equal(pd.read_csv(download.value.path()), stored)

    page.get_by_role("link", name="Models").click()
    expect(page.get_by_text(read_card(folder).known_failures[0])).to_be_visible()
