"""Several models' scores on a reader's own images, and what had to be left out."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from breastfusion.analysis.comparing import Outcome
from breastfusion.cards import FINGERPRINTS
from breastfusion.datasets.manifest import Label
from breastfusion.datasets.pseudonyms import NO_ID
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import POSITIVE, Task, read_json
from breastfusion.imaging.dicom.tags import patients_of
from breastfusion.imaging.fingerprint import matches
from breastfusion.records.result import Status

TASK = Task(negatives=("benign", "normal"))
# With fewer of either class, one image moves a rate by ten points or more.
_FEW = 10


def own_paired_scores(
    outcomes: Mapping[str, Mapping[str, Outcome]],
    labels: Mapping[str, Label],
    folders: Mapping[str, Path],
) -> tuple[PairedScores | None, list[str]]:
    """`outcomes` holds each image's, by model. Only images that are fair to every model count.

    Gives None if no image or no model is left, and sentences on what was left out and why."""
    labelled = [image for image in outcomes if labels.get(image, Label()).label]
    models = [
        model
        for model in folders
        if any(
            outcomes[image][model].result.probability_malignant is not None for image in labelled
        )
    ]
    left_out = [
        f"{model} is left out: it gave no labelled image a probability of malignancy."
        for model in folders
        if model not in models
    ]
    if not models:
        return None, left_out

    learned = [
        mark for model in models for mark in read_json(folders[model], FINGERPRINTS).values()
    ]
    reasons = Counter({"no label": len(outcomes) - len(labelled)})
    kept: dict[str, Outcome] = {}
    disputed = set()
    for image in labelled:
        own = [outcomes[image][model] for model in models]
        if any(each.result.status in (Status.REFUSED, Status.ERROR) for each in own):
            reasons["refused, or not analysed, by at least one model"] += 1
        elif matches(own[0].fingerprint, learned):
            reasons["in the training data of at least one model"] += 1
        elif copied := matches(own[0].fingerprint, [each.fingerprint for each in kept.values()]):
            reasons["a copy of another image"] += 1
            original = list(kept)[copied[0]]
            disputed |= {original} if labels[original].label != labels[image].label else set()
        else:
            kept[image] = own[0]
    reasons["a copy has another label"] = len(disputed)
    left_out += [f"{number} left out: {reason}." for reason, number in reasons.items() if number]
    images = [image for image in kept if image not in disputed]
    if not images:
        return None, left_out

    tagged = patients_of(each.patient_key for each in kept.values())
    cases = pd.DataFrame(
        {
            "source": "uploads",
            "patient": [_patient(i, labels[i], tagged[kept[i].patient_key]) for i in images],
            POSITIVE: [labels[image].label in TASK.positives for image in images],
        }
    )
    # As in the benchmarks, an image in which nothing was found scores 0.
    scores = {
        model: [outcomes[image][model].result.probability_malignant or 0.0 for image in images]
        for model in models
    }
    return PairedScores(cases, pd.DataFrame(scores), TASK), left_out


def reservations(
    scores: PairedScores | None, outcomes: Mapping[str, Mapping[str, Outcome]]
) -> Iterator[str]:
    if scores and min(scores.truth.sum(), (~scores.truth).sum()) < _FEW:
        yield f"With fewer than {_FEW} images of a class, these figures say very little."
    if any(each.result.forced for own in outcomes.values() for each in own.values()):
        yield "Some images were analysed on request, and their scores may mean nothing."


def _patient(image: str, label: Label, key: str) -> str:
    if label.patient:
        return f"typed {label.patient.casefold()}"
    return f"tagged {key}" if key else f"{NO_ID}{image}"
