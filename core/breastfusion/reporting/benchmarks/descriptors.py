"""What is reported of proposed descriptors: their agreement with radiologists."""

from collections.abc import Iterator

import pandas as pd

from breastfusion.cards import Card
from breastfusion.evaluation import descriptors as figures
from breastfusion.evaluation.predictions import EvaluationSet
from breastfusion.modalities.profile import profile_of
from breastfusion.reporting.benchmarks.tables import Headline, Row, Table, capitalised

_HEADLINE_TERMS = ("irregular", "circumscribed", "spiculated")


def headlines(card: Card, rows: pd.DataFrame) -> list[Headline]:
    steps = profile_of(str(card.modality)).lexicon.image
    return [
        Headline(
            f"Kappa, {name}", cohort.name, figures.kappa(cohort.rows, steps[name], weighted=True)
        )
        for name, cohort in _cohorts(rows)
        if name in steps
    ] + [
        Headline(f"AUC, {term}", cohort.name, figures.term_auc(cohort.rows, term))
        for name, cohort in _cohorts(rows)
        for term in card.settings[name]["terms"]
        if term in _HEADLINE_TERMS
    ]


def tables(card: Card, rows: pd.DataFrame) -> list[Table]:
    lexicon = profile_of(str(card.modality)).lexicon
    by_term: list[Row] = []
    by_descriptor: list[Row] = []
    for name, cohort in _cohorts(rows):
        own, head = cohort.rows, card.settings[name]
        about: Row = {"Descriptor": capitalised(name), "Cases": cohort.name}
        words = {**lexicon.finding, **lexicon.image}[name]
        kappa = figures.kappa(own, words, weighted=name in lexicon.image)
        by_descriptor.append(about | {"Images": len(own), "Kappa": kappa})
        by_term += [
            about
            | {"Term": term, "Images with it": int(figures.has_term(own, term).sum())}
            | {"AUC": figures.term_auc(own, term)}
            | {"Radiologist agreed": "{} of {}".format(*figures.agreed(own, term))}
            | {"Proposed": "Yes" if term in head["agreement"] else "No"}
            for term in head["terms"]
        ]
    rule = (
        f"A term is proposed if, in cross-validation, its AUC is at least {figures.LEAST_AUC} and "
        f"radiologists gave it to at least half of the {figures.FEWEST_PROPOSALS} or more images "
        "where it was the model's first choice, which the table counts. The figures are "
        "optimistic for a term that only just passes."
    )
    kappas = "Cohen's kappa, against the radiologist's most worrying term."
    if lexicon.image:
        kappas += f" For {' and '.join(lexicon.image)}, kappa has quadratic weights."
        rule += f" Density is judged as a whole, and needs a kappa of {figures.LEAST_KAPPA}."
    if lexicon.from_outline:
        kappas += f" Her {' and '.join(lexicon.from_outline)} is read from her outline."
    return [Table("Agreement by descriptor", by_descriptor, kappas), Table("Terms", by_term, rule)]


def _cohorts(rows: pd.DataFrame) -> Iterator[tuple[str, EvaluationSet]]:
    for (name, source, split), own in rows.groupby(["descriptor", "source", "split"], sort=False):
        yield str(name), EvaluationSet(str(source), str(split), own)
