"""Measured performance, computed from each model's stored predictions."""

import streamlit as st

from breastfusion.evaluation.classifier import Classifier, read_classifier
from breastfusion.evaluation.paired_scores import Level
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks.leaderboards import Board, leaderboards
from breastfusion.reporting.benchmarks.models import cost_table, has_figures, model_tables
from breastfusion.reporting.benchmarks.paired import pooling_in_words
from breastfusion.reporting.benchmarks.papers import (
    NOTE,
    paper_rows,
    paper_sentences,
    variant_table,
)
from breastfusion.reporting.benchmarks.tables import INTERVALS
from pages.components.benchmarks.choices import chosen, chosen_view
from pages.components.benchmarks.model import show_model
from pages.components.benchmarks.questions import show_questions
from pages.components.figures import (
    show_curves,
    show_list,
    show_note,
    show_rows,
    show_table,
    show_title,
)
from pages.components.frame import header
from pages.components.installed import (
    classifiers_of,
    installed_models,
    remembered,
)
from pages.components.markup import errors_shown


def classifiers() -> dict[str, Classifier]:
    """By title."""
    readable = {}
    for name, model in classifiers_of(models).items():
        with errors_shown():
            readable[title_of(name)] = model.stored(read_classifier)
    return readable


def show_leaderboards() -> None:
    boards = remembered(leaderboards, tuple(classifiers().items()))
    if not boards:
        st.info("No classifier with stored predictions is installed.")
        return
    columns = st.columns([3, 4, 6, 2])
    sources = [board.source for board in sorted(boards, key=weight, reverse=True)]
    with columns[0]:
        source = chosen("Data set", dict.fromkeys(sources), key="board-source")
    with columns[1]:
        fullest = sorted(boards, key=lambda board: -len(board.entries))
        named = {board.name: board for board in fullest if board.source == source}
        board = named[chosen("Cases", named, key=f"board-{source}")]
    key = f"{source}-{board.name}"
    entered = list(board.entries)
    names = tuple(columns[2].multiselect("Models", entered, entered, key=f"entries-{key}"))
    if not names:
        st.info("Choose a model. The others are compared with the first that you choose.")
        return
    with columns[3]:
        levels = board.paired_scores(names).levels()
        level = Level(chosen("Scored by", map(str, levels), key=f"level-{key}"))

    about = f"{source}, {board.name}, by {level} · {', '.join(names)}"
    show_table(remembered(board.leaderboard, names, level), stacked=True, about=about)
    paired = board.paired_scores(names, level)
    if level is not Level.IMAGE:
        show_note(pooling_in_words(level, tiled=paired.tiled))
    show_curves(paired, about=about)
    show_table(remembered(board.paired_tests, names, level), titled=True, stacked=True, about=about)
    show_table(remembered(board.ranks, names, level), titled=True, about=about)
    show_table(board.splits(names), titled=True)


def weight(board: Board) -> tuple[int, int]:
    """The page opens where the most models meet, on the most patients."""
    return len(board.entries), board.paired_scores(tuple(board.entries)).cases.patient.nunique()


def show_methods() -> None:
    published = {name: model for name, model in classifiers().items() if model.card.paper}
    if not published:
        st.info("No model of a published method is installed.")
        return
    show_note(NOTE)
    for name, model in published.items():
        show_title(name)
        with errors_shown():
            show_rows(remembered(paper_rows, model), even=True)
            show_note(" ".join(remembered(paper_sentences, model)))
        if model.card.differences or model.card.variants:
            with st.expander("Variants, and how this run differs from the full recipe"):
                show_list(model.card.differences)
                show_table(remembered(variant_table, model))


def show_costs() -> None:
    table = cost_table({name: model.folder for name, model in models.items()})
    if not table.rows:
        st.info("No installed model has a record of its cost.")
    show_table(table, about="The installed models")


def show_refusals() -> None:
    recogniser = installed.get("recogniser")
    tables = recogniser.stored(model_tables) if recogniser else []
    if not tables:
        st.info("The installed recogniser has no record of its refusals.")
    for table in tables:
        show_table(table, titled=True, about=f"{title_of('recogniser')} · held-out images")


header("Benchmarks", "Measured on held-out cases, with 95% intervals in brackets.")
installed = installed_models()
models = {name: model for name, model in installed.items() if has_figures(model.card)}
if not models:
    st.info("No trained model is installed. `breastfusion train` makes one.")
    st.stop()

views = {
    "Other hospitals": lambda: show_questions(classifiers()),
    "Leaderboards": show_leaderboards,
    "Published methods": show_methods,
    "One model": lambda: show_model(models),
    "Refusals": show_refusals,
    "Cost": show_costs,
}
view = chosen_view("Benchmarks", views, key="benchmarks")
# A place for each view, so that nothing of the last one lingers while this one is computed.
places = {name: st.empty() for name in views}
with places[view].container(), errors_shown():
    views[view]()
    if view != "Cost":
        show_note(INTERVALS)
