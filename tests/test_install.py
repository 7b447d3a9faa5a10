"""The wheel and the git URL, each in a new environment, in another folder, with no compiler."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from playwright.sync_api import expect

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[1]
ALLOWED = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["requires-python"]
PYTHONS = list(SpecifierSet(ALLOWED).filter(f"3.{minor}" for minor in range(30)))
# As docs/install.md states them.
PLATFORMS = ("x86_64-manylinux_2_28", "x86_64-pc-windows-msvc", "aarch64-apple-darwin")
OLDEST_MACOS = "15.0"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, and beside it what a developer may have lying around."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, folder)
    (folder / ".streamlit/secrets.toml").write_text('password = "not for shipping"')
    shutil.copytree(folder / "models/ultrasound", folder / "models/my-own")
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    run("uv", "build", "--quiet", cwd=clone)
    return next(clone.glob("dist/*.whl"))


def test_wheel_holds_the_tracked_product_and_nothing_else(clone, wheel):
    tracked = run("git", "ls-files", "core", "pages", "models", "app.py", ".streamlit", cwd=clone)
    expected = {
        name.removeprefix("core/") if name.startswith("core/") else f"breastfusion/bundled/{name}"
        for name in tracked.splitlines()
    }
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == expected


def test_wheel_carries_the_notice(clone, wheel):
    with zipfile.ZipFile(wheel) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("/licenses/NOTICE")]
        assert archive.read(name) == (clone / "NOTICE").read_bytes()


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("python", PYTHONS)
def test_every_pin_has_a_wheel(python, platform):
    """With the development group, which `uv run` installs too."""
    pins = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if "==" in line]
    resolved = run(
        *("uv", "pip", "compile", "-", "-q", "--no-build", "--group", "dev"),
        *("--python-version", python, "--python-platform", platform),
        input="\n".join(pins),
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
    )
    assert "tensorflow==" in resolved
    assert "pytest==" in resolved


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_product_runs(route, clone, wheel, phantom_files, chromium, tmp_path):
    environment = os.environ | {"CC": "false", "CXX": "false", "STREAMLIT_SERVER_HEADLESS": "true"}
    source = wheel if route == "wheel" else f"git+{clone.as_uri()}"
    run("uv", "venv", "--quiet", "--python", sys.executable, "env", cwd=tmp_path)
    pins = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if "==" in line]
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    install = ("uv", "pip", "install", "--quiet", "--python", "env", "-c", "pins.txt", source)
    run(*install, cwd=tmp_path, env=environment)
    command = tmp_path / "env/bin/breastfusion"

    image, _ = phantom_files["ultrasound"]
    analyse = (command, "analyze", image, "--force", "--json", "--report", "--out", "out")
    with (tmp_path / "said").open("w") as said:
        printed = run(*analyse, cwd=tmp_path, env=environment, stderr=said)
    assert 0 < json.loads(printed)["probability_malignant"] < 1
    assert (tmp_path / "said").read_text().count("Running on the ") == 1
    assert next(tmp_path.glob("out/*.pdf")).read_bytes().startswith(b"%PDF")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen([command, "--port", str(port)], cwd=tmp_path, env=environment)
    try:
        wait_for(port)
        with chromium.new_page(color_scheme="light") as page:
            page.goto(f"http://127.0.0.1:{port}/models")
            expect(page.get_by_text("CC BY 3.0").first).to_be_attached(timeout=120_000)
            colour = page.locator(".stApp").evaluate("e => getComputedStyle(e).backgroundColor")
            assert max(map(int, colour[4:-1].split(","))) < 50
    finally:
        server.kill()
        server.wait()


def wait_for(port):
    for _ in range(240):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.5)
    pytest.fail("The dashboard did not start.")
