"""Calibrated members and their mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss

from breastfusion.learning.base import Member, Multiclass, MulticlassMember, clone_for, fit_clone
from breastfusion.learning.calibration import UNCHANGED, Platt
from breastfusion.learning.marks import MarkPooling
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.sources import ALWAYS, balanced, folds_by_source
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.learning.training_set import (
    CONFIDENCE,
    ENSEMBLE,
    FEWEST_TO_CALIBRATE,
    CalibrationGroups,
    Classes,
    Codes,
    Flags,
    Floats,
    Table,
    TrainingSet,
)

# So few choices that they cannot be fitted to chance, and every member keeps a say.
_VOTES = (1, 2, 4)


class Prediction(NamedTuple):
    """Of one model input."""

    # The probability of the positive classes.
    score: float
    # None where those are not malignancy.
    suspicion: Suspicion | None
    members: Mapping[str, float]
    classes: Mapping[str, float]

    def tentative(self) -> "Prediction":
        """For a mere candidate, whose low score does not clear its image."""
        lower = self.suspicion is Suspicion.LOWER
        return self._replace(suspicion=Suspicion.UNCERTAIN) if lower else self


def pooled(tiles: Sequence[Prediction], thresholds: Thresholds) -> Prediction:
    """A mean in which a tile counts by the square root of its odds. Tiles that score alike give
    that score, however many they are, and one of cancer is not lost among the benign."""
    scores = np.array([tile.score for tile in tiles])
    weights = tile_weights(scores)

    def mean(parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
        return {name: float(weights @ [part[name] for part in parts]) for name in parts[0]}

    score = float(weights @ scores)
    return Prediction(
        score,
        thresholds.suspicion(score, may_reassure=bool(scores.max() < thresholds.higher)),
        mean([tile.members for tile in tiles]),
        mean([tile.classes for tile in tiles]),
    )


def tile_weights(scores: Floats) -> Floats:
    """Along the last axis, where NaN stands for no tile."""
    return softmax(np.nan_to_num(logit(scores.clip(1e-3, 1 - 1e-3)) / 2, nan=-np.inf), axis=-1)


@dataclass(eq=False)
class Ensemble(Multiclass):
    members: Mapping[str, Member]
    # They draw the heat map or sort subtypes, and have no vote.
    auxiliary_heads: Mapping[str, Member] = field(default_factory=dict)
    # Too slow to fit more than once. They stop early on one fold, and are calibrated on it.
    tuned: tuple[str, ...] = ()
    # The mean of the members' probabilities, in place of their recalibrated mean log-odds.
    plain_mean: bool = False
    # Of each member that has more than one in that mean.
    votes: Mapping[str, int] = field(default_factory=dict)
    # Where there are several kinds of outline, each with enough images is calibrated apart.
    by_outline: bool = False
    # Where there are several sources, they weigh alike, and the votes, calibration and thresholds
    # come from leaving each out.
    by_source: bool = False
    # Automatic findings are a detector's marks. Each is calibrated with its CONFIDENCE, on whether
    # it is a cancer, and an image and a breast are calibrated apart.
    weighs_marks: bool = False

    def fit(
        self,
        X: Table,
        y: Codes,
        sample_weight: Floats | None = None,
        *,
        folds: Codes,
        groups: Codes | None = None,
        is_copy: Flags | None = None,
        calibration_groups: CalibrationGroups | None = None,
        sources: Codes | None = None,
        images: Codes | None = None,
        memory: dict[Any, Member] | None = None,
    ) -> Self:
        """Each member is calibrated on the scores that it gave with one of the rows' `folds` left
        out at a time. Ensembles on whole folds of one set may share their members in `memory`."""
        data = TrainingSet(
            X,
            y,
            np.ones(len(y)) if sample_weight is None else sample_weight,
            np.arange(len(y)) if groups is None else groups,
            np.zeros(len(y), bool) if is_copy is None else is_copy,
            self.classes,
            self.random_state,
            calibration_groups=calibration_groups if self.by_outline else None,
            source=sources if self.by_source else None,
            image=images,
        )
        across = folds_by_source(data)
        folds = folds if across is None else across
        fitted, every = {} if memory is None else memory, frozenset(folds.tolist())

        def fit_on(name: str, kept: frozenset[int], validation: TrainingSet | None) -> Member:
            rows = np.isin(folds, list(kept))
            if (key := (name, kept, frozenset(data.patient[rows].tolist()))) not in fitted:
                member = {**self.members, **self.auxiliary_heads}[name]
                fitted[key] = fit_clone(member, balanced(data.part(rows)), validation=validation)
            return fitted[key]

        self.members_: dict[str, Member] = {}
        scores = {name: np.full(len(y), np.nan) for name in self.members}
        for name in self.members:
            for fold in [min(every)] if name in self.tuned else sorted(every - {ALWAYS}):
                rows = (folds == fold) & ~data.is_copy
                member = fit_on(name, every - {fold}, data.part(rows))
                scores[name][rows] = member.decision_function(X[rows])
            self.members_[name] = member if name in self.tuned else fit_on(name, every, None)
        self.auxiliary_heads_ = {name: fit_on(name, every, None) for name in self.auxiliary_heads}
        self.votes_ = dict(self.votes)
        if across is not None:
            self.votes_ = _best_votes(scores, balanced(data))
        self._calibrate(scores, data, across)
        return self

    def _calibrate(
        self, scores: Mapping[str, Floats], data: TrainingSet, sources: Codes | None
    ) -> None:
        """From the members' held-out scores, with NaN where there is none."""
        # For each member, and for ENSEMBLE unless that is the plain mean.
        self.calibrations_ = self._platts(scores, data.positive, data.weight)
        # In their place, for each kind of outline that has its own.
        self.outline_calibrations_: dict[str, dict[str, Platt]] = {}
        self.marks_: MarkPooling | None = None
        # A later recalibration, on the log-odds that all of those give.
        self.site_ = UNCHANGED
        joint = self._combined(scores, "")[ENSEMBLE]
        known, positive, images = ~np.isnan(joint), data.positive, data.calibration_groups
        reported = known
        if images and (self.weighs_marks or len(set(images.outline)) > 1):
            # An image's highest finding answers for it. A mark may be false and a reader's
            # outline is not, so one score means a different risk in each.
            reported, positive = known & images.highest(joint), images.positive
            for outline in np.unique(images.outline).tolist():
                rows = reported & (images.outline == outline)
                if np.bincount(positive[rows], minlength=2).min() < FEWEST_TO_CALIBRATE:
                    continue
                marks = self.weighs_marks and outline == RoiSource.AUTOMATIC
                rows = known & (images.outline == outline) if marks else rows
                own = {name: score[rows] for name, score in scores.items()}
                sure = self._confidence(data.table)[rows]
                target = (data.positive if marks else positive)[rows]
                platts = self._platts(own, target, np.ones(rows.sum()), sure)
                self.outline_calibrations_[outline] = platts
                joint[rows] = self._combined(own, outline, sure)[ENSEMBLE]
                if marks:
                    reported = np.where(rows, images.highest(joint), reported)
                    rows = rows & reported
                    self.marks_ = MarkPooling.fit(joint[rows], images.part(rows))
                    joint[rows] = self.marks_.of_image(joint[rows])
        groups = None
        if sources is not None:
            kinds = np.unique(images.outline, return_inverse=True)[1] if images else 0
            groups = (sources * len(RoiSource) + kinds)[reported]
        self.thresholds_ = Thresholds.fit(joint[reported], positive[reported], groups)

    def _platts(
        self,
        scores: Mapping[str, Floats],
        positive: Flags,
        weight: Floats,
        confidence: Floats | float = 0.0,
    ) -> dict[str, Platt]:
        def fit(score: Floats, second: Floats | float = 0.0) -> Platt:
            known = ~np.isnan(score)
            beside = np.broadcast_to(second, score.shape)[known]
            return Platt.fit(score[known], positive[known], weight[known], beside)

        platts = {name: fit(score, confidence) for name, score in scores.items()}
        if not self.plain_mean:
            logits = {name: platts[name](score, confidence) for name, score in scores.items()}
            platts[ENSEMBLE] = fit(self._mean(logits))
        return platts

    def _confidence(self, X: Table) -> Floats:
        return X[CONFIDENCE][:, 0] if self.weighs_marks else np.zeros(len(X))

    def calibrations_for(self, outline: str) -> Mapping[str, Platt]:
        return self.outline_calibrations_.get(outline, self.calibrations_)

    def _combined(
        self, scores: Mapping[str, Floats], outline: str, confidence: Floats | float = 0.0
    ) -> dict[str, Floats]:
        platts = self.calibrations_for(outline)
        logits = {name: platts[name](score, confidence) for name, score in scores.items()}
        members = {name: expit(each) for name, each in logits.items()}
        if ENSEMBLE not in platts:
            return members | {ENSEMBLE: self._mean(members)}
        return members | {ENSEMBLE: expit(platts[ENSEMBLE](self._mean(logits)))}

    def _mean(self, scores: Mapping[str, Floats]) -> Floats:
        return np.average([*scores.values()], 0, [self.votes_.get(name, 1) for name in scores])

    def probabilities(self, X: Table, outline: str = "") -> dict[str, Floats]:
        """Of the positive classes, from each member and from ENSEMBLE."""
        scores = {name: each.decision_function(X) for name, each in self.members_.items()}
        combined = self._combined(scores, outline, self._confidence(X))
        if self.site_ == UNCHANGED:
            return combined
        return {name: self.site_.of_probability(each) for name, each in combined.items()}

    def gradient(self, X: Table, block: str, outline: str = "") -> Floats:
        """Of the first row's log-odds, along each feature of a backbone's block. A member with no
        `gradient` has to be one that does not read the block."""
        platts = self.calibrations_for(outline)
        slopes = {
            name: platts[name].slope * member.gradient(X, block)
            if hasattr(member, "gradient")
            else np.zeros(X[block].shape[1])
            for name, member in self.members_.items()
        }
        return self.site_.slope * platts[ENSEMBLE].slope * self._mean(slopes)

    def decision_function(self, X: Table) -> Floats:
        return logit(self.probabilities(X)[ENSEMBLE])

    def predict_proba(self, X: Table) -> Floats:
        return self._shared_out(X, self.probabilities(X)[ENSEMBLE])

    def predictions(self, X: Table, outline: str = "") -> list[Prediction]:
        """What a user is told of each row, and what training stores of it."""
        members = self.probabilities(X, outline)
        scores = members.pop(ENSEMBLE)
        return [
            Prediction(
                float(score),
                self.thresholds_.suspicion(score) if self.classes.malignancy else None,
                {name: float(each[row]) for name, each in members.items()},
                dict(zip(self.classes.names, shares.tolist(), strict=True)),
            )
            for row, (score, shares) in enumerate(
                zip(scores, self._shared_out(X, scores), strict=True)
            )
        ]

    def of_image(self, mark: Prediction) -> Prediction:
        """Given its highest mark. Only where `marks_` were calibrated."""
        assert self.marks_ is not None
        score, *members = self.marks_.of_image(np.array([mark.score, *mark.members.values()]))
        # Each side's classes keep their shares of it.
        sides = np.where(
            self.classes.is_positive, score / mark.score, (1 - score) / (1 - mark.score)
        )
        return Prediction(
            float(score),
            # A mere candidate is never of lower suspicion, and nor is its image.
            self.thresholds_.suspicion(score, may_reassure=mark.suspicion is Suspicion.LOWER),
            dict(zip(mark.members, map(float, members), strict=True)),
            dict(zip(mark.classes, (sides * [*mark.classes.values()]).tolist(), strict=True)),
        )

    def _shared_out(self, X: Table, score: Floats) -> Floats:
        """Shares the ensemble's probability out among the positive classes, and the remainder
        among the others, so that the classes always add up to the calibrated score."""
        positive = self.classes.is_positive
        shares = np.ones((len(X), len(positive)))
        if len(positive) > 2:
            sorters = [each for each in self.parts_.values() if isinstance(each, MulticlassMember)]
            shares = np.mean([each.predict_proba(X) for each in sorters], axis=0) + 1e-12
        for side, mass in (positive, score), (~positive, 1 - score):
            shares[:, side] /= shares[:, side].sum(axis=1, keepdims=True)
            shares[:, side] *= mass[:, None]
        return shares

    @property
    def parts_(self) -> dict[str, Member]:
        return self.members_ | self.auxiliary_heads_

    def save(self, folder: Path) -> dict[str, Any]:
        """Writes the members' files, and returns what else `load` needs."""
        for name, member in self.parts_.items():
            member.save(folder / name)
        return {
            "calibrations": self.calibrations_,
            "by_outline": self.outline_calibrations_,
            "thresholds": self.thresholds_,
            "votes": self.votes_,
            "marks": self.marks_,
        }

    def load(self, folder: Path, stored: Mapping[str, Any]) -> Self:
        self.members_, self.auxiliary_heads_ = (
            {name: clone_for(each, self.classes).load(folder / name) for name, each in own.items()}
            for own in (self.members, self.auxiliary_heads)
        )
        self.calibrations_ = {name: Platt(**line) for name, line in stored["calibrations"].items()}
        self.outline_calibrations_ = {
            outline: {name: Platt(**line) for name, line in own.items()}
            for outline, own in stored.get("by_outline", {}).items()
        }
        self.thresholds_ = Thresholds(**stored["thresholds"])
        self.votes_ = dict(stored.get("votes", self.votes))
        self.marks_ = msgspec.convert(stored.get("marks"), MarkPooling | None)
        self.site_ = msgspec.convert(stored.get("site", UNCHANGED), Platt)
        return self

    @classmethod
    def uncalibrated(cls, fitted: Mapping[str, Member], classes: Classes) -> Self:
        """The plain mean of members that are already fitted, divided at a half."""
        ensemble = cls(fitted, plain_mean=True, classes=classes)
        ensemble.members_, ensemble.auxiliary_heads_, ensemble.votes_ = dict(fitted), {}, {}
        ensemble.calibrations_ = dict.fromkeys(fitted, UNCHANGED)
        ensemble.outline_calibrations_, ensemble.thresholds_ = {}, Thresholds(0.5, 0.5)
        ensemble.marks_, ensemble.site_ = None, UNCHANGED
        return ensemble


def at_site(stored: Mapping[str, Any], line: Platt, thresholds: Thresholds) -> dict[str, Any]:
    """What `Ensemble.save` returned, with every probability passed through a site's line."""
    marks = msgspec.convert(stored.get("marks"), MarkPooling | None)
    return {
        **stored,
        "site": line.after(msgspec.convert(stored.get("site", UNCHANGED), Platt)),
        "thresholds": thresholds,
        # The thresholds for a breast's two views are not the site's, so it gives no such score.
        "marks": marks and MarkPooling(line.after(marks.image).after(line.inverse)),
    }


def _best_votes(scores: Mapping[str, Floats], data: TrainingSet) -> dict[str, int]:
    """Those that give the held-out scores the lowest log loss."""
    known = ~np.isnan(next(iter(scores.values())))
    positive, weight = data.positive[known], data.weight[known]

    def calibrated(score: Floats) -> Floats:
        return Platt.fit(score, positive, weight)(score)

    logits = [calibrated(each[known]) for each in scores.values()]

    def loss(votes: tuple[int, ...]) -> float:
        joint = expit(calibrated(np.average(logits, 0, votes)))
        return log_loss(positive, joint, sample_weight=weight)

    choices = (votes for votes in product(_VOTES, repeat=len(scores)) if min(votes) == 1)
    return dict(zip(scores, min(choices, key=loss), strict=True))
