"""Training a modality's segmenter: its `SegmenterTrainer` fits and evaluates, and this exports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from breastfusion.cards import PREDICTIONS, Card, write_card
from breastfusion.datasets.case import LEFT_OUT, Case
from breastfusion.datasets.folds import (
    MIN_PATIENTS,
    assign_folds,
    patient_of,
    require_patients,
    source_folds,
)
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.datasets.public.catalogue import about
from breastfusion.evaluation.predictions import CROSS_VALIDATION, HOLD_OUT
from breastfusion.modalities.trainer import (
    LabelledImage,
    SegmenterEvaluation,
    SegmenterTrainer,
)
from breastfusion.networks import decoders
from breastfusion.networks.backbones import encoder_sha256
from breastfusion.training.card import card_sources, split_by, statements_about
from breastfusion.training.outlines import write_outlines
from breastfusion.training.predictions import Folds, identify, write_rows
from breastfusion.training.regions import rng_for

_FEWEST_SOURCES = 3
_BY_SOURCE = (
    "One source is left out at a time. Each image is searched by the one decoder that never saw "
    "its source. In use, the decoders are averaged."
)


def train(trainer: SegmenterTrainer, cases: Sequence[Case], out: Path) -> None:
    images = {labelled_image(case, trainer.seed): case for case in cases}
    images = {image: case for image, case in images.items() if trainer.accepts(image)}
    folds, split = assign_folds(list(images.values())), CROSS_VALIDATION
    if trainer.cross_validation_only:
        images = {i: c for i, c in images.items() if c.curated and patient_of(c) in folds}
    lesions = [c for c in images.values() if patient_of(c) in folds and c.label != "normal"]
    require_patients(lesions, f"with {trainer.needs}")
    if trainer.one_hold_out:
        held = {patient for patient, fold in folds.items() if fold == 0}
        images |= {
            i: replace(c, split=HOLD_OUT) for i, c in images.items() if patient_of(c) in held
        }
        folds = {patient: fold for patient, fold in folds.items() if fold != 0}
    elif _has_several_sources(lesions):
        folds = source_folds([case for case in images.values() if patient_of(case) in folds])
        split = LEFT_OUT
    # All in one fold, so that their figures come from a decoder that never saw the source.
    folds |= {patient_of(c): 0 for c in images.values() if about(c.source).teaches_search}
    trainer.fit({image: folds.get(patient_of(case)) for image, case in images.items()})
    export(trainer, trainer.evaluate(), images, folds, split, out)


def _has_several_sources(lesions: Sequence[Case]) -> bool:
    """Enough that the decoders which each leave one out are, averaged, fit to use."""
    sizes = Counter(source_folds(lesions).values())
    return len(sizes) >= _FEWEST_SOURCES and min(sizes.values()) >= MIN_PATIENTS


def labelled_image(case: Case, seed: int) -> LabelledImage:
    return LabelledImage(
        scan=partial(load_scan, case),
        mask=partial(load_mask, case) if case.masks else None,
        boxes=case.boxes,
        nuclei=case.nuclei,
        normal=case.label == "normal",
        annotated=bool(case.annotated),
        source=coded_source(case.source),
        rng=rng_for(case, seed),
    )


def export(
    trainer: SegmenterTrainer,
    evaluation: SegmenterEvaluation,
    cases: Mapping[LabelledImage, Case],
    folds: Folds,
    split: str,
    out: Path,
) -> None:
    rows = [
        identify(case, folds, LEFT_OUT if about(case.source).teaches_search else split) | row
        for image, row in evaluation.rows
        for case in [cases[image]]
    ]
    # Whole numbers stay whole where some rows lack them.
    write_rows(pd.DataFrame(rows).convert_dtypes(), out / PREDICTIONS)
    decoders.save_decoders(out / decoders.FILE_NAME, list(trainer.decoders_.values()))
    if evaluation.outlines:
        write_outlines(out, {cases[image]: own for image, own in evaluation.outlines.items()})
    used = [case for case in cases.values() if patient_of(case) in folds]
    card = segmenter_card(out.name, trainer, used, len(trainer.decoders_), evaluation.settings)
    write_card(out, replace(card, split=_BY_SOURCE) if split == LEFT_OUT else card)


def segmenter_card(
    name: str,
    trainer: SegmenterTrainer,
    cases: Sequence[Case],
    folds: int,
    settings: Mapping[str, float],
) -> Card:
    by = split_by(cases)
    drawn = "patients" if all(case.has_patient_id for case in cases) else f"images, drawn {by}"
    encoder = encoder_sha256() if trainer.encodes else {}
    return Card(
        name=name,
        kind="segmenter",
        modality=trainer.modality,
        recipe="segmenter",
        summary=trainer.summary,
        intended_input=trainer.intended_input,
        split=trainer.split.format(folds=folds, by=by, drawn=drawn),
        known_failures=statements_about(cases, trainer.known_failures),
        sources=card_sources(cases),
        backbones=list(encoder),
        backbone_sha256=encoder,
        seed=trainer.seed,
        settings=dict(settings),
    )
