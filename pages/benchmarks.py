"""Measured performance, computed from each model's stored predictions."""

import streamlit as st

from breastfusion.evaluation.cost_tables import cost_table
from breastfusion.evaluation.groups import Classifier, read_classifier
from breastfusion.evaluation.report import INTERVALS, has_figures, tables_of
from pages.components.benchmarks.choices import chosen_view
from pages.components.benchmarks.leaderboards import show_leaderboards
from pages.components.benchmarks.methods import show_methods
from pages.components.benchmarks.model import show_model
from pages.components.charts.figures import show_note, show_table
from pages.components.charts.stored import classifiers_of, installed_models, reporting_damage
from pages.components.frame import header


def classifiers() -> dict[str, Classifier]:
    readable = {}
    for name, model in classifiers_of(models).items():
        with reporting_damage():
            readable[name] = model.stored(read_classifier)
    return readable


def show_costs() -> None:
    table = cost_table({name: model.folder for name, model in models.items()})
    if not table.rows:
        st.info("No installed model has a record of its cost.")
    show_table(table)


def show_refusals() -> None:
    recogniser = installed.get("recogniser")
    tables = recogniser.stored(tables_of) if recogniser else []
    if not tables:
        st.info("The installed recogniser has no record of its refusals.")
    for table in tables:
        show_table(table, titled=True)


header("Benchmarks", "Measured on held-out cases, with 95% intervals in brackets.")
installed = installed_models()
models = {name: model for name, model in installed.items() if has_figures(model.card)}
if not models:
    st.info("No trained model is installed. `breastfusion train` makes one.")
    st.stop()

views = {
    "Leaderboards": lambda: show_leaderboards(classifiers()),
    "Published methods": lambda: show_methods(classifiers()),
    "One model": lambda: show_model(models),
    "Refusals": show_refusals,
    "Cost": show_costs,
}
view = chosen_view("Benchmarks", views, key="benchmarks")
# A place for each view, so that nothing of the last one lingers while this one is computed.
places = {name: st.empty() for name in views}
with places[view].container(), reporting_damage():
    views[view]()
    if view != "Cost":
        show_note(INTERVALS)
