"""Training the input check's recogniser in three steps: fit, evaluate, export."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from breastfusion.analysis.input_check import refusals_in_pixels
from breastfusion.analysis.recogniser import (
    FILE_NAME,
    Embedder,
    Floats,
    Recogniser,
    Recognition,
    distance,
)
from breastfusion.cards import Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import assign_folds, is_for_training, patient_of, require_patients
from breastfusion.datasets.pseudonyms import coded
from breastfusion.datasets.public import cbis_ddsm, cdd_cesm
from breastfusion.evaluation.predictions import DECISIONS, PATIENTS, SOURCE, WRONG_MODALITY
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.checks import Thumbnail, thumbnail_of
from breastfusion.modalities.profile import profile_of
from breastfusion.networks.backbones import encoder_sha256
from breastfusion.preprocessing.morphology import reduced
from breastfusion.training.card import card_sources
from breastfusion.training.predictions import Row
from breastfusion.training.probes import (
    AS_PUBLISHED,
    BODY_PART,
    DRAWINGS,
    OTHER_STAIN,
    RULES,
    Probe,
    package_samples,
    plain,
    probes,
    reframed,
)
from breastfusion.training.regions import rng_for

# At 112 px other organs look like the breast.
EMBED = Embedder(side=196, blocks=(3, 6, 9))
_OF_A_MODALITY = 520
# Of the breast images in the worst source that was left out, the share taken for another organ.
_MISTAKEN = 0.03
_DRAWINGS_OF_A_KIND = 25
# Of each foreign sample. The medical ones are the fewest, and the hardest to tell apart.
_VIEWS, _MEDICAL_VIEWS = 8, 20
_AXES = 64
# Embeddings of unit length differ little, and the solver wants values near 1.
_SCALE = 10


@dataclass(frozen=True, eq=False)
class TrainingImage:
    embedding: Floats
    # None for a foreign image.
    modality: Modality | None
    # The data set, or the kind of a foreign image.
    origin: str
    fold: int | None = None
    # Then `origin` is the organ.
    other_organ: bool = False


def train(cases: Sequence[Case], out: Path, *, seed: int) -> None:
    # Its label plays no part here, so the one source of digital mammograms can be learned from.
    cases = [replace(c, split=None) if c.source == cdd_cesm.SOURCE else c for c in cases]
    folds = assign_folds(cases)
    chosen = {case: modality for modality in Modality for case in _chosen(cases, modality, seed)}
    chosen |= {case: case.modality for case in cases if case.organ and case.modality}
    examples = [*_real_examples(chosen, folds, seed)]
    examples += tqdm(_foreign_examples(seed), "Foreign images")
    recogniser = fit(examples)
    coded_folds = {patient_of(coded(c)): folds[p] for c in cases if (p := patient_of(c)) in folds}
    decisions = evaluate(tqdm(probes(cases, seed + 2), "Measuring"), examples, coded_folds)
    export(recogniser, decisions, recogniser_card(out.name, list(chosen), seed), out)


def fit(examples: Sequence[TrainingImage]) -> Recogniser:
    embeddings = np.stack([example.embedding for example in examples])
    kinds = np.array([[*Modality, None].index(example.modality) for example in examples])
    folds = np.array([example.fold for example in examples])
    centre = embeddings.mean(axis=0)
    regression = LogisticRegression(class_weight="balanced", max_iter=200, tol=1e-3)
    regression.fit((embeddings - centre) * _SCALE, kinds)
    weights = regression.coef_ * _SCALE

    breast = ~np.array([example.other_organ for example in examples])
    own = [breast & (kinds == kind) for kind in range(len(Modality))]
    organs = [_organ_head([e for e in examples if e.modality is each]) for each in Modality]
    count = min(_AXES, *(int(rows.sum()) // 5 for rows in own))
    spreads = [_scaled_spread(embeddings[rows], folds[rows], count) for rows in own]
    parts = (weights, regression.intercept_ - weights @ centre, *zip(*spreads, strict=True), organs)
    arrays: list[Any] = [np.ascontiguousarray(part, np.float32) for part in parts]
    return replace(Recogniser(*arrays), embed=EMBED)


def _organ_head(examples: Sequence[TrainingImage]) -> Floats:
    """Weights and a bias. It could as well learn each hospital's look, so its threshold is set on
    breast sources that it has not seen. With no way to do that, it refuses nothing."""
    embeddings = np.stack([example.embedding for example in examples])
    other = np.array([example.other_organ for example in examples])
    origins = np.array([example.origin for example in examples])
    if not other.any() or len(sources := np.unique(origins[~other])) < 2:
        return np.append(0 * embeddings[0], -1)
    centre = embeddings.mean(axis=0)
    scale = np.sqrt(embeddings.var(axis=0).sum())
    scaled = (embeddings - centre) / scale

    def fitted(rows: np.ndarray) -> LogisticRegression:
        return LogisticRegression(C=3, class_weight="balanced").fit(scaled[rows], other[rows])

    unseen = [fitted(origins != s).decision_function(scaled[origins == s]) for s in sources]
    threshold = max(0, *(np.quantile(scores, 1 - _MISTAKEN) for scores in unseen))
    final = fitted(np.ones_like(other))
    weights = final.coef_[0] / scale
    return np.append(weights, final.intercept_[0] - weights @ centre - threshold)


def evaluate(
    probes: Iterable[Probe], examples: Sequence[TrainingImage], folds: Mapping[str, int]
) -> Iterator[Row]:
    """Each probe is decided by a recogniser that learned from neither its source nor its kind.
    Another organ is decided once more, by one that learned from other images of it."""

    @cache
    def without(origin: str | None, fold: int | None) -> Recogniser:
        return fit([e for e in examples if e.origin != origin and (fold is None or e.fold != fold)])

    origins = {example.origin for example in examples}
    # A modality's only source cannot be left out, so its patients are.
    breast = [example for example in examples if not example.other_organ]
    sources = [{e.origin for e in breast if e.modality is modality} for modality in Modality]
    needed = {source for each in sources if len(each) == 1 for source in each}
    # Film and digital mammograms cannot stand in for each other.
    needed |= origins & {cbis_ddsm.SOURCE, cdd_cesm.SOURCE}
    organs = {example.origin for example in examples if example.other_organ}
    for probe in probes:
        if probe.source in needed:
            recogniser = without(None, folds.get(probe.patient))
        else:
            recogniser = without(next(iter(origins & {probe.source, probe.kind}), None), None)
        thumbnail = thumbnail_of(probe.pixels)
        embedding = EMBED(thumbnail.grey)
        recognition = recogniser.recognise(embedding)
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
        if probe.kind in organs:
            seen = without(None, folds.get(probe.patient)).recognise(embedding)
            yield (
                row | {"held_out": PATIENTS} | _decided(thumbnail, seen, seen.modality, probe.kind)
            )
        if probe.kind == AS_PUBLISHED and probe.source not in needed:
            for given in (modality for modality in Modality if modality is not probe.modality):
                decided = _decided(thumbnail, recognition, given, WRONG_MODALITY)
                yield row | {"kind": WRONG_MODALITY, "modality": None} | decided


def export(recogniser: Recogniser, decisions: Iterable[Row], card: Card, out: Path) -> None:
    arrays = {name: each for name, each in vars(recogniser).items() if name != "embed"}
    save_file(arrays, out / FILE_NAME)
    pd.DataFrame(decisions).to_csv(out / DECISIONS, index=False)
    write_card(out, card)


def _chosen(cases: Sequence[Case], modality: Modality, seed: int) -> list[Case]:
    """As many from each source."""
    own = [case for case in cases if case.modality is modality and not case.organ]
    own = list(filter(is_for_training, own))
    require_patients(own, f"with {modality} images")
    sources = dict.fromkeys(case.source for case in own)
    own.sort(key=lambda case: rng_for(case, seed).random())
    share = _OF_A_MODALITY // len(sources)
    return [case for name in sources for case in [c for c in own if c.source == name][:share]]


def _real_examples(
    chosen: Mapping[Case, Modality], folds: Mapping[str, int], seed: int
) -> Iterator[TrainingImage]:
    for case, modality in tqdm(chosen.items(), "Real images"):
        augmentation = profile_of(modality).augmentation
        embedding = _embedded(augmentation.varied(plain(case, modality), rng_for(case, seed + 1)))
        origin, fold = case.organ or coded(case).source, folds[patient_of(case)]
        yield TrainingImage(embedding, modality, origin, fold, bool(case.organ))


def _foreign_examples(seed: int) -> Iterator[TrainingImage]:
    def rng_named(name: str) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(name.encode())])

    for kind, _, name, pixels in package_samples():
        # In grey, another stain is a section like any other.
        if kind != OTHER_STAIN:
            rng, small = rng_named(name), reduced(pixels, 800)
            for _ in range(_MEDICAL_VIEWS if kind == BODY_PART else _VIEWS):
                yield TrainingImage(_embedded(reframed(small, rng)), None, kind)
    for kind, draw in DRAWINGS.items():
        rng = rng_named(kind)
        yield from (
            TrainingImage(_embedded(draw(rng)), None, kind) for _ in range(_DRAWINGS_OF_A_KIND)
        )


def _embedded(picture: Floats) -> Floats:
    return EMBED(thumbnail_of(picture).grey)


def _scaled_spread(embeddings: Floats, folds: np.ndarray, count: int) -> tuple[Floats, ...]:
    """In a unit such that 95% of held-out patients' images lie within 1."""
    held_out = [
        distance(embeddings[folds == fold], *_spread(embeddings[folds != fold], count))
        for fold in set(folds)
    ]
    mean, axes, variances = _spread(embeddings, count)
    return mean, axes, variances * np.percentile(np.concatenate(held_out), 95) ** 2


def _spread(embeddings: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The mean, the principal axes, and the variance along each of them and besides them."""
    mean = embeddings.mean(axis=0)
    offsets = embeddings - mean
    # There are fewer images than dimensions, so their products are the smaller matrix.
    squares, mixes = (part[..., ::-1] for part in np.linalg.eigh(offsets @ offsets.T))
    count = min(count, len(embeddings) // 2)
    axes = (mixes[:, :count] / np.sqrt(squares[:count])).T @ offsets
    besides = squares[count:].sum() / (offsets.shape[1] - count)
    return mean, axes, np.append(squares[:count], besides) / len(embeddings)


def _decided(thumbnail: Thumbnail, recognition: Recognition, modality: Modality, kind: str) -> Row:
    refusals = list(refusals_in_pixels(thumbnail, recognition, modality))
    return {
        "taken_for": modality,
        "strangeness": round(recognition.ood_score[modality], 3),
        "objection": refusals[0].name.lower() if refusals else None,
        "refused": bool(refusals),
        "refused_without_rule": any(each is not RULES.get(kind) for each in refusals),
    }


def recogniser_card(name: str, cases: Sequence[Case], seed: int) -> Card:
    left_out = "patient" if all(case.has_patient_id for case in cases) else "fold"
    return Card(
        name=name,
        kind="recogniser",
        modality=None,
        recipe="recogniser",
        summary="Tells the three modalities apart by a DINOv2 embedding of the grey image, and "
        "refuses one that lies far from its modality's training images, or that looks like the "
        "other organs in its data. Its further foreign examples are "
        "drawings and the samples of scikit-image, scikit-learn, Matplotlib and pydicom. Rules on "
        "tags, colour and shape refuse the breast images that no model trained on.",
        intended_input="Any image.",
        split="Each image is decided without its source, or without its "
        f"{left_out} where it is the only one of its kind. A foreign image is decided without its "
        "kind.",
        known_failures=[
            "Without tags, it passes a tomosynthesis slice, a Doppler box with little flow, grey "
            "elastography, pink or purple stains other than H&E, and most ultrasound and H&E of "
            "organs that it has not learned.",
            "The rules for elastography, implants and raw mammograms were tested on synthetic "
            "images only.",
            "It may refuse a small, dense breast on film, or a patch with little structure.",
        ],
        sources=card_sources(cases),
        backbones=list(encoder_sha256()),
        backbone_sha256=encoder_sha256(),
        seed=seed,
        settings=asdict(EMBED),
    )
