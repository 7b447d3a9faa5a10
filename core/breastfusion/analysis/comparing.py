"""One reader's uploaded images, each through several models. Nothing is written to disk."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import cv2
import numpy as np

from breastfusion.analysis.analyzer import Analyzer, Request, attempt
from breastfusion.analysis.illustrations import CYAN, DIMMED, Picture, heated, in_colour, outlined
from breastfusion.errors import BreastFusionError, InputError
from breastfusion.imaging.fingerprint import fingerprint
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, painted
from breastfusion.imaging.scan import Scan
from breastfusion.learning.thresholds import Suspicion
from breastfusion.records.heat_map import HeatMap, rendered
from breastfusion.records.result import Result, Status

MAX_FILES = 400
MAX_MEGABYTES = 2000

_SIDE, _STEP_SIDE = 420, 160


@dataclass(frozen=True)
class Run:
    """One image through one model."""

    # The names of uploaded files.
    image: str
    model: Path
    masks: tuple[str, ...] = ()
    # Whether an image with no mask is already a crop of the lesion.
    crop: bool = False
    force: bool = False


@dataclass(frozen=True)
class Preview:
    title: str
    jpeg: bytes = field(repr=False)
    parameters: Mapping[str, float | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """What is shown of a Result. Hundreds of whole results would not fit in memory."""

    status: Status
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    forced: bool = False
    probability_malignant: float | None = None
    suspicion: Suspicion | None = None
    class_probabilities: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    # The whole image with its findings; then, if there are any, their heat maps.
    pictures: tuple[Preview, ...] = ()
    steps: tuple[Preview, ...] = ()
    fingerprint: str = ""
    patient_key: str = ""


class Comparison:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._digests: dict[str, bytes] = {}
        self._work: dict[Run, Future[Outcome]] = {}
        self._worker = ThreadPoolExecutor(1, "comparison")

    def add(self, files: list[tuple[str, bytes]]) -> None:
        """All or none. A file that is here already is passed over, and a taken name numbered."""
        kept, digests = dict(self.files), dict(self._digests)
        for name, content in files:
            digest = hashlib.sha256(content).digest()
            names = chain([name], (f"{name} ({number})" for number in count(2)))
            free = next(each for each in names if digests.get(each, digest) == digest)
            kept[free], digests[free] = content, digest
        if len(kept) > MAX_FILES or sum(map(len, kept.values())) > MAX_MEGABYTES * 1e6:
            raise InputError(
                f"This page holds at most {MAX_FILES} files and {MAX_MEGABYTES:,} MB, so none of "
                "these was added. For more, use breastfusion analyze with --model."
            )
        self.files, self._digests = kept, digests

    def work(self, run: Run) -> Future[Outcome]:
        """Started when first asked for, on a thread that a page's rerun does not interrupt."""
        if run not in self._work:
            self._work[run] = self._worker.submit(_attempt, run, self.files)
        return self._work[run]

    def forget_failures(self) -> None:
        """So that they are tried again."""
        self._work = {
            run: work
            for run, work in self._work.items()
            if not work.done() or work.result().status is not Status.ERROR
        }


def _attempt(run: Run, files: Mapping[str, bytes]) -> Outcome:
    """One model's failure, or one image's, must not stop the others."""
    request = Request(
        model=run.model, boxes="all" if run.crop and not run.masks else (), force=run.force
    )
    masks = [files[name] for name in run.masks]

    def analyse() -> Outcome:
        scan = read_scan(files[run.image])
        return _outcome(Analyzer(scan, request, masks=masks).analyze(), scan)

    try:
        outcome = attempt(analyse)
    except BreastFusionError as error:
        return Outcome(Status.ERROR, str(error))
    return Outcome(outcome.status, outcome.reason) if isinstance(outcome, Result) else outcome


def _outcome(result: Result, scan: Scan) -> Outcome:
    steps = result.findings[0].model_input.steps if result.findings else ()
    return Outcome(
        status=result.status,
        reason=result.reason,
        warnings=result.warnings,
        forced=result.forced,
        probability_malignant=result.probability_malignant,
        suspicion=result.suspicion,
        class_probabilities=result.class_probabilities,
        seconds=result.seconds,
        pictures=_pictures(result, scan),
        steps=tuple(
            Preview(step.name, _jpeg(in_colour(step.picture, _STEP_SIDE)), step.parameters)
            for step in steps
        ),
        fingerprint=fingerprint(scan),
        patient_key=scan.tags.patient_key,
    )


def _pictures(result: Result, scan: Scan) -> tuple[Preview, ...]:
    picture = in_colour(scan.pixels, _SIDE)
    if not result.findings:
        return (Preview("As read", _jpeg(picture)),)
    mask = painted((finding.region for finding in result.findings), scan.shape)
    picture = outlined(picture, mask, CYAN, width=1)
    # On the whole image, where the maps of models that cut different crops can be compared.
    heat = rendered((finding.heat_map for finding in result.findings), scan.shape)
    hot = heated(in_colour(DIMMED * scan.grey, _SIDE), HeatMap(Box.whole(scan.shape), heat), 0.8)
    return Preview("Findings", _jpeg(picture)), Preview("Heat map", _jpeg(hot))


def _jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", np.ascontiguousarray(picture[..., ::-1]))[1].tobytes()
