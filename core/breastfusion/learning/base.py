"""What every member of an ensemble is: a scikit-learn classifier that is stored without pickle."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import has_fit_parameter

from breastfusion.learning.training_set import Classes, Codes, Floats, Table, TrainingSet

Fitted = TypeVar("Fitted", bound="Classifier")


@dataclass(eq=False)
class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """Its fields are its parameters. All that learns, scaling and selection too, is in `fit`.
    Unless it is `Multiclass`, y is 1 for a positive class and 0 for any other."""

    random_state: int = field(default=0, kw_only=True)

    @abstractmethod
    def decision_function(self, X: Table) -> Floats:
        """The log-odds of the positive classes together."""

    @property
    def classes_(self) -> Codes:
        return np.arange(2)

    def predict_proba(self, X: Table) -> Floats:
        return expit(self.decision_function(X)[:, None] * (-1, 1))

    def predict(self, X: Table) -> Codes:
        return self.predict_proba(X).argmax(axis=1)


@dataclass(eq=False)
class Multiclass(Classifier):
    """It also tells the classes on each side apart: y is each row's place in `classes.names`."""

    classes: Classes = field(default=Classes(), kw_only=True)

    @property
    def classes_(self) -> Codes:
        return np.arange(len(self.classes.names))


class Member(Classifier):
    @abstractmethod
    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self: ...

    @abstractmethod
    def save(self, stem: Path) -> None:
        """`stem` is the path of its files, without their endings."""

    @abstractmethod
    def load(self, stem: Path) -> Self:
        """In place of `fit`."""


class TensorMember(Member):
    """All that it learns is a few arrays."""

    tensors_: dict[str, NDArray[Any]]

    def save(self, stem: Path) -> None:
        save_file(self.tensors_, f"{stem}.safetensors")

    def load(self, stem: Path) -> Self:
        self.tensors_ = load_file(f"{stem}.safetensors")
        return self


@dataclass(eq=False)
class MulticlassMember(Multiclass, Member):
    @abstractmethod
    def logits(self, X: Table) -> Floats:
        """A column for each class."""

    def decision_function(self, X: Table) -> Floats:
        return self.classes.log_odds(self.logits(X))

    def predict_proba(self, X: Table) -> Floats:
        return softmax(self.logits(X), axis=1)


def clone_for(estimator: Fitted, classes: Classes) -> Fitted:
    copy = clone(estimator)
    return copy.set_params(classes=classes) if isinstance(copy, Multiclass) else copy


def fit_clone(estimator: Fitted, data: TrainingSet, **options: Any) -> Fitted:
    """A copy is given as much of the training set and the `options` as its `fit` asks for."""
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    copy = clone_for(estimator, data.classes).set_params(random_state=data.seed)
    y = data.target if isinstance(copy, Multiclass) else data.positive.astype(np.int64)
    options |= {
        "groups": data.patient,
        "is_copy": data.is_copy,
        "calibration_groups": data.calibration_groups,
        "sources": data.source,
        "images": data.image,
    }
    wanted = {name: each for name, each in options.items() if has_fit_parameter(copy, name)}
    return copy.fit(data.table, y, data.weight, **wanted)
