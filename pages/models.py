"""A card for each model: its data, terms, intended input and known failures."""

import streamlit as st

from breastfusion.evaluation.classifier import read_classifier
from breastfusion.reporting.benchmarks.models import cost_table, headlines, source_rows
from breastfusion.reporting.benchmarks.papers import variant_table
from breastfusion.reporting.benchmarks.tables import Row
from pages.components.benchmarks.choices import chosen
from pages.components.figures import show_headlines, show_list, show_rows, show_table
from pages.components.frame import header
from pages.components.installed import Installed, installed_models, remembered
from pages.components.markup import errors_shown


def show_card(model: Installed) -> None:
    card = model.card
    st.text(card.summary)
    with errors_shown():
        if figures := model.stored(headlines):
            show_headlines(figures)

    left, right = st.columns(2, gap="large")
    with left:
        facts = {"Intended input": card.intended_input, "How it was tested": card.split}
        if card.kind == "classifier":
            facts["Classes"] = f"{', '.join(card.classes).capitalize()}."
        if card.paper:
            facts["Published method"] = card.paper.citation
        for title, words in facts.items():
            st.markdown(f"**{title}**")
            st.text(words)
    with right:
        lists = {
            "Known failures": card.known_failures,
            "How it differs from the full recipe": card.differences,
        }
        for title, items in lists.items():
            if items:
                st.markdown(f"**{title}**")
                show_list(items)


def show_making(name: str, model: Installed) -> None:
    card = model.card
    backbones = ", ".join(card.backbones) or "none"
    made: Row = {"Backbone": backbones, "Recipe": card.recipe, "Seed": card.seed}
    show_rows([{"Name in commands": name} | made | {"Digest": model.digest}])
    with errors_shown():
        show_table(cost_table({card.name: model.folder}).without("Model"))
        if card.variants:
            show_table(remembered(variant_table, model.stored(read_classifier)), titled=True)


header("Models")
if models := installed_models():
    with st.columns(3)[0]:
        name = chosen("Model", models, key="carded")
    model = models[name]
    show_card(model)
    show_rows(model.stored(source_rows))
    show_making(name, model)
else:
    st.info("No trained model is installed. `breastfusion train` makes one.")
