"""A cine loop's one answer, which is that of the frame that stands for its most suspicious lesion.

A model is calibrated on single frames, and the highest of many would run high. So a lesion is
scored in its clearest frames, and the one with the median score stands for it. The modality's
default model settles those frames, so that every model is asked about the same ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from breastfusion.analysis.following import Candidate, follow_lesions, spread_frames
from breastfusion.analysis.input_check import check_input, refusal_in_tags, tagged_modality
from breastfusion.analysis.scoring import PreparedImage, Stopwatch, score
from breastfusion.datasets.pixel_size import check_plausible
from breastfusion.imaging.reading import scan_at, scans_at
from breastfusion.imaging.region import Box, Mask, Region
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.modalities.locating import checked
from breastfusion.modalities.profile import Sweep, profile_of
from breastfusion.models.folder import Model, default_model, load_model
from breastfusion.records.located import Located
from breastfusion.records.loop import LoopFindings, Scope, ScoredFrame, Track
from breastfusion.records.result import Finding, Result

if TYPE_CHECKING:
    from breastfusion.analysis.analyzer import Analyzer

_MOST_LESIONS = 4
# So many scores are shared out among the lesions. Two that disagree get a third.
_SCORES = 5
# So many frames have to be refused before the loop is.
_TRIES = 3
# What a converter writes, which says nothing of the image.
_UNTAGGED = ("", "OT", "SC")


class Admission(NamedTuple):
    modality: Modality
    # One that was admitted or, with the reason that was `overruled`, forced.
    frame: int
    overruled: str | None


@dataclass(frozen=True, eq=False)
class _Lesion:
    boxes: dict[int, Box]
    # The default model's, by frame, and the frame that stands for it.
    findings: dict[int, Finding]
    frame: int

    @property
    def finding(self) -> Finding:
        return self.findings[self.frame]


@dataclass(frozen=True, eq=False)
class _Reading:
    """All that does not depend on the chosen model."""

    # The most suspicious first.
    lesions: list[_Lesion]
    # By frame, what the search gave in those that may be shown.
    located: dict[int, Located]
    record: LoopFindings


def loop_modality(scan: Scan, stated: Modality | None = None) -> Modality | None:
    """The one that it would be followed as, going by what is known without its pixels."""
    known = stated or tagged_modality(scan.tags)
    if scan.loop is None or not (known or scan.tags.modality in _UNTAGGED):
        return None
    return next((each for each in ([known] if known else Modality) if profile_of(each).sweep), None)


def admission(scan: Scan, stated: Modality | None, *, force: bool = False) -> Admission | None:
    """None for what is no whole loop, or is refused. That is analysed as one frame."""
    modality = loop_modality(scan, stated)
    if not (modality and scan.loop and scan.whole_loop):
        return None
    if refusal_in_tags(scan.tags) and not force:
        return None

    def checks() -> list[Admission]:
        spread, refused = spread_frames(_sweep(scan, modality)), []
        for each in scans_at(scan, spread[:1]), scans_at(scan, sorted(spread[3::3][: _TRIES - 1])):
            for frame in each:
                seen, refusal = _check(frame, stated)
                if not refusal:
                    return [Admission(seen, frame.frame, None)]
                refused.append(Admission(seen, frame.frame, refusal))
        return refused

    found = scan.loop.memo.get(("admission", stated), checks)
    allowed = (each for each in found if each.modality is modality)
    return next((each for each in allowed if force or not each.overruled), None)


def outlined_frame(
    scan: Scan,
    mask: Mask | None,
    boxes: Sequence[Box] | Literal["all"] = (),
    modality: Modality | None = None,
) -> Scan:
    """Of a whole loop, the frame that an outline fits best. Any other image is its own."""
    if not (scan.whole_loop and (modality := loop_modality(scan, modality))):
        return scan
    if isinstance(boxes, str):
        boxes = [Box.whole(scan.shape).grown(-scan.shape[1] / 6, -scan.shape[0] / 6)]
    regions = [Region.filling(checked(box, scan.shape)) for box in boxes]
    regions += mask.regions if mask else ()
    fit = _sweep(scan, modality).contrast(regions) if regions else {}
    best = max(fit, key=lambda frame: (fit[frame], -abs(frame - scan.frame)), default=None)
    return scan_at(scan, best)


def analyse_loop(analyzer: "Analyzer", edited: Located | None) -> PreparedImage | None:
    """None unless its scan is a whole loop that may be analysed. `edited` outlines lie on the
    frame that stands for it."""
    scan, request, watch = analyzer.scan, analyzer.request, Stopwatch()
    chosen = load_model(request.model) if request.model else None
    stated = chosen.recipe.modality if chosen else request.modality
    if request.modality not in (None, stated):
        return None
    with watch.running():
        if not (admitted := admission(scan, stated, force=request.force)):
            return None
    assert scan.loop is not None
    check_plausible(scan.spacing_at(), admitted.modality)
    model = chosen or default_model(admitted.modality)
    if not request.force and analyzer.withholds(model):
        return None
    with watch.running():
        if request.mask or request.boxes:
            frame = outlined_frame(scan, request.mask, request.boxes, admitted.modality)
            frame = scan_at(scan, frame.frame)
            [result] = score([analyzer.of_frame(frame).find(edited)])
            record = LoopFindings(scope=Scope.FITTED, frame_count=scan.frame_count)
        else:
            key = admitted.modality, admitted.overruled, default_model(admitted.modality).digest
            reading = scan.loop.memo.get(key, lambda: _read(analyzer, admitted))
            result, record = _answer(analyzer, reading, model, admitted)
            if edited:
                frame = scan_at(scan, result.frame)
                [result] = score([analyzer.of_frame(frame, model, result.overruled).find(edited)])
                record = replace(record, scope=Scope.FRAME)
    return PreparedImage(replace(result, loop=record, seconds=watch.seconds))


def _sweep(scan: Scan, modality: Modality) -> Sweep:
    sweep = profile_of(modality).sweep
    assert sweep is not None and scan.loop is not None
    return scan.loop.memo.get(modality, lambda: sweep(scan))


def _check(frame: Scan, stated: Modality | None) -> tuple[Modality, str | None]:
    from breastfusion.analysis.recogniser import shipped_recogniser

    check = check_input(frame, stated, shipped_recogniser())
    return check.modality, check.refusal


def _read(analyzer: "Analyzer", admitted: Admission) -> _Reading:
    scan, model = analyzer.scan, default_model(admitted.modality)
    sweep = _sweep(scan, admitted.modality)
    frames: dict[int, Analyzer] = {}
    located: dict[int, Located] = {}
    allowed = {admitted.frame: True}

    def search(wanted: Sequence[int]) -> dict[int, Sequence[Region]]:
        for each in scans_at(scan, wanted):
            frames[each.frame] = analyzer.of_frame(each, model, admitted.overruled)
            located[each.frame] = frames[each.frame].locate()
        return {frame: located[frame].regions for frame in wanted}

    def may_be_scored(frame: int) -> bool:
        if frame not in allowed:
            forced = bool(admitted.overruled)
            allowed[frame] = forced or not _check(frames[frame].scan, admitted.modality)[1]
        return allowed[frame]

    def scored(candidate: Candidate, count: int, *, believed: bool) -> _Lesion | None:
        findings: dict[int, Finding] = {}
        for frame in filter(may_be_scored, candidate.clearest):
            mark = replace(candidate.marks[frame], tentative=not believed)
            prepared = frames[frame].find(found=replace(located[frame], regions=[mark]))
            [findings[frame]] = score([prepared])[0].findings
            tied = len(findings) == len({each.suspicion for each in findings.values()}) == 2
            if len(findings) >= count and not tied:
                break
        if not findings:
            return None
        # An even number has no median, so the least clear is left out.
        odd = list(findings)[: (len(findings) - 1) // 2 * 2 + 1]
        ranked = sorted(odd, key=lambda each: findings[each].score)
        boxes = {frame: each.box for frame, each in candidate.sightings.items()}
        boxes |= {frame: mark.box for frame, mark in candidate.marks.items()}
        return _Lesion(boxes, findings, ranked[len(ranked) // 2])

    followed = follow_lesions(sweep, search)
    believed = followed.lesions[:_MOST_LESIONS]
    lesions = {
        candidate: lesion
        for candidate in believed
        if (lesion := scored(candidate, _SCORES // len(believed), believed=True))
    }
    # Cancers are among the loops with no clear lesion, so those keep their best candidate.
    for candidate in followed.doubtful:
        if not lesions and (lesion := scored(candidate, _SCORES, believed=False)):
            lesions[candidate] = lesion
    unscored = (each for each in (*followed.lesions, *followed.doubtful) if each not in lesions)
    assert scan.loop is not None
    usable = {frame for frame in sweep.frames if allowed.get(frame, True)}
    record = LoopFindings(
        scope=Scope.LOOP,
        frame_count=scan.frame_count,
        searched=tuple(followed.searched),
        passed_over=tuple(frame for frame in scan.loop.sampled if frame not in usable),
        unconfirmed=tuple(sorted({each.clearest[0] for each in unscored if each.clear})),
    )
    ranked = _gathered(sorted(lesions.values(), key=lambda each: -each.finding.score))
    shown = [each.frame for each in ranked] or [admitted.frame]
    # They need not be decoded again.
    for frame in shown:
        scan_at(scan, frame, decoded=frames[frame].scan)
    return _Reading(ranked, {frame: located[frame] for frame in shown}, record)


def _gathered(ranked: list[_Lesion]) -> list[_Lesion]:
    """Lesions that were scored in the first one's frame are shown with it, unless that would put
    one above it."""
    for place, lesion in enumerate(ranked[1:], start=1):
        there = lesion.findings.get(ranked[0].frame)
        if there and there.score <= ranked[0].finding.score:
            ranked[place] = replace(lesion, frame=ranked[0].frame)
    return ranked


def _answer(
    analyzer: "Analyzer", reading: _Reading, model: Model, admitted: Admission
) -> tuple[Result, LoopFindings]:
    is_default = model.digest == default_model(admitted.modality).digest
    results = {}
    for frame, located in reading.located.items():
        own = [each.finding for each in reading.lesions if each.frame == frame]
        found = replace(located, regions=[each.region for each in own])
        still = analyzer.of_frame(scan_at(analyzer.scan, frame), model, admitted.overruled)
        [results[frame]] = score([still.find(known=own if is_default else (), found=found)])
    result = next(iter(results.values()))
    if not analyzer.request.same_frame:
        result = max(results.values(), key=lambda each: each.answer.score if each.answer else -1)

    tracks = []
    for lesion in reading.lesions:
        if is_default:
            frames = [_scored_frame(f, each) for f, each in sorted(lesion.findings.items())]
        elif answer := _answer_for(lesion.finding.region, results[lesion.frame]):
            frames = [_scored_frame(lesion.frame, answer)]
        else:
            continue
        tracks.append(Track(lesion.boxes, tuple(frames), lesion.frame))
    tracks.sort(key=lambda each: (each.frame != result.frame, -each.answer.score))
    result = result.with_other_frames(each for each in results.values() if each is not result)
    return result, replace(reading.record, tracks=tuple(tracks))


def _answer_for(region: Region, result: Result) -> Finding | None:
    """A published method may search for itself, or score the whole frame."""
    there = (each for each in result.findings if each.region.box.same_place(region.box))
    return max(there, key=lambda each: each.region.box.overlap(region.box), default=None)


def _scored_frame(frame: int, finding: Finding) -> ScoredFrame:
    return ScoredFrame(
        frame,
        Box(*map(int, finding.region.box)),
        finding.kind,
        finding.region.tentative,
        finding.score,
        finding.suspicion,
        {name: each.probabilities for name, each in finding.descriptors.items()},
    )
