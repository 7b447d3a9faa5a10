"""Images, downloads and uploads obey the pages' rule, however the server was started."""

import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.writing import png_bytes
from pages.components.access import BROWSER_COOKIE, browser_id
from tests.browser.provider import providing
from tests.browser.test_sign_in import ACCOUNTS, SECRETS, expect_shut, new_visitor, sign_in

ROOT = Path(__file__).parents[2]
MB = 2**20
MEDIA = re.compile("(?<!static)/media/")
STARTS = pytest.mark.parametrize(
    ("script", "base"), [(None, ""), (ROOT / "app.py", "tools/review")], ids=["command", "script"]
)


@pytest.fixture
def server(cold_server, tmp_path):
    """With no weights, it spends no time on the models."""
    bare = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "BREASTFUSION_WEIGHTS": ""}
    return lambda script=None, base="", **more: cold_server(
        script, STREAMLIT_SERVER_BASE_URL_PATH=base, NO_PROXY="localhost", **bare, **more
    )


def ask(method, url, page=None, **headers):
    """Sends the head of a request, with the page's cookies, and never a body."""
    address = urlsplit(url)
    cookies = {each["name"]: each["value"] for each in page.context.cookies(url)} if page else {}
    headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
    headers["X-Xsrftoken"] = cookies.get("_streamlit_xsrf", "")
    with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
        connection.request(method, address.path, headers=headers)
        return connection.getresponse()


def length(size):
    return {"Content-Length": str(size), "Content-Type": "multipart/form-data; boundary=x"}


def open_image(page):
    """Gives the addresses of the upload and of the image that is then shown."""
    file = {"name": "a.png", "mimeType": "image/png", "buffer": png_bytes(PHANTOMS[0].draw()[0])}
    with (
        page.expect_response("**/upload_file/**") as up,
        page.expect_response(MEDIA) as down,
    ):
        page.locator(".st-key-image input").set_input_files(file)
    assert (up.value.status, down.value.status) == (204, 200)
    assert down.value.headers["cache-control"] == "private, no-store"
    return up.value.url, down.value.url


def expect_refused(upload, image, page=None, **headers):
    assert ask("GET", image, page, **headers).status == 403
    assert ask("GET", MEDIA.sub("/slides/", image), page, **headers).status == 403
    assert ask("HEAD", image, page, **headers).status == 403
    assert ask("DELETE", upload, page, **headers).status == 403
    # A server that waited for the body would never answer.
    assert ask("PUT", upload, page, **length(1900 * MB), **headers).status == 403


@STARTS
def test_only_a_listed_reader_gets_an_image_or_uploads_one(browser, server, tmp_path, script, base):
    with providing(ACCOUNTS) as port:
        secrets = SECRETS.replace("PROVIDER", str(port))
        secrets = secrets.replace("/oauth2", f"/{base}/oauth2") if base else secrets
        (tmp_path / ".streamlit").mkdir()
        (tmp_path / ".streamlit/secrets.toml").write_text(secrets)
        with server(script, base) as address, new_visitor(browser) as reader:
            reader.goto(address)
            sign_in(reader, "allowed")
            upload, image = open_image(reader)
            assert ask("GET", image, reader).status == 200
            expect_refused(upload, image)
            with new_visitor(browser) as other:
                other.goto(address)
                expect_shut(other, "only to readers who sign in")
                expect_refused(upload, image, other)
                sign_in(other, "unlisted")
                expect_shut(other, "is not on this server's list")
                expect_refused(upload, image, other)
            reader.get_by_role("button", name="Sign out").click()
            reader.get_by_role("button", name="End session").click()
            expect_shut(reader, "only to readers who sign in")
            expect_refused(upload, image, reader)


@STARTS
def test_without_sign_in_only_this_computer_does(page, server, script, base):
    with server(script, base) as address:
        page.goto(address)
        upload, image = open_image(page)
        assert ask("GET", image).status == 200
        for header in ("Host", "Origin", "X-Forwarded-Host"):
            expect_refused(upload, image, page, **{header: "example.org"})


def test_a_demo_is_open_and_bounds_its_uploads(browser, server):
    demo = {"BREASTFUSION_DEMO": "1", "STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "0"}
    with server(**demo) as address, new_visitor(browser) as page:
        page.goto(address)
        upload, image = open_image(page)
        assert ask("GET", image, Via="1.1 proxy").status == 200
        assert ask("PUT", upload, page, **length(201 * MB)).status == 413
        assert ask("PUT", upload, page, **{"Transfer-Encoding": "chunked"}).status == 411

        # Without a browser's token Streamlit refuses these at once, but they have counted.
        statuses = [ask("PUT", upload, **length(199 * MB)).status for _ in range(6)]
        assert statuses == [403] * 5 + [413]
        page.reload()
        upload, _ = open_image(page)
        assert ask("PUT", upload, **length(199 * MB)).status == 403


@pytest.mark.parametrize("demo", ["", "1"])
def test_a_browser_keeps_a_value_of_its_own_until_it_is_closed(browser, server, demo):
    def cookie(page, address):
        page.goto(address)
        expect(page.get_by_text("Review a breast image")).to_be_visible()
        return next(each for each in page.context.cookies() if each["name"] == BROWSER_COOKIE)

    with server(BREASTFUSION_DEMO=demo) as address, new_visitor(browser) as page:
        first = cookie(page, address)
        assert (first["httpOnly"], first["sameSite"], first["expires"]) == (True, "Lax", -1)
        assert browser_id({BROWSER_COOKIE: first["value"]})
        assert cookie(page, address) == first
        with new_visitor(browser) as other:
            assert cookie(other, address)["value"] != first["value"]
