"""Cine loops: a loop's time against a still's, its answer against the still that it was made from,
and what a video's compression does to a score. DATA holds the folders busi and shenzhen-usg.

uv run python benchmarks/loop.py [speed | agreement DATA | compression DATA]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from pydicom import Dataset, uid

import breastfusion
from breastfusion.datasets.case import Case
from breastfusion.datasets.phantom_loops import swept, without_mass, write_video
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.datasets.public import busi, shenzhen
from breastfusion.evaluation.intervals import mean_estimate
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.cautions import COMPRESSED, HEAVILY_COMPRESSED

FRAMES = 200
# In turn: a tenth of the loop or a third, both clear of the middle frame, or all of it.
SPANS = ((12, 22), (62, 95), (78, 88), (5, 38), (0, 100))
# H.264's constant rate factors, from FFmpeg's default to a poor copy.
RATE_FACTORS = (23, 29, 35, 41)


def write_dicom(path: Path, frames: np.ndarray) -> Path:
    dataset = Dataset()
    dataset.set_pixel_data(frames, "MONOCHROME2", 8)
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundMultiFrameImageStorage, "US"
    dataset.save_as(path, enforce_file_format=True)
    return path


def timed(path: Path) -> tuple[float, float]:
    """By the clock, and of the processor. With radiomics, which are measured when asked for."""
    start = time.perf_counter(), time.process_time()
    breastfusion.analyze(path, force=True).to_dict()
    return time.perf_counter() - start[0], time.process_time() - start[1]


def speed(folder: Path) -> None:
    oval, irregular = (phantom.draw() for phantom in PHANTOMS[:2])
    tissue = without_mass(*oval)
    one = swept(tissue, [(oval[0], 20, 80)], count=FRAMES)
    two = swept(tissue, [(oval[0], 20, 80), (irregular[0], 150, 170)], count=FRAMES)
    still = folder / "still.png"
    files = {
        "DICOM, one lesion": write_dicom(folder / "one.dcm", one),
        "DICOM, two lesions": write_dicom(folder / "two.dcm", two),
        "Video, one lesion": write_video(folder / "one.avi", list(one)),
    }
    still.write_bytes(png_bytes(oval[0]))
    timed(still)
    for name, path in files.items():
        # On both sides of it, so that a drift in the machine's speed touches both alike.
        *before, own, after = (timed(each) for each in (still, still, path, still))
        single = np.median([*before, after], axis=0)
        for at, clock in enumerate(("clock", "processor")):
            ratio = own[at] / single[at]
            print(f"{name}, {clock}: {own[at]:.1f} s against {single[at]:.2f} s, {ratio:.1f}×")


def left_out_of_training(cases: list[Case]) -> list[Case]:
    """BUSI's groups of copies of which no model learned any."""
    learned = {case.patient for case in cases if case.curated}
    return [case for case in cases if case.patient not in learned]


def stills(cases: Iterable[Case], label: str, count: int) -> list[breastfusion.Result]:
    """One to a patient: those in which the search marks a clear lesion or, if normal, none."""

    def usable() -> Iterator[breastfusion.Result]:
        taken = set()
        for case in cases:
            if case.label == label and case.patient not in taken:
                taken.add(case.patient)
                still = breastfusion.analyze(case.image)
                if still.findings and still.cautions.no_clear_lesion == (label == "normal"):
                    yield still
                else:
                    print(f"Passed over: {case.source} {case.name}", flush=True)

    return list(islice(usable(), count))


def grey(still: breastfusion.Result) -> np.ndarray:
    assert still.scan is not None
    return np.rint(255 * still.scan.grey).astype(np.uint8)


def agreement(data: Path, folder: Path) -> None:
    """The lists are read from their ends, since the method was adjusted on their first images.
    The frame in the middle of the lesion's shows how far any one frame differs from the still."""
    from_busi = list(busi.read(data / "busi"))[::-1]
    unseen, learned = left_out_of_training(from_busi), [c for c in from_busi if c.curated]
    from_shenzhen = list(shenzhen.read(data / "shenzhen-usg"))[::-1]
    lesions = chain(
        stills(unseen, "benign", 7),
        stills(unseen, "malignant", 4),
        stills(from_shenzhen, "benign", 12),
        stills(from_shenzhen, "malignant", 7),
    )
    normal = stills(unseen, "normal", 2) + stills(learned, "normal", 2)
    print("Backgrounds:", *(Path(each.image).name for each in normal))
    labels = {case.image: case.label for case in from_busi + from_shenzhen}
    path, rows = folder / "loop.dcm", []
    for still, tissue, (first, end) in zip(lesions, cycle(normal), cycle(SPANS)):
        frames = swept(grey(tissue), [(grey(still), first, end)], count=100, seed=len(rows))
        loop = breastfusion.analyze(write_dicom(path, frames))
        frame = breastfusion.analyze(path, frame=(first + end) // 2)
        lead, marks = loop.findings[0].region, [each.region.box for each in still.findings]
        in_place = first <= (loop.frame or 0) < end and any(map(lead.box.same_place, marks))
        rows.append(
            {
                "image": Path(still.image).name,
                "learned": still.training_overlap is not None,
                "label": labels[Path(still.image)],
                "found": in_place and not lead.tentative,
                "extra": len(loop.loop.tracks if loop.loop else ()) > len(marks),
                "as still": loop.suspicion is still.suspicion,
                "as frame": loop.suspicion is frame.suspicion,
                "frame as still": frame.suspicion is still.suspicion,
            }
            | {
                name: each.probability_malignant
                for name, each in (("loop", loop), ("still", still), ("frame", frame))
            }
        )
        print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    for name, own in ("All", table), *table.groupby("learned"):
        counts = own[["found", "extra", "as still", "as frame", "frame as still"]].sum()
        print(f"Learned by the scorer: {name}, {len(own)} loops", counts.to_dict())
        for label, part in own.groupby("label"):
            for one, other in ("loop", "still"), ("loop", "frame"), ("frame", "still"):
                move = mean_estimate(part[one] - part[other], part.index.to_series())
                low_high = f"{move.low:+.3f} to {move.high:+.3f}"
                print(f"  {len(part)} {label}, {one} less {other}: {move.value:+.3f} ({low_high})")


def compression(data: Path, folder: Path) -> None:
    """One frame of an H.264 video, against the same frame with no loss. It needs `ffmpeg`."""
    sets = (
        left_out_of_training(list(busi.read(data / "busi"))),
        list(shenzhen.read(data / "shenzhen-usg")),
    )
    path, rows = folder / "loop.mp4", []
    for still in chain(
        *(stills(own, label, 3) for own in sets for label in ("benign", "malignant"))
    ):
        frames = swept(grey(still), count=10)
        exact = breastfusion.analyze(write_dicom(folder / "loop.dcm", frames), frame=5)
        for factor in RATE_FACTORS:
            given = f"-f rawvideo -pix_fmt gray -s {frames.shape[2]}x{frames.shape[1]} -i -"
            wanted = f"-y -v error -c:v libx264 -crf {factor} -pix_fmt yuv420p"
            command = ["ffmpeg", *given.split(), *wanted.split(), str(path)]
            subprocess.run(command, input=frames.tobytes(), check=True)
            own = breastfusion.analyze(path, frame=5, force=True)
            assert own.scan is not None
            move = (own.probability_malignant or 0) - (exact.probability_malignant or 0)
            rows.append(
                {
                    "compression": own.scan.compression,
                    "move": move,
                    "size": abs(move),
                    "changed": own.suspicion is not exact.suspicion,
                }
            )
            print(Path(still.image).name, factor, rows[-1], flush=True)
    table = pd.DataFrame(rows)
    bands = table.groupby(
        pd.cut(table.compression, [0, COMPRESSED, HEAVILY_COMPRESSED, np.inf], right=False)
    )
    print(bands.agg({"move": ["count", "mean"], "size": ["mean", "max"], "changed": "sum"}))


if __name__ == "__main__":
    name, *folders = sys.argv[1:] or ["speed"]
    with tempfile.TemporaryDirectory() as scratch:
        globals()[name](*map(Path, folders), Path(scratch))
