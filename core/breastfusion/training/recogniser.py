"""Learning what each modality looks like."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from breastfusion.analysis.recogniser import FILE_NAME, Recogniser, appearance, unit
from breastfusion.cards import Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import sources_of
from breastfusion.datasets.folds import assign_folds, is_for_training, patient_of, require_patients
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.scan import Modality
from breastfusion.networks import dinov2
from breastfusion.training.looks import varied
from breastfusion.training.seeds import rng_for

_IMAGES = 500
_PROTOTYPES = 40
# Other hospitals' images lie further out than held-out patients of ours, so the limit is this
# many times the distance that holds 99% of those.
_ALLOWANCE = 1.5


def train(cases: Sequence[Case], out: Path, *, seed: int) -> None:
    folds = assign_folds(cases)
    embeddings, prototypes, least_likeness, used = [], [], [], []
    for modality in Modality:
        own = [case for case in cases if case.modality is modality and is_for_training(case)]
        require_patients(own, f"with {modality} images")
        own = [own[index] for index in np.random.default_rng(seed).permutation(len(own))[:_IMAGES]]
        pictures = (varied(load_scan(c), modality, rng_for(c, seed)) for c in tqdm(own, modality))
        embeddings.append(np.stack([appearance(picture) for picture in pictures]))
        prototypes.append(_prototypes(embeddings[-1], seed))
        fold = np.array([folds[patient_of(case)] for case in own])
        least_likeness += [_least_likeness(embeddings[-1], fold, seed)] * len(prototypes[-1])
        used += own
    kinds = np.repeat(range(len(Modality)), [len(each) for each in embeddings])
    regression = LogisticRegression(C=100, class_weight="balanced", max_iter=500)
    regression.fit(np.concatenate(embeddings), kinds)
    parts = (regression.coef_, regression.intercept_, np.concatenate(prototypes), least_likeness)
    recogniser = Recogniser(*(np.ascontiguousarray(part, np.float32) for part in parts))
    save_file(asdict(recogniser), out / FILE_NAME)
    write_card(out, _card(out.name, used, seed))


def _least_likeness(embeddings: NDArray[np.float32], fold: NDArray[np.int64], seed: int) -> float:
    held_out = [
        (embeddings[fold == each] @ _prototypes(embeddings[fold != each], seed).T).max(axis=1)
        for each in set(fold)
    ]
    return 1 - _ALLOWANCE * float(np.percentile(1 - np.concatenate(held_out), 99))


def _prototypes(embeddings: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    clusters = KMeans(min(_PROTOTYPES, len(embeddings)), random_state=seed).fit(embeddings)
    return unit(clusters.cluster_centers_)


def _card(name: str, cases: Sequence[Case], seed: int) -> Card:
    return Card(
        name=name,
        kind="recogniser",
        modality=None,
        recipe="recogniser",
        summary="Tells the three modalities apart by a DINOv2 embedding of the whole image, and "
        "refuses an image that is far from all of their typical embeddings.",
        intended_input="Any image.",
        split="Its limits come from patients held out of the prototypes.",
        known_failures=[
            "It refuses only what is plainly foreign. Ultrasound of other organs, Doppler, "
            "implants and stains other than H&E can pass.",
        ],
        sources=sources_of(cases),
        backbones=[dinov2.WEIGHTS.hub_id],
        seed=seed,
    )
