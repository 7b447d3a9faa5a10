"""Analysing files. One that cannot be read gives an error result and stops no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from breastfusion.analysis.analyzer import Analyzer, PreparedImage, Request, attempt, score
from breastfusion.analysis.stopwatch import Stopwatch
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.locations import write_whole
from breastfusion.records.result import Result


@dataclass(frozen=True)
class Job:
    case: Case
    model: str | Path | None = None
    force: bool = False
    frame: int | None = None


def analyze_jobs(jobs: Sequence[Job]) -> list[Result]:
    return score([_prepared(job) for job in jobs])


def _prepared(job: Job) -> PreparedImage:
    case, watch = job.case, Stopwatch()

    def find() -> PreparedImage:
        with watch.running():
            scan = load_scan(case, frame=job.frame)
            mask = load_mask(case, scan)
        request = Request(
            modality=case.modality, mask=mask, boxes=case.boxes, model=job.model, force=job.force
        )
        return Analyzer(scan, request, name=case.name).find()

    image = attempt(find)
    if isinstance(image, Result):
        image = PreparedImage(replace(image, image=case.name, modality=case.modality))
    timed = replace(image.result, seconds=image.result.seconds + watch.seconds)
    return replace(image, result=timed)


def write_files(
    files: Mapping[str, bytes], folder: Path, stem: str, suffixes: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Numbers the names where it has to, so that no file is overwritten with other content.

    `files` and `suffixes` go by kind. With no suffixes, the files are PNGs.
    """
    suffixes = suffixes or dict.fromkeys(files, ".png")
    # File systems allow 255 bytes, and the suffix needs some.
    stem = stem.encode(errors="replace")[:200].decode(errors="ignore")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            paths = {kind: folder / f"{name}.{kind}{suffixes[kind]}" for kind in files}
            if all(not p.exists() or p.read_bytes() == files[k] for k, p in paths.items()):
                break
        write_whole({path: files[kind] for kind, path in paths.items()})
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder of yours with room."
        ) from error
    return {kind: str(path) for kind, path in paths.items()}
