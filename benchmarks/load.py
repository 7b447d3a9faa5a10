"""Several browsers on one server, on loopback: are the results theirs, and does memory stay level?

    uv run python benchmarks/load.py IMAGE... [--browsers 8] [--early 30] [--cases 300]

Give ultrasound images or mammograms, at least one with a finding for each browser. In each round
all browsers upload at once, each another image, and each result has to equal the command line's.
"""

import argparse
import io
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright
from processes import COMMAND, serving

from breastfusion.reporting.wording import percent

GROWTH_ALLOWED = 0.15
PATIENCE_S = 600


@dataclass(frozen=True)
class Known:
    image: Path
    probability: str
    mask: Path


def known_answers(images: Sequence[Path], folder: Path) -> list[Known]:
    """From another process, which has ended before the server starts."""
    command = [*COMMAND, "analyze", *map(str, images), "--json", "--out", str(folder)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [
        Known(Path(each["image"]), percent(probability), Path(each["files"]["mask"]))
        for each in map(json.loads, lines)
        if (probability := each["probability_malignant"]) is not None
    ]


def wrong_in_round(pages: Sequence[Page], cases: Sequence[Known], first: int) -> int:
    """All upload before any is waited for."""
    names = [f"case-{first + index}." for index in range(len(cases))]
    for page, case, name in zip(pages, cases, names, strict=False):
        file = {"name": name, "mimeType": "image/*", "buffer": case.image.read_bytes()}
        page.locator(".st-key-image input[type=file]").set_input_files(file)
    return sum(not shows(*each) for each in zip(pages, cases, names, strict=False))


def shows(page: Page, case: Known, name: str) -> bool:
    expect(page.locator(".pane[data-ready=true][data-busy=false]")).to_contain_text(name)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    shown = page.locator(".bf-verdict .bf-probability b").all_inner_texts()
    if shown != [case.probability]:
        print(f"{name} {shown} in place of {case.probability}", file=sys.stderr)
        return False
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the mask").click()
    mask = Image.open(io.BytesIO(download.value.path().read_bytes()))
    return np.array_equal(np.asarray(mask) > 0, np.asarray(Image.open(case.mask)) > 0)


def main(arguments: argparse.Namespace, folder: Path) -> int:
    known = known_answers(arguments.images[: arguments.cases], folder / "answers")
    if len(known) < arguments.browsers:
        sys.exit(f"Only {len(known)} of the images have a finding. Each browser needs its own.")
    queue, done, wrong, memory = cycle(known), 0, 0, []
    expect.set_options(timeout=PATIENCE_S * 1000)
    with serving(folder) as (address, server), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        # Each has a context, and so cookies and a session, of its own.
        pages = [browser.new_page() for _ in range(arguments.browsers)]
        for page in pages:
            page.set_default_timeout(PATIENCE_S * 1000)
            page.goto(address)
        # Or the models that are still loading would count as growth.
        expect(pages[0].get_by_text("Models ready")).to_be_visible()
        for goal in (arguments.early, arguments.cases):
            while done < goal:
                cases = list(islice(queue, min(len(pages), goal - done)))
                wrong += wrong_in_round(pages, cases, done + 1)
                done += len(cases)
            memory.append(server.memory_info().rss)
            print(f"After {done} cases the server holds {memory[-1] / 2**20:,.0f} MiB")
    growth = memory[1] / memory[0] - 1
    print(f"{len(pages)} browsers, {len(known)} different images: {done - wrong} of {done} right")
    print(f"Memory changed by {growth:+.1%}, and {GROWTH_ALLOWED:+.0%} is allowed")
    return int(wrong > 0 or growth > GROWTH_ALLOWED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    parser.add_argument("--browsers", type=int, default=8)
    parser.add_argument("--early", type=int, default=30, help="cases before the first reading")
    parser.add_argument("--cases", type=int, default=300, help="cases before the second")
    options = parser.parse_args()
    if not 0 < options.browsers <= options.early < options.cases:
        parser.error("The sizes have to rise: --browsers, --early, --cases.")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options, Path(scratch)))
