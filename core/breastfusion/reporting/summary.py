"""All that is said of a result, decided once. A page, a PDF or a DICOM report only lays it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from breastfusion.cards import Card
from breastfusion.datasets.case import LEFT_OUT
from breastfusion.errors import ModelError
from breastfusion.evaluation.track_record import TrackRecord, breast_record, track_record
from breastfusion.explain.contributions import Contribution, contributions
from breastfusion.imaging.scan import Scan, special
from breastfusion.learning.calibration import at_prevalence
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import load_model
from breastfusion.models.recipe import RADIOMICS_MEMBER
from breastfusion.records.descriptors import Descriptor, descriptors_of
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.loop import Scope
from breastfusion.records.result import Answer, Finding, ModelIdentity, Result
from breastfusion.records.size import Size, size_of
from breastfusion.reporting import slides
from breastfusion.reporting.wording import (
    HEADLINES,
    NO_CLEAR_LESION,
    NO_VERDICT,
    NOT_SCORED,
    OVERESTIMATED,
    UNSCORED,
    outcome,
    percent,
    spelled_out,
)
from breastfusion.words import listed

# A report lists no more findings than this.
MOST_FINDINGS = 6
# Beyond these, a score is its threshold to within the networks' own precision.
_MOST_DECIMALS = 5
FORCED = (
    "Forced result: the model would have refused this image as unfamiliar, "
    "so its answer may mean nothing."
)
_NOT_A_MASS = "The model scores only masses, so this finding needs your own assessment."
_REPLACED = "The model that gave this result has since been replaced or removed"
_TESTED_ON = {
    RoiSource.AUTOMATIC: "automatic outlines",
    RoiSource.SUPPLIED: "supplied outlines",
    RoiSource.CROP: "ready-made crops",
    RoiSource.WHOLE: "no outlines",
}


class Meaning(NamedTuple):
    """How an answer turned out on held-out images."""

    outcome: str
    # Each threshold with its sensitivity and specificity, as shown.
    points: tuple[tuple[str, str, str], ...] = ()
    # What the test was made of. Without it, `outcome` says why there are no figures.
    basis: str | None = None
    # What is known of other hospitals, where the test was not made at them.
    elsewhere: str | None = None


class Spread(NamedTuple):
    """Other scores of the same finding, in a sentence."""

    text: str
    crosses_threshold: bool


@dataclass(frozen=True, eq=False)
class Summary:
    """About the `selected` finding, of which the first answers for the image. Where the findings
    are pooled, the answer is always that of the image, unless this one is asked for `alone`."""

    result: Result
    selected: int = 0
    alone: bool = False

    @property
    def finding(self) -> Finding | None:
        """None too for one that is not scored."""
        return self.mark if isinstance(self.mark, Finding) else None

    @property
    def mark(self) -> Finding | UnscoredFinding | None:
        return self.result.marked[self.selected] if self.result.marked else None

    @property
    def findings(self) -> list["Summary"]:
        return [Summary(self.result, i, alone=True) for i in range(len(self.result.marked))]

    @property
    def is_pooled(self) -> bool:
        return bool(self.result.pooled and self.finding) and not self.alone

    @property
    def answer(self) -> Answer:
        """Only where there is a finding."""
        return self.result.pooled if self.result.pooled and not self.alone else self._scored

    @property
    def scan(self) -> Scan:
        assert self.result.scan is not None
        return self.result.scan

    @property
    def thresholds(self) -> Thresholds:
        assert self.result.model is not None
        if self.result.slide and self.alone:
            return self.result.slide.thresholds
        return self.result.model.thresholds

    @cached_property
    def card(self) -> Card | None:
        return self.result.model.card() if self.result.model else None

    # The answer

    @property
    def suspicion(self) -> Suspicion | None:
        return self.answer.suspicion if self.finding else None

    @property
    def headline(self) -> str:
        if self.finding is None:
            return NOT_SCORED if self.mark else UNSCORED[self.result.status]
        if self.result.cautions.no_skill:
            return NO_VERDICT
        if self.suspicion is Suspicion.UNCERTAIN and self.finding.region.tentative:
            return NO_CLEAR_LESION
        if self.suspicion:
            return HEADLINES[self.suspicion]
        return f"Most like: {next(iter(self.ranked_classes))}"

    @property
    def name(self) -> str:
        """Such as "Mass 2"."""
        return f"{self.result.marked[self.selected].kind.capitalize()} {self.selected + 1}"

    @property
    def scope(self) -> str:
        """Of a loop, what the answer is for."""
        loop = self.result.loop
        if loop is None:
            return ""
        return "whole loop" if loop.scope is Scope.LOOP else f"frame {self.scan.frame + 1} alone"

    @property
    def loop_rows(self) -> list[list[str]]:
        """For each lesion that was followed: where, each score, and its answer."""
        return [
            [
                f"Lesion {number}",
                track.extent,
                ", ".join(f"{each.frame + 1}: {self.percent(each.score)}" for each in track.scored),
                str(track.frame + 1),
                HEADLINES[track.answer.suspicion] if track.answer.suspicion else "–",
            ]
            for number, track in enumerate(self.result.loop.tracks if self.result.loop else (), 1)
        ]

    @property
    def reason(self) -> str:
        """Why there is no score."""
        return _NOT_A_MASS if self.mark and not self.finding else self.result.reason or ""

    @property
    def probability(self) -> str:
        return self.percent(self.answer.score)

    @property
    def subject(self) -> str:
        """What the probability is about: "this mass"."""
        return (
            "this candidate"
            if self._scored.region.tentative and not self.is_pooled
            else f"this {self.answer.kind.subject}"
        )

    @property
    def claim(self) -> str:
        """What the probability says of the finding's subject."""
        return self.answer.kind.claim if self.suspicion else "is abnormal"

    @property
    def classes(self) -> dict[str, str]:
        classes = (self.answer.subtypes or self.answer.class_probabilities) if self.finding else {}
        return {name: self.percent(each) for name, each in classes.items()}

    @property
    def ranked_classes(self) -> dict[str, str]:
        """The likeliest first."""
        classes = self.answer.subtypes or self.answer.class_probabilities
        return {name: self.classes[name] for name in sorted(classes, key=lambda c: -classes[c])}

    @property
    def bands(self) -> Thresholds:
        """As the scale is drawn. With no clear lesion, no score is of lower suspicion."""
        unclear = self.headline == NO_CLEAR_LESION
        return replace(self.thresholds, lower=0) if unclear else self.thresholds

    @property
    def legend(self) -> list[str]:
        lower, higher = map(self.threshold, (self.bands.lower, self.bands.higher))
        cleared = f"Lower: under {lower}" if self.bands.lower else "Not cleared at any score"
        return [cleared, f"Higher: from {higher}"]

    def percent(self, probability: float) -> str:
        return percent(probability, self.decimals)

    def threshold(self, value: float) -> str:
        return f"{value:.{self.decimals}%}"

    @cached_property
    def decimals(self) -> int:
        """As few as will keep a score under a threshold from reading as that threshold."""
        if self.suspicion is None or self.result.model is None:
            return 0
        under = [
            (finding.score, threshold)
            for finding in (self.answer, self._scored, *self.result.findings[:MOST_FINDINGS])
            for threshold in (self.thresholds.lower, self.thresholds.higher)
            if finding.score < threshold
        ]
        for decimals in range(_MOST_DECIMALS):
            if all(f"{score:.{decimals}%}" != f"{limit:.{decimals}%}" for score, limit in under):
                return decimals
        return _MOST_DECIMALS

    # How far it can be trusted

    @property
    def cautions(self) -> list[str]:
        """The result's, and those that concern this finding alone."""
        cautions = list(self.result.warnings)
        if self.result.slide:
            cautions[:0] = filter(None, [slides.other_scale(self.result)])
        elif self.is_pooled:
            tiles, own = self.result.findings, self.findings[self.selected]
            together = (
                f"The image was scored in {len(tiles)} tiles, and this is their combined score."
            )
            if self._scored.kind.is_lesion:
                together = "This score is for the whole image, and allows for an unmarked cancer."
            cautions.insert(0, f"{together} {own.name} alone scores {own.probability}.")
        elif self.result.findings and not self.finding:
            cautions.insert(
                0, f"The masses in this image score {Summary(self.result).probability}."
            )
        elif self.selected and self.result.findings:
            highest = Summary(self.result).probability
            cautions.insert(
                0, f"{self.findings[0].name} scores highest in this image, at {highest}."
            )
        if self.members_disagree:
            cautions.append("The ensemble members disagree about this finding.")
        return cautions

    @property
    def members(self) -> dict[str, str]:
        return {name: self.percent(each) for name, each in self.answer.members.items()}

    @property
    def members_disagree(self) -> bool:
        members = self.answer.members.values() if self.suspicion else ()
        answers = {self.thresholds.suspicion(each) for each in members}
        return answers >= {Suspicion.LOWER, Suspicion.HIGHER}

    @property
    def agreement(self) -> Spread:
        """Of the members."""
        low, high = min(self.answer.members.values()), max(self.answer.members.values())
        between = f"from {self.percent(low)} to {self.percent(high)}"
        if self.suspicion is None:
            return Spread(f"The members' probabilities of an abnormality range {between}.", False)
        if self.members_disagree:
            return Spread(f"The members disagree, {between}. Trust this verdict less.", True)
        if self.thresholds.suspicion(low) is self.thresholds.suspicion(high):
            return Spread(f"The members range {between}, all at one level of suspicion.", False)
        return Spread(f"The members range {between}, on both sides of a threshold.", True)

    def stability(self, nudged: Mapping[str, float]) -> Spread:
        """Given the scores of the finding's nudged outlines."""
        scores = [self._scored.score, *nudged.values()]
        low, high = self.percent(min(scores)), self.percent(max(scores))
        span = f"stays at {low}" if low == high else f"ranges from {low} to {high}"
        crosses = len(set(map(self.thresholds.suspicion, scores))) > 1
        effect = "across a threshold" if crosses else "with the same answer"
        return Spread(f"With small changes to the outline, the score {span}, {effect}.", crosses)

    @property
    def calibration(self) -> str | None:
        """Which patients the probability holds for."""
        if not (self.suspicion and self.card and self.card.prevalence is not None):
            return None
        if self.result.slide:
            return slides.CALIBRATION
        sources = listed(source.name for source in self.card.sources)
        if site := self.card.recalibration:
            sources = f"{site.images:,} images from one site"
        return f"Calibrated on {sources} (cancer prevalence {self.card.prevalence:.0%})."

    @property
    def at_own_prevalence(self) -> tuple[str, str] | None:
        """The reader's prevalence in words, and the probability there."""
        own, calibrated = self.result.prevalence, self.card and self.card.prevalence
        calibrated = slides.PREVALENCE if self.result.slide else calibrated
        if not (own and calibrated and self.suspicion and self.answer.score):
            return None
        adjusted = at_prevalence(self.answer.score, calibrated=calibrated, own=own)
        return f"prevalence of {100 * own:g}%", percent(adjusted)

    @property
    def case_mix(self) -> list[str]:
        """Those two, as a report has them."""
        if own := self.at_own_prevalence:
            return [f"At the reader's {own[0]}: {own[1]}.", *filter(None, [self.calibration])]
        return [f"{self.calibration} {OVERESTIMATED}"] if self.calibration else []

    @property
    def roi_source(self) -> RoiSource:
        if self.finding is None:
            return RoiSource.AUTOMATIC
        return presented(self.scan).roi_source(self.finding.region)

    @cached_property
    def meaning(self) -> Meaning | None:
        """Of the finding's answer or, with no finding, of an image in which nothing was marked."""
        model, finding = self.result.model, self.finding
        if model is None or self.result.segmentation is None or (self.mark and not self.suspicion):
            return None
        if self.result.cautions.no_skill:
            return None
        if self.card is None:
            return Meaning(f"{_REPLACED}, so its test figures cannot be given.")
        try:
            if self.result.slide:
                said = slides.mosaic_record(self.result) if finding else None
                return said and Meaning(said[0], (), said[1])
            record = track_record(model.folder, self.roi_source)
        except ModelError as error:
            return Meaning(str(error))
        profile = profile_of(str(self.result.modality))
        sites, basis = profile.sites, _basis(record, tiled=profile.tiled)
        unseen = f"At {sites} that the model had not seen"
        where = unseen if record.split == LEFT_OUT else "In testing"
        if self.suspicion is None or self.headline == NO_CLEAR_LESION:
            miss = "saw no clear lesion" if finding else "marked nothing"
            return _misses(record, where, miss, basis)
        elsewhere = f"The model is untested at other {sites}." * (record.split != LEFT_OUT)
        if elsewhere and record.outside:
            elsewhere = f"{unseen}, {outcome(*record.outside[self.suspicion])}."
        at = (model.thresholds.lower, record.at_lower), (model.thresholds.higher, record.at_higher)
        return Meaning(
            f"{where}, {outcome(*record.answers[self.suspicion])}.",
            tuple(
                (self.threshold(t), f"{p.sensitivity:.0%}", f"{p.specificity:.0%}") for t, p in at
            ),
            basis,
            elsewhere or None,
        )

    @property
    def track_record(self) -> list[str]:
        """The meaning as a report has it, where `limits` tell of a model that was replaced."""
        if self.card is None or self.meaning is None:
            return []
        said, points, basis, elsewhere = self.meaning
        at = "At the threshold of {}, sensitivity was {} and specificity {}."
        tested = [f"The test used {basis}."] if basis else []
        return [
            said,
            *(at.format(*point) for point in points),
            *tested,
            *filter(None, [elsewhere]),
        ]

    @property
    def heat_map_note(self) -> str:
        raised = "this score" if self.card and self.card.spec else "one network’s score"
        return f"The heat map shows what raised {raised}. Benign findings have hot spots too."

    @property
    def limits(self) -> list[str]:
        if self.card:
            return [f"Made for: {self.card.intended_input}", *self.card.known_failures]
        lost = "so its test figures, known failures and main features cannot be given."
        return [f"{_REPLACED}, {lost}"] if self.result.model else []

    # Measurements

    @property
    def slide_facts(self) -> dict[str, str]:
        return slides.slide_facts(self.result)

    @property
    def size(self) -> Size | None:
        """Of a lesion. That of a tile or a whole image means nothing."""
        if self.mark is None or not self.mark.kind.is_lesion:
            return None
        return size_of(self.mark.region, self.scan.spacing_at(self.mark.region.box))

    @property
    def scale(self) -> str | None:
        """At the finding."""
        spacing = self.scan.spacing_at(self.result.marked[self.selected].region.box)
        if spacing is None:
            return None
        sides = dict.fromkeys(f"{side:.3g}" for side in (spacing.column_mm, spacing.row_mm))
        if self.result.slide:
            return f"{1000 * spacing.column_mm:.3g} µm a pixel ({spacing.source})"
        return f"{' × '.join(sides)} mm a pixel ({spacing.source})"

    @property
    def descriptors(self) -> list[Descriptor]:
        """Of a lesion that is scored as a mass."""
        if self.finding is None or not self.finding.kind.is_lesion:
            return []
        own = self.finding.descriptors, self.result.confirmed_at(self.finding.region.box)
        return descriptors_of(profile_of(str(self.result.modality)).lexicon.finding, [own])

    @property
    def image_descriptors(self) -> list[Descriptor]:
        if self.result.segmentation is None or special(self.scan.tags.modifiers):
            return []
        own = self.result.descriptors, self.result.confirmed.image
        return descriptors_of(profile_of(str(self.result.modality)).lexicon.image, [own])

    def main_features(self) -> tuple[list[Contribution], bool]:
        """The weightiest first, and whether their member did no better than chance.

        Raises `ModelError` for a stored result whose model this release no longer runs.
        """
        if not (self.finding and self.result.model and self.card):
            return [], False
        model = load_model(self.result.model.folder)
        features = contributions(model, self.finding.crop_radiomics)
        return features, bool(features) and model.ensemble.calibrations_[RADIOMICS_MEMBER].muted

    @property
    def _scored(self) -> Finding:
        return self.result.findings[self.selected]


def breast_meaning(model: ModelIdentity, suspicion: Suspicion) -> str:
    return f"In testing, {outcome(*breast_record(model.folder, model.digest)[suspicion])}."


def descriptor_rows(descriptors: Sequence[Descriptor], of: str = "") -> list[list[str]]:
    """For each that has a term: its name, the reader's term, and the model's with its record."""
    return [
        [
            (of + each.name).capitalize(),
            spelled_out(each.confirmed or "–"),
            f"{spelled_out(each.proposed)}; {each.agreement}" if each.proposed else "–",
        ]
        for each in descriptors
        if each.confirmed or each.proposed
    ]


def with_shares(shares: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {share}" for name, share in shares.items())


def push(feature: Contribution) -> str:
    return f"{feature.log_odds:+.2f} towards {'malignant' if feature.log_odds > 0 else 'benign'}"


def _misses(record: TrackRecord, where: str, miss: str, basis: str) -> Meaning | None:
    if record.outline is not RoiSource.AUTOMATIC or not record.unclear:
        return None
    missed = f"the model {miss} in {record.unclear} of {record.malignant} images with a cancer"
    return Meaning(f"{where}, {missed}.", (), basis)


def _basis(record: TrackRecord, *, tiled: bool) -> str:
    patients = f" from {record.patients:,} patients" * record.by_patient
    tested = f"{record.images:,} held-out images{patients}, {record.malignant:,} malignant"
    # Left to itself, a model of tissue scores all of it and outlines no lesion.
    if tiled and record.outline is RoiSource.AUTOMATIC:
        return tested
    return f"{tested}, with {_TESTED_ON[record.outline]}"
