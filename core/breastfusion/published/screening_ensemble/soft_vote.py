"""The soft vote of seven classifiers on region radiomics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import logit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from breastfusion.learning.base import Member
from breastfusion.learning.estimators import load_estimator, save_estimator, support_vectors
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import Codes, Floats, Table, joined
from breastfusion.published.screening_ensemble.bswims import fit_bswims

_SELECTED = 60


@dataclass(eq=False)
class SoftVote(Member):
    """As in the paper, every row weighs alike."""

    blocks: tuple[str, ...]

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        seed = self.random_state
        scaling = make_pipeline(
            # A file may lack an acquisition parameter, and a data set all of them.
            SimpleImputer(strategy="median", keep_empty_features=True),
            QuantileTransformer(n_quantiles=min(len(y), 50), output_distribution="normal"),
        )
        values = _tamed(scaling.fit_transform(joined(X, self.blocks)))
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
        self.parts_ = {"scaling": scaling, "columns": columns, "voters": fitted}
        return self

    def decision_function(self, X: Table) -> Floats:
        values = _tamed(self.parts_["scaling"].transform(joined(X, self.blocks)))
        chosen = values[:, self.parts_["columns"]]
        votes = [each.predict_proba(chosen)[:, 1] for each in self.parts_["voters"].values()]
        return logit(np.mean(votes, axis=0).clip(1e-6, 1 - 1e-6))

    def save(self, stem: Path) -> None:
        save_estimator(self.parts_, stem)

    def load(self, stem: Path) -> Self:
        self.parts_ = load_estimator(stem)
        return self


def _tamed(normal_scores: Floats) -> Floats:
    """The transformer sends the training set's extremes beyond five deviations."""
    return normal_scores.clip(-3, 3)
