"""Learning what each modality looks like, and measuring what is then refused."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from tqdm import tqdm

from breastfusion.analysis.recogniser import FILE_NAME, Floats, appearance
from breastfusion.cards import Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import assign_folds, is_for_training, patient_of, require_patients
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.pseudonyms import coded
from breastfusion.evaluation.predictions import DECISIONS
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.checks import thumbnail_of
from breastfusion.networks.backbones import encoder_sha256
from breastfusion.preprocessing.morphology import reduced
from breastfusion.training import domain_augmentation
from breastfusion.training.package_samples import BODY_PART, OTHER_STAIN, package_samples
from breastfusion.training.probes import DRAWINGS, probes
from breastfusion.training.recogniser_fitting import TrainingImage, fit
from breastfusion.training.refusal_check import decisions
from breastfusion.training.seeds import rng_for
from breastfusion.training.wording import sources_of

_OF_A_MODALITY = 600
_DRAWINGS_OF_A_KIND = 25
# Of each foreign sample. The medical ones are the fewest, and the hardest to tell apart.
_VIEWS, _MEDICAL_VIEWS = 8, 20


def train(cases: Sequence[Case], out: Path, *, seed: int) -> None:
    folds = assign_folds(cases)
    chosen = [(case, modality) for modality in Modality for case in _chosen(cases, modality, seed)]
    examples = []
    for case, modality in tqdm(chosen, "Breast images"):
        plain = domain_augmentation.plain(load_scan(case), modality)
        embedding = _embedded(domain_augmentation.varied(plain, modality, rng_for(case, seed + 1)))
        examples.append(
            TrainingImage(embedding, modality, coded(case).source, folds[patient_of(case)])
        )
    examples += tqdm(_foreign_examples(seed), "Foreign images")
    save_file(asdict(fit(examples)), out / FILE_NAME)
    folds = {patient_of(coded(c)): folds[patient_of(c)] for c in cases if patient_of(c) in folds}
    rows = decisions(tqdm(probes(cases, seed + 2), "Measuring"), examples, folds)
    pd.DataFrame(rows).to_csv(out / DECISIONS, index=False)
    write_card(out, _card(out.name, [case for case, _ in chosen], seed))


def _chosen(cases: Sequence[Case], modality: Modality, seed: int) -> list[Case]:
    """As many from each source."""
    own = [case for case in cases if case.modality is modality and is_for_training(case)]
    require_patients(own, f"with {modality} images")
    sources = dict.fromkeys(case.source for case in own)
    own.sort(key=lambda case: rng_for(case, seed).random())
    share = _OF_A_MODALITY // len(sources)
    return [case for name in sources for case in [c for c in own if c.source == name][:share]]


def _foreign_examples(seed: int) -> Iterator[TrainingImage]:
    def rng_of(name: str) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(name.encode())])

    for kind, _, name, pixels in package_samples():
        # In grey, another stain is a section like any other.
        if kind != OTHER_STAIN:
            rng, small = rng_of(name), reduced(pixels, 800)
            for _ in range(_MEDICAL_VIEWS if kind == BODY_PART else _VIEWS):
                yield TrainingImage(_embedded(domain_augmentation.reframed(small, rng)), None, kind)
    for kind, draw in DRAWINGS.items():
        rng = rng_of(kind)
        yield from (
            TrainingImage(_embedded(draw(rng)), None, kind) for _ in range(_DRAWINGS_OF_A_KIND)
        )


def _embedded(picture: Floats) -> Floats:
    return appearance(thumbnail_of(picture).grey)


def _card(name: str, cases: Sequence[Case], seed: int) -> Card:
    left_out = "patient" if all(case.has_patient_id for case in cases) else "fold"
    return Card(
        name=name,
        kind="recogniser",
        modality=None,
        recipe="recogniser",
        summary="Tells the three modalities apart by a DINOv2 embedding of the grey image, and "
        "refuses one that lies far from its modality's training images. Its foreign examples are "
        "drawings and the samples of scikit-image, scikit-learn, Matplotlib and pydicom. Rules on "
        "tags, colour and shape refuse the breast images that no model trained on.",
        intended_input="Any image.",
        split="Each image is decided without its source, or without its "
        f"{left_out} where a modality has one source. A foreign image is decided without its kind.",
        known_failures=[
            "Without tags, it passes a tomosynthesis slice, a Doppler box with little flow, grey "
            "elastography, pink or purple stains other than H&E, and much ultrasound and H&E of "
            "other organs.",
            "The rules for elastography, implants and raw mammograms have met synthetic images "
            "only.",
            "It may refuse a small, dense breast on film, or a patch with little structure.",
        ],
        sources=sources_of(cases),
        backbones=list(encoder_sha256()),
        backbone_sha256=encoder_sha256(),
        seed=seed,
    )
