"""The members that can be explained: trees by SHAP values, and a linear head by a heat map."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from catboost import CatBoostClassifier, Pool
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LogisticRegression

from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import Classes, Floats, Table, TrainingSet, joined


@dataclass(frozen=True)
class BoostedRadiomics:
    selected: int = 40
    trees: int = 300
    depth: int = 4

    def fit(self, training_set: TrainingSet) -> "Trees":
        table, target, weight, seed = (
            training_set.table,
            training_set.positive,
            training_set.weight,
            training_set.seed,
        )
        columns = select(table[RADIOMICS], target, self.selected)
        trees = CatBoostClassifier(
            iterations=self.trees,
            depth=self.depth,
            learning_rate=0.03,
            l2_leaf_reg=10,
            border_count=32,
            random_seed=seed,
            verbose=False,
            allow_writing_files=False,
        )
        names = [str(column) for column in columns]
        values = table[RADIOMICS][:, columns]
        return Trees(
            trees.fit(Pool(values, target.astype(int), weight=weight, feature_names=names))
        )

    def load(self, folder: Path, name: str, classes: Classes) -> "Trees":
        return Trees(CatBoostClassifier().load_model(blob=(folder / f"{name}.cbm").read_bytes()))


class Trees:
    def __init__(self, trees: CatBoostClassifier) -> None:
        self._trees = trees
        self.columns = [int(name) for name in trees.feature_names_]

    def score(self, table: Table) -> Floats:
        return self._trees.predict(table[RADIOMICS][:, self.columns], "RawFormulaVal")

    def shap_values(self, table: Table) -> Floats:
        """For each row, what each of `columns` adds to the score."""
        pool = Pool(table[RADIOMICS][:, self.columns])
        return self._trees.get_feature_importance(pool, type="ShapValues")[:, :-1]

    def save(self, folder: Path, name: str) -> None:
        self._trees.save_model(str(folder / f"{name}.cbm"))


@dataclass(frozen=True)
class LogisticHead:
    """Logistic regression on backbones' embeddings."""

    backbones: tuple[str, ...]
    # scikit-learn's C.
    strength: float

    def fit(self, training_set: TrainingSet) -> "Linear":
        values = joined(training_set.table, self.backbones).astype(float)
        tensors = {"mean": values.mean(axis=0), "deviation": values.std(axis=0) + 1e-6}
        scaled = (values - tensors["mean"]) / tensors["deviation"]
        regression = LogisticRegression(
            C=self.strength, max_iter=500, random_state=training_set.seed
        )
        regression.fit(scaled.astype(np.float32), training_set.positive, training_set.weight)
        tensors |= {"weights": regression.coef_[0], "bias": regression.intercept_}
        return Linear(self.backbones, tensors)

    def load(self, folder: Path, name: str, classes: Classes) -> "Linear":
        return Linear(self.backbones, load_file(folder / f"{name}.safetensors"))


@dataclass(frozen=True, eq=False)
class Linear:
    backbones: tuple[str, ...]
    tensors: dict[str, NDArray[Any]]

    def score(self, table: Table) -> Floats:
        return (joined(table, self.backbones) - self.mean) @ self.weights + self.bias

    @property
    def mean(self) -> Floats:
        return self.tensors["mean"]

    @property
    def weights(self) -> Floats:
        """On the embedding less its mean."""
        return self.tensors["weights"] / self.tensors["deviation"]

    @property
    def bias(self) -> float:
        return float(self.tensors["bias"][0])

    def save(self, folder: Path, name: str) -> None:
        save_file(self.tensors, folder / f"{name}.safetensors")
