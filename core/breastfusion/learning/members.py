"""The members that can be explained: trees by SHAP values, and a linear head by a heat map."""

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
