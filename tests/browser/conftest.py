"""One real server and one Chromium for the whole test session."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

# Generous, since the first analysis waits for TensorFlow.
PATIENCE_S = 100
LAPTOP = {"width": 1366, "height": 768}
# `python -m breastfusion`, noting each name that it looks up and each address that it turns to.
WATCHED = """
import runpy, sys

def note(event, arguments):
    if event in {"socket.connect", "socket.sendto"}:
        print("CONTACT", arguments[1], flush=True)
    elif event in {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}:
        if arguments[0] not in ("localhost", b"localhost", "127.0.0.1", "::1"):
            print("CONTACT", arguments[0], flush=True)

sys.addaudithook(note)
runpy.run_module("breastfusion", run_name="__main__")
"""


@contextmanager
def serving(folder, script=None, port=None, **environment):
    """The dashboard as `breastfusion` starts it, from a folder that has no settings file.

    Or a `script`, as `streamlit run` starts it.
    """
    with socket.socket() as probe:
        probe.bind(("localhost", 0))
        port = port or probe.getsockname()[1]
    address, log = f"http://localhost:{port}", folder / "server.log"
    if base := environment.get("STREAMLIT_SERVER_BASE_URL_PATH"):
        address += f"/{base}"
    command = ["-c", WATCHED, "--port", str(port)]
    if script:
        command = ["-m", "streamlit", "run", script, f"--server.port={port}"]
    with log.open("wb") as output:
        server = subprocess.Popen(
            [sys.executable, *command],
            cwd=folder,
            env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"} | environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not _answers(address):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield address
    finally:
        server.kill()
        server.wait()


def _answers(address):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{address}/_stcore/health", timeout=5):
            return True
    except OSError:
        return False


@pytest.fixture(scope="session")
def browser(chromium):
    expect.set_options(timeout=PATIENCE_S * 1000)
    return chromium


@pytest.fixture(scope="session")
def server_folder(tmp_path_factory):
    """The shared server's working and temporary folder, with its log."""
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def app_url(browser, server_folder):
    from breastfusion.networks.backbones import BACKBONES

    # With these cached, the server has no reason to use the network.
    for name in ("dinov2-small", "dinov2-base"):
        BACKBONES[name].weights.locate()
    with serving(server_folder, TMPDIR=str(server_folder)) as address:
        yield address


@pytest.fixture
def cold_server(browser, tmp_path):
    """`with cold_server(VARIABLE="value") as address`: a server that nobody has visited."""
    return partial(serving, tmp_path)


@pytest.fixture
def page(browser):
    """A new session on a laptop's screen. It fails on a script error or an outside request."""
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_S * 1000)
    page = context.new_page()
    errors, addresses = [], []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("websocket", lambda connection: addresses.append(connection.url))
    context.on("request", lambda request: addresses.append(request.url))
    yield page
    home = urlsplit(page.url).netloc
    exceptions = page.get_by_test_id("stException").count()
    context.close()
    assert [url for url in addresses if urlsplit(url).netloc not in ("", home)] == []
    assert errors == []
    assert exceptions == 0
