"""Learning from several hospitals or laboratories, so that the model holds at another."""

from dataclasses import replace

import numpy as np

from breastfusion.learning.training_set import Codes, TrainingSet

# The fold of rows that are always learned from, and never held out.
ALWAYS = -1
# Findings of each class, for a source to count as having both.
_FEWEST = 25
# A source of one class tells its label by its look, so it weighs this much of an average one.
_ONE_CLASS_SHARE = 0.1


def folds_by_source(data: TrainingSet) -> Codes | None:
    """None unless two sources have both classes, so that either can test the other."""
    both = _with_both_classes(data)
    if data.source is None or len(both) < 2:
        return None
    return np.where(np.isin(data.source, both), data.source, ALWAYS)


def balanced(data: TrainingSet) -> TrainingSet:
    """Every source gets the same weight and the same share of cancers, so that its look predicts
    nothing, and a large one does not drown the others."""
    both = _with_both_classes(data)
    if data.source is None or not both:
        return data
    share = np.average(data.positive, weights=data.weight * np.isin(data.source, both))
    weight = data.weight.copy()
    for source in np.unique(data.source):
        own = data.source == source
        if source in both:
            for rows, total in (own & data.positive, share), (own & ~data.positive, 1 - share):
                weight[rows] *= total / weight[rows].sum()
        else:
            weight[own] *= _ONE_CLASS_SHARE / weight[own].sum()
    return replace(data, weight=weight / weight.mean())


def _with_both_classes(data: TrainingSet) -> list[int]:
    if data.source is None:
        return []
    real = ~data.is_copy
    return [
        source
        for source in np.unique(data.source).tolist()
        if np.bincount(data.positive[real & (data.source == source)], minlength=2).min() >= _FEWEST
    ]
