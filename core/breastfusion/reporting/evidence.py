"""What a model's folder says about one of its results: meaning, limits and main features."""

from dataclasses import dataclass

from breastfusion.datasets.public import busi
from breastfusion.errors import ModelError
from breastfusion.evaluation.predictions import NO_FINDING
from breastfusion.evaluation.track_record import OperatingPoint, TrackRecord, track_record
from breastfusion.explain.contributions import Contribution, contributions
from breastfusion.learning.calibration import at_prevalence
from breastfusion.learning.roi_source import RoiSource, roi_source_of
from breastfusion.models.folder import load_model
from breastfusion.models.recipe import TREES
from breastfusion.records.result import Finding, ModelIdentity, Result
from breastfusion.reporting.wording import TESTED_ON, percent

_REPLACED = "The model that gave this result has since been replaced or removed"


@dataclass(frozen=True)
class Meaning:
    """How an answer turned out on held-out images."""

    # A sentence.
    outcome: str
    # Each threshold, with how it did. None are given where nothing was marked.
    points: tuple[tuple[float, OperatingPoint], ...]
    # What the test was made of.
    basis: str


def meaning_of(result: Result, finding: Finding | None) -> Meaning | None:
    """Of the finding's answer or, with no finding, of an image in which nothing was marked.

    Raises `ModelError` if the model has no record, or is no longer the one that gave the result.
    """
    model = result.model
    assert model is not None
    if model.card() is None:
        raise ModelError(f"{_REPLACED}, so its test figures cannot be given.")
    assert result.scan is not None
    outline = roi_source_of(finding.region, result.scan.shape) if finding else RoiSource.AUTOMATIC
    record = track_record(model.folder, outline)
    if finding is None:
        return _misses(record)
    if finding.suspicion is None:
        return None
    cancers, total = record.answers[finding.suspicion]
    outcome = f"{cancers} of {total} with this answer were cancer"
    return Meaning(
        f"In testing, {outcome if total else 'no image got this answer'}.",
        ((model.thresholds.lower, record.at_lower), (model.thresholds.higher, record.at_higher)),
        _basis(record),
    )


def meaning(result: Result) -> list[str]:
    """That of the first finding, in sentences. `limits` tells of a model that was replaced."""
    if result.model is None or result.segmentation is None or result.model.card() is None:
        return []
    try:
        found = meaning_of(result, next(iter(result.findings), None))
    except ModelError as error:
        return [str(error)]
    if found is None:
        return []
    return [
        found.outcome,
        *(
            f"At the threshold of {threshold:.0%}, sensitivity was {point.sensitivity:.0%} and "
            f"specificity {point.specificity:.0%}."
            for threshold, point in found.points
        ),
        f"The test had {found.basis}.",
    ]


def calibration_mix(model: ModelIdentity) -> str | None:
    card = model.card()
    if card is None or card.prevalence is None:
        return None
    sources = " and ".join(source.name for source in card.sources)
    return f"Calibrated on {sources}, with {card.prevalence:.0%} malignant."


def at_own_prevalence(result: Result, finding: Finding) -> tuple[str, str] | None:
    """The reader's prevalence in words, and the finding's probability there."""
    card, own = result.model and result.model.card(), result.prevalence
    if not (card and card.prevalence and own and finding.probability_malignant):
        return None
    adjusted = at_prevalence(finding.probability_malignant, calibrated=card.prevalence, own=own)
    return f"prevalence of {100 * own:g}%", percent(adjusted)


def case_mix(result: Result) -> list[str]:
    """Which patients the first finding's probability holds for, in sentences."""
    if result.model is None or result.probability_malignant is None:
        return []
    own = at_own_prevalence(result, result.findings[0])
    sentences = own and f"At the reader's {own[0]}: {own[1]}.", calibration_mix(result.model)
    return [each for each in sentences if each]


def limits(model: ModelIdentity) -> list[str]:
    card = model.card()
    if card is None:
        return [
            f"{_REPLACED}, so its test figures, known failures and main features cannot be given."
        ]
    return [f"Made for: {card.intended_input}", *card.known_failures]


def main_features(model: ModelIdentity, finding: Finding) -> list[Contribution]:
    """The weightiest first. None from a radiomics member that did no better than chance."""
    if model.card() is None:
        return []
    try:
        loaded = load_model(model.folder)
    # A stored result may come from a model that this release no longer runs.
    except ModelError:
        return []
    calibration = loaded.ensemble.calibrations.get(TREES)
    if calibration is None or calibration.muted:
        return []
    return contributions(loaded, finding.crop_radiomics)


def _misses(record: TrackRecord) -> Meaning | None:
    missed = record.answers[NO_FINDING][0]
    if record.outline is not RoiSource.AUTOMATIC or not missed:
        return None
    outcome = f"the search marked nothing in {missed} of {record.malignant} images with a cancer"
    return Meaning(f"In testing, {outcome}.", (), _basis(record))


def _basis(record: TrackRecord) -> str:
    # BUSI has no patient ids, only groups of duplicates.
    by_patient = record.by_patient and busi.SOURCE not in record.sources
    patients = f" of {record.patients:,} patients" * by_patient
    return (
        f"{record.images:,} held-out images{patients}, "
        f"{record.malignant:,} malignant, with {TESTED_ON[record.outline]}"
    )
