"""Every file that she chooses arrives, once, whatever the page is doing."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import serving

ROOT = Path(__file__).parents[2]
EITHER = pytest.mark.parametrize("kind", ["single", "several"])


def serving_page(folder, **environment):
    (folder / ".streamlit").mkdir()
    shutil.copy(ROOT / ".streamlit/config.toml", folder / ".streamlit")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    script = Path(__file__).with_name("upload_page.py")
    return serving(folder, script, PYTHONPATH=path, **environment)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    with serving_page(tmp_path_factory.mktemp("uploads")) as address:
        yield address


class Connection:
    """The page's WebSocket, for the test to cut."""

    def __init__(self, page):
        self.page, self.up, self.deaf = page, True, False
        page.route_web_socket("**/_stcore/stream", self._open)

    def _open(self, browser):
        if not self.up:
            browser.close()
            return
        server = browser.connect_to_server()
        browser.on_message(lambda message: self.deaf or server.send(message))
        self.ends = server, browser

    def cut(self):
        self.up = self.deaf = False
        for end in self.ends:
            end.close()
        expect(self.page.locator(".st-key-files input")).to_be_disabled()

    def mend(self):
        self.up = True


def visit(page, address):
    page.goto(address)
    page.wait_for_function("window.uploadWatch")


def choose(page, *names):
    files = [{"name": name, "mimeType": "image/png", "buffer": b"pixels"} for name in names]
    page.locator(".st-key-files input:enabled").set_input_files(files)


def expect_received(page, *names):
    expect(page.locator(".st-key-got")).to_have_text(f"[{' '.join(names)}]")


def held_upload(page, name):
    """Chooses a file that stays on its way until the test lets it go."""
    held = []

    def hold(route):
        if held or route.request.method != "PUT":
            route.fallback()
        else:
            held.append(route)

    page.route("**/upload_file/**", hold)
    choose(page, name)
    while not held:
        page.wait_for_timeout(20)
    return held[0]


@EITHER
def test_uploads_arrive_while_the_page_polls(page, address, kind):
    visit(page, f"{address}?polling&{kind}")
    names = [f"{number}.png" for number in range(30)]
    for count, name in enumerate(names, 1):
        choose(page, name)
        expect_received(page, *names[:count])


@EITHER
def test_a_click_during_the_handover_loses_nothing(page, address, kind):
    visit(page, f"{address}?slow&{kind}")
    choose(page, "a")
    page.get_by_text("Receiving").wait_for()
    page.get_by_role("button", name="Run again").click()
    expect_received(page, "a")
    choose(page, "b")
    expect_received(page, "a", "b")


@EITHER
@pytest.mark.parametrize("layout", ["still", "moving"])
def test_a_second_upload_outlasts_the_handover_of_the_first(page, address, kind, layout):
    visit(page, f"{address}?slow&{kind}&{layout}")
    choose(page, "a")
    page.get_by_text("Receiving").wait_for()
    second = held_upload(page, "b")
    expect(page.locator(".st-key-got")).to_contain_text("[a")
    second.continue_()
    expect_received(page, "a", "b")
    choose(page, "a")
    expect_received(page, "a", "b", "a")


def test_an_upload_follows_its_uploader_and_a_cancelled_one_does_not(page, address):
    visit(page, address)
    held_upload(page, "cancelled")
    page.get_by_role("button", name="Cancel upload of cancelled").click()
    slow = held_upload(page, 'a"b')
    choose(page, "c")
    page.get_by_text("Move").click()
    expect(page.get_by_test_id("stSidebar").get_by_test_id("stFileUploader")).to_be_visible()
    slow.continue_()
    expect_received(page, "a%22b", "c")


def test_a_failed_upload_stays_in_sight_and_a_received_one_does_not(page, address):
    visit(page, address)
    held_upload(page, "failed").fulfill(status=500)
    choose(page, "good")
    expect_received(page, "good")
    expect(page.get_by_test_id("stFileChip").filter(visible=True)).to_have_text(
        [re.compile("^failed")]
    )


def test_an_upload_waits_for_an_uploader_that_is_out_of_sight(page, address):
    visit(page, address)
    slow = held_upload(page, "a")
    page.get_by_text("Hide").click()
    expect(page.get_by_test_id("stFileUploader")).to_have_count(0)
    slow.continue_()
    page.get_by_text("Hide").click()
    expect_received(page, "a")


def test_an_upload_for_one_case_reaches_no_other(page, address):
    visit(page, address)
    slow = held_upload(page, "first")
    page.get_by_text("Another case").click()
    expect(page.locator(".st-key-upload-files-other")).to_be_visible()
    slow.continue_()
    choose(page, "other")
    expect_received(page, "other")
    page.get_by_text("Another case").click()
    expect_received(page, "other", "first")


def test_a_dropped_file_follows_its_uploader_too(page, address, tmp_path):
    visit(page, address)
    (file := tmp_path / "dropped").write_bytes(b"pixels")
    page.route("**/upload_file/**", lambda _: None, times=1)
    box = page.get_by_test_id("stFileUploaderDropzone").bounding_box()
    drag = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": box["x"] + 200, "y": box["y"] + 10, "data": drag}
        devtools.send("Input.dispatchDragEvent", event)
    expect(page.get_by_test_id("stFileChipIconSpinner")).to_be_visible()
    page.get_by_text("Move").click()
    expect_received(page, "dropped")


@EITHER
def test_uploads_outlast_a_dropped_connection(page, address, kind):
    connection = Connection(page)
    visit(page, f"{address}?{kind}")
    connection.cut()
    connection.mend()
    choose(page, "after")
    expect_received(page, "after")

    # The browser does not know at once that nobody hears it.
    connection.deaf = True
    choose(page, "unasked")
    connection.cut()
    connection.mend()
    expect_received(page, "after", "unasked")

    upload = held_upload(page, "untold")
    connection.deaf = True
    upload.continue_()
    expect(page.get_by_test_id("stFileChipIconSpinner")).to_have_count(0)
    connection.cut()
    connection.mend()
    expect_received(page, "after", "unasked", "untold")


def test_an_upload_arrives_after_the_session_has_ended(page, tmp_path):
    with serving_page(tmp_path, STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="0") as address:
        connection = Connection(page)
        visit(page, address)
        connection.cut()
        connection.mend()
        choose(page, "a")
        expect_received(page, "a")
