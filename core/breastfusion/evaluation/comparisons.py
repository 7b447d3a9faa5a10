"""Tables that set classifiers beside each other, one data set at a time."""

from collections.abc import Sequence
from itertools import groupby

from breastfusion.evaluation.classification import THRESHOLD
from breastfusion.evaluation.classifier_tables import caveats_of
from breastfusion.evaluation.leaderboards import Board
from breastfusion.evaluation.paired_scores import Level
from breastfusion.evaluation.paired_tables import (
    PAIRED,
    metric_table,
    paired_table,
    ranking_table,
)
from breastfusion.evaluation.tables import Row, Table

SHARED = (
    "Models are compared on the images that all of them were tested on, and only if they were "
    f"given the same: no outline (unaided), a supplied outline, or a crop. Calls are made at "
    f"a probability of {THRESHOLD}."
)
_LONG_METRICS = ("Average precision", "Precision", "F1", "FNR", "FPR", "Balanced error")
_BRIEF_PAIRED = (
    *("Cases", "Model", "Against", "Images", "AUC difference", "DeLong p", "TOST p, AUC"),
    *("Accuracy difference", "McNemar p", "Reading"),
)


def leaderboard(board: Board, names: Sequence[str], level: Level) -> Table:
    table = metric_table(board.paired_scores(names, level), "Leaderboard", "Model")
    splits = {name: board.entries[name].group.cohort.split_name for name in names}
    rows = [
        {"Model": row["Model"], "Tested by": splits[str(row["Model"])]} | row for row in table.rows
    ]
    caveats = caveats_of([board.entries[name].group for name in names])
    return Table(table.title, rows, f"{table.note} {caveats}".strip())


def paired_tests(board: Board, names: Sequence[str], level: Level) -> Table:
    return paired_table(board.pairs(names, level), "Model")


def ranks(board: Board, names: Sequence[str], level: Level) -> Table:
    return ranking_table(board.paired_scores(names, level), "Model")


def testing(board: Board, names: Sequence[str]) -> Table:
    """In each card's words, which also own up to training across a leak."""
    rows: list[Row] = [{"Model": name, "Split": board.entries[name].card.split} for name in names]
    return Table("How each was tested", rows, SHARED)


def board_tables(board: Board) -> list[Table]:
    """All of them, by image, by breast and by patient."""
    names = list(board.entries)
    tables = (
        (level, table_of(board, names, level))
        for level in board.paired_scores(names).levels(board.modality)
        for table_of in (leaderboard, paired_tests, ranks)
    )
    return [
        Table(f"{board.source}, {board.name}, by {level}: {table.title}", table.rows, table.note)
        for level, table in tables
        if table.rows
    ]


def brief_leaderboards(boards: Sequence[Board]) -> list[Table]:
    """For each source, the boards that hold several models, or else its first."""
    tables = []
    for (source, task), alike in groupby(boards, lambda board: (board.source, board.task)):
        own, rows = list(alike), []
        for board in [board for board in own if len(board.entries) > 1] or own[:1]:
            paired_scores = board.paired_scores(list(board.entries))
            for row in metric_table(paired_scores, source, "Model").rows:
                rows.append(
                    {"Cases": board.name, "Model": row["Model"], **paired_scores.sizes} | row
                )
        table = Table(f"{source}: {task.name}", rows)
        tables.append(table.without(*_LONG_METRICS))
    return tables


def brief_paired_table(boards: Sequence[Board]) -> Table:
    rows: list[Row] = [
        {"Cases": f"{board.source}, {board.name}"} | row
        for board in boards
        for row in paired_tests(board, list(board.entries), Level.IMAGE).rows
    ]
    return Table("Paired tests", rows, PAIRED).only(_BRIEF_PAIRED)
