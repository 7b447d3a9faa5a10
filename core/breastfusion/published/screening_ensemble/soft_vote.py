"""The soft vote of seven classifiers on region radiomics.

The seventh is bootstrap stage-wise model selection (BSWiMS), after the description of the R package
FRESA.CAD. Each stage builds one small logistic model from features that no earlier stage took. The
stages' coefficients are then averaged.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from breastfusion.learning.estimators import SkopsMember, support_vectors
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import Codes, Floats, Table, joined

_SELECTED = 60
_BOOTSTRAPS = 16
_MOST_STAGES = 5
_MOST_TERMS = 10
_LEVEL = 0.05


@dataclass(eq=False)
class SoftVote(SkopsMember):
    """As in the paper, every row weighs alike."""

    blocks: tuple[str, ...]

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        seed = self.random_state
        scaling = make_pipeline(
            # A file may lack an acquisition parameter, and a data set all of them.
            SimpleImputer(strategy="median", keep_empty_features=True),
            QuantileTransformer(n_quantiles=min(len(y), 50), output_distribution="normal"),
        )
        values = _clipped(scaling.fit_transform(joined(X, self.blocks)))
        columns = select(values, y, _SELECTED)
        values = np.ascontiguousarray(values[:, columns])
        voters = {
            "KNN": KNeighborsClassifier(round(len(y) ** 0.5), algorithm="brute"),
            "SVM": support_vectors(y),
            "LASSO": LogisticRegression(l1_ratio=1, C=0.1, solver="liblinear", random_state=seed),
            "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
            "naive Bayes": GaussianNB(),
            "forest": RandomForestClassifier(100, min_samples_leaf=5, random_state=seed),
        }
        fitted = {name: voter.fit(values, y) for name, voter in voters.items()}
        fitted["BSWiMS"] = fit_bswims(values, y, seed)
        self.fitted_ = {"scaling": scaling, "columns": columns, "voters": fitted}
        return self

    def decision_function(self, X: Table) -> Floats:
        values = _clipped(self.fitted_["scaling"].transform(joined(X, self.blocks)))
        chosen = values[:, self.fitted_["columns"]]
        votes = [each.predict_proba(chosen)[:, 1] for each in self.fitted_["voters"].values()]
        return logit(np.mean(votes, axis=0).clip(1e-6, 1 - 1e-6))


def _clipped(normal_scores: Floats) -> Floats:
    """The transformer sends the training set's extremes beyond five deviations."""
    return normal_scores.clip(-3, 3)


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
