"""The built-in radiomics engine against PyRadiomics: time, memory and agreement.

    uv run --extra pyradiomics python benchmarks/engines.py [--mammogram FILE] [--skip-breast]

The images are synthetic unless a file is given. The exit status is 1 if a target is missed.
"""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import BreastFusionError
from breastfusion.features.radiomics import engine, reference
from breastfusion.imaging.reading import read_scan

ROWS, COLUMNS = 2000, 1500
MEMORY_LIMIT_GB = 2


@dataclass(frozen=True)
class Work:
    name: str
    image: NDArray[np.number]
    mask: NDArray[np.bool_]
    target: float
    reference_runs: int


@dataclass(frozen=True)
class Timing:
    wall: float
    processor: float
    values: dict[str, float]


def tissue(shape: tuple[int, int], peak: int) -> NDArray[np.uint16]:
    """Noise whose power falls with the cube of frequency, as a breast's does, and some grain."""
    random = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(random.normal(size=shape)) / np.maximum(frequency, 0.005) ** 1.5
    field = np.fft.irfft2(spectrum, shape)
    field = 0.5 + 0.12 * field / field.std() + random.normal(0, 0.015, shape)
    return np.rint(np.clip(field, 0, 1) * peak).astype(np.uint16)


def lesion(shape: tuple[int, int]) -> Work:
    y, x = np.ogrid[: shape[0], : shape[1]]
    disc = np.hypot(y - (shape[0] - 1) / 2, x - (shape[1] - 1) / 2) < 50
    name = f"100×100 lesion in {shape[0]}×{shape[1]}"
    return Work(name, tissue(shape, 255).astype(np.uint8), disc, target=10, reference_runs=5)


def breast(file: Path | None) -> Work:
    if file is None:
        y, x = np.ogrid[:ROWS, :COLUMNS]
        # Half an ellipse against the left edge, over half of the image.
        mask = np.hypot(y / (ROWS / 2) - 1, x / (2 * COLUMNS / np.pi)) < 1
        image = tissue((ROWS, COLUMNS), 4095) * mask
    else:
        image = np.rint(cv2.resize(read_scan(file).values, (COLUMNS, ROWS))).astype(np.int32)
        mask = np.zeros(image.shape, bool)
        left, right = np.hsplit(image, 2)
        np.hsplit(mask, 2)[int(right.mean() > left.mean())][:] = True
    return Work(f"half of {ROWS}×{COLUMNS}", image, mask, target=20, reference_runs=1)


def timed(extract: Callable[..., dict[str, float]], work: Work, runs: int) -> Timing:
    """The median of `runs`."""
    walls, processors = [], []
    for _ in range(runs):
        wall, processor = time.perf_counter(), time.process_time()
        values = extract(work.image, work.mask)
        walls.append(time.perf_counter() - wall)
        processors.append(time.process_time() - processor)
    return Timing(statistics.median(walls), statistics.median(processors), values)


def peak_memory_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def report(work: Work, ours: Timing, theirs: Timing) -> bool:
    check = reference.CrossCheck.between(ours.values, theirs.values)
    ratio = theirs.wall / ours.wall
    met = ratio >= work.target and check.agreeing == check.compared
    print(f"{work.name}: {ratio:.1f}× faster, target {work.target}×: {'met' if met else 'MISSED'}")
    for name, timing in (("built-in", ours), ("PyRadiomics", theirs)):
        print(f"  {name:12}{timing.wall:8.3f} s, {timing.processor:8.3f} s of processor time")
    print(
        f"  {check.agreeing} of {check.compared} values agree; the largest difference is "
        f"{check.worst_difference:.1e}, in {check.worst_name}"
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mammogram", type=Path, help="measure its brighter half, resized")
    parser.add_argument("--skip-breast", action="store_true", help="time only the lesions")
    arguments = parser.parse_args()
    works = [lesion((128, 128)), lesion((500, 600))]
    if not arguments.skip_breast:
        works.append(breast(arguments.mammogram))

    # All of ours run first, so that the process's peak memory is not PyRadiomics'.
    engine.warm_up()
    ours = [timed(engine.extract, work, 5 * work.reference_runs) for work in works]
    memory = peak_memory_gb()
    reference.extract(works[0].image, works[0].mask)
    met = [
        report(work, timing, timed(reference.extract, work, work.reference_runs))
        for work, timing in zip(works, ours, strict=True)
    ]
    print(f"Peak memory of the process, built-in engine: {memory:.2f} GB, limit {MEMORY_LIMIT_GB}")
    return 0 if all(met) and memory < MEMORY_LIMIT_GB else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BreastFusionError as error:
        sys.exit(str(error))
