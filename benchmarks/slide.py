"""Slides of up to 100,000 × 80,000 px against one field, each in a process of its own.

uv run python benchmarks/slide.py [TILES]

Processor time is compared too, since it holds on a busy machine. The backbone's own is that of as
many passes as the slide has tiles, measured before and after the slide in the same process.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from breastfusion.datasets.phantom_slides import write_slide
from breastfusion.datasets.phantoms import draw_histology

TILE = 1024, 768


def clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])


def measure(path: str) -> dict[str, object]:
    """In the child process."""
    from breastfusion.analysis.analyzer import Analyzer, Request, warm_up
    from breastfusion.imaging.reading import open_image
    from breastfusion.imaging.scan import Modality
    from breastfusion.models.folder import default_model
    from breastfusion.worklist.result_files import packed

    warm_up(Modality.HISTOLOGY)
    network = default_model(Modality.HISTOLOGY).recipe.deep_extractors[0].network()

    def one_pass() -> np.ndarray:
        start = clocks()
        network(np.random.default_rng(0).random((8, 224, 224, 3), np.float32))
        return (clocks() - start) / 8

    start = clocks()
    scan = open_image(path)
    opening = clocks() - start
    passes = [one_pass(), one_pass()][1:] if scan.slide else []
    start = clocks()
    result = Analyzer(scan, Request(force=True)).analyze()
    result.to_dict()
    analysing = clocks() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = {"opened s": opening[0], "analysed s": analysing[0], "peak MB": peak}
    figures["stored MB"] = len(packed(result)) / 1e6
    if result.slide:
        tiles = int(result.slide.scored.sum())
        ratios = analysing / (tiles * np.mean([*passes, one_pass()], axis=0))
        figures |= {"tiles": tiles, "× backbone": ratios[0], "× its processor time": ratios[1]}
    return {name: round(float(value), 2) for name, value in figures.items()}


def main(folder: Path, tiles: int) -> None:
    field = draw_histology()[0]
    tile = cv2.resize(field, TILE, interpolation=cv2.INTER_CUBIC)

    def tissue(count: int) -> dict[tuple[int, int], np.ndarray]:
        return {(TILE[0] * (4 + n % 20), TILE[1] * (4 + n // 20)): tile for n in range(count)}

    Image.fromarray(cv2.resize(field, (2048, 1536))).save(folder / "field.jpg")
    Image.fromarray(np.tile(field, (11, 9, 1))).save(folder / "mosaic.jpg", quality=92)
    files = {
        "One field, 2048 × 1536": folder / "field.jpg",
        "A JPEG mosaic, 6300 × 5060": folder / "mosaic.jpg",
        "A slide, 100,000 × 80,000": write_slide(
            folder / "a.tif", (100_000, 80_000), tissue(tiles)
        ),
    }
    of_field = None
    for name, path in files.items():
        command = [sys.executable, __file__, "--measure", str(path)]
        figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        of_field = of_field or figures["peak MB"]
        print(f"{name}: {figures}, {figures['peak MB'] / of_field:.2f}× the field's memory")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 300)
