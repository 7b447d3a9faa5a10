"""A guided tour: real cases, each with the answer of a model that had not learned from it.

Nobody picks the cases. For each way that an answer can turn out, the tour takes the case with the
middle score among the stored predictions.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import pandas as pd

from breastfusion.analysis import illustrations as draw
from breastfusion.cards import models_root, read_card
from breastfusion.datasets.case import LEFT_OUT, OUTSIDE, Case
from breastfusion.datasets.loading import load_mask
from breastfusion.datasets.public import breast_usg
from breastfusion.datasets.public.catalogue import about
from breastfusion.evaluation.predictions import (
    ENSEMBLE,
    NO_FINDING,
    cohorts,
    read_predictions,
    score_columns,
)
from breastfusion.imaging.region import Box, Region, painted
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion
from breastfusion.locations import file_digest
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of
from breastfusion.records.result import Status
from breastfusion.reporting.wording import HEADLINES, UNSCORED
from breastfusion.training.outlines import held_out_regions

PICTURE_SIDE = 480


@dataclass(frozen=True)
class Outcome:
    """One way that an answer can turn out."""

    label: str
    answers: tuple[str, ...]
    title: str
    # Completes "The model ... 3 of the 98 cancers".
    verb: str
    wrong: bool = False


FOUND = Outcome("malignant", (Suspicion.HIGHER,), "A cancer found", "gave higher suspicion to")
CLEARED = Outcome("benign", (Suspicion.LOWER, NO_FINDING), "A benign case cleared", "cleared")
FALSE_ALARM = Outcome(
    "benign", (Suspicion.HIGHER,), "A false positive", "gave higher suspicion to", wrong=True
)
UNDECIDED = Outcome(
    "malignant", (Suspicion.UNCERTAIN,), "A cancer left undecided", "gave intermediate suspicion to"
)
MISSED = Outcome(
    "malignant", (Suspicion.LOWER, NO_FINDING), "A cancer missed", "missed", wrong=True
)
OUTCOMES = (FOUND, CLEARED, FALSE_ALARM, UNDECIDED, MISSED)


@dataclass(frozen=True, eq=False)
class Stop:
    case: Case
    modality: Modality
    outcome: Outcome
    # Its stored prediction.
    row: Any
    # Each member's probability.
    members: dict[str, float]
    # Of all the data set's cases with its label, how many turned out so, and how many there are.
    alike: int
    total: int

    @property
    def probability(self) -> float | None:
        return None if self.row.answer == NO_FINDING else float(self.row[ENSEMBLE])

    @property
    def headline(self) -> str:
        if self.row.answer == NO_FINDING:
            return UNSCORED[Status.NO_FINDING]
        return HEADLINES[Suspicion(self.row.answer)]

    @property
    def how_often(self) -> str:
        cases = "cancers" if self.outcome.label == "malignant" else "benign cases"
        return (
            f"The model {self.outcome.verb} {self.alike} of the {self.total} {cases} in "
            f"{self.case.source}."
        )

    @cached_property
    def descriptors(self) -> dict[str, str]:
        """The held-out ones, without the terms that are too often wrong to be proposed."""
        folder = models_root() / f"{self.modality}-descriptors"
        if not folder.exists() or self.probability is None:
            return {}
        rows, heads = read_predictions(folder), read_card(folder).settings
        own = rows[(rows.source == self.case.source) & (rows.case == self.case.name)]
        terms = zip(own.descriptor, own.answer, strict=True)
        return {name: term for name, term in terms if term in heads[name]["agreement"]}


@dataclass(frozen=True, eq=False)
class Tour:
    source: str
    modality: Modality
    split: str
    stops: tuple[Stop, ...]
    # Cancers that were found and benign cases that were cleared, in turn. None is a stop.
    samples: tuple[Case, ...]

    @property
    def name(self) -> str:
        return f"{profile_of(self.modality).title}: {self.source}"

    @property
    def held_out(self) -> str:
        """What the model that answered had not learned from."""
        if self.split in (LEFT_OUT, OUTSIDE):
            return (
                f"The model that gave this answer was not trained on any case from {self.source}."
            )
        return "The model that gave this answer was not trained on this patient."

    @property
    def credit(self) -> str:
        known = about(self.source)
        return f"Images and diagnoses: {self.source}, {known.credit}. Terms: {known.terms}."


def find_tours(cases: Sequence[Case], *, withheld: Collection[str] = ()) -> list[Tour]:
    """One for each public set among `cases` that shows the model both right and wrong.
    `withheld` are the digests of files whose diagnosis the reader may not see."""
    tours = [
        tour
        for modality in Modality
        if (own := {(c.source, c.name): c for c in cases if c.modality is modality})
        for tour in _tours(modality, own, withheld)
    ]
    return sorted(tours, key=lambda tour: tour.source != breast_usg.SOURCE)


def model_outline(stop: Stop, scan: Scan) -> draw.Picture | None:
    """What the held-out search marked. None if it marked nothing, or stores no outlines."""
    regions = held_out_regions(stop.case, stop.modality)
    if not regions or stop.probability is None:
        return None
    return _outlined(scan, [*map(presented(scan).stored_region, regions)], draw.CYAN)


def supplied_outline(stop: Stop, scan: Scan) -> draw.Picture | None:
    """Where the data set's own readers marked the lesion, if they did."""
    # The diagnosis is that of the first mask.
    mask, boxes = load_mask(replace(stop.case, masks=stop.case.masks[:1]), scan), stop.case.boxes
    regions = mask.regions if mask else [Region.filling(b) for b in boxes if isinstance(b, Box)]
    return _outlined(scan, regions, draw.YELLOW) if regions else None


def _outlined(scan: Scan, regions: Sequence[Region], colour: draw.Colour) -> draw.Picture:
    picture = draw.in_colour(scan.pixels, PICTURE_SIDE)
    return draw.outlined(picture, painted(regions, scan.shape), colour, width=3)


def _tours(
    modality: Modality, cases: dict[tuple[str, str], Case], withheld: Collection[str]
) -> Iterator[Tour]:
    rows = read_predictions(models_root() / modality)
    members = score_columns(rows)[1:]
    rows = rows[rows.outline == RoiSource.AUTOMATIC]
    # The first split of a source is the one in which the model knew least of it.
    sets = {each.source: each for each in reversed([*cohorts(rows)])}
    for source, tested in sorted(sets.items(), key=lambda item: item[0].casefold()):
        stops, samples = [], []
        for outcome in OUTCOMES:
            labelled = tested.rows[tested.rows.label == outcome.label]
            alike = labelled[labelled.answer.isin(outcome.answers)]
            if not (typical := _typical(alike, cases, withheld)):
                continue
            (case, row), *others = typical
            scores = {name: float(row[name]) for name in members if row.answer != NO_FINDING}
            stops.append(Stop(case, modality, outcome, row, scores, len(alike), len(labelled)))
            if outcome in (FOUND, CLEARED):
                samples.append([other for other, _ in others])
        labels = {stop.outcome.label for stop in stops}
        if len(labels) > 1 and {stop.outcome.wrong for stop in stops} == {True, False}:
            in_turn = filter(None, chain(*zip_longest(*samples)))
            yield Tour(source, modality, tested.split, tuple(stops), tuple(in_turn))


def _typical(
    rows: pd.DataFrame, cases: dict[tuple[str, str], Case], withheld: Collection[str]
) -> list[tuple[Case, Any]]:
    """Up to three patients' cases, from the middle score outwards."""
    ranked = rows.sort_values([ENSEMBLE, "case"])
    names = list(zip(ranked.source, ranked.case, strict=True))
    found: dict[str, tuple[Case, Any]] = {}
    for place in sorted(range(len(names)), key=lambda each: abs(each - len(names) // 2)):
        if len(found) == 3 or not (case := cases.get(names[place])):
            continue
        row = ranked.iloc[place]
        if case.label == row.label and not (withheld and file_digest(case.image) in withheld):
            found.setdefault(row.patient, (case, row))
    return list(found.values())
