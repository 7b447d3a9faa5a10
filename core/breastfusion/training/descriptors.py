"""Training the heads that propose BI-RADS descriptors, on the default model's frozen features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression, Ridge

from breastfusion.analysis.batches import in_batches
from breastfusion.analysis.describing import finding_features
from breastfusion.cards import PREDICTIONS, Card, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import FOLDS, assign_folds, patient_of, require_patients
from breastfusion.evaluation.descriptors import AND, PREFIX, agreed, good_terms
from breastfusion.evaluation.predictions import CROSS_VALIDATION
from breastfusion.features.extraction import measure_resumably
from breastfusion.imaging.scan import Modality
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.profile import profile_of
from breastfusion.models.descriptors import FILE_NAME, Floats, Head, chances
from breastfusion.models.recipe import Recipe
from breastfusion.training.card import card_sources, split_by
from breastfusion.training.predictions import Folds, Row, identify, write_rows
from breastfusion.training.regions import LabelledCase

# The inverse of the penalty, times the square root of the number of examples.
_STRENGTH = 0.015
_STEPS_PENALTY = 1000
# Each geometric value counts as this many of the backbone's, or it would be lost among them.
_GEOMETRY_WEIGHT, _GEOMETRY_ALONE = 12, 60


@dataclass(frozen=True, eq=False)
class _Example:
    case: Case
    outline: RoiSource
    features: Floats
    # How many of the last features are geometry.
    geometric: int
    # By descriptor, the most worrying last.
    terms: dict[str, list[str]]


def train(modality: Modality, cases: Sequence[Case], out: Path, *, seed: int = 0) -> None:
    profile = profile_of(modality)
    lexicon, recipe = profile.lexicon, profile.recipe
    cases = [c for c in cases if c.curated and (c.descriptors or _image_terms(c, modality))]
    folds = assign_folds(cases)
    require_patients([c for c in cases if patient_of(c) in folds], "with BI-RADS descriptors")
    measured = in_batches(partial(_examples, recipe=recipe), cases, title="Measuring")
    examples = [example for own in measured for example in own]

    heads, weights, rows = {}, {}, list[Row]()
    for name, words in {**lexicon.finding, **lexicon.image}.items():
        own = [example for example in examples if example.terms.get(name)]
        seen = {e.terms[name][-1] for e in own if patient_of(e.case) in folds}
        if len(terms := tuple(filter(seen.__contains__, words))) < 2:
            continue
        fit = partial(_fit, name=name, terms=terms, modality=modality)
        predicted = list[Row]()
        for fold in (*range(FOLDS), None):
            weights[name] = fit([e for e in own if folds.get(patient_of(e.case), fold) != fold])
            tested = [e for e in own if folds.get(patient_of(e.case)) == fold]
            predicted += _rows(tested, name, terms, weights[name], folds)
        validated = pd.DataFrame([row for row in predicted if row["split"] == CROSS_VALIDATION])
        good = good_terms(validated, terms, steps=name in lexicon.image)
        heads[name] = Head(terms, {term: agreed(validated, term) for term in good})
        rows += predicted

    save_file(weights, out / FILE_NAME)
    write_rows(rows, out / PREDICTIONS)
    training = [case for case in cases if patient_of(case) in folds]
    write_card(out, descriptors_card(out.name, recipe, training, heads, seed))


def _image_terms(case: Case, modality: Modality) -> dict[str, list[str]]:
    terms, said = profile_of(modality).lexicon.image.get("density", ()), str(case.density).lower()
    return {"density": [said]} if said in terms and case.boxes != "all" else {}


def _examples(cases: Sequence[Case], *, recipe: Recipe) -> list[list[_Example]]:
    return [list(_examples_of(case, recipe)) for case in cases]


def _examples_of(case: Case, recipe: Recipe) -> Iterator[_Example]:
    lexicon, image = profile_of(recipe.modality).lexicon, LabelledCase(case, recipe)
    if lexicon.image_features and (said := _image_terms(case, recipe.modality)):
        features = lexicon.image_features(image.analyzer.cleaned.picture)
        yield from [] if features is None else [_Example(case, RoiSource.WHOLE, features, 0, said)]
    if not case.descriptors:
        return
    regions = image.regions()
    terms = {
        name: [term for term in words if (name, term) in case.descriptors]
        for name, words in lexicon.finding.items()
    }
    for supplied, _ in regions.get(RoiSource.SUPPLIED, [])[:1]:
        terms |= {name: [read(supplied)] for name, read in lexicon.from_outline.items()}
    for outline, labelled in regions.items():
        for region in [region for region, label in labelled if label][:1]:
            inputs = [image.analyzer.cut_out(region)]
            [measured] = measure_resumably(inputs, recipe.deep_extractors[:1], radiomics=False)
            features = finding_features(recipe, measured, inputs[0])
            yield _Example(case, outline, features, len(lexicon.geometry(inputs[0])), terms)


def _fit(
    examples: Sequence[_Example], *, name: str, terms: tuple[str, ...], modality: Modality
) -> Floats:
    """A logistic regression, with its scaling folded into the weights."""
    lexicon = profile_of(modality).lexicon
    features = np.stack([example.features for example in examples])
    target = np.array([terms.index(example.terms[name][-1]) for example in examples])
    geometric = np.arange(features.shape[1]) >= features.shape[1] - examples[0].geometric
    shares = (_GEOMETRY_ALONE, 0) if name in lexicon.from_outline else (_GEOMETRY_WEIGHT, 1)
    mean, scale = features.mean(axis=0), np.where(geometric, *shares) / (features.std(0) + 1e-6)
    scaled = ((features - mean) * scale).astype(np.float32)
    # A term that this fold lacks is never the likeliest.
    weights = np.zeros((len(terms), features.shape[1] + 1), np.float32)
    weights[:, -1] = np.where(np.isin(range(len(terms)), target), 0, -20)
    if len(set(target)) < 2:
        return weights
    if name in lexicon.image:
        # Its terms are steps on one scale, so they share one direction.
        along = Ridge(_STEPS_PENALTY).fit(scaled, target).coef_
        fitted = LogisticRegression().fit((scaled @ along)[:, None], target)
        slopes = fitted.coef_ * along * scale
    else:
        fitted = LogisticRegression(C=_STRENGTH / np.sqrt(len(target)), max_iter=500)
        slopes = fitted.fit(scaled, target).coef_ * scale
    # Of two classes, scikit-learn gives only the second's.
    learned = fitted.classes_[-len(slopes) :]
    weights[learned] = np.column_stack([slopes, fitted.intercept_ - slopes @ mean])
    return weights


def _rows(
    examples: Sequence[_Example], name: str, terms: tuple[str, ...], weights: Floats, folds: Folds
) -> Iterator[Row]:
    """With the outlines that it meets unaided."""
    for example in examples:
        if example.outline in (RoiSource.AUTOMATIC, RoiSource.WHOLE):
            shares = chances(weights, example.features)
            yield (
                identify(example.case, folds)
                | {"descriptor": name, "truth": AND.join(example.terms[name])}
                | {"answer": terms[shares.argmax()]}
                | {PREFIX + term: share for term, share in zip(terms, shares, strict=True)}
            )


def descriptors_card(
    name: str, recipe: Recipe, training: Sequence[Case], heads: dict[str, Head], seed: int
) -> Card:
    return Card(
        name=name,
        kind="descriptors",
        modality=recipe.modality,
        recipe="descriptors",
        summary="Proposes BI-RADS descriptors: a logistic regression for each, on frozen features.",
        intended_input=recipe.intended_input,
        split=f"{FOLDS}-fold cross-validation {split_by(training)}, with the automatic outlines "
        "that lie on a described lesion. It decides which terms are proposed. Any other cases "
        "are scored by the final heads.",
        known_failures=[
            "It gives one term for each descriptor, where a radiologist may give several margins.",
            "It was trained on one collection, so expect less agreement with other radiologists "
            "and machines.",
            "A wrong outline gives wrong descriptors.",
        ],
        sources=card_sources(training),
        backbones=list(dict.fromkeys(each.origin for each in recipe.deep_extractors)),
        seed=seed,
        settings=msgspec.to_builtins(heads),
        classes=[],
        positive=[],
        spec=recipe.spec,
    )
