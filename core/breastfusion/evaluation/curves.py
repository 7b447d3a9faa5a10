"""A member's curves. Each needs lesions of both classes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from breastfusion.evaluation.classification import truth_of
from breastfusion.evaluation.intervals import Floats

_IMAGES_A_BIN = 25


class Curve(NamedTuple):
    x: Floats
    y: Floats


def roc(lesions: pd.DataFrame, member: str) -> Curve:
    false_alarms, sensitivity, _ = roc_curve(truth_of(lesions), lesions[member])
    return Curve(false_alarms, sensitivity)


def precision_recall(lesions: pd.DataFrame, member: str) -> Curve:
    precision, recall, _ = precision_recall_curve(truth_of(lesions), lesions[member])
    # The last point is a convention, which no threshold reaches.
    return Curve(recall[:-1], precision[:-1])


def calibration(lesions: pd.DataFrame, member: str) -> Curve:
    bins = int(np.clip(len(lesions) // _IMAGES_A_BIN, 3, 10))
    observed, predicted = calibration_curve(
        truth_of(lesions), lesions[member], n_bins=bins, strategy="quantile"
    )
    return Curve(predicted, observed)
