"""Analysing files, to plain results that a cluster can return and a cache can keep.

A file that cannot be read gives an error result and stops no other.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.illustrations import probabilities
from breastfusion.analysis.scoring import PreparedImage, Stopwatch, score
from breastfusion.cards import folder_digest, shipped_models
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_image, load_mask
from breastfusion.errors import InputError
from breastfusion.features.cache import Arrays, digest_of, feature_cache, from_json, to_json
from breastfusion.imaging.slides.files import parts_of
from breastfusion.imaging.source import content_digest, opened
from breastfusion.imaging.writing import png_bytes
from breastfusion.locations import code_digest
from breastfusion.modalities.presentation import in_stored_frame, presented
from breastfusion.records.heat_map import rendered
from breastfusion.records.result import Result, Status
from breastfusion.records.slide import SlideFindings


@dataclass(frozen=True)
class Job:
    case: Case
    model: str | Path | None = None
    force: bool = False
    frame: int | None = None
    # As a `Request` has them.
    public_patient: str | None = None
    measuring: bool = False


def analyze_jobs(jobs: Sequence[Job]) -> list[Result]:
    return score([_prepared(job) for job in jobs])


def _prepared(job: Job) -> PreparedImage:
    case, watch = job.case, Stopwatch()

    def find() -> PreparedImage:
        with watch.running():
            scan = load_image(case, frame=job.frame)
            mask = load_mask(case, scan)
        request = Request(
            modality=case.modality,
            mask=mask,
            boxes=case.boxes,
            model=job.model,
            force=job.force,
            public_patient=job.public_patient,
            measuring=job.measuring,
        )
        # It shows only on a terminal, and only for an image that takes long.
        with tqdm(total=100, desc="Scoring the slide", delay=2, leave=False, disable=None) as bar:

            def watcher(found: SlideFindings) -> None:
                bar.update(round(100 * found.done) - bar.n)

            return Analyzer(scan, request, name=case.name, watcher=watcher).find()

    image = attempt(find)
    if isinstance(image, Result):
        image = PreparedImage(replace(image, image=case.name, modality=case.modality))
    timed = replace(image.result, seconds=image.result.seconds + watch.seconds)
    return replace(image, result=timed)


def pictures_of(result: Result) -> dict[str, bytes]:
    """PNGs: `image` as displayed and, unless refused, the `mask` and `gradcam` of all findings.
    Those of a slide are at low power, and come with its `map`."""
    if result.scan is None:
        return {}
    pictures = {"image": in_stored_frame(result.scan)}
    if result.segmentation is not None:
        drawn = presented(result.scan).result(result) if result.slide else result
        heat = rendered((finding.heat_map for finding in drawn.findings), result.scan.shape)
        pictures |= {
            "mask": result.mask * np.uint8(255),
            "gradcam": np.rint(255 * heat).astype(np.uint8),
        }
    if result.slide:
        pictures["map"] = np.rint(255 * probabilities(result.slide, result.scan.shape)).astype(
            np.uint8
        )
    warning = "Forced result: the image would have been refused." if result.forced else ""
    return {
        kind: png_bytes(picture, warning="" if kind == "image" else warning)
        for kind, picture in pictures.items()
    }


class PlainResult(NamedTuple):
    fields: dict[str, Any]
    pictures: dict[str, bytes]
    # The report and the DICOM objects, if they were asked for, and the start of their names.
    exports: Mapping[str, bytes] = {}
    exports_stem: str = ""


def plain_results(jobs: Sequence[Job], *, with_pictures: bool) -> list[PlainResult]:
    return [
        PlainResult(result.to_dict(), pictures_of(result) if with_pictures else {})
        for result in analyze_jobs(jobs)
    ]


def resumed_results(jobs: Sequence[Job], *, with_pictures: bool, models: str) -> list[PlainResult]:
    """As `plain_results`, without repeating an earlier run's work. `models` is `models_digest`."""
    cache = feature_cache()
    keys = [_key(job, with_pictures, models) for job in jobs]
    records = {
        index: _restored(entry, jobs[index], with_pictures)
        for index, key in enumerate(keys)
        if (entry := cache.get(key))
    }
    missing = [index for index in range(len(jobs)) if index not in records]
    fresh = plain_results([jobs[index] for index in missing], with_pictures=with_pictures)
    for index, record in zip(missing, fresh, strict=True):
        records[index] = record
        if record.fields["status"] != Status.ERROR:
            cache.put(keys[index], _stored(record))
    return [records[index] for index in range(len(jobs))]


def models_digest(chosen: Path | None) -> str:
    """Of every model that a job may run."""
    shipped = [folder_digest(folder) for folder in shipped_models().values()]
    return digest_of(shipped, chosen and folder_digest(chosen), code_digest())


def _key(job: Job, with_pictures: bool, models: str) -> str:
    return digest_of(content_key(job.case), job.force, job.frame, with_pictures, models)


def content_key(case: Case) -> str:
    """Of all in a case that its analysis depends on."""
    contents = [_content(path) for path in (case.image, *case.masks)]
    return digest_of(contents, reading_settings(case))


def reading_settings(case: Case) -> tuple[object, ...]:
    scale = case.true_shape, case.spacing_mm, case.spacing
    return case.modality, case.boxes, case.contours, case.problem, scale


def _content(path: Path) -> str | None:
    """None for a file that will be refused unread. Such a refusal is never cached."""
    with suppress(InputError), opened(path):
        others = [content_digest(Path(str(part))) for _, part in sorted(parts_of(path).items())]
        return "".join(map(str, (content_digest(path), *others)))
    return None


def _stored(record: PlainResult) -> Arrays:
    """Neither the image nor its name is kept: either may identify a patient."""
    overlays = {kind: png for kind, png in record.pictures.items() if kind != "image"}
    return {"fields": to_json(record.fields | {"image": None})} | {
        kind: np.frombuffer(png, np.uint8) for kind, png in overlays.items()
    }


def _restored(entry: Arrays, job: Job, with_pictures: bool) -> PlainResult:
    fields = from_json(entry.pop("fields")) | {"image": job.case.name}
    pictures = {kind: png.tobytes() for kind, png in entry.items()}
    if with_pictures:
        image = in_stored_frame(load_image(job.case, frame=(fields["frame"] or 1) - 1))
        pictures = {"image": png_bytes(image)} | pictures
    return PlainResult(fields, pictures)
