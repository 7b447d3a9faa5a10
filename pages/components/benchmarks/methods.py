"""Each published method: its paper's figures beside ours."""

from collections.abc import Mapping

import streamlit as st

from breastfusion.evaluation.groups import Classifier
from breastfusion.evaluation.paper_tables import NOTE, paper_rows, paper_sentences, variant_table
from pages.components.charts.figures import (
    show_list,
    show_note,
    show_rows,
    show_table,
    show_title,
)
from pages.components.charts.stored import remembered, reporting_damage


def show_methods(models: Mapping[str, Classifier]) -> None:
    published = {name: model for name, model in models.items() if model.card.paper}
    if not published:
        st.info("No model of a published method is installed.")
        return
    show_note(NOTE)
    for name, model in published.items():
        show_title(name)
        with reporting_damage():
            show_rows(remembered(paper_rows, model), even=True)
            show_note(" ".join(remembered(paper_sentences, model)))
        if model.card.differences or model.card.variants:
            with st.expander("Variants, and how this run differs from the full recipe"):
                show_list(model.card.differences)
                show_table(variant_table(model.card))
