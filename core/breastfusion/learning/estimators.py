"""What members that wrap scikit-learn's own estimators share, and the head that sorts subtypes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from breastfusion.learning.base import Member, MulticlassMember
from breastfusion.learning.training_set import (
    Classes,
    Codes,
    Floats,
    Table,
    joined,
)

# Beyond what skops trusts itself. A file that names any other type is refused.
_TRUSTED = [
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.tree._tree.Tree",
]
# A vote of 0 or 1, as from few neighbours, would be infinite log-odds.
_LEAST_PROBABILITY = 1e-3


def save_estimator(estimator: Any, stem: Path) -> None:
    skops.io.dump(estimator, f"{stem}.skops", compression=ZIP_DEFLATED)


def load_estimator(stem: Path) -> Any:
    return skops.io.load(f"{stem}.skops", trusted=_TRUSTED)


def class_logits(probabilities: Floats, seen: Any, classes: Classes) -> Floats:
    """`seen` are the columns' classes: a small training fold can lack a rare one."""
    logits = np.full((len(probabilities), len(classes.names)), np.log(_LEAST_PROBABILITY))
    logits[:, np.asarray(seen, int)] = np.log(probabilities + _LEAST_PROBABILITY)
    return logits


def support_vectors(target: Codes) -> CalibratedClassifierCV:
    folds = min(3, np.bincount(target).min())
    return CalibratedClassifierCV(SVC(), cv=int(folds), ensemble=False)


class SkopsMember(Member):
    """All that it learns is scikit-learn's own estimators, and arrays."""

    fitted_: Any

    def save(self, stem: Path) -> None:
        save_estimator(self.fitted_, stem)

    def load(self, stem: Path) -> Self:
        self.fitted_ = load_estimator(stem)
        return self


@dataclass(eq=False)
class SubtypeHead(MulticlassMember, SkopsMember):
    blocks: tuple[str, ...]

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, max_iter=500))
        self.fitted_ = pipeline.fit(
            joined(X, self.blocks), y, logisticregression__sample_weight=sample_weight
        )
        return self

    def logits(self, X: Table) -> Floats:
        probabilities = self.fitted_.predict_proba(joined(X, self.blocks))
        return class_logits(probabilities, self.fitted_.classes_, self.classes)
