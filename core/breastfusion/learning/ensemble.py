"""Calibrated members and their mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, softmax

from breastfusion.learning.calibration import Platt
from breastfusion.learning.thresholds import Thresholds
from breastfusion.learning.training_set import Classes, Floats, Member, MulticlassClassifier, Table

ENSEMBLE = "ensemble"


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: Mapping[str, Member]
    # For each member, and for ENSEMBLE unless that is the plain mean of their probabilities.
    calibrations: Mapping[str, Platt]
    thresholds: Thresholds
    classes: Classes = field(default_factory=Classes)
    # They draw the heat map or sort subtypes, and have no vote.
    auxiliary_heads: Mapping[str, Member] = field(default_factory=dict)
    # Of each member that has more than one.
    votes: Mapping[str, int] = field(default_factory=dict)
    # In place of `calibrations`, for each kind of outline that has its own.
    by_outline: Mapping[str, Mapping[str, Platt]] = field(default_factory=dict)

    def calibrations_for(self, outline: str) -> Mapping[str, Platt]:
        return self.by_outline.get(outline, self.calibrations)

    def predict(self, table: Table, outline: str = "") -> dict[str, Floats]:
        """The probability of the positive classes from each member, and from ENSEMBLE."""
        scores = {name: each.score(table) for name, each in self.members.items()}
        return combined(scores, self.calibrations_for(outline), self.votes)

    def class_probabilities(self, table: Table, positive: Floats) -> dict[str, Floats]:
        """Shares the ensemble's probability out among the positive classes, and the remainder
        among the others, so that the classes always add up to the calibrated score."""
        shares = np.ones((len(positive), len(self.classes.names)))
        if len(self.classes.names) > 2:
            classifiers = [
                each
                for each in {**self.members, **self.auxiliary_heads}.values()
                if isinstance(each, MulticlassClassifier)
            ]
            shares = np.mean([softmax(each.logits(table), axis=1) for each in classifiers], axis=0)
            shares += 1e-12
        for side, mass in (
            (self.classes.is_positive, positive),
            (~self.classes.is_positive, 1 - positive),
        ):
            shares[:, side] = shares[:, side] / shares[:, side].sum(axis=1, keepdims=True)
            shares[:, side] *= mass[:, None]
        return dict(zip(self.classes.names, shares.T, strict=True))


def combined(
    scores: Mapping[str, Floats], calibrations: Mapping[str, Platt], votes: Mapping[str, int]
) -> dict[str, Floats]:
    logits = {name: calibrations[name](score) for name, score in scores.items()}
    members = {name: expit(logit) for name, logit in logits.items()}
    if ENSEMBLE not in calibrations:
        return members | {ENSEMBLE: voted(members, votes)}
    return members | {ENSEMBLE: expit(calibrations[ENSEMBLE](voted(logits, votes)))}


def voted(scores: Mapping[str, Floats], votes: Mapping[str, int]) -> Floats:
    return np.average(list(scores.values()), axis=0, weights=[votes.get(n, 1) for n in scores])
