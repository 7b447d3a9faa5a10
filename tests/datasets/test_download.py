"""Against a server on loopback. No test asks the publisher."""

import hashlib
import io
import re
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import openpyxl
import pytest
from streamlit.testing.v1 import AppTest

from breastfusion.analysis import readiness
from breastfusion.analysis.warming import WARM_UP
from breastfusion.cards import read_card, shipped_models
from breastfusion.cli.main import main
from breastfusion.datasets import download
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.download import IMAGES, TABLE, breast_folder, download_breast
from breastfusion.errors import BreastFusionError
from breastfusion.locations import resource_root
from breastfusion.networks.shipped import SHIPPED_WEIGHTS

PICTURES = {"BrEaST/case001.png": b"image", "BrEaST/case001_tumor.png": b"mask"}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook():
    book = openpyxl.Workbook()
    row = {"Image_filename": "case001.png", "Pixel_size": 0.007, "Classification": "benign"}
    row |= {"Diagnosis": "Cyst", "Tissue_composition": "not available", "BIRADS": 2}
    book.active.append(list(row))
    book.active.append(list(row.values()))
    book.save(content := io.BytesIO())
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        if name not in self.server.files:
            return self.send_error(404)
        self.send_response(200)
        if size := self.server.sizes.get(name, len(self.server.files[name])):
            self.send_header("Content-Length", size)
        self.send_header("ETag", hashlib.sha256(self.server.files[name]).hexdigest())
        self.send_header("X-Repo-Commit", name.rpartition("/")[0][-40:])
        self.end_headers()
        return self.wfile.write(self.server.files[name] * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.sizes = {TABLE: workbook(), IMAGES: zipped(PICTURES)}, {}
        monkeypatch.setenv(download.MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(server, tmp_path, monkeypatch):
    """The server as a hub with a small file for each backbone, and a computer with none of them."""
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    settings = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template}
    settings |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False}
    for name, value in settings.items():
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    monkeypatch.delenv("BREASTFUSION_WEIGHTS", raising=False)
    small = {}
    for origin, weights in SHIPPED_WEIGHTS.items():
        server.files[f"{origin}/resolve/{weights.revision}/model.safetensors"] = origin.encode()
        small[origin] = replace(weights, sha256=hashlib.sha256(origin.encode()).hexdigest())
    monkeypatch.setattr(readiness, "SHIPPED_WEIGHTS", small)
    monkeypatch.setattr(readiness.DOWNLOAD, "problems", {})
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    return small


def test_with_no_word_it_gets_all_that_the_shipped_models_and_the_tour_need(hub, server, capsys):
    assert main(["download"]) == 0
    assert capsys.readouterr().out.strip() == str(breast_folder())
    server.files.clear()
    for folder in shipped_models().values():
        for origin in read_card(folder).backbones:
            assert hub[origin].locate().read_text() == origin
    assert main(["download"]) == 0


def test_weights_come_alone_and_a_blocked_hub_does_not_stop_the_cases(hub, server, capsys):
    everything, server.files = server.files, {n: server.files[n] for n in (TABLE, IMAGES)}
    assert main(["download", "weights"]) == 1
    assert not breast_folder().exists()
    assert main(["download"]) == 1
    said = capsys.readouterr().err
    assert re.search("Main models: not ready.*BREASTFUSION_WEIGHTS.*Real cases: ready", said, re.S)
    assert "now works" not in said
    server.files = everything
    assert main(["download", "weights"]) == 0
    assert capsys.readouterr().out == ""


def test_the_command_downloads_once_and_gives_credit(server, capsys):
    assert main(["download", "BrEaST"]) == 0
    printed = capsys.readouterr()
    assert printed.out.strip() == str(breast_folder())
    assert "CC BY 4.0" in printed.err
    assert "100%" in printed.err
    (case,) = find_cases(breast_folder())
    assert (case.source, case.label, case.image.read_bytes()) == ("BrEaST", "benign", b"image")
    assert case.masks[0].read_bytes() == b"mask"
    assert "Pawłowska" in (breast_folder() / "CREDIT.txt").read_text("utf-8")
    server.files.clear()
    assert main(["download", "breast"]) == 0


def test_only_pictures_are_unpacked_and_only_into_its_folder(server, tmp_path):
    strays = {"../../../case002.png": b"x", str(tmp_path / "case003.png"): b"x", "run.sh": b"x"}
    server.files[IMAGES] = zipped(PICTURES | strays)
    folder = download_breast(lambda share: None)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.parent for path in written} == {folder}
    assert {path.suffix for path in written} == {".png", ".xlsx", ".txt"}


@pytest.mark.parametrize(
    ("name", "content", "size", "cause"),
    [
        (IMAGES, None, None, "error 404"),
        (IMAGES, b"PK", 5_000, "broke off"),
        (IMAGES, b"PK", 10**9, "far larger"),
        (IMAGES, bytes(30_000), 0, "far larger"),
        (IMAGES, zipped({"case001.png": bytes(30_000)}), None, "far larger"),
        (IMAGES, b"<html>Sign in to this network</html>", None, "damaged"),
        (IMAGES, zipped({"case002.png": b"image"}), None, "damaged"),
        (TABLE, b"<html>Moved</html>", None, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_leaves_nothing(name, content, size, cause, server, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 20_000)
    del server.files[name]
    server.files |= {name: content} if content else {}
    server.sizes |= {} if size is None else {name: size}
    with pytest.raises(BreastFusionError, match=cause):
        download_breast(lambda share: None)
    assert list(breast_folder().parent.iterdir()) == []


def test_an_interruption_leaves_nothing():
    def interrupt(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download_breast(interrupt)
    assert list(breast_folder().parent.iterdir()) == []


def clicked(app):
    next(each for each in app.button if each.label.startswith("Download")).click().run()
    readiness.DOWNLOAD.thread.join()
    return " ".join(each.proto.body for each in app.run().get("html"))


def test_one_click_on_the_welcome_page_gets_the_rest(hub, server):
    script = "from pages.components.review.opening import welcome\nwelcome()"
    app = AppTest.from_string(script, default_timeout=120).run()
    assert any("cannot be analysed" in each.value for each in app.markdown)

    everything, server.files = server.files, {}
    said = re.sub("<img[^>]*>", "", clicked(app))
    assert "Connect to the internet" in said
    assert not re.search(r"http|127\.0|[A-Z]+_[A-Z]+|facebook|timm", said)

    server.files = everything
    assert "Ready to use with no network" in clicked(app)
    assert not any(each.label.startswith("Download") for each in app.button)


def test_weights_that_are_here_but_did_not_load_are_not_called_ready(hub, monkeypatch):
    assert main(["download", "weights"]) == 0
    monkeypatch.setattr(WARM_UP, "finished", True)
    monkeypatch.setattr(WARM_UP, "problem", "The weights are damaged.")
    script = "from pages.components.readiness import *\nshow_readiness(has_real_cases=True)"
    app = AppTest.from_string(script, default_timeout=120).run()
    assert "damaged" in app.get("html")[0].proto.body
    assert "Ready to use" in app.button[0].click().run().get("html")[0].proto.body


def test_compare_says_what_it_will_download_until_that_is_here(hub):
    def captions():
        app = AppTest.from_file(resource_root() / "pages/compare.py", default_timeout=120).run()
        return " ".join(each.value for each in app.caption)

    assert re.search(r"download up to [\d,]+ MB", captions())
    assert main(["download", "weights"]) == 0
    assert "download" not in captions()


def test_one_click_adds_the_cases_to_the_samples(hub, server):
    script = "from pages.components.review.opening import openers\nopeners()"
    app = AppTest.from_string(script, default_timeout=120).run()
    archive = server.files.pop(IMAGES)
    assert "error 404" in clicked(app)
    server.files[IMAGES] = archive
    clicked(app)
    app.selectbox(key="sample").select("case001").run()
    assert app.session_state["case"].label == "BrEaST: case001"
