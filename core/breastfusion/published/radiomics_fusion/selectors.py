"""The feature selectors that the paper compares, and the ways in which they order columns."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold

from breastfusion.errors import InputError

Columns = NDArray[np.int64]
Scores = NDArray[np.float64]

_FOLDS = 5
# Of the columns that are left. Dropping one at a time would take a thousand fits.
_KEPT_AT_EACH_STEP = 0.7
_BINS, _COLUMN_SHARE = 16, 0.3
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
    ) -> Columns:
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
) -> dict[str, Columns]:
    """Each selector's columns, best first. Every ranking is fitted once and cut at each size.

    `values` are imputed and standardised, and `groups` are patients, whom no inner fold divides.
    A column that never varies is not chosen, so there may be fewer than `size`.
    """
    classes, codes = np.unique(target, return_inverse=True)
    varying = np.flatnonzero(np.ptp(values, axis=0) != 0)
    if len(classes) < 2 or not varying.size:
        raise InputError("Selecting features needs two classes, and features that vary.")
    data = _Data(values[:, varying].astype(np.float64), codes, np.asarray(groups), seed)
    rankings: dict[str, Columns] = {}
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
    values: NDArray[np.float64]
    # Classes, numbered from 0 without a gap.
    target: NDArray[np.int64]
    groups: NDArray[Any]
    seed: int


def _ranking(method: str, data: _Data) -> Columns:
    """Every column, best first."""
    if method in _ELIMINATORS:
        order = np.arange(data.values.shape[1])
        for _, _, ranked in _eliminate(method, data):
            order[: len(ranked)] = ranked
        return order
    return _best_first(_SCORERS[method](data), data)


def _best_size(method: str, data: _Data) -> int:
    """The smallest of the sizes with the best balanced accuracy on held-out patients."""
    predicted: dict[int, NDArray[np.int64]] = {}
    for train, test in _patient_folds(data):
        fold = _Data(data.values[train], data.target[train], data.groups[train], data.seed)
        for model, columns, _ in _eliminate(method, fold):
            at_size = predicted.setdefault(len(columns), np.empty_like(data.target))
            at_size[test] = model.predict(data.values[np.ix_(test, columns)])
    return max(sorted(predicted), key=lambda n: balanced_accuracy_score(data.target, predicted[n]))


def _lasso_columns(data: _Data) -> Columns:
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


def _patient_folds(data: _Data) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    fewest = min(len(set(data.groups[data.target == label])) for label in set(data.target))
    if fewest < 2:
        raise InputError("RFECV and the lasso need at least two patients in every class.")
    folds = StratifiedGroupKFold(min(_FOLDS, fewest), shuffle=True, random_state=data.seed)
    return list(folds.split(data.values, data.target, data.groups))


def _best_first(scores: Scores, data: _Data) -> Columns:
    """Trees leave most columns unused. ANOVA orders those, so that their position does not."""
    return np.lexsort((-_anova(data), -scores))


def _eliminate(method: str, data: _Data) -> Iterator[tuple[Any, Columns, Columns]]:
    """At each step: the fitted model, its columns, and the same columns best first."""
    columns = np.arange(data.values.shape[1])
    while columns.size:
        left = replace(data, values=data.values[:, columns])
        model, scores = _ELIMINATORS[method](left)
        ranked = columns[_best_first(scores, left)]
        yield model, columns, ranked
        columns = ranked[: int(len(ranked) * _KEPT_AT_EACH_STEP)]


def _forest(data: _Data) -> tuple[Any, Scores]:
    forest = RandomForestClassifier(
        64, max_samples=0.5, min_samples_leaf=2, class_weight="balanced", random_state=data.seed
    )
    return forest, forest.fit(data.values, data.target).feature_importances_


def _logistic(data: _Data) -> tuple[Any, Scores]:
    model = LogisticRegression(class_weight="balanced", tol=1e-3, max_iter=1000)
    return model, np.linalg.norm(model.fit(data.values, data.target).coef_, axis=0)


def _anova(data: _Data) -> Scores:
    # Within a fold a column may be constant, or part the classes perfectly.
    with warnings.catch_warnings(action="ignore"):
        return np.nan_to_num(f_classif(data.values, data.target)[0])


def _mutual_information(data: _Data) -> Scores:
    return mutual_info_classif(data.values, data.target, random_state=data.seed)


def _boosting(data: _Data) -> dict[str, Any]:
    """The settings that all three boosters know by one name."""
    return {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.1, "random_state": data.seed}


def _xgboost(data: _Data) -> Scores:
    from xgboost import XGBClassifier

    own = {"max_bin": _BINS, "colsample_bytree": _COLUMN_SHARE, "importance_type": "total_gain"}
    model = XGBClassifier(n_jobs=1, **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


def _lightgbm(data: _Data) -> Scores:
    from lightgbm import LGBMClassifier

    own: Any = {"max_bin": _BINS, "colsample_bytree": _COLUMN_SHARE, "importance_type": "gain"}
    model = LGBMClassifier(n_jobs=1, force_col_wise=True, verbose=-1, **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


def _catboost(data: _Data) -> Scores:
    from catboost import CatBoostClassifier

    own = {"border_count": _BINS - 1, "rsm": _COLUMN_SHARE, "allow_writing_files": False}
    model = CatBoostClassifier(thread_count=1, logging_level="Silent", **own, **_boosting(data))
    return model.fit(data.values, data.target).feature_importances_


_ELIMINATORS: dict[str, Callable[[_Data], tuple[Any, Scores]]] = {
    "RFE, forest": _forest,
    "RFE, logistic": _logistic,
}
_SCORERS: dict[str, Callable[[_Data], Scores]] = {
    "ANOVA": _anova,
    "Mutual information": _mutual_information,
    "XGBoost": _xgboost,
    "LightGBM": _lightgbm,
    "CatBoost": _catboost,
}
