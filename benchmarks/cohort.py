"""Time and peak memory of `analyze --manifest` on 1,000 ultrasound images, against 100.

uv run python benchmarks/cohort.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.writing import png_bytes


def write_images(folder: Path, count: int) -> list[str]:
    """All differ in size or content, so that no cache can help."""
    phantom, _ = PHANTOMS[0].draw()
    names = [f"{number}.png" for number in range(count)]
    for number, name in enumerate(names):
        (folder / name).write_bytes(png_bytes(np.array(phantom[number % 31 :, number // 31 :])))
    return names


def measure(folder: Path, names: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole process, with an empty cache."""
    manifest = folder / "cases.csv"
    manifest.write_text("\n".join(["image", *names]))
    command = [sys.executable, "-m", "breastfusion", "analyze", "--manifest", manifest, "--force"]
    environment = os.environ | {"BREASTFUSION_CACHE": str(folder / f"cache-{len(names)}")}
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--json"], env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The analysis failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        images = write_images(Path(scratch), 1000)
        few, many = measure(Path(scratch), images[::10]), measure(Path(scratch), images)
    print(f"100 images: {few[0]:.0f} s, {few[1]:.0f} MB")
    print(f"1,000 images: {many[0]:.0f} s, {many[1]:.0f} MB")
    print(f"Ratios: {many[0] / few[0]:.1f}× the time, {many[1] / few[1]:.2f}× the memory")
