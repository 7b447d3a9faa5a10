"""One reader's images, each through several models. Nothing is written to disk."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from breastfusion.analysis.analyzer import Analyzer, Request, attempt, is_blank
from breastfusion.analysis.illustrations import in_colour
from breastfusion.analysis.input_check import check_input
from breastfusion.analysis.loops import admission
from breastfusion.analysis.matching import Outcome, Outline, Place, places_of
from breastfusion.analysis.scoring import score
from breastfusion.datasets.case import Case
from breastfusion.datasets.class_folders import images_and_masks
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.datasets.sorting import File, not_opened, sort_files, unpacked, why_left_out
from breastfusion.errors import BreastFusionError, InputError
from breastfusion.imaging.reading import read_scan, scan_at
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.writing import jpeg_bytes
from breastfusion.models.catalogue import title_of
from breastfusion.models.folder import load_model
from breastfusion.once import Memo
from breastfusion.records.cautions import SYNTHETIC
from breastfusion.records.located import Located
from breastfusion.records.result import Result, Status

Done = TypeVar("Done")
Reader = Callable[[bytes | Case], Scan]

MAX_FILES = 400
MAX_MEGABYTES = 2000

_STEP_SIDE = 224


@dataclass(frozen=True)
class Image:
    # An uploaded or drawn file, or a case of a data folder.
    source: bytes | Case = field(repr=False)
    masks: tuple[bytes, ...] = field(default=(), repr=False)
    # Known of a sample.
    modality: Modality | None = None
    synthetic: bool = False
    # As a `Request` has it.
    public_patient: str | None = None

    @property
    def has_supplied_outline(self) -> bool:
        case = self.source
        return isinstance(case, Case) and bool(case.masks or case.boxes not in ((), "all"))


class ModelVersion(NamedTuple):
    folder: Path
    # So that a model which is trained again is run again.
    digest: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the reader has chosen for all her images."""

    # For each kind of image, by name.
    models: Mapping[Modality, Mapping[str, ModelVersion]]
    # Of the images that are not samples. Each is recognised if it is not given.
    modality: Modality | None = None
    # Whether an image with no mask is already a crop of the lesion.
    crop: bool = False
    # Whether a data folder's own outlines are used.
    supplied: bool = False
    force: bool = False


@dataclass(frozen=True)
class Run:
    """One image through one model."""

    image: Image
    model: ModelVersion
    crop: bool = False
    supplied: bool = False
    force: bool = False
    # Another model's, to score in place of its own.
    outline: Outline | None = None


@dataclass(frozen=True)
class Preview:
    title: str
    jpeg: bytes = field(repr=False)
    parameters: Mapping[str, float | str]


@dataclass(frozen=True, eq=False)
class Compared:
    """One image, once every model has answered."""

    name: str
    image: Image
    modality: Modality | None
    # By model.
    runs: Mapping[str, Run]
    outcomes: Mapping[str, Outcome]
    # Why no model was tried: the file cannot be read, or is no known kind of image.
    unrecognised: Outcome | None = None
    # By run, for the outlines that were scored on request.
    rescored: Mapping[Run, Outcome] = field(default_factory=dict)

    @cached_property
    def places(self) -> list[Place]:
        return places_of(self.outcomes)

    @property
    def reference(self) -> str:
        outcomes = filter(None, (self.unrecognised, *self.outcomes.values()))
        return max((each.reference for each in outcomes), default="")

    @property
    def frame(self) -> int | None:
        """Of a loop, the one that every model was shown."""
        frames = (each.result.frame for each in self.outcomes.values() if each.result.segmentation)
        return next(frames, None)

    def runs_on(self, place: Place) -> dict[str, Run]:
        """For the models that take an outline, and have not scored this very one."""
        return {
            model: replace(self.runs[model], outline=place.outline)
            for model, own in self.outcomes.items()
            if own.result.takes_outlines and place.outline not in own.outlines
        }


class Comparison:
    def __init__(self) -> None:
        # By name, in the order that they came in.
        self.images: dict[str, Image] = {}
        self._files: dict[str, bytes | Image] = {}
        self._work: dict[Hashable, Future[Any]] = {}
        self._worker = ThreadPoolExecutor(1, "comparison")
        # Two images are held decoded: the last that was analysed, and the one on show.
        self._read: Reader = lru_cache(maxsize=1)(_read)
        self._shown: Reader = lru_cache(maxsize=1)(self._read)
        self._decoded_bytes = 0
        self._steps = Memo(size=24)

    @property
    def nbytes(self) -> int:
        """Roughly."""
        return _size(self._files) + self._decoded_bytes

    def add(self, files: list[tuple[str, bytes | Image]]) -> str | None:
        """All or none. A file that is here already is passed over, and a taken name numbered.
        Gives the name of the first image that is among them, or has a mask among them."""
        kept, added = dict(self._files), []
        for name, content in files:
            names = chain([name], (f"{name} ({number})" for number in count(2)))
            added.append(next(each for each in names if kept.get(each, content) == content))
            kept[added[-1]] = content
        _check_room(len(kept), _size(kept))
        uploads = {name: each for name, each in kept.items() if isinstance(each, bytes)}
        images = kept | {
            name: Image(uploads[name], tuple(uploads[mask] for mask in masks))
            for name, masks in images_and_masks(uploads).items()
        }
        self._files, before = kept, self.images
        self.images = {name: each for name, each in images.items() if isinstance(each, Image)}
        return next((n for n, each in self.images.items() if n in added or each != before[n]), None)

    def scan(self, image: Image, frame: int | None = None) -> Scan:
        """Of the image on show."""
        scan = scan_at(self._shown(image.source), frame)
        self._decoded_bytes = 6 * scan.pixels.nbytes
        return scan

    def pending(
        self, name: str, settings: Settings, place: Place | None = None
    ) -> Iterator[tuple[str, Future[Any]]]:
        """The work that the image still needs, in words. With a `place`, every model scores its
        outline too. Wait for each piece: the next is started only when it is asked for, so that
        the work ends when the reader leaves."""
        if not (work := self._recognition(name, settings)).done():
            yield "Recognising the image", work
        for model, run in self._runs(name, settings).items():
            if not (work := self._started(run, _analysed, run)).done():
                yield f"Running {title_of(model)}", work
        for model, run in (self.compared(name, settings).runs_on(place) if place else {}).items():
            if not (work := self._started(run, _analysed, run)).done():
                yield f"Scoring the outline with {title_of(model)}", work

    def modality(self, name: str, settings: Settings) -> Modality | None:
        """None until it has been recognised, and if it cannot be."""
        work = self._recognition(name, settings)
        kind = work.result() if work.done() else None
        return kind if isinstance(kind, Modality) else None

    def compared(self, name: str, settings: Settings) -> Compared:
        """It waits for what is `pending`."""
        image, kind = self.images[name], self._recognition(name, settings).result()
        if isinstance(kind, Outcome):
            return Compared(name, image, None, {}, {}, kind)
        runs = self._runs(name, settings)
        outcomes = {m: self._started(run, _analysed, run).result() for m, run in runs.items()}
        return Compared(name, image, kind, runs, outcomes)

    def with_rescored(self, compared: Compared) -> Compared:
        """With all that `pending` has finished for its places."""
        runs = (run for place in compared.places for run in compared.runs_on(place).values())
        done = {run: work for run in runs if (work := self._work.get(run)) and work.done()}
        return replace(compared, rescored={run: work.result() for run, work in done.items()})

    def steps(self, run: Run, outline: Outline) -> list[Preview]:
        """A finding's preprocessing, done again: to keep it for every finding takes too much."""

        def previews() -> list[Preview]:
            recipe = load_model(run.model.folder).recipe
            scan = self.scan(run.image, self._started(run, _analysed, run).result().result.frame)
            cut = Analyzer.with_recipe(scan, recipe).cut_out(outline.region())
            return [Preview(s.name, _jpeg(s.picture), s.parameters) for s in cut.steps]

        return self._steps.get((run.image, run.model, outline), previews)

    def forget_failures(self) -> None:
        """So that they are tried again."""

        def failed(work: Future[Any]) -> bool:
            answer = work.done() and work.result()
            return isinstance(answer, Outcome) and answer.result.status is Status.ERROR

        self._work = {key: work for key, work in list(self._work.items()) if not failed(work)}

    def _recognition(self, name: str, settings: Settings) -> Future[Modality | Outcome]:
        image = self.images[name]
        if known := image.modality or settings.modality:
            stated: Future[Modality | Outcome] = Future()
            stated.set_result(known)
            return stated
        asked = image.source, settings.force
        return self._started(asked, _recognised, *asked)

    def _runs(self, name: str, settings: Settings) -> dict[str, Run]:
        image, kind = self.images[name], self.modality(name, settings)
        supplied = settings.supplied and image.has_supplied_outline
        # As in Case review, a synthetic sample is never refused.
        force = settings.force or image.synthetic
        return {
            model: Run(image, version, settings.crop, supplied, force)
            for model, version in (settings.models[kind] if kind else {}).items()
        }

    def _started(self, key: Hashable, do: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """On a thread that a page's rerun does not interrupt."""
        if key not in self._work:
            self._work[key] = self._worker.submit(_attempt, partial(do, self._read, *arguments))
        return self._work[key]


def images_among(uploads: Iterable[tuple[str, bytes]]) -> tuple[list[tuple[str, bytes]], list[str]]:
    """The images and masks among files, ZIPs, folders and CDs, and sentences on the rest."""
    files, unreadable = unpacked(File(name, data, inner="/" in name) for name, data in uploads)
    sorting, contents, size = sort_files(files), [], 0
    for file in sorting.kept:
        try:
            # A small ZIP may hold far more than there is room for.
            content = file.start(MAX_MEGABYTES * 10**6 + 1 - size)
        except InputError as error:
            sorting.refused[file] = str(error)
        else:
            contents.append((file.name, content))
            _check_room(len(contents), size := size + len(content))
    others = not_opened(Counter(sorting.passed_over.values()))
    return contents, why_left_out(unreadable + sorting.left_out) + others


def _check_room(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_MEGABYTES * 10**6:
        raise InputError(
            f"This page holds at most {MAX_FILES} files and {MAX_MEGABYTES:,} MB, so none of "
            "these was added. For more, use breastfusion analyze with --model."
        )


def _attempt(work: Callable[[], Done]) -> Done | Outcome:
    """One model's failure, or one image's, must not stop the others."""
    try:
        done = attempt(work)
    except BreastFusionError as error:
        return Outcome(Result("", Status.ERROR, str(error)))
    return Outcome(done) if isinstance(done, Result) else done


def _read(source: bytes | Case) -> Scan:
    return load_scan(source) if isinstance(source, Case) else read_scan(source)


def _recognised(read: Reader, source: bytes | Case, force: bool) -> Modality | Outcome:
    if loop := admission(scan := read(source), None, force=force):
        return loop.modality
    if is_blank(scan):
        return Outcome.of(Analyzer(scan, Request()).analyze())

    from breastfusion.analysis.recogniser import shipped_recogniser

    check = check_input(scan, None, shipped_recogniser())
    if check.known or force:
        return check.modality
    return Outcome.of(Result("", Status.REFUSED, check.refusal, scan=scan))


def _analysed(read: Reader, run: Run) -> Outcome:
    image, scan = run.image, read(run.image.source)
    case = image.source if isinstance(image.source, Case) else None
    request = Request(model=run.model.folder, force=run.force, public_patient=image.public_patient)
    request = replace(request, same_frame=True)
    if case and run.supplied:
        request = replace(request, mask=load_mask(case, scan), boxes=case.boxes)
    elif (run.crop or (case and case.boxes == "all")) and not image.masks:
        request = replace(request, boxes="all")
    given = Located([run.outline.region()], "Another model's outline") if run.outline else None
    [result] = score([Analyzer(scan, request, masks=image.masks).find(given)])
    cautions = replace(result.cautions, provenance=SYNTHETIC if image.synthetic else None)
    return Outcome.of(replace(result, cautions=cautions))


def _size(files: Mapping[str, bytes | Image]) -> int:
    return sum(len(each) for each in files.values() if isinstance(each, bytes))


def _jpeg(step: np.ndarray) -> bytes:
    return jpeg_bytes(in_colour(step, _STEP_SIDE))
