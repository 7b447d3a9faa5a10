"""Results as plain records, which a cluster can return and a cache can keep."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from breastfusion.analysis.files import pictures_of
from breastfusion.analysis.jobs import Job, analyze_jobs
from breastfusion.cards import folder_digest, shipped_models
from breastfusion.datasets.loading import load_scan
from breastfusion.features.cache import (
    Arrays,
    digest_of,
    feature_cache,
    from_json,
    to_json,
)
from breastfusion.imaging import limits
from breastfusion.imaging.writing import png_bytes
from breastfusion.locations import code_digest, file_digest
from breastfusion.records.result import Status


class PlainResult(NamedTuple):
    fields: dict[str, Any]
    pictures: dict[str, bytes]


def records_of(jobs: Sequence[Job], *, with_pictures: bool) -> list[PlainResult]:
    return [
        PlainResult(result.to_dict(), pictures_of(result) if with_pictures else {})
        for result in analyze_jobs(jobs)
    ]


def resumed_records_of(
    jobs: Sequence[Job], *, with_pictures: bool, models: str
) -> list[PlainResult]:
    """As `records_of`, without repeating an earlier run's work. `models` is `models_digest`."""
    cache = feature_cache()
    keys = [_key(job, with_pictures, models) for job in jobs]
    records = {
        index: _restored(entry, jobs[index], with_pictures)
        for index, key in enumerate(keys)
        if (entry := cache.get(key))
    }
    if missing := [index for index in range(len(jobs)) if index not in records]:
        fresh = records_of([jobs[index] for index in missing], with_pictures=with_pictures)
        for index, record in zip(missing, fresh, strict=True):
            records[index] = record
            if record.fields["status"] != Status.ERROR:
                cache.put(keys[index], _stored(record))
    return [records[index] for index in range(len(jobs))]


def models_digest(chosen: str | Path | None) -> str:
    """Of every model that a job may run."""
    # Imported here, so that refusing an unreadable file does not wait for the learners.
    from breastfusion.models.folder import load_model

    shipped = [folder_digest(folder) for folder in shipped_models().values()]
    return digest_of(shipped, chosen and load_model(chosen).digest, code_digest())


def _key(job: Job, with_pictures: bool, models: str) -> str:
    contents = [_content(path) for path in (job.case.image, *job.case.masks)]
    settings = replace(job.case, name="", image=Path(), masks=(), patient=None, label=None)
    return digest_of(contents, replace(job, case=settings), with_pictures, models)


def _content(path: Path) -> str | None:
    """None for a file that will be refused unread. Such a refusal is never cached."""
    with suppress(OSError):
        if path.stat().st_size > limits.MAX_FILE_BYTES:
            return None
    return file_digest(path)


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
        pictures = {"image": png_bytes(load_scan(job.case, frame=job.frame).display)} | pictures
    return PlainResult(fields, pictures)
