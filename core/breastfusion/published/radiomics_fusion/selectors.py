"""Radiomics as the network's second input, and the feature selectors that the paper compares."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.impute import KNNImputer
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold

from breastfusion.errors import InputError
from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import Codes, Floats, Table, TrainingSet

_FOLDS = 5
# Of the columns that are left. Dropping one at a time would take a thousand fits.
_KEPT_AT_EACH_STEP = 0.7
_BINS, _COLUMN_SHARE = 16, 0.3
_NEIGHBOURS = 5
# One wild value must not decide a case.
_MOST_DEVIATIONS = 4
_RFE_SIZES, _WIDE_SIZES = (10, 20, 50, 100), (50, 100, 200)
_SIZES = {
    "RFE, forest": _RFE_SIZES,
    "RFE, logistic": _RFE_SIZES,
    "RFECV, forest": (None,),
    "RFECV, logistic": (None,),
    "ANOVA": _RFE_SIZES,
    "Lasso": (None,),
    "XGBoost": _WIDE_SIZES,
    "LightGBM": _WIDE_SIZES,
    "CatBoost": _WIDE_SIZES,
    "Mutual information": _WIDE_SIZES,
}


@dataclass(frozen=True)
class Selector:
    method: str
    # None for RFECV and the lasso, which find their own size by cross-validation.
    size: int | None = None

    def __post_init__(self) -> None:
        if self.method not in _SIZES:
            raise InputError(
                f"There is no feature selector named {self.method}. Known: {'; '.join(_SIZES)}."
            )
        if None in _SIZES[self.method]:
            if self.size is not None:
                raise InputError(f"{self.method} finds its own size, so it cannot be given one.")
        elif self.size is None or self.size < 1:
            raise InputError(
                f"{self.method} needs a size of at least 1, as in '{self.method}, 50'."
            )

    @property
    def name(self) -> str:
        return self.method if self.size is None else f"{self.method}, {self.size}"

    def choose(
        self, values: NDArray[np.floating], target: NDArray[Any], groups: NDArray[Any], seed: int
    ) -> Codes:
        """As `choose_all`."""
        return choose_all([self], values, target, groups, seed)[self.name]


SELECTORS = tuple(Selector(method, size) for method, sizes in _SIZES.items() for size in sizes)


def selector_named(name: str) -> Selector:
    """The inverse of `Selector.name`, at any size, whatever the case and the spacing."""
    words = name.casefold().replace(",", " ").split()
    size = int(words.pop()) if words and words[-1].isdecimal() else None
    methods = {method.casefold().replace(",", ""): method for method in _SIZES}
    return Selector(methods.get(" ".join(words), name), size)


def choose_all(
    selectors: Iterable[Selector],
    values: NDArray[np.floating],
    target: NDArray[Any],
    groups: NDArray[Any],
    seed: int,
) -> dict[str, Codes]:
    """Each selector's columns, best first. Every ranking is fitted once and cut at each size.

    `values` are imputed and standardised, and `groups` are patients, whom no inner fold divides.
    A column that never varies is not chosen, so there may be fewer than `size`.
    """
    classes, codes = np.unique(target, return_inverse=True)
    varying = np.flatnonzero(np.ptp(values, axis=0) != 0)
    if len(classes) < 2 or not varying.size:
        raise InputError("Selecting features needs two classes, and features that vary.")
    data = _Data(values[:, varying].astype(np.float64), codes, np.asarray(groups), seed)
    rankings: dict[str, Codes] = {}
    chosen = {}
    for selector in selectors:
        # RFECV is RFE, cut where cross-validation says.
        method = selector.method.replace("RFECV", "RFE")
        if method == "Lasso":
            columns = _lasso_columns(data)
        else:
            if method not in rankings:
                rankings[method] = _ranking(method, data)
            columns = rankings[method][: selector.size or _best_size(method, data)]
        chosen[selector.name] = varying[columns]
    return chosen


@dataclass(frozen=True)
class _Data:
    values: Floats
    # Classes, numbered from 0 without a gap.
    target: Codes
    groups: NDArray[Any]
    seed: int


def _ranking(method: str, data: _Data) -> Codes:
    """Every column, best first."""
    if method in _ELIMINATORS:
        order = np.arange(data.values.shape[1])
        for _, _, ranked in _eliminate(method, data):
            order[: len(ranked)] = ranked
        return order
    return _best_first(_SCORERS[method](data), data)


def _best_size(method: str, data: _Data) -> int:
    """The smallest of the sizes with the best balanced accuracy on held-out patients."""
    predicted: dict[int, Codes] = {}
    for train, test in _patient_folds(data):
        fold = _Data(data.values[train], data.target[train], data.groups[train], data.seed)
        for model, columns, _ in _eliminate(method, fold):
            at_size = predicted.setdefault(len(columns), np.empty_like(data.target))
            at_size[test] = model.predict(data.values[np.ix_(test, columns)])
    return max(sorted(predicted), key=lambda n: balanced_accuracy_score(data.target, predicted[n]))


def _lasso_columns(data: _Data) -> Codes:
    """Those with a weight, heaviest first. With over two classes, each is set against the rest."""
    folds, last = _patient_folds(data), data.target.max()
    weights = np.zeros(data.values.shape[1])
    for label in range(last + 1) if last > 1 else [1]:
        # The weakest penalties keep hundreds of near copies, and take most of the time.
        lasso = LassoCV(eps=0.02, alphas=20, tol=1e-3, cv=folds)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights += np.abs(lasso.fit(data.values, (data.target == label).astype(float)).coef_)
    # If no column earns a weight, the one that comes nearest is kept: a model needs an input.
    return _best_first(weights, data)[: max(np.count_nonzero(weights), 1)]


def _patient_folds(data: _Data) -> list[tuple[Codes, Codes]]:
    fewest = min(len(set(data.groups[data.target == label])) for label in set(data.target))
    if fewest < 2:
        raise InputError("RFECV and the lasso need at least two patients in every class.")
    folds = StratifiedGroupKFold(min(_FOLDS, fewest), shuffle=True, random_state=data.seed)
    return list(folds.split(data.values, data.target, data.groups))


def _best_first(scores: Floats, data: _Data) -> Codes:
    """Trees leave most columns unused. ANOVA orders those, so that their position does not."""
    return np.lexsort((-_anova(data), -scores))


def _eliminate(method: str, data: _Data) -> Iterator[tuple[Any, Codes, Codes]]:
    """At each step: the fitted model, its columns, and the same columns best first."""
    columns = np.arange(data.values.shape[1])
    while columns.size:
        left = replace(data, values=data.values[:, columns])
        model, scores = _ELIMINATORS[method](left)
        ranked = columns[_best_first(scores, left)]
        yield model, columns, ranked
        columns = ranked[: int(len(ranked) * _KEPT_AT_EACH_STEP)]


def _forest(data: _Data) -> tuple[Any, Floats]:
    forest = RandomForestClassifier(
        64, max_samples=0.5, min_samples_leaf=2, class_weight="balanced", random_state=data.seed
    )
    return forest, forest.fit(data.values, data.target).feature_importances_


def _logistic(data: _Data) -> tuple[Any, Floats]:
    model = LogisticRegression(class_weight="balanced", tol=1e-3, max_iter=1000)
    return model, np.linalg.norm(model.fit(data.values, data.target).coef_, axis=0)


def _anova(data: _Data) -> Floats:
    # Within a fold a column may be constant, or part the classes perfectly.
    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(f_classif(data.values, data.target)[0])


def _mutual_information(data: _Data) -> Floats:
    return mutual_info_classif(data.values, data.target, random_state=data.seed)


def _boosting(data: _Data) -> dict[str, Any]:
    """The settings that all three boosters know by one name."""
    return {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.1, "random_state": data.seed}


def _xgboost(data: _Data) -> Floats:
    from xgboost import XGBClassifier

    own = {"max_bin": _BINS, "colsample_bytree": _COLUMN_SHARE, "importance_type": "total_gain"}
    model = XGBClassifier(n_jobs=1, **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


def _lightgbm(data: _Data) -> Floats:
    from lightgbm import LGBMClassifier

    own: Any = {"max_bin": _BINS, "colsample_bytree": _COLUMN_SHARE, "importance_type": "gain"}
    model = LGBMClassifier(n_jobs=1, force_col_wise=True, verbose=-1, **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


def _catboost(data: _Data) -> Floats:
    from catboost import CatBoostClassifier

    own = {"border_count": _BINS - 1, "rsm": _COLUMN_SHARE, "allow_writing_files": False}
    model = CatBoostClassifier(thread_count=1, logging_level="Silent", **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


_ELIMINATORS: dict[str, Callable[[_Data], tuple[Any, Floats]]] = {
    "RFE, forest": _forest,
    "RFE, logistic": _logistic,
}
_SCORERS: dict[str, Callable[[_Data], Floats]] = {
    "ANOVA": _anova,
    "Mutual information": _mutual_information,
    "XGBoost": _xgboost,
    "LightGBM": _lightgbm,
    "CatBoost": _catboost,
}


@dataclass(eq=False)
class RadiomicsInput(TransformerMixin, BaseEstimator):
    # With none, it keeps every column that varies.
    selector: Selector | None = None
    random_state: int = 0

    def fit(self, X: Floats, y: NDArray[Any], groups: Codes | None = None) -> Self:
        columns = np.flatnonzero(np.fmax.reduce(X) > np.fmin.reduce(X))
        self._keep(X, columns)
        if self.selector:
            patients = np.arange(len(y)) if groups is None else groups
            chosen = self.selector.choose(self.transform(X), y, patients, self.random_state)
            self._keep(X, columns[chosen])
        return self

    def _keep(self, X: Floats, columns: Codes) -> None:
        mean, deviation = np.nanmean(X[:, columns], axis=0), np.nanstd(X[:, columns], axis=0)
        # The rows that gaps are filled from.
        known = _standardised(X[:, columns], mean, deviation).astype(np.float16)
        self.arrays_ = {"columns": columns, "mean": mean, "deviation": deviation, "known": known}

    def transform(self, X: Floats) -> Floats:
        arrays = self.arrays_
        values = _standardised(X[:, arrays["columns"]], arrays["mean"], arrays["deviation"])
        if not np.isnan(values).any():
            return values
        imputer = KNNImputer(n_neighbors=_NEIGHBOURS).fit(arrays["known"].astype(np.float64))
        return imputer.transform(values)


def _standardised(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    return ((values - mean) / deviation).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


@dataclass(frozen=True)
class SelectorStudy:
    """Each selector's subset, judged by a logistic regression on it."""

    def trial(self, data: TrainingSet, held_out: Table) -> Trial:
        data = data.part(~data.is_copy)
        scaling, y = RadiomicsInput(), data.positive.astype(np.int64)
        values = scaling.fit_transform(data.table[RADIOMICS], y)
        unseen = scaling.transform(held_out[RADIOMICS])
        names = np.array(data.radiomics_names)[scaling.arrays_["columns"]]
        probabilities, subsets = {}, {}
        for name, chosen in choose_all(SELECTORS, values, y, data.patient, data.seed).items():
            regression = LogisticRegression(C=0.1, max_iter=500).fit(values[:, chosen], y)
            probabilities[name] = regression.predict_proba(unseen[:, chosen])[:, 1]
            subsets[name] = names[chosen].tolist()
        return Trial(probabilities, subsets)

    def summary(self, notes: Sequence[Any]) -> dict[str, list[list[str]]]:
        return {name: [subsets[name] for subsets in notes] for name in notes[0]}
