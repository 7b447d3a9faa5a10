"""Learning what each modality looks like."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file
from sklearn.cluster import KMeans
from tqdm import tqdm

from breastfusion.analysis.recogniser import FILE_NAME, appearance, unit
from breastfusion.cards import Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import sources_of
from breastfusion.datasets.folds import assign_folds, is_for_training, patient_of, require_patients
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.scan import Modality
from breastfusion.networks import dinov2
from breastfusion.training.seeds import rng_for

_IMAGES = 400
_PROTOTYPES = 40
# Other hospitals' images lie further out than held-out patients of ours, so the limit is this
# many times the distance that holds 99% of those.
_ALLOWANCE = 2.0


def train(cases: Sequence[Case], out: Path, *, seed: int) -> None:
    folds = assign_folds(cases)
    prototypes, least_likeness, used = {}, {}, []
    for modality in Modality:
        own = [case for case in cases if case.modality is modality and is_for_training(case)]
        require_patients(own, f"with {modality} images")
        own = [own[index] for index in np.random.default_rng(seed).permutation(len(own))[:_IMAGES]]
        embeddings = unit(np.stack([_varied(case, seed) for case in tqdm(own, modality)]))
        fold = np.array([folds[patient_of(case)] for case in own])
        held_out = [
            (embeddings[fold == f] @ _prototypes(embeddings[fold != f], seed).T).max(axis=1)
            for f in set(fold)
        ]
        distance = np.percentile(1 - np.concatenate(held_out), 99)
        least_likeness[modality.value] = 1 - _ALLOWANCE * float(distance)
        prototypes[modality.value] = _prototypes(embeddings, seed)
        used += own
    save_file(prototypes, out / FILE_NAME)
    write_card(out, _card(out.name, used, seed, least_likeness))


def _varied(case: Case, seed: int) -> NDArray[np.float32]:
    """The appearance of an image as someone else might have framed and displayed it."""
    rng, pixels = rng_for(case, seed), load_scan(case).pixels
    rows, columns = pixels.shape[:2]
    if rng.random() < 0.3:
        top, left, bottom, right = (rng.uniform(0, 0.3, 4) * ((rows, columns) * 2)).astype(int)
        pixels = pixels[top : rows - bottom, left : columns - right]
    elif case.modality is not Modality.HISTOLOGY and case.boxes != "all" and rng.random() < 0.4:
        margins = (rng.uniform(0, 0.25, (2, 2)) * [[rows], [columns]]).astype(int).tolist()
        pixels = np.pad(pixels, margins + [[0, 0]] * (pixels.ndim - 2))
    return appearance(pixels ** np.float32(np.exp(rng.uniform(-0.3, 0.5))))


def _prototypes(embeddings: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    clusters = KMeans(min(_PROTOTYPES, len(embeddings)), random_state=seed).fit(embeddings)
    return unit(clusters.cluster_centers_)


def _card(name: str, cases: Sequence[Case], seed: int, least_likeness: dict[str, float]) -> Card:
    return Card(
        name=name,
        kind="recogniser",
        modality=None,
        recipe="recogniser",
        summary="Tells the three modalities apart, and refuses images that are far from all of "
        "them, by the nearest of a few typical DINOv2 embeddings.",
        intended_input="Any image.",
        split="Its limits come from patients held out of the prototypes.",
        known_failures=[
            "It refuses only what is plainly foreign. Ultrasound of other organs, Doppler, "
            "implants and stains other than H&E can pass.",
        ],
        sources=sources_of(cases),
        backbones=[dinov2.WEIGHTS.hub_id],
        seed=seed,
        settings={"least_likeness": least_likeness},
    )
