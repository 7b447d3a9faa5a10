"""A clinician's three questions of a classifier, answered in sentences that she would say aloud."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from breastfusion.evaluation.classifier import Classifier, Group
from breastfusion.reporting.benchmarks import unseen
from breastfusion.reporting.benchmarks.physicians import Comparison, comparisons
from breastfusion.reporting.benchmarks.tables import OfHundred
from breastfusion.words import listed

QUESTIONS = (
    "How many cancers did it miss?",
    "How many benign lesions did it clear?",
    "How did physicians do on the same images?",
)


@dataclass(frozen=True)
class Reply:
    sentence: str
    # The interval, the real counts, and what became of the others.
    detail: str = ""
    # Of 100: lower suspicion or no finding, intermediate, and higher.
    dots: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Replies:
    # Those that were counted together.
    sources: list[str]
    missed: Reply
    cleared: Reply
    physicians: list[str]
    cautions: list[str]


def replies(model: Classifier) -> Replies | None:
    """None if it was not tested at another hospital."""
    if not (groups := unseen.unseen_groups(model)):
        return None
    together, compared = unseen.pooled(groups), comparisons(model)
    apart = [group for group in groups if group not in together]
    return Replies(
        unseen.sources(together),
        _reply(together, apart, "malignant", "cancers", "missed"),
        _reply(together, apart, "benign", "benign lesions", "cleared"),
        list(_physicians(compared, unseen.sources(groups))),
        [*unseen.cautions(groups), *_advantages(compared)],
    )


def _reply(
    together: Sequence[Group], apart: Sequence[Group], label: str, things: str, verb: str
) -> Reply:
    others = [
        f"{_aloud(own)} in 100 at {group.cohort.source}"
        for group in apart
        if (own := unseen.answers([group], label).reassured).total
    ]
    aside = f" Counted separately, for lack of the other class: {listed(others)}." if others else ""
    reassured, higher = unseen.answers(together, label)
    if not reassured.total:
        return Reply(f"No {things} were among these images.", aside.strip())
    # The dots show what the sentence says, and one stands for "fewer than 1".
    first = max(round(reassured.value), int(reassured.count > 0))
    last = min(round(higher.value), 100 - first)
    dots = first, 100 - first - last, last
    interval = f"95% interval {reassured.interval}. " if reassured.interval else ""
    detail = (
        f"{interval}It called {dots[1]} intermediate and {last} higher suspicion. "
        f"Real count: {reassured.counts} images.{aside}"
    )
    return Reply(f"Of 100 {things}, it {verb} {_aloud(reassured)}.", detail, dots)


def _physicians(compared: Sequence[Comparison], sources: Sequence[str]) -> Iterator[str]:
    if not any(comparison.cohort.source in sources for comparison in compared):
        yield f"Not known: no physician's reading comes with {listed(sources, 'or')}."
    for comparison in compared:
        source, model = comparison.cohort.source, comparison.model
        readers = comparison.each or [comparison.together]
        who = f"{len(readers)} physicians" if comparison.each else "radiologists"
        where = source if source in sources else f"{source}, whose other patients it learned from"
        missed, cleared = _span([r.missed for r in readers]), _span([r.cleared for r in readers])
        yield (
            f"At {where}, {who} missed {missed} in 100 cancers and cleared {cleared} in 100 benign "
            f"lesions. The model missed {_aloud(model.missed)} and cleared {_aloud(model.cleared)}."
        )


def _advantages(compared: Sequence[Comparison]) -> Iterator[str]:
    """What makes the comparison uneven, in either direction."""
    if any(comparison.each for comparison in compared):
        yield "The physicians had to say benign or malignant, with no intermediate answer."
    if not all(comparison.each for comparison in compared):
        yield "The radiologists saw the whole examination, and helped decide who had a biopsy."


def _span(shares: Sequence[OfHundred]) -> str:
    ordered = sorted(shares, key=lambda share: share.value)
    return " to ".join(dict.fromkeys(map(_aloud, (ordered[0], ordered[-1]))))


def _aloud(share: OfHundred) -> str:
    return share.figure.replace("<", "fewer than ").replace(">", "more than ")
