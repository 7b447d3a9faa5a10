"""A model for one site: another's, with probabilities and thresholds fitted on her cohort."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from breastfusion import cards
from breastfusion.cohorts import tables
from breastfusion.cohorts.cohort import Cohort
from breastfusion.cohorts.validation import Validated, Validation
from breastfusion.datasets.case import Case
from breastfusion.datasets.pseudonyms import coded
from breastfusion.errors import InputError, ModelError
from breastfusion.evaluation.intervals import Difference, Estimate, patient_weights
from breastfusion.evaluation.predictions import (
    CROSS_VALIDATION,
    ENSEMBLE,
    NO_FINDING,
    POSITIVE,
    SUBGROUPS,
    names_patients,
    read_json,
)
from breastfusion.learning import recalibration
from breastfusion.learning.ensemble import at_site
from breastfusion.learning.recalibration import FOLDS, SiteCalibration, SiteScores
from breastfusion.reporting.benchmarks.tables import OUTLINE_NAMES, Row, Table
from breastfusion.training.staging import require_free, staging

SENSITIVITY = 0.95
# Patients of each class.
FEWEST = 5
AFTER = "Recalibrated"

# The figures in these are the other model's.
_NOT_COPIED = ("card.json", "*.csv", "components.json", "selectors.json", ".*")


@dataclass(frozen=True, eq=False)
class Recalibrated:
    """Raises `InputError` where the cohort is too small for any recalibration."""

    cohort: Cohort
    before: Validated
    sensitivity: float

    def __post_init__(self) -> None:
        if not self.before.model.judges_malignancy:
            raise ModelError(f"{self.before.name} does not judge malignancy. Choose another model.")
        scored = self.before.cases[self.before.cases.answer != NO_FINDING]
        cancers, others = (scored.patient[scored[POSITIVE] == s].nunique() for s in (True, False))
        if min(cancers, others) < FEWEST:
            left_out = self.before.excluded.left_out.value_counts()
            raise InputError(
                f"There are too few {'cancers' if cancers < FEWEST else 'benign cases'} to "
                f"recalibrate on. It takes at least {FEWEST} patients with cancer and {FEWEST} "
                f"without, and {self.before.name} has scored {cancers} and {others}."
                + "".join(f" Left out, {why}: {count:,}." for why, count in left_out.items())
            )

    @cached_property
    def scores(self) -> SiteScores:
        cases = self.before.cases
        parts = [tiles or [own] for tiles, own in zip(cases.tiles, cases[ENSEMBLE], strict=True)]
        flags = cases[POSITIVE].to_numpy(bool), cases.tentative.to_numpy(bool)
        return SiteScores.of(parts, flags[0], cases.patient.factorize()[0], flags[1])

    @property
    def cases(self) -> list[Case]:
        """Those that it is fitted on, each under its patient."""
        return [self.cohort.audit.joined[self.cohort.cases[row]] for row in self.before.cases.index]

    @property
    def aim(self) -> float | None:
        """None where there are too few cancers to set a threshold for her sensitivity."""
        enough = self.scores.cancers >= recalibration.cancers_to_set(self.sensitivity)
        return self.sensitivity if enough else None

    @cached_property
    def fitted(self) -> SiteCalibration:
        return recalibration.recalibrated(self.scores, self.aim, self.before.model.thresholds)

    @cached_property
    def after(self) -> Validated:
        """By cross-validation."""
        probabilities, answers = recalibration.cross_validated(
            self.scores, self.aim, self.before.model.thresholds
        )
        return self.before.with_scores(
            AFTER, probabilities, (str(a or NO_FINDING) for a in answers)
        )

    @cached_property
    def validation(self) -> Validation:
        before = self.before.with_scores(
            "As it is", self.before.cases[ENSEMBLE], self.before.cases.answer
        )
        return Validation(self.cohort, [self.after, before])

    @cached_property
    def brier_change(self) -> Estimate:
        truth, weights = self.scores.malignant, patient_weights(self.before.cases.patient)
        after, before = (
            (each.scores.of(ENSEMBLE) - truth) ** 2 for each in (self.after, self.before)
        )
        return Difference.of(weights @ (after - before) / weights.sum(axis=1))

    def limits(self) -> Iterator[str]:
        """Of the sensitivity. They go on the model's card too."""
        cancers, wanted = self.scores.cancers, f"{100 * self.sensitivity:g}%"
        needed = recalibration.cancers_to_set(self.sensitivity)
        to_show = recalibration.cancers_to_show(self.sensitivity)
        reached = tables.rates(self.after.cases)["Sensitivity"]
        if self.aim is None:
            yield (
                f"Too few cancers to set a threshold for a sensitivity of {wanted}: that takes "
                f"{needed} patients with cancer, and the cohort has {cancers}. The probabilities "
                "are recalibrated, and the model gives lower suspicion no more often than "
                f"{self.before.name}."
            )
        elif cancers < to_show:
            yield (
                f"Too few cancers to be sure of a sensitivity of {wanted}: with {cancers} patients "
                f"it may be as low as {reached.low:.0%}. Confirming it takes at least {to_show} "
                "patients with cancer."
            )
        cases = self.before.cases
        unfound = (cases.answer[cases[POSITIVE]] == NO_FINDING).mean()
        if unfound > 1 - self.sensitivity:
            yield (
                f"No threshold reaches a sensitivity of {wanted}, since nothing was found in "
                f"{unfound:.0%} of the images with a cancer."
            )

    def verdict(self) -> str:
        change = self.brier_change
        if change.high < 0:
            effect = "made the probabilities better"
        elif change.low > 0:
            effect = "made the probabilities worse, so keep the model as it is"
        else:
            effect = "made no clear difference to the probabilities"
        return f"In cross-validation, recalibrating {effect}. The Brier score changed by {change}."

    def table(self) -> Table:
        thresholds = self.fitted.thresholds, self.before.model.thresholds
        rows: list[Row] = []
        for model, own, answers, line in zip(
            self.validation.models,
            thresholds,
            tables.threshold_table(self.validation).rows,
            tables.calibration_table(self.validation).rows,
            strict=True,
        ):
            row: Row = {"Model": model.name}
            row |= {"Lower under": f"{own.lower:.1%}", "Higher from": f"{own.higher:.1%}"}
            row |= {
                name: answers[name] for name in ("Cancers missed", "Sensitivity", "Specificity")
            }
            row["Brier"] = model.scores.metrics()[ENSEMBLE]["Brier"]
            rows.append(row | {name: line[name] for name in ("Slope", "Intercept")})
        note = (
            f"The recalibrated model's figures are from {FOLDS}-fold cross-validation by patient, "
            "and its thresholds from all cases. Ideally the slope is 1 and the intercept 0."
        )
        return Table("Before and after", rows[::-1], note)

    def write(self, out: Path) -> None:
        base, cases = self.before.model, self.after.cases
        source = Path(base.folder)
        if not source.is_dir() or cards.folder_digest(source) != base.digest:
            raise ModelError(f"{base.name} has changed since it scored the cohort. Run it again.")
        check_destination(out)
        cards.check_weights(source)
        codes = [coded(case) for case in self.cases]
        fingerprints = {
            f"{code.source}/{code.name}": self.cohort.audit.fingerprints[self.cohort.cases[row]]
            for code, row in zip(codes, cases.index, strict=True)
        }
        files = {
            cards.ENSEMBLE_FILE: at_site(read_json(source, cards.ENSEMBLE_FILE), *self.fitted),
            cards.FINGERPRINTS: fingerprints | read_json(source, cards.FINGERPRINTS),
        }
        with staging(out.resolve(), base.card.recipe, base.card.modality) as folder:
            skipped = {path for pattern in _NOT_COPIED for path in source.glob(pattern)}
            for path in filter(Path.is_file, set(source.iterdir()) - skipped):
                shutil.copyfile(path, folder / path.name)
            for name, content in files.items():
                (folder / name).write_text(json.dumps(content, default=asdict))
            self._predictions(codes).to_csv(
                folder / cards.PREDICTIONS, index=False, float_format="%.5f"
            )
            cards.write_card(folder, self._card(folder.name))
        cards.remember_model(out)

    def _predictions(self, codes: list[Case]) -> pd.DataFrame:
        card, cases = self.before.model.card, self.after.cases
        rows = []
        for code, fold, case in zip(
            codes, recalibration.folds_of(self.scores), cases.itertuples(), strict=True
        ):
            score = getattr(case, ENSEMBLE)
            rows.append(
                {"source": code.source, "case": code.name, "patient": code.patient}
                | {"split": CROSS_VALIDATION, "fold": fold, "label": case.label}
                | {name: getattr(code, name) for name in (*SUBGROUPS, "side", "birads")}
                | {"truth": code.subtype if code.subtype in card.classes else case.label}
                | {
                    "outline": case.outline,
                    "annotated": case.annotated,
                    "tentative": case.tentative,
                }
                | {ENSEMBLE: score, "answer": case.answer}
                | {f"p:{name}": p for name, p in _shared_out(card, case.classes, score).items()}
            )
        return pd.DataFrame(rows)

    def _card(self, name: str) -> cards.Card:
        base, cases = self.before.model, self.after.cases
        outlines = cases.outline[cases.answer != NO_FINDING].unique()
        kinds = " or ".join(OUTLINE_NAMES[each] for each in sorted(outlines))
        unit = "patient" if names_patients(cases) else "image, since the data has no patient ids"
        # Those of an earlier recalibration, or of the training data's mix, no longer hold.
        outdated = ("Too few cancers", "No threshold reaches", "Its probabilities hold for")
        return replace(
            base.card,
            name=name,
            split=f"It is {base.name}, recalibrated. Its figures are from {FOLDS}-fold "
            f"cross-validation of the recalibration, by {unit}. {tables.SAME_RANKING}",
            known_failures=[
                "Its probabilities hold for the site and the mix of cases that it was recalibrated "
                f"on, each scored on the {kinds}.",
                *self.limits(),
                *(each for each in base.card.known_failures if not each.startswith(outdated)),
            ],
            prevalence=round(float(cases[POSITIVE][cases.answer != NO_FINDING].mean()), 4),
            paper=None,
            variants=[],
            recalibration=cards.Recalibration(
                base.name,
                base.digest,
                len(cases),
                cases.patient.nunique(),
                int(cases[POSITIVE].sum()),
                self.aim,
            ),
        )


def check_destination(out: Path) -> None:
    """Only an earlier recalibration may be replaced."""
    if (out / cards.CARD).exists() and not cards.read_card(out).recalibration:
        raise InputError(f"{out} holds a model that would be lost. Choose a new or empty folder.")
    require_free(out)


def _shared_out(card: cards.Card, shares: dict[str, float], score: float) -> dict[str, float]:
    """Each side's classes keep their shares of it."""
    own = np.array([shares.get(name, 0) + 1e-12 for name in card.classes])
    positive = np.isin(card.classes, card.positive)
    own *= np.where(positive, score / own[positive].sum(), (1 - score) / own[~positive].sum())
    return dict(zip(card.classes, own.tolist(), strict=True))
