"""A Result as a file: MessagePack and plain arrays, so that reading one runs no code from it."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from breastfusion.errors import StoreError
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.morphology import reduced
from breastfusion.preprocessing.step import Step
from breastfusion.records.result import Result

# Earlier steps are only ever shown, and small. At full size a mammogram's take hundreds of MB.
_STEP_SIDE = 320
# A slide's region is read again when it is opened.
_REGION_STEP_SIDE = 64


class _Stored(msgspec.Struct):
    """The names in the file never change, and a new field needs a default. An array is a name."""


class _Step(_Stored):
    name: str
    picture: Any
    parameters: Any


class _Region(_Stored):
    box: Any
    inside: Any
    origin: str
    confidence: Any
    tentative: bool = False


class _Crop(_Stored):
    frame: Any
    steps: list[_Step]
    cover: Any
    warp: Any
    extras: Any
    close_up: "_Crop | None"


class _HeatMap(_Stored):
    frame: Any
    values: Any
    as_seen: Any


class _Answer(_Stored, kw_only=True):
    probability_malignant: float | None
    suspicion: str | None
    members: Any
    class_probabilities: Any
    kind: str | None = None
    subtypes: dict[str, float] = msgspec.field(default_factory=dict)


class _Proposal(_Stored):
    probabilities: dict[str, float]
    agreement: dict[str, tuple[int, int]]


class _Unscored(_Stored):
    kind: str
    region: _Region


class _Finding(_Answer, rename={"crop_radiomics": "radiomics", "model_input": "specimen"}):
    region: _Region
    model_input: _Crop
    crop_radiomics: Any
    heat_map: _HeatMap
    descriptors: dict[str, _Proposal] = msgspec.field(default_factory=dict)


class _Thresholds(_Stored):
    lower: Any
    higher: Any


class _Model(_Stored):
    name: str
    digest: str
    thresholds: _Thresholds
    folder: Any
    subject: str | None


class _Overlap(_Stored):
    same_image: bool
    held_out_answer: str | None
    held_out_probability: float | None
    held_out_outline: str | None


class _Cautions(_Stored):
    provenance: str | None = None
    no_clear_lesion: bool = False
    no_skill: bool = False
    other_detector: bool = False
    file: tuple[str, ...] = ()
    outlines: tuple[str, ...] = ()
    corrections: tuple[str, ...] = ()
    special_view: str = ""
    unscored: tuple[str, ...] = ()
    compression: int | None = None
    annotated: bool = False
    assumed_height_mm: int | None = None
    caveat: str | None = None
    empty_heat_map: bool = False
    tiles: int | None = None
    as_stored: tuple[str, ...] | None = None


class _ScoredFrame(_Stored):
    frame: int
    box: Any
    kind: str
    tentative: bool
    score: float
    suspicion: str | None
    descriptors: dict[str, dict[str, float]]


class _Track(_Stored):
    boxes: dict[int, Any]
    scored: tuple[_ScoredFrame, ...]
    frame: int


class _Loop(_Stored):
    scope: str
    frame_count: int
    tracks: tuple[_Track, ...]
    searched: tuple[int, ...]
    passed_over: tuple[int, ...]
    unconfirmed: tuple[int, ...]


class _Slide(_Stored):
    width: int
    height: int
    microns: float
    scale_known: bool
    boxes: Any
    scores: Any
    skipped: Any
    thresholds: _Thresholds
    marked: bool
    outline: Any


class StoredResult(_Stored):
    image: str
    status: str
    reason: str | None
    # Read only from earlier files, which have no `cautions`.
    warnings: list[str]
    forced: bool
    model: _Model | None
    modality: str | None
    findings: list[_Finding]
    segmentation: str | None
    segmentation_steps: list[_Step]
    seconds: float
    training_overlap: _Overlap | None = None
    overruled: str | None = None
    cautions: _Cautions | None = None
    pooled: _Answer | None = None
    unscored: tuple[_Unscored, ...] = ()
    descriptors: dict[str, _Proposal] = msgspec.field(default_factory=dict)
    # Earlier files have none, and lie on the frame that their case is read at.
    frame: int | None = None
    loop: _Loop | None = None
    other_frames: tuple["StoredResult", ...] = ()
    slide: _Slide | None = None

    def __post_init__(self) -> None:
        """Fills in what earlier files lack."""
        self.cautions = self.cautions or _Cautions(as_stored=tuple(self.warnings))
        for finding in self.findings:
            whole = self.model.subject if self.model else None
            finding.kind = finding.kind or whole or profile_of(str(self.modality)).finding_kind
        if self.forced and self.overruled is None:
            # The first files have the reason only as the end of their first warning.
            self.overruled = self.warnings[0].partition("may mean nothing. ")[2]


def packed(result: Result) -> bytes:
    """All but the scan, which is read from its source again, and the reader's descriptors."""
    arrays: dict[str, Any] = {}

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            # Named by content, since an image's tiles share their first steps.
            name = hashlib.sha256(f"{value.dtype}{value.shape}".encode() + value.tobytes())
            arrays[name.hexdigest()] = value
            return name.hexdigest()
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Path):
            return value.name
        raise NotImplementedError(type(value))

    stored = msgspec.convert(_lightened(result), StoredResult, from_attributes=True)
    arrays["result"] = np.frombuffer(msgspec.msgpack.encode(stored, enc_hook=plain), np.uint8)
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def unpacked(path: Path) -> Result:
    with _arrays(path) as arrays:
        array = cache(arrays.__getitem__)
        return msgspec.convert(
            _decoded(arrays),
            Result,
            from_attributes=True,
            dec_hook=lambda kind, name: Path(name) if kind is Path else array(name),
        )


def stored_result(path: Path) -> StoredResult:
    """Without reading its arrays."""
    with _arrays(path) as arrays:
        return _decoded(arrays)


def _decoded(arrays: Any) -> StoredResult:
    return msgspec.msgpack.decode(arrays["result"].tobytes(), type=StoredResult)


@contextmanager
def _arrays(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise StoreError(
            "A stored result is missing or damaged. Restore the worklist's folder from a copy, or "
            "delete the case and add it again."
        ) from error


def _lightened(result: Result) -> Result:
    side = _REGION_STEP_SIDE if result.slide else _STEP_SIDE

    @cache
    def small(step: Step) -> Step:
        levels = np.rint(255 * reduced(step.picture, side))
        return replace(step, picture=np.divide(levels, 255, dtype=np.float32))

    def keeping_last(steps: Sequence[Step]) -> tuple[Step, ...]:
        return (*map(small, steps[:-1]), small(steps[-1]) if result.slide else steps[-1])

    findings = tuple(
        replace(
            each, model_input=replace(each.model_input, steps=keeping_last(each.model_input.steps))
        )
        for each in result.findings
    )
    steps = tuple(map(small, result.segmentation_steps))
    others = tuple(map(_lightened, result.other_frames))
    return replace(result, findings=findings, segmentation_steps=steps, other_frames=others)
