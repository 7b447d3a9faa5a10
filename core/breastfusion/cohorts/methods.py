"""A paper's methods, of one validation: each sentence is there only if that was done."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from breastfusion.cohorts.subgroups import numbers_in
from breastfusion.cohorts.tables import SAME_RANKING
from breastfusion.cohorts.validation import OTHER_KIND, Validated, Validation
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.evaluation.intervals import RESAMPLES
from breastfusion.evaluation.predictions import NO_FINDING, count_patients, names_patients
from breastfusion.learning.recalibration import FOLDS
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.profile import profile_of
from breastfusion.words import listed

TO_ADD = (
    "To add yourself: how the cases were chosen, what the labels rest on, who drew any outlines, "
    "and the ethics approval."
)
_GIVEN = {
    RoiSource.AUTOMATIC: "with no outline given",
    RoiSource.WHOLE: "as a whole",
    RoiSource.SUPPLIED: "within the outline that came with it",
    RoiSource.CROP: "as a ready-made crop of its lesion",
}
# By the name of the table that shows it.
_ANALYSES = {
    "discrimination": "Discrimination was measured as the area under the ROC curve (AUC) and "
    "average precision, and overall accuracy as the Brier score.",
    "thresholds": "Sensitivity and specificity were taken at each model's own thresholds, which "
    "were fixed without the case. Lower suspicion, or no finding, counted as negative.",
    "by-patient": "For figures by patient, a patient had her images' highest score or, in "
    "histology, their mean.",
    "calibration": "The calibration slope and intercept were fitted by logistic regression on the "
    "logit of the probability, with standard errors clustered by patient.",
    "net-benefit": "Net benefit was computed by decision curve analysis.",
    "paired-tests": "Models were compared on the images that both had scored: AUCs by DeLong's "
    "test, in Obuchowski's form for clustered data, and accuracy by McNemar's, each with Holm's "
    "adjustment.",
    "radiologists": "The AUC of the recorded BI-RADS category was compared with each model's by "
    "DeLong's test.",
}


def methods(validation: Validation, tables: Collection[str]) -> str:
    """`tables` names those that were made."""
    included = validation.cohort.included.index
    sentences = [
        *_cases(validation),
        *(sentence for model in validation.models for sentence in _model(model, included)),
        *_statistics(validation, tables),
    ]
    return " ".join(sentences)


def _cases(validation: Validation) -> Iterator[str]:
    table, cases = validation.cohort.table, validation.cases
    kinds = [profile_of(each).title.lower() for each in cases.modality.unique() if each]
    labels = [f"{count:,} {label}" for label, count in cases.label.value_counts().items()]
    whose = f" They came from {count_patients(cases):,} patients." * names_patients(cases)
    held = f" ({listed(kinds)}; {listed(labels)})" * bool(kinds)
    yield f"Of {len(table):,} listed images, {len(cases):,} were analysed{held}.{whose}"
    if len(cases) and not whose:
        yield "Patients were not identified, so each image was treated as one."
    corrections = validation.cohort.listed.corrections.cases.values()
    if changed := sum(each.label is not None or each.patient is not None for each in corrections):
        yield f"The label or the patient of {changed:,} of them was entered or corrected by hand."
    yield (
        "Repeated pictures and the models' training images were sought by a perceptual hash, which "
        "does not find crops."
    )
    if reasons := _reasons(table.left_out[table.left_out != ""].tolist()):
        yield f"Images were left out as follows: {reasons}."


def _model(model: Validated, included: pd.Index) -> Iterator[str]:
    stored, card, cases = model.model, model.model.card, model.cases
    data = [
        f"{source.name} ({source.credit})"
        if source.name in public_sets()
        else "the authors' images"
        for source in card.sources
    ]
    yield (
        f'The model "{model.name}" (BreastFusion {stored.release}, recipe {card.recipe}, digest '
        f"{stored.digest[:12]}) had been trained on {listed(list(dict.fromkeys(data)))}."
    )
    if site := card.recalibration:
        aim = f", with its lower threshold set for a sensitivity of {site.sensitivity or 0:.0%}"
        yield (
            f'It is "{site.base}" after penalised logistic recalibration on {site.images:,} local '
            f"images ({site.malignant:,} malignant){aim * bool(site.sensitivity)}."
        )
    if stored.judges_malignancy:
        lower, higher = stored.thresholds.lower, stored.thresholds.higher
        yield f"Its thresholds were {lower:.1%} for lower and {higher:.1%} for higher suspicion."
    outlines = cases.outline[cases.answer != NO_FINDING].value_counts()
    if len(outlines):
        ways = [f"{_GIVEN[kind]} ({count:,})" for kind, count in outlines.items()]
        yield f"It scored each image {listed(ways, 'or')}."
    if nothing := (cases.answer == NO_FINDING).sum():
        yield f"Images in which it found nothing ({nothing:,}) scored 0."
    if held_out := cases.held_out.sum():
        how = f"{FOLDS}-fold cross-validation of the recalibration" if site else "cross-validation"
        yield f"For the {held_out:,} images that it had learned from, scores were from {how}."
        yield from [SAME_RANKING] * bool(site)
    if forced := cases.forced.sum():
        yield f"Images that it would have refused as unfamiliar ({forced:,}) were scored anyway."
    own = model.excluded.left_out[model.excluded.index.intersection(included)]
    if reasons := _reasons([reason for reason in own if reason != OTHER_KIND]):
        yield f"For this model, further images were left out: {reasons}."


def _statistics(validation: Validation, tables: Collection[str]) -> Iterator[str]:
    yield from (sentence for name, sentence in _ANALYSES.items() if name in tables)
    if any(model.cases.dice.notna().any() for model in validation.tested):
        yield "Automatic outlines were compared with the supplied masks by the Dice coefficient."
    if "subgroups" in tables:
        columns = validation.cohort.columns
        names = [
            name + " (in thirds)" * (numbers_in(columns[name]) is not None)
            for name in validation.cohort.subgroups
        ]
        yield f"Subgroups were formed by {listed(names)}, with no adjustment for their number."
    if validation.tested:
        unit = "patients" if names_patients(validation.cases) else "images"
        yield (
            f"Other 95% intervals are percentiles of {RESAMPLES:,} bootstrap resamples of {unit}. "
            "That of a rate was widened to the exact (Clopper–Pearson) one where it was narrower."
        )


def _reasons(reasons: Sequence[str]) -> str:
    return "; ".join(f"{reason}, {reasons.count(reason):,}" for reason in dict.fromkeys(reasons))
