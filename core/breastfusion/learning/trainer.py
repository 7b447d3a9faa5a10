"""Fitting and calibrating an ensemble on some folds, with nothing taken from the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from breastfusion.learning.calibration import Platt
from breastfusion.learning.ensemble import ENSEMBLE, Ensemble, combined, voted
from breastfusion.learning.thresholds import Thresholds
from breastfusion.learning.training_set import (
    CalibrationGroups,
    Codes,
    Flags,
    Floats,
    Learner,
    Member,
    TrainingSet,
    rows_of,
)

# Images of each class.
_FEWEST_TO_CALIBRATE = 50


@dataclass(frozen=True)
class EnsembleSpec:
    """Who is in an ensemble, and how their scores are joined."""

    members: Mapping[str, Learner]
    auxiliary_heads: Mapping[str, Learner] = field(default_factory=dict)
    # Too slow to fit more than once. They stop early on one fold, and are calibrated on it.
    tuned: tuple[str, ...] = ()
    # The mean of the members' probabilities, in place of their recalibrated mean log-odds.
    plain_mean: bool = False
    # Of each member that has more than one in that mean.
    votes: Mapping[str, int] = field(default_factory=dict)
    # Where there are several kinds of outline, each with enough images is calibrated apart.
    by_outline: bool = False


class Trainer:
    """Members that several ensembles need are fitted once."""

    def __init__(self, ensemble_spec: EnsembleSpec, training_set: TrainingSet, fold: Codes) -> None:
        self.ensemble_spec_of, self._lesson, self._fold = ensemble_spec, training_set, fold
        self._fitted: dict[tuple[str, frozenset[int]], Member] = {}

    def fit(self, *, without: int | None = None) -> Ensemble:
        """Members, calibration and thresholds all come from the other folds alone. Each member is
        calibrated on the scores that it gave with one group left out at a time."""
        ensemble_spec, training_set = self.ensemble_spec_of, self._lesson
        folds = frozenset(self._fold.tolist()) - {without}
        members, scores = {}, {}
        for name in ensemble_spec.members:
            left_out = [min(folds)] if name in ensemble_spec.tuned else sorted(folds)
            scores[name] = np.full(len(self._fold), np.nan)
            for fold in left_out:
                rows = self._originals(fold)
                members[name] = self._member(name, folds - {fold}, validation=fold)
                scores[name][rows] = members[name].score(rows_of(training_set.table, rows))
            if name not in ensemble_spec.tuned:
                members[name] = self._member(name, folds)
        platts = _calibrated(scores, training_set.positive, training_set.weight, ensemble_spec)
        joint = combined(scores, platts, ensemble_spec.votes)[ENSEMBLE]
        if (
            ensemble_spec.by_outline
            and training_set.calibration_groups
            and len(set(training_set.calibration_groups.outline)) > 1
        ):
            by_outline, thresholds = _calibrated_by_outline(
                scores, joint, training_set.calibration_groups, ensemble_spec
            )
        else:
            known = ~np.isnan(joint)
            by_outline, thresholds = {}, Thresholds.fit(joint[known], training_set.positive[known])
        auxiliary_heads = {
            name: self._member(name, folds) for name in ensemble_spec.auxiliary_heads
        }
        return Ensemble(
            members,
            platts,
            thresholds,
            training_set.classes,
            auxiliary_heads,
            ensemble_spec.votes,
            by_outline,
        )

    def _originals(self, fold: int) -> Flags:
        return (self._fold == fold) & ~self._lesson.is_copy

    def _member(self, name: str, folds: frozenset[int], validation: int | None = None) -> Member:
        if (name, folds) not in self._fitted:
            training_set = self._lesson.part(np.isin(self._fold, list(folds)))
            if name in self.ensemble_spec_of.tuned and validation is not None:
                training_set = replace(
                    training_set, validation=self._lesson.part(self._originals(validation))
                )
            learner = {**self.ensemble_spec_of.members, **self.ensemble_spec_of.auxiliary_heads}[
                name
            ]
            self._fitted[name, folds] = learner.fit(training_set)
        return self._fitted[name, folds]


def _calibrated(
    scores: Mapping[str, Floats], positive: Flags, weight: Floats, ensemble_spec: EnsembleSpec
) -> dict[str, Platt]:
    """From the members' held-out scores, with NaN where there is none."""
    platts = {}
    for name, score in scores.items():
        known = ~np.isnan(score)
        platts[name] = Platt.fit(score[known], positive[known], weight[known])
    if not ensemble_spec.plain_mean:
        mean = voted(
            {name: platts[name](score) for name, score in scores.items()}, ensemble_spec.votes
        )
        shared = ~np.isnan(mean)
        platts[ENSEMBLE] = Platt.fit(mean[shared], positive[shared], weight[shared])
    return platts


def _calibrated_by_outline(
    scores: Mapping[str, Floats],
    joint: Floats,
    calibration_groups: CalibrationGroups,
    ensemble_spec: EnsembleSpec,
) -> tuple[dict[str, dict[str, Platt]], Thresholds]:
    """On each image's highest finding, as the product reports it. A mark may be false and a
    reader's outline is not, so one score means a different risk in each."""
    reported = calibration_groups.highest(joint) & ~np.isnan(joint)
    by_outline, joint = {}, joint.copy()
    for outline in np.unique(calibration_groups.outline).tolist():
        rows = reported & (calibration_groups.outline == outline)
        positive = calibration_groups.positive[rows]
        if min(positive.sum(), (~positive).sum()) >= _FEWEST_TO_CALIBRATE:
            own = rows_of(scores, rows)
            by_outline[outline] = _calibrated(own, positive, np.ones(len(positive)), ensemble_spec)
            joint[rows] = combined(own, by_outline[outline], ensemble_spec.votes)[ENSEMBLE]
    return by_outline, Thresholds.fit(joint[reported], calibration_groups.positive[reported])
