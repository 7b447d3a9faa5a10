"""Which of a classifier's tables are shown, in full and in brief."""

from breastfusion.evaluation import classifier_tables as figures
from breastfusion.evaluation.class_tables import class_table
from breastfusion.evaluation.explanation_tables import explanation_table
from breastfusion.evaluation.groups import Classifier, Group
from breastfusion.evaluation.paired_scores import Level
from breastfusion.evaluation.paper_tables import variant_table
from breastfusion.evaluation.predictions import members_of
from breastfusion.evaluation.radiologists import radiologist_table
from breastfusion.evaluation.studies import OTHER_SOURCE, study_names, study_table
from breastfusion.evaluation.tables import Headline, Table
from breastfusion.modalities.profile import profile_of

_POOLED = (Level.BREAST, Level.PATIENT)


def headlines(model: Classifier) -> list[Headline]:
    return [figures.headline_of(group, group.cohort.name) for group in _leading(model)]


def all_tables(model: Classifier, *, every_member: bool) -> list[Table]:
    groups = model.groups
    return [
        figures.auc_table(groups),
        figures.members_table(groups) if every_member else figures.ensemble_table(groups),
        figures.answers_table(groups),
        figures.normal_tissue_table(model.rows),
        *_calipers(model),
        *(figures.pooled_table(groups, level, model.card.modality) for level in _POOLED),
        figures.calibration_table(groups),
        radiologist_table(groups),
        figures.ablation_table(groups),
        figures.subgroup_table(groups),
        class_table(model),
        explanation_table(model.folder),
        *(study_table(model, name) for name in study_names(model.folder)),
        variant_table(model.card),
    ]


def brief_tables(model: Classifier) -> list[Table]:
    leading = _leading(model)
    members = [f"AUC, {member}" for member in members_of(model.rows)[1:]]
    tables = [figures.auc_table(model.groups)] + [
        figures.pooled_table(leading, level, model.card.modality).without(*members)
        for level in _POOLED
    ]
    if model.card.paper:
        return [*tables, variant_table(model.card)]
    return [
        *tables,
        *(study_table(model, name) for name in study_names(model.folder) if name == OTHER_SOURCE),
        figures.calibration_table(model.groups),
        figures.answers_table(model.groups),
        radiologist_table(leading),
        explanation_table(model.folder),
        figures.normal_tissue_table(model.rows),
        *_calipers(model),
    ]


def _leading(model: Classifier) -> list[Group]:
    """The first of each test set, which is the product as it works unaided."""
    return [
        next(group for group in model.groups if group.cohort is cohort)
        for cohort in dict.fromkeys(group.cohort for group in model.groups)
    ]


def _calipers(model: Classifier) -> list[Table]:
    has_calipers = profile_of(str(model.card.modality)).annotations is not None
    return [figures.caliper_table(model.groups)] if has_calipers else []
