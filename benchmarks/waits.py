"""How long a user waits for each feature: in Python, on the command line and in the browser.

uv run python benchmarks/waits.py IMAGE... [--patient FOLDER] [--only python command browser]

Python and the browser are warm, and a command is a new process. The browser's times run from the
upload, stroke or click to the answer on the page.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright
from processes import COMMAND, serving, timed_process

import breastfusion

ROUNDS = 3
PATIENCE_S = 300
# Empty while the one on the page is of an earlier run.
VERDICT = "(document.querySelector('[data-stale=false] .bf-verdict')?.innerText ?? '')"
SETTLED = ".pane[data-ready=true][data-busy=false]"

Times = Iterator[tuple[str, str, float]]


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def warm(work: Callable[[], float]) -> float:
    return statistics.median([work() for _ in range(ROUNDS + 1)][1:])


def in_python(images: list[Path], patient: list[Path], folder: Path) -> Times:
    def analysed(image: Path) -> float:
        return timed(lambda: breastfusion.analyze(image).to_dict())

    for image in images:
        yield "Analyse", image.name, warm(lambda image=image: analysed(image))


def on_the_command_line(images: list[Path], patient: list[Path], folder: Path) -> Times:
    def run(*arguments: object) -> float:
        return timed_process(*COMMAND, *arguments)[0]

    for image in images:
        out = folder / image.name
        yield "Analyse", image.name, run("analyze", image)
        yield "PDF", image.name, run("analyze", image, "--report", "--out", out)
        for mask in list(out.glob("*mask.png"))[:1]:
            yield "Radiomics", image.name, run("radiomics", image, "--mask", mask)
    if patient:
        yield "Patient and PDF", f"{len(patient)} files", run("report", *patient, "--out", folder)
    yield "Benchmarks", "", run("benchmark")


def in_the_browser(images: list[Path], patient: list[Path], folder: Path) -> Times:
    expect.set_options(timeout=PATIENCE_S * 1000)
    with serving(folder) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(address)
        expect(page.get_by_text("Models ready")).to_be_visible()
        for image in images:
            yield "Analyse", image.name, warm(lambda image=image: uploaded(page, address, image))
            yield "PDF", image.name, warm(lambda: timed(download, page, "PDF report"))
            if page.get_by_role("button", name="Box", exact=True, disabled=False).count():
                sizes = iter(range(ROUNDS + 1))
                yield "Stroke", image.name, warm(lambda sizes=sizes: stroke(page, next(sizes)))
        if patient:
            page.goto(f"{address}/patient")
            idle(page)
            yield "Patient", f"{len(patient)} files", timed(open_patient, page, patient)
            yield "PDF", f"{len(patient)} files", timed(download, page, "PDF report")
        for name in ("tour", "compare", "worklist", "cohort", "benchmarks", "models"):
            yield "Load a page", name, timed(load, page, f"{address}/{name}")


def idle(page: Page) -> None:
    page.wait_for_function(
        "document.querySelector('[data-test-script-state=notRunning] .bf-footer')"
    )


def load(page: Page, address: str) -> None:
    page.goto(address)
    idle(page)


def uploaded(page: Page, address: str, image: Path) -> float:
    load(page, address)
    start = time.perf_counter()
    page.locator(".st-key-image input[type=file]").set_input_files(image)
    page.wait_for_function(VERDICT)
    seconds = time.perf_counter() - start
    idle(page)
    return seconds


def stroke(page: Page, size: int) -> float:
    """A box in the middle of the image, of another size each time."""
    idle(page)
    page.get_by_role("button", name="Box", exact=True).click()
    pane = page.locator(SETTLED).bounding_box()
    x, y, half = pane["x"] + pane["width"] / 2, pane["y"] + pane["height"] / 2, 25 + 8 * size
    page.mouse.move(x - half, y - half)
    page.mouse.down()
    page.mouse.move(x + half, y + half)
    before, start = json.dumps(page.evaluate(VERDICT)), time.perf_counter()
    page.mouse.up()
    page.wait_for_function(f"!['', {before}].includes({VERDICT})")
    return time.perf_counter() - start


def download(page: Page, label: str) -> None:
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    started.value.path()


def open_patient(page: Page, files: list[Path]) -> None:
    page.locator(".st-key-views input[type=file]").set_input_files(files)
    expect(page.locator(SETTLED)).to_have_count(len(files))
    idle(page)


if __name__ == "__main__":
    ways = {"python": in_python, "command": on_the_command_line, "browser": in_the_browser}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    parser.add_argument("--patient", type=Path, help="a folder of one patient's images")
    parser.add_argument("--only", nargs="+", choices=ways, default=list(ways))
    options = parser.parse_args()
    files, analysis = sorted(options.patient.iterdir()) if options.patient else [], {}
    for way in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            for feature, given, seconds in ways[way](options.images, files, Path(scratch)):
                if way == "python":
                    analysis[given] = seconds
                ratio = (
                    f", {seconds / analysis[given]:.2f}× its analysis" if given in analysis else ""
                )
                print(f"{way}: {feature} {given}: {seconds:.2f} s{ratio}", flush=True)
