"""Several scores for each of the same cases: a model's members, or several models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from breastfusion.evaluation.intervals import Estimate, Floats, Truth, patient_weights
from breastfusion.evaluation.metrics import THRESHOLD, estimates, weighted_auc
from breastfusion.evaluation.predictions import MALIGNANCY, POSITIVE, Task, names_patients


class Level(StrEnum):
    IMAGE = "image"
    BREAST = "breast"
    PATIENT = "patient"


@dataclass(frozen=True, eq=False)
class PairedScores:
    # Of one source. It has at least the columns `source`, `patient` and POSITIVE.
    cases: pd.DataFrame
    # A column for each score, and a row for each case. Others are set against the first.
    scores: pd.DataFrame
    task: Task = MALIGNANCY
    # Fields of one tumour are samples of it, so a patient gets their mean. Otherwise she gets the
    # highest score, since a cancer may show in one view and not in the next.
    tiled: bool = False
    level: Level = Level.IMAGE

    @property
    def names(self) -> list[str]:
        return list(self.scores)

    @property
    def truth(self) -> Truth:
        return self.cases[POSITIVE].to_numpy(bool)

    @property
    def has_both_classes(self) -> bool:
        return self.cases[POSITIVE].nunique() == 2

    def of(self, name: str) -> Floats:
        return self.scores[name].to_numpy(float)

    def between(self, names: Sequence[str]) -> "PairedScores":
        """On the cases that every one of them has scored."""
        chosen = replace(self, scores=self.scores[list(names)])
        return chosen.where(chosen.scores.notna().all(axis=1))

    def pairs(self) -> list["PairedScores"]:
        """The first against each other."""
        return [self.between([self.names[0], other]) for other in self.names[1:]]

    def where(self, kept: pd.Series | Truth) -> "PairedScores":
        kept = np.asarray(kept, bool)
        return replace(self, cases=self.cases[kept], scores=self.scores[kept])

    def aucs(self) -> dict[str, Estimate]:
        weights = patient_weights(self.cases.patient)
        return {
            name: Estimate.of(weighted_auc(self.truth, self.of(name), weights))
            for name in self.names
        }

    def metrics(self, threshold: float = THRESHOLD) -> dict[str, dict[str, Estimate]]:
        weights = patient_weights(self.cases.patient)
        return {
            name: estimates(self.truth, self.of(name), weights, threshold) for name in self.names
        }

    def levels(self) -> list[Level]:
        """Those at which some images fall together."""
        levels = [Level.IMAGE]
        if self.cases.patient.duplicated().any() and names_patients(self.cases):
            sided = "side" in self.cases and (self.cases.side != "").all()
            if sided and not self.tiled:
                levels += [Level.BREAST] * bool(self.cases.duplicated(["patient", "side"]).any())
            levels.append(Level.PATIENT)
        return levels

    def by(self, level: Level) -> "PairedScores":
        """One score for each breast or patient, which is positive if any of its images is."""
        if level is Level.IMAGE:
            return self
        keys = ["source", "patient", *["side"] * (level is Level.BREAST)]
        groups = self.cases.groupby(keys).ngroup().to_numpy()
        kept = dict.fromkeys(self.cases.columns.intersection([*keys, "fold"]), "first")
        cases = self.cases.groupby(groups).agg(kept | {POSITIVE: "max"})
        scores = self.scores.groupby(groups)
        pooled = scores.mean() if self.tiled else scores.max()
        return replace(self, cases=cases, scores=pooled, level=level)
