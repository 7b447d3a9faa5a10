"""Deciding each probe with a recogniser that learned from neither its source nor its kind."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from breastfusion.analysis.input_check import refusals_in_pixels
from breastfusion.analysis.recogniser import Recogniser, Recognition, appearance
from breastfusion.evaluation.predictions import PATIENTS, SOURCE, WRONG_MODALITY
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.checks import Thumbnail, thumbnail_of
from breastfusion.training.probes import AS_PUBLISHED, RULES, Probe
from breastfusion.training.recogniser_fitting import TrainingImage, fit
from breastfusion.training.rows import Row


def decisions(
    probes: Iterable[Probe], examples: Sequence[TrainingImage], folds: Mapping[str, int]
) -> Iterator[Row]:
    @cache
    def without(origin: str | None, fold: int | None) -> Recogniser:
        return fit([e for e in examples if e.origin != origin and (fold is None or e.fold != fold)])

    origins = {example.origin for example in examples}
    # A modality's only source cannot be left out, so its patients are.
    sources = [{e.origin for e in examples if e.modality is modality} for modality in Modality]
    needed = {source for each in sources if len(each) == 1 for source in each}
    for probe in probes:
        if probe.source in needed:
            recogniser = without(None, folds.get(probe.patient))
        else:
            recogniser = without(next(iter(origins & {probe.source, probe.kind}), None), None)
        thumbnail = thumbnail_of(probe.pixels)
        recognition = recogniser.recognise(appearance(thumbnail.grey))
        row = {
            "source": probe.source,
            "case": probe.name,
            "patient": probe.patient,
            "held_out": PATIENTS if probe.source in needed else SOURCE,
            "kind": probe.kind,
            "synthetic": probe.synthetic,
            "modality": probe.modality,
        }
        yield row | _decided(thumbnail, recognition, recognition.modality, probe.kind)
        if probe.kind == AS_PUBLISHED and probe.source not in needed:
            for given in (modality for modality in Modality if modality is not probe.modality):
                decided = _decided(thumbnail, recognition, given, WRONG_MODALITY)
                yield row | {"kind": WRONG_MODALITY, "modality": None} | decided


def _decided(thumbnail: Thumbnail, recognition: Recognition, modality: Modality, kind: str) -> Row:
    refusals = list(refusals_in_pixels(thumbnail, recognition, modality))
    return {
        "taken_for": modality,
        "strangeness": round(recognition.ood_score[modality], 3),
        "objection": refusals[0].name.lower() if refusals else None,
        "refused": bool(refusals),
        "refused_without_rule": any(each is not RULES.get(kind) for each in refusals),
    }
