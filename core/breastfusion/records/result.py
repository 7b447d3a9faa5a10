"""What an analysis gives. Pages, the command line and the Python API all show this."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from breastfusion.cards import Card, folder_digest, read_card
from breastfusion.errors import ModelError
from breastfusion.features.model_input import ModelInput
from breastfusion.features.radiomics.files import radiomics_of
from breastfusion.imaging.reading import scan_at
from breastfusion.imaging.region import Box, Region, painted
from breastfusion.imaging.scan import Modality, Scan, Spacing
from breastfusion.imaging.slides.reading import part_of
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.preprocessing.step import Step
from breastfusion.preprocessing.transform import Scaling, Transform
from breastfusion.records.cautions import NO_SKILL, Cautions, TrainingOverlap
from breastfusion.records.descriptors import Confirmed, Proposal
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.kinds import FindingKind
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.loop import LoopFindings, Scope
from breastfusion.records.slide import MOST_SKIPPED, SlideFindings
from breastfusion.records.spot import Spot

# Before the name of a value that is measured on a model's crop, and so is not PyRadiomics' value.
CROP_PREFIX = "crop_"
_UNCLEAR = "The probability is low, but no clear lesion was found: only a candidate was scored."
_ONE_TILE = "The probability is low, but one tile alone is of higher suspicion."
_PARTLY_SCORED = "The probability is low, but much of the tissue could not be scored."

Scored = TypeVar("Scored", bound=Any)


def most_suspicious_first(scored: Iterable[Scored]) -> tuple[Scored, ...]:
    """By their `score`. The first answers for its image, in use and in a model's figures."""
    return tuple(sorted(scored, key=lambda each: -each.score))


class Status(StrEnum):
    OK = "ok"
    UNCERTAIN = "uncertain"
    NO_FINDING = "no_finding"
    REFUSED = "refused"
    ERROR = "error"


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    digest: str
    thresholds: Thresholds
    folder: Path
    # What it scores, if that is not its modality's usual kind of finding.
    subject: FindingKind | None = None

    def card(self) -> Card | None:
        """None once the folder has changed: a stored result outlives its model, and must not
        borrow a newer one's figures."""
        installed = self.folder.is_dir() and folder_digest(self.folder) == self.digest
        try:
            return read_card(self.folder) if installed else None
        except ModelError:
            # It may also outlive the card's format.
            return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """What a model says of one finding, or of several together."""

    kind: FindingKind
    # Both are None for a model with no malignant class.
    probability_malignant: float | None
    suspicion: Suspicion | None
    members: Mapping[str, float]
    # Over the model's own classes.
    class_probabilities: Mapping[str, float] = field(default_factory=dict)
    # Over finer ones, such as in situ and invasive, where a default model has learned them.
    subtypes: Mapping[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """For ranking: the probability of malignancy or, with no such class, of an abnormality."""
        if self.probability_malignant is None:
            return self.class_probabilities["abnormal"]
        return self.probability_malignant


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding(Answer):
    region: Region
    model_input: ModelInput = field(repr=False)
    # Of the resized model input, for the model. Empty if no member reads them.
    crop_radiomics: Mapping[str, float] = field(repr=False)
    heat_map: HeatMap = field(repr=False)
    descriptors: Mapping[str, Proposal] = field(default_factory=dict, repr=False)

    @property
    def crop_values(self) -> dict[str, float]:
        return {CROP_PREFIX + name: value for name, value in self.crop_radiomics.items()}

    def moved(self, transform: Transform) -> Self:
        region, heat_map = transform.region(self.region), self.heat_map.moved(transform)
        return replace(self, region=region, heat_map=heat_map)


@dataclass(frozen=True, eq=False)
class Result:
    image: str
    status: Status
    reason: str | None = None
    cautions: Cautions = field(default_factory=Cautions)
    # Why the image would have been refused, if it was analysed all the same.
    overruled: str | None = None
    model: ModelIdentity | None = None
    modality: Modality | None = None
    # Most suspicious first.
    findings: tuple[Finding, ...] = ()
    # Of all the findings together, where the model pools them.
    pooled: Answer | None = None
    unscored: tuple[UnscoredFinding, ...] = ()
    # Proposed for the whole image, such as the breast's density.
    descriptors: Mapping[str, Proposal] = field(default_factory=dict, repr=False)
    confirmed: Confirmed = field(default_factory=Confirmed, repr=False)
    # How the findings were placed, in words, and the steps that the segmenter ran for it.
    segmentation: str | None = None
    segmentation_steps: tuple[Step, ...] = field(default=(), repr=False)
    seconds: float = 0.0
    scan: Scan | None = field(default=None, repr=False)
    files: Mapping[str, str] | None = None
    training_overlap: TrainingOverlap | None = None
    # The share of cancers among the reader's own findings of this modality, if she gave one.
    prevalence: float | None = None
    # Of a file with several, the one that `scan` is and the findings lie on, from 0.
    frame: int | None = None
    # What its other frames showed, unless one frame was asked for.
    loop: LoopFindings | None = field(default=None, repr=False)
    # The results of those that stand for its other lesions, or that the reader has drawn on.
    other_frames: tuple["Result", ...] = field(default=(), repr=False)
    # Of a whole slide: the score of every tile. Its findings are only the ranked regions.
    slide: SlideFindings | None = field(default=None, repr=False)

    @property
    def marked(self) -> tuple[Finding | UnscoredFinding, ...]:
        """In the order of their numbers."""
        return (*self.findings, *self.unscored)

    @property
    def elsewhere(self) -> list[tuple["Result", int]]:
        """Each lesion of a loop that this frame does not show, once: as `in_frame` gives its
        frame, and its place among the `marked` there."""
        found: list[tuple[Result, int]] = []
        listed: set[tuple[int | None, FindingKind]] = set()
        for result in self, *map(self._beside, self.other_frames):
            own = {
                index: (result.spot(each.region.box).lesion, each.kind)
                for index, each in enumerate(result.marked if self.other_frames else ())
                if each.kind.is_lesion and not each.region.tentative
            }
            found += [(result, at) for at in own if result is not self and own[at] not in listed]
            listed |= {each for each in own.values() if each[0]}
        return found

    def in_frame(self, frame: int | None) -> "Result | None":
        """That of its `other_frames`. It has no scan until it is put `on` one."""
        return next((self._beside(e) for e in self.other_frames if e.frame == frame), None)

    def with_other_frames(self, results: Iterable["Result"]) -> "Result":
        bare = (replace(each, scan=None, loop=None, other_frames=()) for each in results)
        return replace(self, other_frames=tuple(bare))

    def _beside(self, other: "Result") -> "Result":
        loop = self.loop and replace(self.loop, scope=Scope.FRAME)
        return replace(other, image=self.image, confirmed=self.confirmed, loop=loop)

    def spot(self, box: Box) -> Spot:
        return Spot(box, self.frame, self.loop) if self.loop else Spot(box)

    def confirmed_at(self, box: Box) -> dict[str, str]:
        return self.confirmed.at(self.spot(box))

    @property
    def takes_outlines(self) -> bool:
        """False if it was not analysed, for a slide, or if its model reads the whole breast."""
        whole_breast = self.model and self.model.subject is FindingKind.VIEW
        return self.segmentation is not None and not (whole_breast or self.slide)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Its cautions, as sentences."""
        of_loop = self.loop.sentences(self.frame or 0) if self.loop else ()
        of_slide = self.slide.sentences() if self.slide else ()
        return self.cautions.sentences(self.overruled, self.training_overlap, (*of_loop, *of_slide))

    @property
    def reference(self) -> str:
        """Tells images apart without naming anyone: it comes from the pixels alone."""
        assert self.scan is not None
        return self.scan.digest[:10]

    @property
    def forced(self) -> bool:
        return self.overruled is not None

    @property
    def answer(self) -> Answer | None:
        """For the image: its findings' together, or else the most suspicious one's."""
        return self.pooled or next(iter(self.findings), None)

    @property
    def probability_malignant(self) -> float | None:
        return self.answer.probability_malignant if self.answer else None

    @property
    def suspicion(self) -> Suspicion | None:
        return self.answer.suspicion if self.answer else None

    @property
    def class_probabilities(self) -> dict[str, float]:
        return dict(self.answer.class_probabilities) if self.answer else {}

    @property
    def subtype_probabilities(self) -> dict[str, float]:
        return dict(self.answer.subtypes) if self.answer else {}

    @property
    def members(self) -> dict[str, float]:
        return dict(self.answer.members) if self.answer else {}

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Of all the findings, at the image's size. For a slide, that of its low-power view."""
        assert self.scan is not None
        regions = (finding.region for finding in self.findings)
        drawn = map(Scaling.to_overview(self.scan).region, regions) if self.slide else regions
        return painted(drawn, self.scan.shape)

    @cached_property
    def radiomics(self) -> dict[str, float]:
        """Of the first finding, on the source's pixels. Measured when first asked for."""
        if not self.findings or self.scan is None:
            return {}
        scan, region = self.scan, self.findings[0].region
        if scan.slide:
            scan, region = part_of(scan, region.box), Transform.of(region.box).region(region)
        return radiomics_of(scan, region)

    @property
    def model_inputs(self) -> dict[str, float]:
        return self.findings[0].crop_values if self.findings else {}

    @property
    def spacing(self) -> Spacing | None:
        """The scale at the first finding."""
        box = self.findings[0].region.box if self.findings else None
        return self.scan.spacing_at(box) if self.scan else None

    @property
    def spacing_mm(self) -> list[float] | None:
        return [self.spacing.row_mm, self.spacing.column_mm] if self.spacing else None

    @property
    def view(self) -> dict[str, Any] | None:
        """As the header has it."""
        if self.scan is None:
            return None
        side, view, more = self.scan.tags.laterality, self.scan.tags.view, self.scan.tags.modifiers
        return {"side": side or None, "projection": view or None, "modifiers": list(more)}

    def on(self, scan: Scan) -> "Result":
        """With its image as read again, or at another scale. Of a loop, any frame will do."""
        return replace(self, scan=scan_at(scan, self.frame))

    def with_findings(self, findings: Iterable[Finding], pooled: Answer | None = None) -> "Result":
        """There has to be at least one."""
        scored = replace(self, findings=most_suspicious_first(findings), pooled=pooled)
        if scored.suspicion is not Suspicion.UNCERTAIN:
            return replace(scored, status=Status.OK, reason=None)
        reason = "The probability lies between the two thresholds."
        if self.cautions.no_skill:
            reason = NO_SKILL
        elif self.model and (scored.probability_malignant or 0) < self.model.thresholds.lower:
            reason = _UNCLEAR if scored.findings[0].region.tentative else _ONE_TILE
            if self.slide and self.slide.skipped_share > MOST_SKIPPED:
                reason = _PARTLY_SCORED
        return replace(scored, status=Status.UNCERTAIN, reason=reason)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        model = self.model and {
            "name": self.model.name,
            "digest": self.model.digest,
            "thresholds": asdict(self.model.thresholds),
        }
        findings = [self._finding_dict(each) for each in self.marked]
        findings += [other._finding_dict(other.marked[at]) for other, at in self.elsewhere]
        frame = self.scan.frame if self.scan and self.scan.frame_count > 1 else None
        return {
            "image": self.image,
            "status": self.status,
            "reason": self.reason,
            "warnings": list(self.warnings),
            "forced": self.forced,
            "training_overlap": self.training_overlap and asdict(self.training_overlap),
            "model": model,
            "modality": self.modality,
            "view": self.view,
            "corrections": list(self.cautions.corrections),
            "spacing_mm": self.spacing_mm,
            "probability_malignant": self.probability_malignant,
            "suspicion": self.suspicion,
            "class_probabilities": self.class_probabilities,
            "subtype_probabilities": self.subtype_probabilities,
            "members": self.members,
            "frame": None if frame is None else frame + 1,
            "loop": self.loop and self.loop.to_dict(),
            "slide": self.slide and self.slide.to_dict(),
            "findings": self.loop.with_frames(findings) if self.loop else findings,
            "descriptors": _probabilities(self.descriptors),
            "confirmed": self.confirmed.image,
            "radiomics": _finite(self.radiomics),
            "model_inputs": _finite(self.model_inputs),
            "seconds": self.seconds,
            "files": dict(self.files or {}),
        }

    def _finding_dict(self, finding: Finding | UnscoredFinding) -> dict[str, Any]:
        scored = finding if isinstance(finding, Finding) else None
        spot = self.spot(finding.region.box)
        in_loop = {} if spot.frame is None else {"frame": spot.frame + 1, "lesion": spot.lesion}
        return {
            "kind": finding.kind,
            "box": [int(edge) for edge in finding.region.box],
            "tentative": finding.region.tentative,
            "probability_malignant": scored and scored.probability_malignant,
            "descriptors": _probabilities(scored.descriptors) if scored else {},
            "confirmed": self.confirmed.at(spot) if scored else {},
        } | in_loop


def _probabilities(proposals: Mapping[str, Proposal]) -> dict[str, dict[str, float]]:
    return {name: proposal.probabilities for name, proposal in proposals.items()}


def _finite(values: Mapping[str, float]) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in values.items()}
