"""Members that are scikit-learn estimators, stored with skops."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from breastfusion.learning.training_set import Classes, Floats, Table, TrainingSet, joined

# Beyond what skops trusts itself. A file that names any other type is refused.
_TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.tree._tree.Tree",
]
# A vote of 0 or 1, as from few neighbours, would be infinite log-odds.
_LEAST_PROBABILITY = 1e-3


def save_estimator(estimator: Any, path: Path) -> None:
    skops.io.dump(estimator, path, compression=ZIP_DEFLATED)


def load_estimator(path: Path) -> Any:
    return skops.io.load(path, trusted=_TRUSTED)


def logits_of(probabilities: Floats, seen: Any, classes: Classes) -> Floats:
    """`seen` are the columns' classes: a small training fold can lack a rare one."""
    logits = np.full((len(probabilities), len(classes.names)), np.log(_LEAST_PROBABILITY))
    logits[:, np.asarray(seen, int)] = np.log(probabilities + _LEAST_PROBABILITY)
    return logits


@dataclass(frozen=True)
class Estimator:
    blocks: tuple[str, ...]
    fitted: Callable[[Floats, TrainingSet], Any]

    def fit(self, training_set: TrainingSet) -> "Estimated":
        estimator = self.fitted(joined(training_set.table, self.blocks), training_set)
        return Estimated(self.blocks, estimator, training_set.classes)

    def load(self, folder: Path, name: str, classes: Classes) -> "Estimated":
        return Estimated(self.blocks, load_estimator(folder / f"{name}.skops"), classes)


@dataclass(frozen=True, eq=False)
class Estimated:
    blocks: tuple[str, ...]
    estimator: Any
    classes: Classes

    def logits(self, table: Table) -> Floats:
        probabilities = self.estimator.predict_proba(joined(table, self.blocks))
        return logits_of(probabilities, self.estimator.classes_, self.classes)

    def score(self, table: Table) -> Floats:
        return self.classes.log_odds(self.logits(table))

    def save(self, folder: Path, name: str) -> None:
        save_estimator(self.estimator, folder / f"{name}.skops")


def subtype_classifier(blocks: tuple[str, ...]) -> Estimator:
    return Estimator(blocks, _multinomial)


def _multinomial(values: Floats, training_set: TrainingSet) -> Any:
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=500))
    return pipeline.fit(
        values, training_set.target, logisticregression__sample_weight=training_set.weight
    )
