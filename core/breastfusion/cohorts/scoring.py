"""Each of a cohort's images through a model, to the few numbers that validation needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import msgspec

from breastfusion.analysis.batches import Progress, in_batches, resumably
from breastfusion.analysis.jobs import Job, analyze_jobs, content_key, models_digest
from breastfusion.analysis.loops import outlined_frame
from breastfusion.analysis.training_overlap import training_overlap
from breastfusion.cards import ENSEMBLE_FILE, Card, folder_digest, shipped_models
from breastfusion.cohorts.cohort import REMOVED, UNREADABLE, Cohort
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.evaluation.predictions import (
    NO_FINDING,
    judges_malignancy,
    read_json,
    read_predictions,
    reading,
)
from breastfusion.features.cache import digest_of
from breastfusion.imaging.region import dice
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Thresholds
from breastfusion.modalities.profile import profile_of
from breastfusion.models.catalogue import title_of
from breastfusion.models.folder import classifier_card, default_model
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Result, Status
from breastfusion.worklist.cases import public_patient

# Why an image does not count for one model.
REFUSED = "refused by the model"
FAILED = "not analysed"
LEARNED = "in the model's training data"
OTHER_OUTLINE = "in its training data, and held out with another kind of outline"
KNOWN_PATIENT = "its patient is in the model's training data"


class Protocol(msgspec.Struct, frozen=True):
    # Whether the models are given her masks and boxes. Otherwise those are the truth to find.
    use_outlines: bool = False
    force: bool = False


class Score(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    left_out: str = ""
    note: str = ""
    # Of the model's positive classes. An image in which nothing was found scores 0.
    probability: float = 0.0
    # A `Suspicion` or NO_FINDING. Empty from a model that does not judge malignancy.
    answer: str = NO_FINDING
    outline: RoiSource = RoiSource.AUTOMATIC
    # Whether the score is from its cross-validation, since it learned from the image.
    held_out: bool = False
    tentative: bool = False
    annotated: bool = False
    forced: bool = False
    # The probabilities that were pooled, if there were several.
    tiles: tuple[float, ...] = ()
    classes: dict[str, float] = {}
    # Of the search, against her mask; and whether it marked a lesion that she outlined or boxed.
    dice: float | None = None
    found: bool | None = None


class ModelScores(msgspec.Struct, frozen=True, kw_only=True):
    """With all that is told of the model, so that they outlast its folder."""

    name: str
    folder: str
    digest: str
    card: Card
    thresholds: Thresholds
    judges_malignancy: bool
    protocol: Protocol
    release: str
    # By `Cohort.keys`.
    scores: dict[str, Score]


def to_score(cohort: Cohort, card: Card) -> list[int]:
    """Copies and unlabelled images too, so that a corrected label takes no new run."""
    table = cohort.table
    usable = ~table.left_out.isin([REMOVED, UNREADABLE]) & table.modality.isin(["", card.modality])
    return [row for row in table.index[usable] if cohort.cases[row].curated]


def score_cohort(
    cohort: Cohort,
    name: str,
    folder: Path,
    protocol: Protocol,
    *,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> ModelScores:
    card, digest = classifier_card(folder), folder_digest(folder)
    with reading(folder, ENSEMBLE_FILE):
        thresholds = Thresholds(**read_json(folder, ENSEMBLE_FILE)["thresholds"])
    rows = to_score(cohort, card)
    # An empty mask says that the image is normal, which no model may be told.
    outlined = cohort.table.outline.isin(["mask", "box"])
    cases = [cohort.cases[row] if outlined[row] else _bare(cohort.cases[row]) for row in rows]
    own = digest not in map(folder_digest, shipped_models().values())
    work = partial(
        resumably,
        work=partial(_scored, folder=folder, protocol=protocol, own=own),
        key=partial(_key, settings=digest_of(models_digest(folder), protocol)),
        kind=Score,
        failed=_has_failed,
    )
    title = f"Scoring with {title_of(name)}"
    scores = in_batches(work, cases, title=title, scheduler=scheduler, progress=progress)
    return ModelScores(
        name=name,
        folder=str(folder),
        digest=digest,
        card=card,
        thresholds=thresholds,
        judges_malignancy=judges_malignancy(read_predictions(folder)),
        protocol=protocol,
        release=version("breastfusion"),
        scores={cohort.keys[row]: each for row, each in zip(rows, scores, strict=True)},
    )


def _bare(case: Case) -> Case:
    return replace(case, masks=(), boxes="all" if case.boxes == "all" else ())


def _key(case: Case, *, settings: str) -> str:
    return digest_of("score", content_key(case), public_patient(case), settings)


def _has_failed(score: Score) -> bool:
    return score.left_out == FAILED


def _scored(cases: Sequence[Case], *, folder: Path, protocol: Protocol, own: bool) -> list[Score]:
    """A model of her `own` may give its held-out score of an image that it learned from."""
    jobs = []
    for case in cases:
        # The label is that of the first mask. Further masks are other lesions, of unknown kind.
        given = replace(case, masks=case.masks[:1]) if protocol.use_outlines else _bare(case)
        if given.masks and given.boxes == "all":
            given = replace(given, boxes=())
        patient = public_patient(case)
        jobs.append(Job(given, folder, protocol.force, public_patient=patient, measuring=True))
    scores = []
    for case, job, result in zip(cases, jobs, analyze_jobs(jobs), strict=True):
        score = _score(result, job.case, own=own)
        searched = not (score.left_out or protocol.use_outlines)
        scores.append(_with_overlap(score, case, result) if searched else score)
    return scores


def _score(result: Result, given: Case, *, own: bool) -> Score:
    if result.status in (Status.REFUSED, Status.ERROR):
        left_out = REFUSED if result.status is Status.REFUSED else FAILED
        return Score(left_out=left_out, note=result.reason or "")
    outline = _outline(result, given)
    score = Score(outline=outline, annotated=result.cautions.annotated, forced=result.forced)
    if answer := result.answer:
        first = result.findings[0]
        pooled = result.pooled and first.kind is FindingKind.TILE
        score = msgspec.structs.replace(
            score,
            probability=answer.score,
            answer=str(answer.suspicion or ""),
            tentative=first.region.tentative,
            tiles=tuple(each.score for each in result.findings) if pooled else (),
            classes=dict(answer.subtypes or answer.class_probabilities),
        )
    if not (overlap := result.training_overlap):
        return score
    if not (own and overlap.held_out_outline):
        return Score(left_out=LEARNED if overlap.same_image else KNOWN_PATIENT)
    if overlap.held_out_outline != outline:
        return Score(left_out=OTHER_OUTLINE)
    probability = overlap.held_out_probability
    return msgspec.structs.replace(
        score,
        probability=probability or 0.0,
        answer=NO_FINDING if probability is None else overlap.held_out_answer or "",
        held_out=True,
        tiles=(),
    )


def _outline(result: Result, given: Case) -> RoiSource:
    """What the model was given, whether or not it then found anything."""
    if result.model and result.model.subject is FindingKind.VIEW:
        return RoiSource.WHOLE
    if given.boxes == "all":
        return RoiSource.CROP
    return RoiSource.SUPPLIED if given.masks or given.boxes else RoiSource.AUTOMATIC


def _with_overlap(score: Score, case: Case, result: Result) -> Score:
    """Of the search with her outlines, if the model's findings are lesions."""
    scan, model, modality = result.scan, result.model, result.modality
    assert scan is not None and model is not None and modality is not None
    boxes = [] if case.boxes == "all" else list(case.boxes)
    if not (case.masks or boxes) or model.subject or profile_of(modality).tiled:
        return score
    # Every model has the one search, which learned from the default model's images.
    usual = default_model(modality)
    if usual.digest != model.digest and training_overlap(usual, scan, None, outlined=False):
        return score
    # Her outline lies on one frame of a loop, which need not be the one that stands for it.
    hers = load_scan(case) if result.loop else scan
    mask = load_mask(case, hers)
    hers = outlined_frame(hers, mask, boxes, modality) if result.loop else hers
    boxes += [region.box for region in mask.regions] if mask else []
    marked = [each.region.box for each in result.findings]
    if result.loop and hers.frame != scan.frame:
        followed = (track.boxes.get(hers.frame) for track in result.loop.tracks)
        marked, mask = list(filter(None, followed)), None
    found = any(box.contains(*each.centre) for box in boxes for each in marked)
    overlap = dice(result.mask, mask.pixels) if mask and mask.regions else None
    return msgspec.structs.replace(score, dice=overlap, found=found)
