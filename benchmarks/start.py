"""A first answer from a new process, with caches filled, against importing TensorFlow and Keras.

uv run python benchmarks/start.py IMAGE...

The dashboard's time runs from its launch to the verdict in a browser that is already open. The
image is uploaded as soon as the page takes one.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright
from processes import COMMAND, serving, timed_process

ROUNDS = 3


def first_verdict(browser: Browser, image: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, browser.new_page() as page:
        start = time.perf_counter()
        with serving(Path(folder)) as (address, server):
            page.goto(address)
            page.locator(".st-key-image input[type=file]").set_input_files(image)
            page.wait_for_function("document.querySelector('.bf-verdict')", timeout=120_000)
            return time.perf_counter() - start, server.memory_info().rss / 1e9


def main(images: list[Path]) -> None:
    timed_process(*COMMAND, "analyze", *images)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        works = {"import": lambda: timed_process(sys.executable, "-c", "import tensorflow, keras")}
        for image in images:
            works[f"analyze {image.name}"] = lambda i=image: timed_process(*COMMAND, "analyze", i)
            works[f"dashboard {image.name}"] = lambda i=image: first_verdict(browser, i)
        # In turns, so that a drift in the machine's speed touches all alike.
        medians = np.median([[work() for work in works.values()] for _ in range(ROUNDS)], axis=0)
    for name, (seconds, gigabytes) in zip(works, medians, strict=True):
        print(f"{name}: {seconds:.1f} s, {seconds / medians[0, 0]:.2f}×, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main([Path(each).resolve() for each in sys.argv[1:]] or sys.exit(__doc__))
