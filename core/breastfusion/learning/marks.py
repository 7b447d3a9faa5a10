"""From a detector's marks, which may be false or missing, to one score for an image or a breast."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from breastfusion.learning.calibration import Platt
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.learning.training_set import FEWEST_TO_CALIBRATE, CalibrationGroups, Floats

# The probability of a view with no mark. A mark that scores lower is raised to it.
UNMARKED = 0.02


@dataclass(frozen=True)
class BreastCalibration:
    """On the log-odds of the highest mark in each of two views, the higher one first. A cancer
    tends to show in both, and overlapping glands in one."""

    line: Platt
    thresholds: Thresholds

    def answer(self, one: float, other: float, *, clear: bool = True) -> tuple[float, Suspicion]:
        """Unless some mark is `clear`, the search may have missed the lesion."""
        score = float(expit(self.line(*_ranked(np.array([one, other])))))
        reassures = clear and max(one, other) < self.thresholds.higher
        return score, self.thresholds.suspicion(score, may_reassure=reassures)


@dataclass(frozen=True)
class MarkPooling:
    # On the log-odds of an image's highest mark.
    image: Platt
    # None where too few breasts had two views.
    breast: BreastCalibration | None = None

    @classmethod
    def fit(cls, highest: Floats, images: CalibrationGroups) -> "MarkPooling":
        """From the held-out probability of each image's highest mark."""
        image = Platt.fit(logit(highest), images.positive, np.ones(len(highest)))
        breasts = [images.breast == each for each in np.unique(images.breast[images.breast >= 0])]
        positive = np.array([images.positive[rows].any() for rows in breasts], bool)
        if np.bincount(positive, minlength=2).min() < FEWEST_TO_CALIBRATE:
            return cls(image)
        higher, lower = _ranked(np.array([[*highest[rows], 0][:2] for rows in breasts]))
        line = Platt.fit(higher, positive, np.ones(len(positive)), lower)
        thresholds = Thresholds.fit(expit(line(higher, lower)), positive)
        return cls(image, BreastCalibration(line, thresholds))

    def of_image(self, highest: Floats) -> Floats:
        """Never under the mark's own, since the cancer may also lie where nothing was marked."""
        return np.maximum(highest, expit(self.image(logit(highest))))


def _ranked(views: Floats) -> tuple[Floats, Floats]:
    logits = logit(views.clip(UNMARKED, 1 - 1e-6))
    return logits.max(axis=-1), logits.min(axis=-1)
