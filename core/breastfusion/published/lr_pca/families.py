"""Six families of classifier on LR-PCA's components, and the study that compares them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy.special import logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from breastfusion.learning.estimators import load_estimator, save_estimator
from breastfusion.learning.soft_vote import support_vectors
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import Classes, Codes, Floats, Table, TrainingSet
from breastfusion.published.lr_pca.components import Basis, Components

FAMILIES = ("tree", "discriminant", "svm", "knn", "naive-bayes", "subspace-knn")
_SHOWN_FEATURES = 40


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


@dataclass(frozen=True)
class OnComponents:
    block: str
    basis: Basis
    family: str

    def fit(self, training_set: TrainingSet) -> "Family":
        values, target = training_set.table[self.block], training_set.positive.astype(np.int64)
        components = Components.fit(values, target, self.basis, training_set.seed)
        classifier = fitted_family(self.family, components(values), target, training_set.seed)
        return Family(self.block, components, classifier)

    def load(self, folder: Path, name: str, classes: Classes) -> "Family":
        arrays, classifier = load_estimator(folder / f"{name}.skops")
        return Family(self.block, Components(arrays), classifier)


@dataclass(frozen=True, eq=False)
class Family:
    block: str
    components: Components
    classifier: Any

    def score(self, table: Table) -> Floats:
        probability = self.classifier.predict_proba(self.components(table[self.block]))[:, 1]
        # A leaf or ten neighbours can be unanimous, which is no proof.
        return logit(probability.clip(0.01, 0.99))

    def save(self, folder: Path, name: str) -> None:
        save_estimator([self.components.arrays, self.classifier], folder / f"{name}.skops")


@dataclass(frozen=True)
class ComponentStudy:
    """Each family on each kind of basis. Its notes are the first fold's correlations."""

    block: str
    shown: Basis

    def trial(self, training_set: TrainingSet, held_out: Table) -> Trial:
        values, target = training_set.table[self.block], training_set.positive.astype(np.int64)
        fitted = {b: Components.fit(values, target, b, training_set.seed) for b in get_args(Basis)}
        probabilities = {
            f"{basis}, {family}": fitted_family(
                family, components(values), target, training_set.seed
            ).predict_proba(components(held_out[self.block]))[:, 1]
            for basis, components in fitted.items()
            for family in FAMILIES
        }
        varied = np.argsort(-values.var(axis=0))[:_SHOWN_FEATURES]
        notes = {
            "feature_correlation": _correlation(values[:, varied]),
            "correlation": _correlation(fitted[self.shown](values)),
            "p_values": fitted[self.shown].arrays["p_values"].tolist(),
        }
        return Trial(probabilities, notes)

    def summary(self, notes: Sequence[Any]) -> Any:
        return notes[0]


def _correlation(values: Floats) -> list[list[float]]:
    return np.atleast_2d(np.corrcoef(values, rowvar=False)).round(3).tolist()
