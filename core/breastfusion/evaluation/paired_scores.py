"""Several scores for each of the same cases: a model's members, or several models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from breastfusion.datasets.public import busi
from breastfusion.evaluation.classification import THRESHOLD, Truth, estimates, weighted_auc
from breastfusion.evaluation.intervals import Estimate, Floats, patient_weights
from breastfusion.evaluation.predictions import count_patients, names_patients, patients_or_none
from breastfusion.evaluation.tables import Row
from breastfusion.evaluation.task import MALIGNANCY, POSITIVE, Task
from breastfusion.modalities.profile import profile_of


class Level(StrEnum):
    IMAGE = "image"
    BREAST = "breast"
    PATIENT = "patient"


@dataclass(frozen=True, eq=False)
class PairedScores:
    # Of one source. It has at least the columns `source`, `patient` and POSITIVE.
    cases: pd.DataFrame
    # A column for each contestant, and a row for each case. Others are set against the first.
    scores: pd.DataFrame
    task: Task = MALIGNANCY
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

    @property
    def sizes(self) -> Row:
        return {
            f"{self.level.capitalize()}s": len(self.cases),
            "Patients": patients_or_none(self.cases),
            self.task.positive.capitalize(): int(self.truth.sum()),
        }

    @property
    def size(self) -> str:
        counted = (
            f"{_counted(len(self.cases), self.level)} ({self.truth.sum():,} {self.task.positive})"
        )
        if self.level is Level.PATIENT:
            return counted
        if not names_patients(self.cases):
            return f"{counted}, no patient ids"
        # BUSI has no patient ids.
        unit = "duplicate group" if (self.cases.source == busi.SOURCE).any() else "patient"
        return f"{counted}, {_counted(count_patients(self.cases), unit)}"

    def of(self, name: str) -> Floats:
        return self.scores[name].to_numpy(float)

    def between(self, names: Sequence[str]) -> "PairedScores":
        """On the cases that every one of them has scored."""
        chosen = replace(self, scores=self.scores[list(names)])
        return chosen.where(chosen.scores.notna().all(axis=1))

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
            name: estimates(self.truth, self.of(name), weights, threshold=threshold)
            for name in self.names
        }

    def levels(self, modality: str | None) -> list[Level]:
        """Those at which some images fall together."""
        levels = [Level.IMAGE]
        if self.cases.patient.duplicated().any() and names_patients(self.cases):
            sided = "side" in self.cases and (self.cases.side != "").all()
            if sided and not _are_fields(modality):
                levels += [Level.BREAST] * bool(self.cases.duplicated(["patient", "side"]).any())
            levels.append(Level.PATIENT)
        return levels

    def by(self, level: Level, modality: str | None) -> "PairedScores":
        """One score for each breast or patient, as `pooling_of` says."""
        if level is Level.IMAGE:
            return self
        keys = ["source", "patient", *["side"] * (level is Level.BREAST)]
        groups = self.cases.groupby(keys).ngroup().to_numpy()
        kept = dict.fromkeys(self.cases.columns.intersection([*keys, "fold"]), "first")
        cases = self.cases.groupby(groups).agg(kept | {POSITIVE: "max"})
        scores = self.scores.groupby(groups)
        pooled = scores.mean() if _are_fields(modality) else scores.max()
        return PairedScores(cases, pooled, self.task, level)


def _are_fields(modality: str | None) -> bool:
    """Fields of one tumour are samples of it. A cancer may show in one view and not in the next."""
    return modality is not None and profile_of(modality).tiled


def pooling_of(level: Level, modality: str | None) -> str:
    pooled = "mean" if _are_fields(modality) else "highest"
    return (
        f"A {level} has the {pooled} of the images' scores, and counts as positive if any image is."
    )


def _counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
