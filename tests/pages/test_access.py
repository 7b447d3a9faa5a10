import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
import streamlit as st
from anyio.from_thread import start_blocking_portal
from streamlit import cli_util
from streamlit.runtime.secrets import Secrets
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options

from breastfusion import cards
from breastfusion.analysis.warming import WARM_UP
from breastfusion.cli.main import main
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker
from pages.components.access import BROWSER_COOKIE, exposure, visitor
from pages.components.markup import notice
from pages.components.server import lifespan
from tests.stored_cases import model_in, picture, scored

ROOT = Path(__file__).parents[2]
PAGES = sorted(f"pages/{page.name}" for page in ROOT.glob("pages/[!_]*.py"))
AUTH = {
    "redirect_uri": "http://localhost/oauth2callback",
    "cookie_secret": "s" * 32,
    "client_id": "breastfusion",
    "client_secret": "hush",
    "server_metadata_url": "http://localhost/.well-known/openid-configuration",
}
SHARED = {"auth": AUTH, "access": {"emails": ["Kim@example.org"], "subjects": {"77": "Reader B"}}}
KIM = {"is_logged_in": True, "sub": "1", "email": "kim@EXAMPLE.org", "email_verified": True}
LOCAL = {"Host": "localhost:8501", "Origin": "http://localhost:8501"}


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    # Named here so that whatever the command sets is undone.
    monkeypatch.setenv("BREASTFUSION_DEMO", "")
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr(sys, "path", sys.path)
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    monkeypatch.setattr(WorklistWorker, "wake", lambda _: None)


def visit(script="app.py", *, secrets=None, user=None, address="localhost", case=None):
    app = AppTest.from_file(str(ROOT / script), default_timeout=300)
    app.secrets.update(secrets or {})
    if user:
        app.user = user
    if case:
        app.query_params["case"] = str(case)
    with patch_config_options({"server.address": address}):
        return app.run()


def words(app):
    assert not app.exception
    pieces = (each.proto.body for each in app.get("html") if "<style>" not in each.proto.body)
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(pieces)).split())


def labels(widgets):
    return [widget.label for widget in widgets]


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def is_shut(app):
    shown = [*app.file_uploader, *app.dataframe, *app.selectbox, *app.sidebar.children]
    return not shown and [each.value for each in app.header] in (["No access"], ["Sign in"])


@pytest.mark.parametrize(
    ("address", "peer", "headers", "cause"),
    [
        (None, None, LOCAL, "listens beyond"),
        ("0.0.0.0", None, LOCAL, "listens beyond"),
        ("::", None, LOCAL, "listens beyond"),
        ("192.0.2.1", None, LOCAL, "listens beyond"),
        ("unix:///run/app", None, LOCAL, "listens beyond"),
        ("localhost", "192.0.2.9", LOCAL, "proxy"),
        ("localhost", None, LOCAL | {"X-Forwarded-For": "127.0.0.1"}, "proxy"),
        ("localhost", None, LOCAL | {"Forwarded": "for=192.0.2.9"}, "proxy"),
        # A proxy that adds no header, and rewrites the host.
        ("localhost", None, LOCAL | {"Origin": "https://example.org"}, "name other"),
        ("localhost", None, LOCAL | {"Origin": "null"}, "name other"),
        # DNS rebinding.
        ("localhost", None, {"Host": "example.org", "Origin": "http://example.org"}, "name other"),
        ("localhost", None, {"Host": "localhost.example.org:8501"}, "name other"),
        ("localhost", None, {"Host": "0.0.0.0:8501"}, "name other"),
        # Streamlit gives no headers once a visitor has hung up.
        ("localhost", None, {}, "name other"),
    ],
)
def test_whatever_lets_others_in_is_noticed(address, peer, headers, cause):
    assert cause in exposure(address, peer, headers)


@pytest.mark.parametrize("host", ["localhost:8501", "LOCALHOST", "127.0.0.1:80", "[::1]:8501"])
def test_this_computers_own_user_is_let_in(host):
    for address in ("localhost", "127.0.0.1", "::1"):
        assert exposure(address, None, {"host": host, "origin": f"http://{host}"}) is None


@pytest.mark.parametrize("script", ["app.py", *PAGES])
def test_beyond_localhost_no_page_opens_even_when_run_by_itself(script):
    app = visit(script, address="0.0.0.0", case=1)
    assert "listens beyond localhost. No sign-in is set up" in words(app)
    assert is_shut(app)
    assert not store_folder().exists()


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        ({"auth": AUTH}, "no list of allowed users"),
        (SHARED | {"access": {"emails": []}}, "no list of allowed users"),
        (SHARED | {"access": {"emails": "kim@example.org"}}, "no list of allowed users"),
        (SHARED | {"access": {"emails": [""]}}, "no list of allowed users"),
        (SHARED | {"access": {"subjects": ["1"]}}, "has to be a table"),
        ({"access": SHARED["access"]}, "lacks redirect_uri, cookie_secret"),
        (SHARED | {"auth": AUTH | {"cookie_secret": "hush"}}, "32 random characters"),
    ],
)
def test_sign_in_that_is_half_set_up_lets_nobody_in(secrets, cause):
    app = visit(secrets=secrets, user=KIM)
    assert cause in words(app)
    assert "hush" not in words(app)
    assert is_shut(app)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda file: file.write_text("[auth]\nclient_secret = hush"), "not valid TOML"),
        (lambda file: file.write_text("[auth]", "utf-16"), "not UTF-8"),
        (Path.mkdir, "cannot be opened"),
    ],
)
def test_a_slip_in_the_secrets_file_does_not_switch_sign_in_off(slip, cause, tmp_path, monkeypatch):
    slip(file := tmp_path / "secrets.toml")
    monkeypatch.setattr(st, "secrets", Secrets())
    with patch_config_options({"secrets.files": [str(file)]}):
        app = visit()
    assert cause in words(app)
    assert is_shut(app)


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        ({"is_logged_in": False}, "only to readers who sign in"),
        (KIM | {"is_logged_in": "true"}, "only to readers who sign in"),
        (KIM | {"email": "<b>lee</b>@example.org"}, "&lt;b&gt;lee&lt;/b&gt;@example.org is not on"),
        (KIM | {"email": "\N{KELVIN SIGN}im@example.org"}, "is not on"),
        (KIM | {"email_verified": False}, "no verified e-mail"),
        (KIM | {"email_verified": "false"}, "no verified e-mail"),
        ({"is_logged_in": True, "sub": "1", "email": "kim@example.org"}, "no verified e-mail"),
        ({"is_logged_in": True, "sub": "kim@example.org", "name": "Reader B"}, "not listed"),
    ],
)
def test_once_set_up_sign_in_is_needed_on_localhost_too(user, cause):
    app = visit(secrets=SHARED, user=user)
    assert cause in words(app)
    assert is_shut(app)


@pytest.mark.parametrize(
    ("user", "reader"),
    [(KIM, "kim@example.org"), ({"is_logged_in": True, "sub": "77"}, "Reader B")],
)
def test_a_call_carries_the_signed_in_identity(user, reader, tmp_path):
    store = Store(store_folder())
    number = scored(store, model_in(tmp_path / "model"), 0.9, blind=True)
    app = visit(secrets=SHARED, user=user, address="0.0.0.0", case=number)
    assert f"Reading as {reader}" in words(app)
    assert "Your name" not in labels(app.text_input)
    assert "Your call first" in words(app)

    choice = labelled(app.selectbox, "Your call")
    choice.select(choice.options[1])
    labelled(app.button, "Record my call").click()
    # The call is recorded before the page is drawn, and this page needs no network.
    app.switch_page("pages/worklist.py").run()
    assert Listing(store, None).readers() == [reader]


def test_a_shared_server_opens_only_the_operators_folder(tmp_path, monkeypatch):
    for seed, name in enumerate(("offered", "private")):
        (tmp_path / name / "benign").mkdir(parents=True)
        (tmp_path / name / "benign/a.png").write_bytes(picture(seed))
    (tmp_path / "offered/link").symlink_to(tmp_path / "private")
    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path / "offered/benign"))
    app = visit(secrets=SHARED, user=KIM)
    labelled(app.text_input, "Folder or manifest").input(str(tmp_path / "private")).run()
    assert "opens only the folder" in words(app)
    assert "Case" not in labels(app.selectbox)

    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path / "offered"))
    app.switch_page("pages/worklist.py").run()
    for place, added in [("offered/../private", 0), ("offered/link", 0), ("offered/benign", 1)]:
        labelled(app.text_input, "Or a folder").input(str(tmp_path / place))
        labelled(app.button, "Add to worklist").click().run()
        assert ("opens only the folder" in words(app)) == (not added)
        assert Listing(Store(store_folder()), None).count(Filters()) == added


def test_a_demo_is_open_and_offers_nothing_of_the_server(tmp_path, monkeypatch):
    number = scored(Store(store_folder()), model_in(tmp_path / "model"), 0.9, name="hers.png")
    (mine := tmp_path / "mine").mkdir()
    (mine / cards.CARD).write_bytes((cards.models_root() / "ultrasound" / cards.CARD).read_bytes())
    cards.remember_model(mine)
    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path))
    monkeypatch.setenv("BREASTFUSION_ARCHIVE_URL", "http://localhost/dicom-web")
    assert "Patient ID" in labels(visit().text_input)
    assert "mine" in cards.known_models()

    monkeypatch.setenv("BREASTFUSION_DEMO", "1")
    app = visit(secrets=SHARED, address="0.0.0.0")
    assert "Demo: nothing is stored" in words(app)
    assert labels(app.file_uploader) == ["Open an image"]
    assert not [*app.text_input, *app.selectbox, *app.expander]
    assert not any("Download" in label for label in labels(app.button))
    for app in (visit(case=number), visit("pages/worklist.py")):
        assert "The demo has no worklist." in words(app)
        assert not [*app.dataframe, *app.sidebar.children]
    app = visit("pages/patient.py")
    assert app.file_uploader and not [*app.text_input, *app.checkbox, *app.expander]
    app = visit("pages/compare.py")
    app.selectbox[0].set_value("ultrasound").run()
    assert "Default (ultrasound)" in app.multiselect[0].options
    assert "mine" not in app.multiselect[0].options


@pytest.mark.parametrize("folder", ["/srv/my models/a", r"C:\Users\kim\a", r"\\nas\kim\a"])
def test_a_demo_names_no_folder(folder, monkeypatch):
    message = str(cards.damaged(folder, "card.json"))
    assert folder in notice(message)
    monkeypatch.setenv("BREASTFUSION_DEMO", "1")
    assert not re.search("models|kim", notice(message))
    assert "R/L at https://example.org/a/b" in notice("R/L at https://example.org/a/b")


def test_the_command_stays_on_localhost_unless_told(monkeypatch, tmp_path, capsys):
    started = []
    monkeypatch.setattr(st.App, "run", lambda _, config: started.append(config))
    monkeypatch.setenv("STREAMLIT_SERVER_ADDRESS", "0.0.0.0")
    assert main([]) == main(["--address", "::"]) == 0
    assert [config["server.address"] for config in started] == ["localhost", "::"]
    assert sys.argv == [str(ROOT / "app.py")]
    assert "Demo" not in words(visit())

    assert main(["--demo", "--data", str(tmp_path)]) == 1
    assert "Leave out --data" in capsys.readouterr().err
    assert main(["--demo"]) == 0
    assert "Demo" in words(visit())


def test_the_commands_settings_outrank_the_working_folders_and_the_environments(
    tmp_path, monkeypatch
):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit/config.toml").write_text("[browser]\ngatherUsageStats = true")
    monkeypatch.setenv("STREAMLIT_SERVER_ADDRESS", "0.0.0.0")
    monkeypatch.setenv("STREAMLIT_SERVER_BASE_URL_PATH", "review")
    script = """
import streamlit as st
from streamlit.web.server.starlette.starlette_server import UvicornRunner
from breastfusion.cli.main import main
asked = "server.address", "browser.gatherUsageStats", "server.baseUrlPath"
UvicornRunner.run = lambda _: print(*map(st.get_option, asked))
main([])
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (run.stdout.split(), run.stderr) == ([b"localhost", b"False", b"review"], b"")


@pytest.mark.parametrize("demo", ["", "1"])
@pytest.mark.parametrize(("cookie", "known"), [("0f" * 32, True), ("", False), ("guess", False)])
def test_a_visitor_carries_her_browsers_value(demo, cookie, known, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_DEMO", demo)
    monkeypatch.setattr(type(st.context), "cookies", {BROWSER_COOKIE: cookie})
    assert visitor().browser == (cookie if known else None)


def test_ctrl_c_is_no_error(monkeypatch):
    monkeypatch.setattr(st.App, "run", Mock(side_effect=KeyboardInterrupt))
    assert main([]) == 0


@pytest.mark.parametrize("headless", [False, True])
def test_starting_opens_the_browser_unless_headless(headless, monkeypatch):
    opened = []
    monkeypatch.setattr(cli_util, "open_browser", opened.append)

    async def start():
        async with lifespan(None):
            pass

    options = {"server.headless": headless, "server.address": "0.0.0.0"}
    # On a thread, since Playwright's event loop may hold this one.
    with patch_config_options(options), start_blocking_portal() as portal:
        portal.call(start)
    assert [urlsplit(url).hostname for url in opened] == ([] if headless else ["localhost"])
