"""XGBoost, AdaBoost and CatBoost, on the features that ANOVA ranks highest in each group."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from catboost import CatBoostClassifier
from safetensors.numpy import load_file, save_file
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import f_classif
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from breastfusion.learning.base import MulticlassMember
from breastfusion.learning.estimators import class_logits, load_estimator, save_estimator
from breastfusion.learning.training_set import (
    Codes,
    Floats,
    Table,
    joined,
)

Kind = Literal["xgboost", "adaboost", "catboost"]
# Blocks that compete with each other, and how many of their features are kept.
Quota = tuple[tuple[str, ...], int]

_RATE = 0.1
_SUFFIXES = {"xgboost": "ubj", "catboost": "cbm"}


@dataclass(eq=False)
class Boosting(MulticlassMember):
    kind: Kind
    quotas: tuple[Quota, ...]
    trees: int
    # The share of the features that each split may choose from.
    feature_share: float

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        self.columns_ = [best_by_anova(joined(X, own), y, count) for own, count in self.quotas]
        # The classes that it met.
        self.seen_, codes = np.unique(y, return_inverse=True)
        self.trees_ = self._unfitted()
        self.trees_.fit(self._values(X), codes, sample_weight=sample_weight)
        return self

    def _unfitted(self) -> Any:
        shared = {"n_estimators": self.trees, "learning_rate": _RATE}
        shared["random_state"] = self.random_state
        if self.kind == "xgboost":
            return XGBClassifier(max_bin=32, colsample_bytree=self.feature_share, **shared)
        if self.kind == "adaboost":
            tree = DecisionTreeClassifier(max_depth=2, max_features=self.feature_share / 4)
            return AdaBoostClassifier(tree, **shared)
        return CatBoostClassifier(
            depth=4,
            border_count=32,
            rsm=self.feature_share,
            verbose=False,
            allow_writing_files=False,
            **shared,
        )

    def _values(self, X: Table) -> Floats:
        groups = zip(self.quotas, self.columns_, strict=True)
        return np.hstack([joined(X, blocks)[:, kept] for (blocks, _), kept in groups])

    def logits(self, X: Table) -> Floats:
        return class_logits(self.trees_.predict_proba(self._values(X)), self.seen_, self.classes)

    def save(self, stem: Path) -> None:
        if self.kind == "adaboost":
            save_estimator(self.trees_, stem)
        else:
            self.trees_.save_model(f"{stem}.{_SUFFIXES[self.kind]}")
        arrays = {str(index): kept for index, kept in enumerate(self.columns_)}
        save_file(arrays | {"seen": self.seen_}, f"{stem}.safetensors")

    def load(self, stem: Path) -> Self:
        if self.kind == "xgboost":
            self.trees_ = XGBClassifier()
            self.trees_.load_model(bytearray(Path(f"{stem}.ubj").read_bytes()))
        elif self.kind == "adaboost":
            self.trees_ = load_estimator(stem)
        else:
            self.trees_ = CatBoostClassifier().load_model(blob=Path(f"{stem}.cbm").read_bytes())
        arrays = load_file(f"{stem}.safetensors")
        self.columns_ = [arrays[str(index)] for index in range(len(self.quotas))]
        self.seen_ = arrays["seen"]
        return self


def best_by_anova(values: Floats, target: Codes, count: int) -> Codes:
    with warnings.catch_warnings():
        # A constant feature has no F value, and goes last.
        warnings.simplefilter("ignore")
        ratios = np.nan_to_num(f_classif(values, target)[0], nan=-1)
    return np.sort(np.argsort(-ratios, kind="stable")[:count])
