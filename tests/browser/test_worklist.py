"""Blind reading, judged by every byte that the page received."""

import csv
import io
import time
import zipfile
from urllib.parse import urlsplit

import pyarrow
import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.writing import png_bytes
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.store import Store, store_folder


@pytest.fixture
def served(app_url):
    """The store of the server, which inherits this process's folders."""
    store = Store(store_folder())
    yield store
    store.delete(Listing(store, None).numbers(Filters()))


class Received:
    def __init__(self, page):
        self.frames, self.files = [], []
        page.on("websocket", lambda socket: socket.on("framereceived", self._frame))
        page.on("response", self._file)

    def _frame(self, frame):
        self.frames.append(frame)

    def _file(self, response):
        if urlsplit(response.url).path.startswith("/media/"):
            self.files.append(response.headers["content-type"])

    def holds(self, signs):
        return {sign for sign in signs if any(sign.encode() in frame for frame in self.frames)}

    def tables(self):
        elements = (ForwardMsg.FromString(frame).delta.new_element for frame in self.frames)
        data = [each.dataframe.arrow_data.data for each in elements]
        return [pyarrow.ipc.open_stream(each).read_pandas() for each in data if each]


def idle(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def name_reader(page, name):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Your name").press("Enter")
    page.get_by_label("Your name").blur()


def record(page, assessment):
    idle(page)
    page.get_by_role("combobox", name="Your call").click()
    page.get_by_role("option", name=assessment, exact=True).click()
    page.get_by_role("button", name="my call").dblclick(delay=80)
    expect(page.locator(".bf-calls")).to_contain_text(assessment)


def test_nothing_of_the_answer_arrives_before_her_call(page, app_url, served):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        for index, phantom in enumerate(PHANTOMS[:2]):
            for suffix, picture in zip(("", "_mask"), phantom.draw(), strict=True):
                files.writestr(f"malignant/telltale{index}{suffix}.png", png_bytes(picture))
    received = Received(page)
    page.goto(f"{app_url}/worklist")
    expect(page.get_by_text("The worklist is empty")).to_be_visible()
    page.locator(".st-key-worklist-files input[type=file]").set_input_files(
        {"name": "cases.zip", "mimeType": "application/zip", "buffer": archive.getvalue()}
    )
    expect(page.get_by_text("1 chosen")).to_be_visible()
    page.get_by_text("Read blind").click()
    page.get_by_role("button", name="Add to worklist").dblclick(delay=80)
    expect(page.get_by_text("Added 2 cases.")).to_be_visible()

    # The analysis goes on without the tab that asked for it.
    page.reload()
    expect(page.get_by_text("2 patients")).to_be_visible()
    deadline = time.monotonic() + 200
    while Listing(served, None).waiting():
        assert time.monotonic() < deadline
        page.wait_for_timeout(200)
    expect(page.get_by_role("progressbar")).to_have_count(0)
    name_reader(page, "Reader <b>1")
    page.get_by_role("tab", name="Cases").click()
    expect(page.get_by_text("2 cases")).to_be_visible()
    page.get_by_role("button", name="Export").click()
    page.get_by_text("Include file names").click()
    idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [{name for name in row if row[name]} for row in rows] == [
        {"case", "added", "status"}
    ] * 2
    assert {row["status"] for row in rows} == {"hidden"}
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Summary").click()
    expect(page.get_by_text("Left out until you have read them: 2 cases.")).to_be_visible()
    page.get_by_role("tab", name="Cases").click()
    page.get_by_role("button", name="Start reading").click()

    first, second = sorted(int(row["case"]) for row in rows)
    hidden, verdict = (page.get_by_role("region", name=n) for n in ("Blind reading", "Verdict"))
    for key, number in ((None, first), ("n", second), ("p", first)):
        if key:
            page.keyboard.press(key)
        expect(page.locator(".pane[data-ready=true]")).to_contain_text(f"Case {number}")
        expect(hidden).to_be_visible()
        idle(page)

    answers = {}
    for number in (first, second):
        record_ = served.record(number)
        [answers[number]] = served.results(record_, record_.scan())
    scores = {number: repr(result.probability_malignant) for number, result in answers.items()}
    signs = {scores[first], '"heat"', '"contours"', '"suspicion"', "data:image/png"}
    signs |= {"estimated probability", "Download the mask", "original_", "Ensemble members"}
    signs |= {"PDF report", "DICOM results"}
    assert received.holds(signs | {scores[second], "Sensitivity", "telltale"}) == set()
    assert set(received.files) <= {"application/gzip", "text/csv", "text/csv; charset=utf-8"}
    patients = [table for table in received.tables() if "Case" not in table]
    cases = [table for table in received.tables() if "Case" in table]
    assert patients and cases
    for table in patients:
        assert table["Highest suspicion"].isna().all()
    for table in cases:
        assert list(table["Case"]) == [f"Open {n:0{len(str(second))}}" for n in (first, second)]
        assert table[["Suspicion", "Probability", "Disagreement", "Truth"]].isna().all(axis=None)

    # The same search finds every sign once she has called, so it would have found a leak.
    record(page, "BI-RADS 3")
    expect(verdict).to_be_visible()
    expect(page.locator(".bf-segmentation")).to_be_attached()
    # The radiomics are drawn after it.
    idle(page)
    assert received.holds(signs | {scores[second], "telltale"}) == signs
    record(page, "BI-RADS 4B")
    expect(page.locator(".bf-calls")).to_contain_text("BI-RADS 3 · blindReader <b>1")
    expect(page.locator(".bf-calls li")).to_have_count(2)
    page.get_by_role("button", name="Make it final").click()
    expect(page.get_by_role("combobox", name="By pathology")).to_be_visible()
    idle(page)
    assert received.holds({"telltale"})

    page.keyboard.press("n")
    expect(hidden).to_be_visible()
    page.keyboard.press("p")
    expect(verdict).to_be_visible()
    page.reload()
    expect(hidden).to_be_visible()
    name_reader(page, "Reader <b>1")
    expect(verdict).to_be_visible()
    assert received.holds({scores[second]}) == set()
