"""The models of one data set, on the cases that they share."""

from collections.abc import Mapping

import streamlit as st

from breastfusion.evaluation import comparisons
from breastfusion.evaluation.groups import Classifier
from breastfusion.evaluation.leaderboards import Board, boards_of
from breastfusion.evaluation.paired_scores import Level, pooling_of
from breastfusion.evaluation.ranking import MIN_CONTESTANTS
from pages.components.benchmarks.choices import chosen
from pages.components.charts.curves import show_curves
from pages.components.charts.figures import show_note, show_table
from pages.components.charts.stored import remembered


def show_leaderboards(models: Mapping[str, Classifier]) -> None:
    boards = remembered(_boards, *models.items())
    if not boards:
        st.info("No classifier with stored predictions is installed.")
        return
    columns = st.columns([3, 4, 6, 2])
    sources = [board.source for board in sorted(boards, key=_weight, reverse=True)]
    with columns[0]:
        source = chosen("Data set", dict.fromkeys(sources), key="board-source")
    with columns[1]:
        named = {board.name: board for board in boards if board.source == source}
        board = named[chosen("Cases", named, key=f"board-{source}")]
    key = f"{source}-{board.name}"
    entered = list(board.entries)
    names = tuple(columns[2].multiselect("Models", entered, entered, key=f"entries-{key}"))
    if not names:
        st.info("Choose a model. The others are tested against the first that you choose.")
        return
    with columns[3]:
        levels = board.paired_scores(names).levels(board.modality)
        level = Level(chosen("Scored by", map(str, levels), key=f"level-{key}"))

    show_table(remembered(comparisons.leaderboard, board, names, level), stacked=True)
    if level is not Level.IMAGE:
        show_note(pooling_of(level, board.modality))
    show_curves(board.paired_scores(names, level))
    if len(names) > 1:
        tests = remembered(comparisons.paired_tests, board, names, level)
        show_table(tests, titled=True, stacked=True)
    if len(names) >= MIN_CONTESTANTS:
        show_table(remembered(comparisons.ranks, board, names, level), titled=True)
    show_table(comparisons.testing(board, names), titled=True)


def _weight(board: Board) -> tuple[int, int]:
    """The page opens where the most models meet, on the most patients."""
    return len(board.entries), board.paired_scores(tuple(board.entries)).cases.patient.nunique()


def _boards(*models: tuple[str, Classifier]) -> list[Board]:
    return boards_of(dict(models))
