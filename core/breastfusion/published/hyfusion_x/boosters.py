"""XGBoost, AdaBoost and CatBoost, on the features that ANOVA ranks highest in each group."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from catboost import CatBoostClassifier
from safetensors.numpy import load_file, save_file
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import f_classif
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from breastfusion.learning.estimators import load_estimator, logits_of, save_estimator
from breastfusion.learning.training_set import Classes, Codes, Floats, Table, TrainingSet, joined

Kind = Literal["xgboost", "adaboost", "catboost"]
# Blocks that compete with each other, and how many of their features are kept.
Quota = tuple[tuple[str, ...], int]

_RATE = 0.1
_SUFFIXES = {"xgboost": "ubj", "adaboost": "skops", "catboost": "cbm"}


@dataclass(frozen=True)
class Boosting:
    kind: Kind
    quotas: tuple[Quota, ...]
    trees: int
    # The share of the features that each split may choose from.
    feature_share: float

    def fit(self, training_set: TrainingSet) -> "Booster":
        columns = [
            best_by_anova(joined(training_set.table, blocks), training_set.target, count)
            for blocks, count in self.quotas
        ]
        seen, target = np.unique(training_set.target, return_inverse=True)
        booster = Booster(
            self, self._unfitted(training_set.seed), columns, seen, training_set.classes
        )
        booster.trees.fit(
            booster.values(training_set.table), target, sample_weight=training_set.weight
        )
        return booster

    def _unfitted(self, seed: int) -> Any:
        shared = {"n_estimators": self.trees, "learning_rate": _RATE, "random_state": seed}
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

    def load(self, folder: Path, name: str, classes: Classes) -> "Booster":
        path = folder / f"{name}.{_SUFFIXES[self.kind]}"
        if self.kind == "xgboost":
            trees = XGBClassifier()
            trees.load_model(bytearray(path.read_bytes()))
        elif self.kind == "adaboost":
            trees = load_estimator(path)
        else:
            trees = CatBoostClassifier().load_model(blob=path.read_bytes())
        arrays = load_file(folder / f"{name}.safetensors")
        columns = [arrays[str(index)] for index in range(len(self.quotas))]
        return Booster(self, trees, columns, arrays["seen"], classes)


@dataclass(frozen=True, eq=False)
class Booster:
    settings: Boosting
    trees: Any
    columns: list[Codes]
    # The classes that it met in training.
    seen: Codes
    classes: Classes

    def values(self, table: Table) -> Floats:
        groups = zip(self.settings.quotas, self.columns, strict=True)
        return np.hstack([joined(table, blocks)[:, kept] for (blocks, _), kept in groups])

    def logits(self, table: Table) -> Floats:
        return logits_of(self.trees.predict_proba(self.values(table)), self.seen, self.classes)

    def score(self, table: Table) -> Floats:
        return self.classes.log_odds(self.logits(table))

    def save(self, folder: Path, name: str) -> None:
        path = folder / f"{name}.{_SUFFIXES[self.settings.kind]}"
        if self.settings.kind == "adaboost":
            save_estimator(self.trees, path)
        else:
            self.trees.save_model(str(path))
        arrays = {str(index): kept for index, kept in enumerate(self.columns)}
        save_file(arrays | {"seen": self.seen}, folder / f"{name}.safetensors")


def best_by_anova(values: Floats, target: Codes, count: int) -> Codes:
    with warnings.catch_warnings():
        # A constant feature has no F value, and goes last.
        warnings.simplefilter("ignore")
        ratios = np.nan_to_num(f_classif(values, target)[0], nan=-1)
    return np.sort(np.argsort(-ratios, kind="stable")[:count])
