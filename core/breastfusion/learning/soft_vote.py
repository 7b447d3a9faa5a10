"""The soft vote of seven classifiers on region radiomics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC

from breastfusion.learning.bswims import fit_bswims
from breastfusion.learning.estimators import load_estimator, save_estimator
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import Classes, Codes, Floats, Table, TrainingSet, joined

_SELECTED = 60


def support_vectors(target: Codes) -> CalibratedClassifierCV:
    folds = min(3, np.bincount(target).min())
    return CalibratedClassifierCV(SVC(), cv=int(folds), ensemble=False)


@dataclass(frozen=True)
class SoftVote:
    blocks: tuple[str, ...]

    def fit(self, training_set: TrainingSet) -> "Vote":
        target, seed = training_set.positive.astype(np.int64), training_set.seed
        scaling = make_pipeline(
            # A file may lack an acquisition parameter, and a data set all of them.
            SimpleImputer(strategy="median", keep_empty_features=True),
            QuantileTransformer(n_quantiles=min(len(target), 50), output_distribution="normal"),
        )
        values = _tamed(scaling.fit_transform(joined(training_set.table, self.blocks)))
        columns = select(values, training_set.positive, _SELECTED)
        values = np.ascontiguousarray(values[:, columns])
        voters = {
            "KNN": KNeighborsClassifier(round(len(target) ** 0.5), algorithm="brute"),
            "SVM": support_vectors(target),
            "LASSO": LogisticRegression(l1_ratio=1, C=0.1, solver="liblinear", random_state=seed),
            "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
            "naive Bayes": GaussianNB(),
            "forest": RandomForestClassifier(100, min_samples_leaf=5, random_state=seed),
        }
        fitted = {name: voter.fit(values, target) for name, voter in voters.items()}
        fitted["BSWiMS"] = fit_bswims(values, target, seed)
        return Vote(self.blocks, {"scaling": scaling, "columns": columns, "voters": fitted})

    def load(self, folder: Path, name: str, classes: Classes) -> "Vote":
        return Vote(self.blocks, load_estimator(folder / f"{name}.skops"))


@dataclass(frozen=True, eq=False)
class Vote:
    blocks: tuple[str, ...]
    parts: dict[str, Any]

    def votes(self, table: Table) -> dict[str, Floats]:
        values = _tamed(self.parts["scaling"].transform(joined(table, self.blocks)))
        chosen = values[:, self.parts["columns"]]
        return {
            name: each.predict_proba(chosen)[:, 1] for name, each in self.parts["voters"].items()
        }

    def score(self, table: Table) -> Floats:
        return logit(np.mean(list(self.votes(table).values()), axis=0).clip(1e-6, 1 - 1e-6))

    def save(self, folder: Path, name: str) -> None:
        save_estimator(self.parts, folder / f"{name}.skops")


def _tamed(normal_scores: Floats) -> Floats:
    """The transformer sends the training set's extremes beyond five deviations."""
    return normal_scores.clip(-3, 3)
