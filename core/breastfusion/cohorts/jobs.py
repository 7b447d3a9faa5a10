"""Analysing files. One that cannot be read gives an error result and stops no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from breastfusion.analysis.blank import is_blank, refused_as_blank
from breastfusion.analysis.request import Request
from breastfusion.analysis.result import Result, Status
from breastfusion.analysis.stopwatch import Stopwatch
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.locations import write_whole


@dataclass(frozen=True)
class Job:
    case: Case
    model: str | Path | None = None
    force: bool = False
    frame: int | None = None


def analyze_jobs(jobs: Sequence[Job]) -> list[Result]:
    settled, batch = {}, []
    for index, job in enumerate(jobs):
        case, watch = job.case, Stopwatch()
        try:
            with watch.running():
                scan = load_scan(case, frame=job.frame)
                mask = load_mask(case, scan)
            # A chosen model has to be loaded, since it states the modality.
            if not job.model and is_blank(scan):
                result = refused_as_blank(scan, case.modality, image=case.name)
                settled[index] = replace(result, seconds=watch.seconds)
                continue
            # Only now, since it loads TensorFlow, which an unusable file should not wait for.
            from breastfusion.analysis.pipeline import score, stage

            request = Request(
                modality=case.modality,
                mask=mask,
                boxes=case.boxes,
                model=job.model,
                force=job.force,
            )
            staged = stage(scan, request, image=case.name)
        except InputError as error:
            settled[index] = Result(
                case.name, Status.ERROR, str(error), modality=case.modality, seconds=watch.seconds
            )
            continue
        result = replace(staged.result, seconds=staged.result.seconds + watch.seconds)
        batch.append(replace(staged, result=result))
    scored = iter(score(batch) if batch else ())
    return [settled[index] if index in settled else next(scored) for index in range(len(jobs))]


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
