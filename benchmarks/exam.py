"""A four-view exam, warm, against one ultrasound case in the same run. Reading the files counts.

    uv run python benchmarks/exam.py [VIEW...] [--ultrasound IMAGE]

One view stands for all four. With none, the views are synthetic, of 3064 × 4664 pixels.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path

import cv2
import numpy as np

import breastfusion
from breastfusion.analysis import analyzer
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.view_position import STANDARD_VIEWS
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.networks.runtime import device_name
from breastfusion.reporting.exports import patient_files
from breastfusion.reporting.patient import PatientSummary

SIZE = (3064, 4664)


def large_phantom(folder: Path) -> Path:
    """In 12 bits and with grain, so that it is no quicker to decode than a real one."""
    drawn = next(each for each in PHANTOMS if each.modality is Modality.MAMMOGRAM).draw()[0]
    picture = cv2.resize(drawn.astype(np.uint16) * 16, SIZE)
    picture += np.random.default_rng(0).integers(0, 16, picture.shape, np.uint16) * (picture > 0)
    cv2.imwrite(str(path := folder / "view.png"), picture)
    return path


def time_case(image: Path) -> float:
    start = time.perf_counter()
    if not breastfusion.analyze(image, force=True).findings:
        sys.exit("No lesion was found in the ultrasound image, so it would not time a whole case.")
    return time.perf_counter() - start


def time_exam(paths: Sequence[Path], *, synthetic: bool) -> tuple[float, float, float, int]:
    """Seconds to the first view's findings, to the last's, and then for the PDF. With them, how
    many masses were scored."""
    start, first = time.perf_counter(), None
    exam = Exam(synthetic=synthetic)
    names = [path.name for path in paths] if len(set(paths)) > 1 else map(str, STANDARD_VIEWS)
    exam.add(zip(names, map(Path.read_bytes, paths), strict=False))
    while pending := exam.pending():
        wait(pending, return_when=FIRST_COMPLETED)
        if first is None and any(view.review.state for view in exam.hanging().views):
            first = time.perf_counter() - start
    seconds, views = time.perf_counter() - start, exam.hanging().views
    if sum(bool(view.review.state) and not view.review.refused for view in views) < len(paths):
        sys.exit("Not every view was analysed, so this would not time a whole exam.")
    patient_files(PatientSummary.of(exam))
    report = time.perf_counter() - start - seconds
    return first or seconds, seconds, report, sum(len(view.findings) for view in views)


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main(paths: Sequence[Path], ultrasound: Path, *, synthetic: bool, rounds: int) -> None:
    # The dashboard holds every model.
    for modality in Modality:
        analyzer.warm_up(modality)
    # In turns, so that a drift in the machine's speed touches both alike. The first round warms.
    runs = [
        (time_case(ultrasound), *time_exam(paths, synthetic=synthetic)) for _ in range(rounds + 1)
    ]
    case, first, exam, report, masses = map(statistics.median, zip(*runs[1:], strict=True))
    print(f"On the {device_name()}, median of {rounds}:")
    print(f"One ultrasound case: {case:.3f} s")
    print(f"The first view: {first:.2f} s, {first / case:.1f}× the case")
    print(f"{len(paths)} views with {masses:g} masses: {exam:.2f} s, {exam / case:.1f}× the case")
    print(f"Her lesions and PDF: {report:.2f} s, {report / case:.1f}× the case")
    print(f"Peak memory of the process: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("views", nargs="*", type=Path)
    parser.add_argument("--ultrasound", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        phantom = Path(folder, "phantom.png")
        phantom.write_bytes(png_bytes(PHANTOMS[0].draw()[0]))
        views = given.views or [large_phantom(Path(folder))]
        main(
            views * 4 if len(views) == 1 else views,
            given.ultrasound or phantom,
            synthetic=not given.views,
            rounds=given.rounds,
        )
