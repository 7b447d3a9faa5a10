"""The members that can be explained: radiomics by SHAP values, and a linear head by a heat map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from catboost import CatBoostClassifier, Pool
from sklearn.linear_model import LogisticRegression

from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.base import Member, TensorMember
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import (
    Codes,
    Floats,
    Table,
    joined,
)


@dataclass(eq=False)
class BoostedRadiomics(Member):
    selected: int = 40
    trees: int = 300
    depth: int = 4

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        columns = select(X[RADIOMICS], y, self.selected)
        names = [str(column) for column in columns]
        self.trees_ = CatBoostClassifier(
            iterations=self.trees,
            depth=self.depth,
            learning_rate=0.03,
            l2_leaf_reg=10,
            border_count=32,
            random_seed=self.random_state,
            verbose=False,
            allow_writing_files=False,
        ).fit(Pool(X[RADIOMICS][:, columns], y, weight=sample_weight, feature_names=names))
        return self

    @property
    def columns_(self) -> list[int]:
        return [int(name) for name in self.trees_.feature_names_]

    def decision_function(self, X: Table) -> Floats:
        return self.trees_.predict(X[RADIOMICS][:, self.columns_], "RawFormulaVal")

    def shap_values(self, X: Table) -> Floats:
        """For each row, what each of `columns_` adds to the score."""
        pool = Pool(X[RADIOMICS][:, self.columns_])
        return self.trees_.get_feature_importance(pool, type="ShapValues")[:, :-1]

    def save(self, stem: Path) -> None:
        self.trees_.save_model(f"{stem}.cbm")

    def load(self, stem: Path) -> Self:
        self.trees_ = CatBoostClassifier().load_model(blob=Path(f"{stem}.cbm").read_bytes())
        return self


@dataclass(eq=False)
class LogisticHead(TensorMember):
    """Logistic regression on backbones' embeddings."""

    backbones: tuple[str, ...]
    # scikit-learn's C.
    strength: float

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        values = joined(X, self.backbones).astype(float)
        tensors = {"mean": values.mean(axis=0), "deviation": values.std(axis=0) + 1e-6}
        scaled = (values - tensors["mean"]) / tensors["deviation"]
        regression = LogisticRegression(
            C=self.strength, max_iter=500, random_state=self.random_state
        ).fit(scaled.astype(np.float32), y, sample_weight)
        self.tensors_ = tensors | {"weights": regression.coef_[0], "bias": regression.intercept_}
        return self

    def decision_function(self, X: Table) -> Floats:
        return (joined(X, self.backbones) - self.mean_) @ self.coef_ + self.intercept_

    def gradient(self, X: Table, block: str) -> Floats:
        return self.coef_

    @property
    def mean_(self) -> Floats:
        return self.tensors_["mean"]

    @property
    def coef_(self) -> Floats:
        """On the embedding less its mean."""
        return self.tensors_["weights"] / self.tensors_["deviation"]

    @property
    def intercept_(self) -> float:
        return float(self.tensors_["bias"][0])


@dataclass(eq=False)
class LinearRadiomics(TensorMember):
    """Logistic regression on selected radiomics. At another hospital it holds better than trees,
    whose splits lie at one scanner's or one laboratory's values."""

    selected: int = 40
    # scikit-learn's C.
    strength: float = 0.02

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        columns = select(X[RADIOMICS], y, self.selected)
        # Radiomics values span many orders of magnitude.
        values = np.arcsinh(X[RADIOMICS][:, columns])
        spread = {"mean": np.nanmean(values, axis=0), "deviation": np.nanstd(values, axis=0) + 1e-9}
        self.tensors_ = {"columns": columns, **spread}
        regression = LogisticRegression(C=self.strength, max_iter=500)
        regression.fit(self._scaled(X), y, sample_weight)
        self.tensors_ |= {"weights": regression.coef_[0], "bias": regression.intercept_}
        return self

    @property
    def columns_(self) -> list[int]:
        return self.tensors_["columns"].tolist()

    def decision_function(self, X: Table) -> Floats:
        return self.shap_values(X).sum(axis=1) + self.tensors_["bias"]

    def shap_values(self, X: Table) -> Floats:
        """For each row, what each of `columns_` adds to the score."""
        return self._scaled(X) * self.tensors_["weights"]

    def _scaled(self, X: Table) -> Floats:
        """A value that is wild, or could not be measured, must not decide a case."""
        values = np.arcsinh(X[RADIOMICS][:, self.columns_]) - self.tensors_["mean"]
        return np.nan_to_num(values / self.tensors_["deviation"]).clip(-4, 4)


RadiomicsMember = BoostedRadiomics | LinearRadiomics
