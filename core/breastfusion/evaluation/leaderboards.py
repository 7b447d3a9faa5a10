"""Which models can be set against each other, and on which cases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from breastfusion.cards import FINGERPRINTS, Card
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.evaluation.groups import OUTLINES, Classifier, Group
from breastfusion.evaluation.paired_scores import Level, PairedScores
from breastfusion.evaluation.predictions import ENSEMBLE, TEST, read_json
from breastfusion.evaluation.task import MALIGNANCY, POSITIVE, Task
from breastfusion.learning.roi_source import RoiSource

# What a model was given besides the image. Only models that were given the same are compared.
_GIVEN = OUTLINES | {RoiSource.AUTOMATIC: "unaided", RoiSource.WHOLE: "unaided"}


@dataclass(frozen=True, eq=False)
class Entry:
    card: Card
    group: Group
    # Indexed by what makes a case the same case for another model.
    cases: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Board:
    """Models with cases in common. Default recipes come before published ones."""

    source: str
    modality: str | None
    official_test: bool
    given: str
    task: Task
    entries: dict[str, Entry]
    # Tells it from an earlier board that is like it, and has other cases.
    number: int = 1

    @property
    def name(self) -> str:
        splits = {entry.group.cohort.split_name for entry in self.entries.values()}
        split = splits.pop() if len(splits) == 1 else "held-out cases"
        task = self.task.name * (self.task != MALIGNANCY)
        number = f"set {self.number}" * (self.number > 1)
        return ", ".join(filter(None, (split, self.given, task, number)))

    def paired_scores(self, names: Sequence[str], level: Level = Level.IMAGE) -> PairedScores:
        """On the images that all of these models were tested on."""
        tables = [self.entries[name].cases for name in names]
        shared = _shared(tables)
        scores = {name: self.entries[name].cases[ENSEMBLE].loc[shared] for name in names}
        paired_scores = PairedScores(tables[0].loc[shared], pd.DataFrame(scores), self.task)
        return paired_scores.by(level, self.modality)

    def pairs(self, names: Sequence[str], level: Level = Level.IMAGE) -> list[PairedScores]:
        """The first against each other. A pair may share more images than all of them do."""
        return [self.paired_scores([names[0], other], level) for other in names[1:]]


def boards_of(classifiers: Mapping[str, Classifier]) -> list[Board]:
    """By source; then the official test first, and the product as it works unaided."""
    boards: list[Board] = []
    for name, model in sorted(classifiers.items(), key=lambda item: bool(item[1].card.paper)):
        for group in model.groups:
            cohort, entry = group.cohort, _entry(model, group)
            given, test = _GIVEN[group.outline], cohort.split == TEST
            own = Board(cohort.source, model.card.modality, test, given, model.task, {name: entry})
            alike = [board for board in boards if _kind(board) == _kind(own)]
            if board := next((each for each in alike if _admits(each, name, entry)), None):
                board.entries[name] = entry
            else:
                boards.append(replace(own, number=len(alike) + 1))
    return sorted(boards, key=_place)


def _entry(model: Classifier, group: Group) -> Entry:
    cases, source = group.cases, group.cohort.source
    # Two users' tables may well name different images alike. A public set's names are its own.
    known = {} if source in public_sets() else read_json(model.folder, FINGERPRINTS)
    marks = [str(known.get(f"{source}/{case}", "")) for case in cases.case]
    # An image has a row for each lesion that a manifest lists in it.
    keys = [cases.case, cases[POSITIVE], cases.groupby(["case", POSITIVE]).cumcount()]
    index = pd.MultiIndex.from_arrays(keys, names=[None] * len(keys))
    return Entry(model.card, group, cases.assign(fingerprint=marks).set_axis(index))


def _shared(tables: Sequence[pd.DataFrame]) -> pd.Index:
    marks = pd.concat([table.fingerprint for table in tables], axis=1, join="inner")
    agreed = [len(set(row) - {""}) <= 1 for row in marks.to_numpy()]
    return marks.index[np.array(agreed, bool)]


def _admits(board: Board, name: str, entry: Entry) -> bool:
    tables = [each.cases for each in (*board.entries.values(), entry)]
    return name not in board.entries and len(_shared(tables)) > 0


def _kind(board: Board) -> tuple[object, ...]:
    return board.source, board.modality, board.official_test, board.given, board.task


def _place(board: Board) -> tuple[object, ...]:
    given = list(_GIVEN.values()).index(board.given)
    return board.source.casefold(), board.task != MALIGNANCY, not board.official_test, given
