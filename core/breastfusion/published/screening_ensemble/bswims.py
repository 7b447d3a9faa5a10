"""Bootstrap stage-wise model selection (BSWiMS), after the description of the R package FRESA.CAD.

Each stage builds one small logistic model from features that no earlier stage took. The stages'
coefficients are then averaged.
"""

from collections import Counter

import numpy as np
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from breastfusion.learning.training_set import Codes, Floats

_BOOTSTRAPS = 16
_MOST_STAGES = 5
_MOST_TERMS = 10
_LEVEL = 0.05


def fit_bswims(values: Floats, target: Codes, seed: int) -> LogisticRegression:
    """On standardised values. With nothing significant, it predicts the prevalence."""
    rng = np.random.default_rng(seed)
    available = np.ones(values.shape[1], bool)
    stages: list[Floats] = []
    while len(stages) < _MOST_STAGES and (terms := _stage(values, target, available, rng)):
        available[terms] = False
        line = np.zeros(values.shape[1] + 1)
        line[[0, *(term + 1 for term in terms)]] = _logistic(values[:, terms], target)
        stages.append(line)
    bagged = np.mean(stages, axis=0) if stages else np.zeros(values.shape[1] + 1)
    if not stages:
        bagged[0] = _logistic(values[:, :0], target)[0]
    model = LogisticRegression()
    model.classes_, model.intercept_, model.coef_ = np.array([0, 1]), bagged[:1], bagged[None, 1:]
    return model


def _stage(
    values: Floats, target: Codes, available: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """Forward selection on bootstrap samples ranks the features. They join in that order if they
    improve the model, and those that later ones made needless leave again."""
    counts: Counter[int] = Counter()
    for rows in rng.integers(len(target), size=(_BOOTSTRAPS, len(target))):
        counts.update(_forward(values[rows], target[rows], available))
    terms: list[int] = []
    for term, _ in counts.most_common(2 * _MOST_TERMS):
        if len(terms) < _MOST_TERMS and _improves(values, target, terms, term):
            terms.append(term)
    for term in terms[::-1]:
        if not _improves(values, target, [other for other in terms if other != term], term):
            terms.remove(term)
    return terms


def _forward(values: Floats, target: Codes, available: np.ndarray) -> list[int]:
    terms: list[int] = []
    open_ = available.copy()
    while open_.any() and len(terms) < _MOST_TERMS:
        residual = target - _fitted(values[:, terms], target)
        term = int(np.argmax(np.where(open_, np.abs(residual @ values), -1)))
        if not _improves(values, target, terms, term):
            break
        terms.append(term)
        open_[term] = False
    return terms


def _improves(values: Floats, target: Codes, terms: list[int], term: int) -> bool:
    """Pencina's z test of the integrated discrimination improvement."""
    gain = _fitted(values[:, [*terms, term]], target) - _fitted(values[:, terms], target)
    cases, controls = gain[target == 1], gain[target == 0]
    if min(len(cases), len(controls)) < 2:
        return False
    error = np.sqrt(cases.var() / len(cases) + controls.var() / len(controls))
    return bool(cases.mean() - controls.mean() > norm.isf(_LEVEL) * error + 1e-9)


def _fitted(values: Floats, target: Codes) -> Floats:
    line = _logistic(values, target)
    return expit(line[0] + values @ line[1:])


def _logistic(values: Floats, target: Codes) -> Floats:
    """The intercept, then the coefficients. Thousands of these are fitted, so a few Newton steps
    stand in for scikit-learn, whose checks would take most of the time."""
    design = np.c_[np.ones(len(target)), values]
    line, ridge = np.zeros(design.shape[1]), 0.1 * np.eye(design.shape[1])
    for _ in range(6):
        chance = expit(design @ line)
        curvature = (design.T * (chance * (1 - chance))) @ design + ridge
        line += np.linalg.solve(curvature, design.T @ (target - chance) - ridge @ line)
    return line
