"""Readers, the model, and readers with the model, against the ground truth and each other."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np

from breastfusion.evaluation.intervals import (
    Estimate,
    Floats,
    divided,
    patient_weights,
    with_exact_interval,
)
from breastfusion.imaging.dicom.tags import patients_of
from breastfusion.learning.thresholds import Suspicion
from breastfusion.records.calls import POSITIVE, reader_key
from breastfusion.reporting.wording import HEADLINES
from breastfusion.worklist.listing import Entry, RecordedCall, numbered

Row = dict[str, str | int | Estimate]
# For each case's number, a reader's calls in order.
_Readings = dict[int, list[RecordedCall]]

_MODEL = {
    f"Model, {HEADLINES[Suspicion.HIGHER].lower()} only": ("higher",),
    f"Model, {HEADLINES[Suspicion.UNCERTAIN].lower()} as well": ("higher", "uncertain"),
}


def cautions(entries: Sequence[Entry]) -> list[str]:
    """What has to be read beside `accuracy`. Like it, they pass over a case that is concealed."""
    said = [f"Left out: {numbered(cases)}. {why}." for why, cases in left_out(entries).items()]
    if trained_on := sorted(e.number for e in entries if e.truth and e.held_out_answer):
        named = numbered(trained_on)
        said.append(
            f"The model was trained on {named}, so its held-out answers are used and listed "
            "separately."
        )
    scored = [entry for entry in entries if entry.first_answer and not entry.concealed]
    if len({(entry.modality, entry.model_digest) for entry in scored}) > 1:
        said.append("These cases were scored by more than one model, and are pooled.")
    return said


def left_out(entries: Sequence[Entry]) -> dict[str, list[int]]:
    """By reason, the labelled cases that count for nobody."""
    labelled = [entry for entry in entries if entry.truth or entry.conflict]
    reasons = {entry.number: _why_not(entry) for entry in labelled}
    usable = [entry for entry in labelled if not reasons[entry.number]]
    for number in {entry.number for entry in usable} - {entry.number for entry in _once(usable)}:
        reasons[number] = "The same image is already counted in another case"
    cases = defaultdict(list)
    for number, reason in sorted(reasons.items()):
        if reason:
            cases[reason].append(number)
    return cases


def accuracy(entries: Sequence[Entry]) -> list[Row]:
    """Rows that share their "Cases" are on the very same ones. The model's answer is its own,
    before any edit, and on an image that it trained on, the one that it gave when held out."""
    usable = [entry for entry in entries if entry.truth and not _why_not(entry)]
    rows: list[Row] = []
    for trained_on, kind in ((False, ""), (True, ", trained on")):
        known = [entry for entry in usable if entry.trained_on == trained_on]
        rows += _rows("Trained on" if trained_on else "New to the model", _once(known), {})
        for reader, readings in _readings(known).items():
            read = _once([entry for entry in known if entry.number in readings])
            for blind, how in ((True, "Read blind"), (False, "Read openly")):
                own = [entry for entry in read if readings[entry.number][0].blind == blind]
                stages = {"Reader alone": 0} if blind else {}
                # Her revision followed a score that had learned the answer.
                if not trained_on:
                    stages["Reader with model"] = -1
                said = {
                    who: [POSITIVE[readings[entry.number][place].assessment] for entry in own]
                    for who, place in stages.items()
                }
                rows += _rows(f"{how} by {reader}{kind}", own, said) if said else []
    return rows


def agreement(entries: Sequence[Entry]) -> list[Row]:
    """On positive against negative, for each two readers who share cases."""
    rows: list[Row] = []
    for (one, ones), (other, others) in combinations(_readings(entries).items(), 2):
        shared = _once([e for e in entries if e.number in ones and e.number in others])
        blind = [e for e in shared if ones[e.number][0].blind and others[e.number][0].blind]
        for stage, cases, place in (("Blind", blind, 0), ("Last", shared, -1)):
            if not cases:
                continue
            first, second = (
                np.array([POSITIVE[calls[entry.number][place].assessment] for entry in cases])
                for calls in (ones, others)
            )
            weights = _weights(cases)
            same, a, b = (_share(weights, each) for each in (first == second, first, second))
            chance = a * b + (1 - a) * (1 - b)
            rows.append(
                {
                    "Readers": f"{one} and {other}",
                    "Calls": stage,
                    "Cases": len(cases),
                    "Agreement": _rate(cases, np.ones(len(cases), bool), first == second),
                    "Cohen's kappa": Estimate.of(divided(same - chance, 1 - chance)),
                }
            )
    return rows


def _why_not(entry: Entry) -> str | None:
    if entry.conflict:
        return "Two labels came with one image, so open it and set its ground truth"
    if not entry.first_answer:
        return "The model gave no answer"
    if entry.forced:
        return "Forced, so the answer may mean nothing"
    if entry.trained_on and not entry.held_out_answer:
        return (
            "The model may have been trained on the image or the patient, and has no held-out "
            "answer"
        )
    return entry.caution and entry.caution.rstrip(".")


def _once(cases: Sequence[Entry]) -> list[Entry]:
    """The first case of each image or, where several outlines were supplied, of each outline."""
    outlined: dict[str | None, set[str | None]] = defaultdict(set)
    for entry in cases:
        outlined[entry.image_key] |= {entry.outline_key} - {None}
    first: dict[tuple[str | None, str | None], Entry] = {}
    for entry in sorted(cases, key=lambda entry: entry.number):
        if len(outlined[entry.image_key]) < 2:
            first.setdefault((entry.image_key, None), entry)
        elif entry.outline_key:
            first.setdefault((entry.image_key, entry.outline_key), entry)
    return list(first.values())


def _rows(title: str, cases: Sequence[Entry], said: dict[str, list[bool]]) -> list[Row]:
    if not cases:
        return []
    cancer = np.array([entry.truth == "malignant" for entry in cases])
    answers = [e.held_out_answer if e.trained_on else e.first_answer for e in cases]
    held_out = " (held out)" * cases[0].trained_on
    model = {who + held_out: [each in flags for each in answers] for who, flags in _MODEL.items()}
    return [
        {
            "Cases": f"{title}: {len(cases):,} ({cancer.sum():,} malignant)",
            "Who": who,
            "Sensitivity": _rate(cases, cancer, np.array(calls)),
            "Specificity": _rate(cases, ~cancer, ~np.array(calls)),
        }
        for who, calls in (said | model).items()
    ]


def _readings(entries: Sequence[Entry]) -> dict[str, _Readings]:
    names: dict[str, str] = {}
    readings: dict[str, _Readings] = defaultdict(dict)
    for entry in entries:
        for call in entry.calls:
            name = names.setdefault(reader_key(call.reader), call.reader)
            readings[name].setdefault(entry.number, []).append(call)
    return dict(sorted(readings.items()))


def _rate(cases: Sequence[Entry], among: np.ndarray, hits: np.ndarray) -> Estimate:
    rate = Estimate.of(_share(_weights(cases) * among, hits), share=True)
    return with_exact_interval(rate, len(set(compress(_patients(cases), among))))


def _patients(cases: Sequence[Entry]) -> list[str]:
    in_header = patients_of(entry.patient_key or "" for entry in cases)
    return [e.patient or in_header[e.patient_key or ""] or e.patient_record for e in cases]


def _weights(cases: Sequence[Entry]) -> Floats:
    return patient_weights(_patients(cases))


def _share(weights: Floats, hits: np.ndarray) -> Floats:
    return divided(weights @ hits, weights.sum(axis=1))
