"""Principal components, of which a logistic regression keeps the significant ones, and six
families of classifier on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
from scipy.special import logit
from scipy.stats import chi2
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from breastfusion.learning.base import Member
from breastfusion.learning.estimators import load_estimator, save_estimator, support_vectors
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import (
    Codes,
    Floats,
    Table,
    TrainingSet,
)

Basis = Literal["per class", "across classes"]

COMPONENTS = 50
LEVEL = 0.05
_FEWEST = 3
FAMILIES = ("tree", "discriminant", "svm", "knn", "naive-bayes", "subspace-knn")
_SHOWN_FEATURES = 40


@dataclass(eq=False)
class SignificantComponents(TransformerMixin, BaseEstimator):
    basis: Basis
    random_state: int = 0

    def fit(self, X: Floats, y: Codes) -> Self:
        """Per class, every case is projected on the axes of both classes. Choosing the axes by a
        case's own class would hand its label to the classifier."""
        groups = [X[y == code] for code in (0, 1)] if self.basis == "per class" else [X]
        axes = np.vstack([self._axes(group, COMPONENTS // len(groups)) for group in groups])
        scores = X @ axes.T
        deviation = scores.std(axis=0) + 1e-9
        offset = scores.mean(axis=0) / deviation
        p_values = score_p_values(scores, y)
        kept = np.argsort(p_values)[: max((p_values < LEVEL).sum(), _FEWEST)]
        scaled = (axes / deviation[:, None]).astype(np.float32)
        # The p-values are of every candidate.
        self.arrays_ = {"axes": scaled[kept], "offset": offset[kept], "p_values": p_values}
        return self

    def _axes(self, X: Floats, count: int) -> Floats:
        return PCA(min(count, len(X) - 1), random_state=self.random_state).fit(X).components_

    def transform(self, X: Floats) -> Floats:
        return X @ self.arrays_["axes"].T - self.arrays_["offset"]


def score_p_values(values: Floats, target: Codes) -> Floats:
    """Rao's test of each column's logistic regression. In one regression on all of them, two
    classes' alike axes hide each other, and Wald's test fails where the classes separate."""
    centred, outcome = values - values.mean(axis=0), target - target.mean()
    information = outcome.var() * (centred**2).sum(axis=0) + 1e-12
    return chi2.sf((outcome @ centred) ** 2 / information, 1)


def fitted_family(family: str, values: Floats, target: Codes, seed: int) -> Any:
    nearest = KNeighborsClassifier(1, algorithm="brute")
    return {
        "tree": DecisionTreeClassifier(max_leaf_nodes=20, min_samples_leaf=5, random_state=seed),
        "discriminant": LinearDiscriminantAnalysis(),
        "svm": support_vectors(target),
        "knn": KNeighborsClassifier(min(10, len(target)), algorithm="brute"),
        "naive-bayes": GaussianNB(),
        "subspace-knn": BaggingClassifier(
            nearest, 30, max_features=0.5, bootstrap=False, random_state=seed
        ),
    }[family].fit(values, target)


@dataclass(eq=False)
class OnComponents(Member):
    """As in the paper, every row weighs alike."""

    block: str
    basis: Basis
    family: str

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        self.components_ = SignificantComponents(self.basis, self.random_state)
        values = self.components_.fit_transform(X[self.block], y)
        self.classifier_ = fitted_family(self.family, values, y, self.random_state)
        return self

    def decision_function(self, X: Table) -> Floats:
        probabilities = self.classifier_.predict_proba(self.components_.transform(X[self.block]))
        # A leaf or ten neighbours can be unanimous, which is no proof.
        return logit(probabilities[:, 1].clip(0.01, 0.99))

    def save(self, stem: Path) -> None:
        save_estimator([self.components_.arrays_, self.classifier_], stem)

    def load(self, stem: Path) -> Self:
        self.components_ = SignificantComponents(self.basis)
        self.components_.arrays_, self.classifier_ = load_estimator(stem)
        return self


@dataclass(frozen=True)
class ComponentStudy:
    """Each family on each kind of basis. Its notes are the first fold's correlations."""

    block: str
    shown: Basis

    def trial(self, data: TrainingSet, held_out: Table) -> Trial:
        X, y = data.table[self.block], data.positive.astype(np.int64)
        fitted = {
            each: SignificantComponents(each, data.seed).fit(X, y) for each in get_args(Basis)
        }
        probabilities = {}
        for basis, components in fitted.items():
            seen, unseen = components.transform(X), components.transform(held_out[self.block])
            for family in FAMILIES:
                classifier = fitted_family(family, seen, y, data.seed)
                probabilities[f"{basis}, {family}"] = classifier.predict_proba(unseen)[:, 1]
        varied = np.argsort(-X.var(axis=0))[:_SHOWN_FEATURES]
        notes = {
            "feature_correlation": _correlation(X[:, varied]),
            "correlation": _correlation(fitted[self.shown].transform(X)),
            "p_values": fitted[self.shown].arrays_["p_values"].tolist(),
        }
        return Trial(probabilities, notes)

    def summary(self, notes: Sequence[Any]) -> Any:
        return notes[0]


def _correlation(values: Floats) -> list[list[float]]:
    return np.atleast_2d(np.corrcoef(values, rowvar=False)).round(3).tolist()
