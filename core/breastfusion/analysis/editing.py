"""A reader's corrections to the outlines, their scores under any model, and a score's stability."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import cv2
import numpy as np

from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.scoring import score
from breastfusion.errors import InputError
from breastfusion.imaging.masks import mask_from_pixels
from breastfusion.imaging.reading import scan_at
from breastfusion.imaging.region import Box, Mask, Origin, Region, painted
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.locating import require_measurable
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.step import Step
from breastfusion.records.kinds import FindingKind
from breastfusion.records.located import Located, UnscoredFinding
from breastfusion.records.loop import Scope
from breastfusion.records.result import Finding, Result

# Of the finding's size.
NUDGE = 0.08
# A scale, and a move across and down.
NUDGES = {
    "larger": (1 + NUDGE, 0),
    "smaller": (1 - NUDGE, 0),
    "up and left": (1, -NUDGE / 2),
    "down and right": (1, NUDGE / 2),
}


class Action(StrEnum):
    BOX = "box"
    OUTLINE = "outline"
    ADD = "add"
    CUT = "cut"
    REMOVE = "remove"
    # Says what the selected finding is.
    KIND = "kind"
    SELECT = "select"
    # Places the nipple, which changes no outline.
    NIPPLE = "nipple"
    # Takes one frame of a loop alone.
    FRAME = "frame"
    UNDO = "undo"
    RESET = "reset"


@dataclass(frozen=True)
class Edit:
    action: Action
    # (x, y) in source pixels, with 0 at the image's edge: a box's two corners, or a polygon.
    points: tuple[tuple[float, float], ...] = ()
    # For SELECT, the finding's place in the result.
    finding: int = 0
    # For BOX, OUTLINE and KIND. Any but the modality's `other_kinds` is scored.
    kind: str = ""
    # Of a loop, the one that she chose or drew on.
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Change:
    """The places in the list of the findings that go, and the outline or box that comes."""

    replaced: tuple[int, ...]
    mask: Mask | None = None
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True, eq=False)
class Outlines:
    """All of an image's regions after an edit. They hold no score, so they outlive a model."""

    regions: tuple[Region, ...]
    # That of the finder which placed the automatic ones.
    modality: Modality
    methods: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    # Those of the regions that the edit brought.
    drawn: tuple[Region, ...] = ()
    unscored: tuple[UnscoredFinding, ...] = ()
    # The one that they lie on.
    frame: int | None = None
    # She has only chosen that frame, which each model then analyses in its own way.
    untouched: bool = False
    # Hers on the loop's other frames, the latest first.
    elsewhere: tuple["Outlines", ...] = ()

    @classmethod
    def of(cls, result: Result) -> "Outlines":
        assert result.modality is not None
        regions = tuple(finding.region for finding in result.findings)
        methods = tuple(result.segmentation.split("; ")) if result.segmentation else ()
        steps = result.segmentation_steps
        frame = result.scan.frame if result.scan else result.frame
        return cls(regions, result.modality, methods, steps, unscored=result.unscored, frame=frame)


def plan(edit: Edit, regions: Sequence[Region], selected: int, shape: tuple[int, int]) -> Change:
    """A new box or outline replaces the findings that it lies on. Adding and cutting change one
    finding: the selected one if the stroke touches it, or else the one that it covers most."""
    if edit.action is Action.REMOVE:
        return Change((selected,) if regions else ())
    drawn = drawn_region(edit, shape)
    shared = [_shared_pixels(drawn, region) for region in regions]
    if edit.action in (Action.BOX, Action.OUTLINE):
        replaced = tuple(
            index
            for index, region in enumerate(regions)
            if shared[index] > min(drawn.inside.sum(), region.inside.sum()) / 2
        )
        if edit.action is Action.BOX:
            return Change(replaced, boxes=(drawn.box,))
        return Change(replaced, mask_from_pixels(painted([drawn], shape)))
    if not any(shared):
        if edit.action is Action.CUT:
            raise InputError("The cut touches no finding. Draw around the part to take away.")
        return Change((), mask_from_pixels(painted([drawn], shape)))
    target = selected if shared[selected] else int(np.argmax(shared))
    before, stroke = painted([regions[target]], shape), painted([drawn], shape)
    after = before | stroke if edit.action is Action.ADD else before & ~stroke
    return Change((target,), mask_from_pixels(after) if after.any() else None)


def drawn_region(edit: Edit, shape: tuple[int, int]) -> Region:
    """The part of a box or a closed stroke that lies on the image."""
    points = np.array(edit.points, float).reshape(-1, 2)
    canvas = np.zeros(shape, np.uint8)
    if edit.action is Action.BOX and len(points):
        points = np.rint(points.clip(0, shape[::-1])).astype(int)
        canvas[Box(*points.min(axis=0), *points.max(axis=0)).slices] = 1
    elif len(points) >= 3:
        # OpenCV counts from a pixel's centre, here in sixteenths.
        cv2.fillPoly(canvas, [np.rint(16 * (points - 0.5)).astype(np.int32)], 1, shift=4)
    if not canvas.any():
        raise InputError("The drawing encloses no part of the image. Draw around the finding.")
    return Region.from_mask(canvas.astype(bool), Origin.MASK)


def edited(result: Result, outlines: Outlines | None, edit: Edit, selected: int) -> Outlines | None:
    """The outlines after the edit, or None if nothing changes.

    `result` is what the reader sees, and `outlines` is None if she has not yet changed any.
    """
    assert result.scan is not None and result.model is not None and result.modality is not None
    # Such a model shows one region for the whole image, which need not be any of hers.
    whole = result.model.subject is FindingKind.IMAGE
    before = outlines if whole and outlines else Outlines.of(result)
    if whole and not outlines:
        hers = tuple(each for each in before.regions if each.origin is not Origin.AUTOMATIC)
        before = replace(before, regions=hers)
    before = replace(before, warnings=(), drawn=())
    chosen = result.marked[selected] if result.marked else None
    others = {str(kind): kind for kind in profile_of(result.modality).other_kinds}
    if edit.action is Action.KIND:
        return _as_kind(result, before, chosen, others.get(edit.kind)) if chosen else None
    if edit.action in (Action.ADD, Action.CUT) and chosen:
        stroke = drawn_region(edit, result.scan.shape)
        if not _shared_pixels(stroke, chosen.region):
            chosen = max((chosen, *result.marked), key=lambda f: _shared_pixels(stroke, f.region))
    kind = others.get(edit.kind)
    if edit.action not in (Action.BOX, Action.OUTLINE):
        kind = others.get(chosen.kind) if chosen else None
    alike = [each.region for each in before.unscored if each.kind is kind]
    regions = alike if kind else list(before.regions)
    place = regions.index(chosen.region) if chosen and chosen.region in regions else 0
    change = plan(edit, regions, place, result.scan.shape)
    after = _without(before, [regions[index] for index in change.replaced])
    if not change.mask and not change.boxes:
        return after if change.replaced else None
    if kind is None:
        return _with_scored(result, after, change.mask, change.boxes)
    drawn = change.mask.regions if change.mask else [Region.filling(box) for box in change.boxes]
    return _with_unscored(after, kind, drawn)


def _as_kind(
    result: Result, before: Outlines, chosen: Finding | UnscoredFinding, kind: FindingKind | None
) -> Outlines | None:
    """With no `kind`, the finding is scored."""
    assert result.scan is not None
    after, region = _without(before, [chosen.region]), chosen.region
    if kind:
        marked = replace(region, confidence=None, tentative=False)
        return None if kind is chosen.kind else _with_unscored(after, kind, [marked])
    if isinstance(chosen, Finding):
        return None
    if region.origin is Origin.BOX:
        return _with_scored(result, after, None, (region.box,))
    return _with_scored(result, after, mask_from_pixels(painted([region], result.scan.shape)), ())


def _without(outlines: Outlines, gone: Sequence[Region]) -> Outlines:
    unscored = tuple(each for each in outlines.unscored if each.region not in gone)
    if regions := tuple(each for each in outlines.regions if each not in gone):
        return replace(outlines, regions=regions, unscored=unscored)
    return Outlines((), outlines.modality, unscored=unscored)


def _with_scored(
    result: Result, before: Outlines, mask: Mask | None, boxes: tuple[Box, ...]
) -> Outlines:
    assert result.model is not None
    drawn = Analyzer.resuming(result, Request(model=result.model.folder)).place(mask, boxes)
    if not drawn.regions:
        raise InputError(drawn.reason)
    return replace(
        before,
        # Once she has marked a lesion, the search's mere guess is no finding.
        regions=(*(each for each in before.regions if not each.tentative), *drawn.regions),
        methods=tuple(dict.fromkeys((*before.methods, drawn.method))),
        steps=drawn.steps or before.steps,
        warnings=drawn.warnings,
        drawn=tuple(drawn.regions),
    )


def _with_unscored(before: Outlines, kind: FindingKind, drawn: Sequence[Region]) -> Outlines:
    """It takes the place of the search's own mark on the same thing, and of a mere guess."""
    for region in drawn:
        require_measurable(region.box)
    mistaken = [
        each
        for each in before.regions
        if each.origin is Origin.AUTOMATIC
        and (each.tentative or any(each.box.overlap(own.box) > 0.5 for own in drawn))
    ]
    unscored = (*before.unscored, *(UnscoredFinding(kind, region) for region in drawn))
    return replace(_without(before, mistaken), unscored=unscored, drawn=tuple(drawn))


def rescored(
    unedited: Result, request: Request, outlines: Outlines, known: Sequence[Finding]
) -> Result:
    """Only the regions that are not among the `known` findings are measured."""
    regions = [
        region
        for region in outlines.regions
        if outlines.modality is unedited.modality or region.origin is not Origin.AUTOMATIC
    ]
    hers = Located(regions, "; ".join(outlines.methods), outlines.steps, outlines.warnings)
    hers = replace(hers, unscored=outlines.unscored)
    assert unedited.scan is not None
    on_frame = unedited
    if outlines.frame != unedited.scan.frame:
        on_frame = replace(unedited, scan=scan_at(unedited.scan, outlines.frame))
    [result] = score([Analyzer.resuming(on_frame, request).find(hers, known)])
    return of_one_frame(result, unedited)


def of_one_frame(result: Result, whole: Result) -> Result:
    """It goes on telling what the `whole` loop showed."""
    return replace(result, loop=whole.loop and replace(whole.loop, scope=Scope.FRAME))


def with_other_frames(
    result: Result, whole: Result, request: Request, outlines: Outlines, known: Sequence[Finding]
) -> Result:
    """The loop's other lesions stay: as she has outlined them, or else as they were found."""
    if whole.loop is None or whole.loop.scope is not Scope.LOOP:
        return result
    hers = [rescored(whole, request, each, known) for each in outlines.elsewhere]
    taken = {each.frame for each in (result, *hers)}
    found = (each for each in (whole, *whole.other_frames) if each.frame not in taken)
    return result.with_other_frames((*hers, *found))


def _shared_pixels(one: Region, other: Region) -> int:
    a, b = one.box, other.box
    both = Box(max(a.x0, b.x0), max(a.y0, b.y0), min(a.x1, b.x1), min(a.y1, b.y1))
    if both.width <= 0 or both.height <= 0:
        return 0
    inside = one.inside[both.relative_to(a).slices] & other.inside[both.relative_to(b).slices]
    return int(inside.sum())


def nudged_scores(result: Result, finding: Finding) -> dict[str, float]:
    """By kind of nudge. One that leaves too little to measure is left out."""
    assert result.scan is not None and result.model is not None
    analyzer, prepared = Analyzer.resuming(result, Request(model=result.model.folder)), {}
    shown = analyzer.presentation
    for name, (scale, move) in NUDGES.items():
        region = nudged(shown.transform.region(finding.region), scale, move, shown.scan.shape)
        if region.inside.any():
            with suppress(InputError):
                prepared[name] = analyzer.find(Located([shown.stored_region(region)], "Nudged"))
    scored = score(list(prepared.values()))
    return {name: each.findings[0].score for name, each in zip(prepared, scored, strict=True)}


def nudged(region: Region, scale: float, move: float, shape: tuple[int, int]) -> Region:
    """The box follows the outline, except around an image that is already a crop."""
    box, whole = region.box, Box.whole(shape)
    across, down = move * box.width, move * box.height
    moved = box.grown(box.width * (scale - 1) / 2, box.height * (scale - 1) / 2)
    moved = moved.moved(round(across), round(down))
    frame = whole if box == whole else moved.clipped(shape)
    inside = cv2.resize(region.inside.astype(np.uint8) * 255, (moved.width, moved.height)) > 127
    kept = np.zeros((frame.height, frame.width), bool)
    seen = moved.clipped(shape)
    kept[seen.relative_to(frame).slices] = inside[seen.relative_to(moved).slices]
    return replace(region, box=frame, inside=kept)
