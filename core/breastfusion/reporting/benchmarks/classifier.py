"""What is reported of a classifier, for each test set and each kind of outline."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from breastfusion.cards import ENSEMBLE_FILE, EXPLANATIONS
from breastfusion.datasets.case import LEFT_OUT
from breastfusion.datasets.public.catalogue import about
from breastfusion.evaluation.classifier import (
    LEARNING_CURVE,
    OTHER_SOURCE,
    READERS,
    SELECTORS,
    Classifier,
    Group,
    call_rates,
    class_calls,
    class_rows,
    over_all_classes,
    read_study,
    study_names,
)
from breastfusion.evaluation.intervals import Estimate, mean_estimate
from breastfusion.evaluation.metrics import THRESHOLD, slope_and_intercept
from breastfusion.evaluation.paired_scores import Level, PairedScores
from breastfusion.evaluation.paired_tests import paired_tests
from breastfusion.evaluation.predictions import (
    CROSS_VALIDATION,
    ENSEMBLE,
    NO_FINDING,
    SUBGROUPS,
    cohorts,
    judges_malignancy,
    read_json,
    reading,
    score_columns,
)
from breastfusion.evaluation.track_record import answer_counts
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion
from breastfusion.modalities.profile import profile_of
from breastfusion.reporting.benchmarks import physicians, unseen
from breastfusion.reporting.benchmarks.paired import (
    PAIRED,
    PAIRED_HEADINGS,
    paired_table,
    pooling_in_words,
    sizes,
)
from breastfusion.reporting.benchmarks.papers import variant_table
from breastfusion.reporting.benchmarks.slides import mosaic_table
from breastfusion.reporting.benchmarks.tables import (
    OUTLINE_NAMES,
    Amount,
    Headline,
    Row,
    Table,
    capitalised,
)
from breastfusion.words import listed

GroupRows = Callable[[Group], Iterable[Row]]
GroupTable = Callable[[Sequence[Group]], Table]

_POOLED = (Level.BREAST, Level.PATIENT)
_CALLED = f"An image is called positive from a probability of {THRESHOLD}."
_NOTHING_FOUND = "An image in which nothing was found scores 0, so a cancer in it counts as missed."
_HEAT_MAPS = (
    "On a random sample of held-out cases of {sources}, with the automatic outline. An image with "
    "no finding or an empty map counts as a miss. The crop is already centred on the finding, so "
    "its centre is the harder baseline, and the model weighs the outline and its rim most, which "
    "draws the peak there. Deleting paints a fifth of the crop in its mean colour, and the fall is "
    "in {explained}. Likeness is Spearman's correlation between the map and the one from a "
    "backbone with shuffled weights, and should be near 0."
)
_OF_ONE_MEMBER = "the deep member's probability: these checks are of that member's own map"
_HITS = {
    "Peak of the map in the lesion": "peak",
    "Centre of the image in the lesion": "centre of image",
    "Centre of the crop in the lesion": "centre of crop",
}
# The title of each study, what its variants are, and what to know of it.
_STUDIES = {
    LEARNING_CURVE: (
        "Learning curve",
        "Training patients",
        "Each image is scored on its first labelled finding, by the members' uncalibrated mean, so "
        "the last point is not the model's headline figure.",
    ),
    SELECTORS: (
        "Feature selectors",
        "Selector",
        "Stability is the mean overlap (Jaccard) of the features that two folds chose. The best of "
        "many rows owes some of its lead to chance.",
    ),
    "components": ("Principal components and classifiers", "Variant", ""),
    OTHER_SOURCE: (
        "Trained on one source, tested on another",
        "Variant",
        "Only the classifier is trained again. The segmenter behind automatic outlines may have "
        "learned from other patients of the tested source.",
    ),
}
_ANSWERS = {Suspicion.UNCERTAIN.value: "intermediate"}
_STUDY_METRICS = ("AUC", "Accuracy", "Sensitivity", "Specificity", "Precision", "F1")


def headlines(model: Classifier) -> list[Headline]:
    groups = [group for group in model.leading if group.members.has_both_classes]
    if unseen_mean := unseen.headlines(model):
        groups = [group for group in groups if group.cohort.split != CROSS_VALIDATION]
    return unseen_mean + [headline(group, group.cohort.name) for group in groups]


def all_tables(model: Classifier, *, every_member: bool) -> list[Table]:
    groups = model.groups
    return [
        auc_table(model),
        unseen.unseen_table(model),
        physicians.physicians_table(model),
        members_table(groups) if every_member else ensemble_table(groups),
        answers_table(groups),
        normal_tissue_table(model.rows),
        *_calipers(model),
        *(pooled_table(groups, level) for level in _POOLED),
        calibration_table(groups),
        radiologist_table(groups),
        ablation_table(groups),
        subgroup_table(groups),
        accuracy_table(model),
        class_table(model),
        mosaic_table(model.folder),
        explanation_table(model.folder),
        *(study_table(model, name) for name in study_names(model.folder)),
        variant_table(model),
    ]


def brief_tables(model: Classifier) -> list[Table]:
    leading = model.leading
    members = [f"AUC, {member}" for member in score_columns(model.rows)[1:]]
    tables = [auc_table(model)] + [
        pooled_table(leading, level).without(*members) for level in _POOLED
    ]
    if model.card.paper:
        return [*tables, variant_table(model)]
    # Cross-validation within a source says less than leaving it out.
    left_out = [group for group in model.groups if group.cohort.split == LEFT_OUT]
    groups = left_out or model.groups
    return [
        unseen.unseen_table(model),
        physicians.physicians_table(model),
        *tables,
        calibration_table(groups),
        answers_table(groups),
        radiologist_table([group for group in leading if group in groups]),
        accuracy_table(model),
        mosaic_table(model.folder),
        explanation_table(model.folder),
        normal_tissue_table(model.rows),
        *_calipers(model),
    ]


def by_group(
    title: str, note: str = "", headings: Mapping[str, str] | None = None
) -> Callable[[GroupRows], GroupTable]:
    """From a function that gives one group's rows, to one that gives several groups' table."""

    def table(rows: GroupRows, groups: Sequence[Group]) -> Table:
        named = [_names(group) | row for group in groups for row in rows(group)]
        return Table(title, named, note, headings or {})

    return lambda rows: partial(table, rows)


def headline(group: Group, basis: str) -> Headline:
    return Headline(f"AUC, {OUTLINE_NAMES[group.outline]}", basis, group.ensemble.aucs()[ENSEMBLE])


def caveats(groups: Sequence[Group]) -> str:
    unfound = any((group.cases.answer == NO_FINDING).any() for group in groups)
    own = (about(group.cohort.source).caveats.get(group.outline) for group in groups)
    return " ".join(filter(None, dict.fromkeys([_NOTHING_FOUND * unfound, *own])))


def auc_table(model: Classifier) -> Table:
    rows = []
    for group in model.groups:
        aucs = {capitalised(member): auc for member, auc in group.members.aucs().items()}
        rows.append(_names(group) | sizes(group.members) | aucs)
    return Table("AUC", rows, f"{model.task.name.capitalize()}. {caveats(model.groups)}".strip())


def member_rows(group: Group, threshold: float = THRESHOLD) -> list[Row]:
    metrics = group.members.metrics(threshold)
    return [{"Member": capitalised(member), **metrics[member]} for member in metrics]


members_table = by_group(f"Every member at {THRESHOLD}", _CALLED)(member_rows)


@by_group(f"The ensemble at {THRESHOLD}", _CALLED)
def ensemble_table(group: Group) -> Iterator[Row]:
    yield {name: each for name, each in group.ensemble.metrics()[ENSEMBLE].items() if name != "AUC"}


@by_group("The ensemble against each member", PAIRED, PAIRED_HEADINGS)
def ablation_table(group: Group) -> list[Row]:
    return paired_table(group.members.pairs(), "Member").rows


@by_group(
    "Answers",
    "Cancers among the lesions that got each answer, at thresholds fixed without the case.",
)
def answers_table(group: Group) -> Iterator[Row]:
    if judges_malignancy(group.cases):
        yield {
            _ANSWERS.get(answer, answer).capitalize(): f"{cancers} of {total}" if total else "none"
            for answer, (cancers, total) in answer_counts(group.cases).items()
        }


@by_group(
    "Calibration",
    "Of the images that were scored. Ideally the slope is 1 and the intercept 0, and a fault is "
    "named where Wald's test rejects that at p < 0.05. The tests and these intervals are from "
    "logistic regressions with standard errors clustered by patient.",
    {"Reading": "Probabilities, by Wald's test"},
)
def calibration_table(group: Group) -> Iterator[Row]:
    scored = group.ensemble.where(group.cases.answer != NO_FINDING)
    slope, intercept = slope_and_intercept(scored.truth, scored.of(ENSEMBLE), scored.cases.patient)
    faults = {
        "overconfident": slope.high < 1,
        "underconfident": slope.low > 1,
        "too high": intercept.high < 0,
        "too low": intercept.low > 0,
    }
    found = ", ".join(fault for fault, shown in faults.items() if shown)
    verdict = found or ("–" if pd.isna(slope.low) else "no fault shown")
    yield {"Images": len(scored.cases), "Slope": slope, "Intercept": intercept, "Reading": verdict}


@by_group("With and without calipers", "The ensemble's AUC.")
def caliper_table(group: Group) -> Iterator[Row]:
    for name, annotated in {"without": False, "with": True}.items():
        part = group.ensemble.where(group.cases.annotated == annotated)
        if len(part.cases):
            yield {"Calipers or text": name, **sizes(part), "AUC": part.aucs()[ENSEMBLE]}


@by_group("Subgroups", f"{_CALLED} Subgroups are many and small, so some will differ by chance.")
def subgroup_table(group: Group) -> Iterator[Row]:
    for column in group.cases.columns.intersection(SUBGROUPS):
        values = group.cases[column]
        # Shorter names first where they are numbers, so that 40× comes before 100×.
        for name in sorted(set(values) - {""}, key=lambda n: (len(n) * n[0].isdigit(), n)):
            part = group.ensemble.where(values == name)
            metrics = _chosen(part, "AUC", "Sensitivity", "Specificity")
            yield {"Divided by": column, "Subgroup": name, **sizes(part), **metrics}


@by_group(
    "Beside the radiologists",
    "On the images with BI-RADS 1 to 5. The radiologists' call is BI-RADS 4 or 5, and the model's "
    "is intermediate or higher suspicion. The difference is the model's AUC less theirs, and "
    f"DeLong's test clusters images by patient. {physicians.RADIOLOGISTS_CAVEAT}",
    {"Difference": "AUC difference", "p": "DeLong p"},
)
def radiologist_table(group: Group) -> Iterator[Row]:
    if not (both := group.against_readers()):
        return
    truth, aucs, (tests,) = both.truth, both.aucs(), paired_tests([both])
    row: Row = {
        "Images": len(truth),
        "AUC, model": aucs[ENSEMBLE],
        f"AUC, {READERS}": aucs[READERS],
        "Difference": tests["AUC difference"],
        "p": tests["DeLong p"],
    }
    calls = {
        "model": both.cases.answer.isin([Suspicion.UNCERTAIN, Suspicion.HIGHER]),
        READERS: physicians.suspicious_to_radiologists(both),
    }
    rates = {who: call_rates(both, called) for who, called in calls.items()}
    for rate in "Sensitivity", "Specificity":
        row |= {f"{rate}, {who}": own[rate] for who, own in rates.items()}
    yield row


def pooled_table(groups: Sequence[Group], level: Level) -> Table:
    rows = []
    for group in groups:
        if level in group.members.levels():
            pooled = group.by(level)
            metrics = pooled.metrics()
            row = sizes(pooled) | {f"AUC, {name}": each["AUC"] for name, each in metrics.items()}
            rows.append(_names(group) | row | {"Accuracy": metrics[ENSEMBLE]["Accuracy"]})
    pooling = pooling_in_words(level, tiled=any(group.members.tiled for group in groups))
    if any(group.scores_breasts for group in groups):
        pooling += " The ensemble first gives the two views of a breast one score."
    return Table(f"By {level}", rows, f"{pooling} Accuracy is the ensemble's, at {THRESHOLD}.")


def accuracy_table(model: Classifier) -> Table:
    """Where a test set has every class."""
    rows: list[Row] = []
    for group in model.groups if len(model.card.classes) > 2 else ():
        if (own := class_rows(group.rows, model.card)).truth.nunique() == len(model.card.classes):
            accuracy = over_all_classes(own, model.card)["accuracy"]
            rows.append({**_names(group), "Images": len(own), "Accuracy": accuracy})
    note = f"An image is called as the most probable of {', '.join(model.card.classes)}."
    return Table("Accuracy over all classes", rows, note)


def class_table(model: Classifier, groups: Sequence[Group] = ()) -> Table:
    """Of these groups, or else of all."""
    table = []
    for group in (groups or model.groups) if len(model.card.classes) > 2 else ():
        rows = class_rows(group.rows, model.card)
        calls, aucs = class_calls(rows, model.card)
        for name in model.card.classes:
            own, called = rows.truth == name, calls == name
            row: Row = {
                "Class": name,
                "Images": int(own.sum()),
                "AUC": Estimate.of(aucs[name]),
                "Sensitivity": mean_estimate(called[own], rows.patient[own], share=True),
                "Precision": mean_estimate(own[called], rows.patient[called], share=True),
            }
            row |= {f"Called {each}": int((calls[own] == each).sum()) for each in aucs}
            table.append(_names(group) | row)
    note = "Each class against all the others. An image is called as its most probable class."
    return Table("Each class", table, note)


def normal_tissue_table(rows: pd.DataFrame) -> Table:
    kinds = {
        "false marks": [RoiSource.FALSE_MARK],
        "normal images": [RoiSource.AUTOMATIC, RoiSource.WHOLE],
    }
    table = []
    for cohort in cohorts(rows[rows.label == "normal"]) if judges_malignancy(rows) else ():
        for name, outlines in kinds.items():
            if len(own := cohort.rows[cohort.rows.outline.isin(outlines)]):
                higher = own.answer == Suspicion.HIGHER
                row: Row = {"Test set": cohort.name, "Scored": name}
                row["Called higher"] = f"{higher.sum()} of {len(own)}"
                table.append(row | {"Share": mean_estimate(higher, own.patient, share=True)})
    note = (
        "A false mark is an automatic finding on no known lesion. "
        "A normal image is scored from its most suspicious mark."
    )
    return Table("False marks and normal images", table, note)


def explanation_table(folder: Path) -> Table:
    """Empty for a model whose maps were not checked."""
    with reading(folder, EXPLANATIONS) as path:
        if not path.exists():
            return Table("Heat maps, checked", [])
        cases = pd.read_csv(path, dtype={"patient": str})
        patients = cases.source + "/" + cases.patient
    checks = {name: cases[column] for name, column in _HITS.items() if column in cases}
    if "before" in cases:
        checks |= {
            "Fall with the hottest part deleted": cases.before - cases["hottest deleted"],
            "Fall with another part deleted": cases.before - cases["other part deleted"],
            "Likeness after randomising the weights": cases.likeness,
        }
    rows: list[Row] = []
    for name, values in checks.items():
        known = values.notna()
        estimate = mean_estimate(values[known].astype(float), patients[known], share=name in _HITS)
        rows.append({"Check": name, "Images": int(known.sum()), "Result": estimate})
    # A folder with no stored votes was checked when the map explained one member.
    of_verdict = "votes" in read_json(folder, ENSEMBLE_FILE)
    explained = "the probability that is shown" if of_verdict else _OF_ONE_MEMBER
    sources = listed(sorted(cases.source.unique(), key=str.casefold))
    return Table(
        "Heat maps, checked", rows, _HEAT_MAPS.format(sources=sources, explained=explained)
    )


def study_words(name: str) -> tuple[str, str, str]:
    return _STUDIES.get(name, (name.replace("-", " ").capitalize(), "Variant", ""))


def study_table(model: Classifier, name: str) -> Table:
    title, kind, note = study_words(name)
    features = read_json(model.folder, "selectors.json") if name == SELECTORS else {}
    rows = []
    for test_set, paired in read_study(model, name).items():
        for variant in paired.names:
            own = paired.between([variant])
            row: Row = {"Test set": test_set, kind: variant, **sizes(own)}
            row |= _subsets(features.get(variant, [])) if features else {}
            rows.append(row | _chosen(own, *_STUDY_METRICS))
    return Table(title, rows, note)


def _subsets(folds: list[list[str]]) -> Row:
    subsets = [set(names) for names in folds]
    overlaps = [len(a & b) / len(a | b) for a, b in combinations(subsets, 2) if a | b]
    sizes = [len(subset) for subset in subsets]
    return {
        "Features": Amount(float(np.mean(sizes or np.nan))),
        "Stability": Estimate(float(np.mean(overlaps or np.nan))),
    }


def _calipers(model: Classifier) -> list[Table]:
    has_calipers = profile_of(str(model.card.modality)).annotations is not None
    return [caliper_table(model.groups)] if has_calipers else []


def _names(group: Group) -> Row:
    return {"Test set": group.cohort.name, "Outline": group.outline.value}


def _chosen(single: PairedScores, *names: str) -> Row:
    (metrics,) = single.metrics().values()
    return {name: metrics[name] for name in names}
