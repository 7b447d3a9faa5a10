"""A card for each model: its data, terms, intended input and known failures."""

from pathlib import Path

import streamlit as st

from breastfusion.cards import Card, folder_digest
from breastfusion.errors import ModelError
from breastfusion.evaluation.report import outside_sources
from pages.components.charts.figures import show_headlines, show_list, show_rows
from pages.components.charts.stored import installed_cards, stored_headlines
from pages.components.frame import header


def show_card(folder: Path, card: Card) -> None:
    st.text(card.summary)
    sources = {source.name: source for source in card.sources}
    try:
        sources |= {f"{source.name} (test only)": source for source in outside_sources(folder)}
        if headlines := stored_headlines(folder):
            show_headlines(headlines)
    except ModelError as error:
        st.error(str(error))

    left, right = st.columns(2, gap="large")
    with left:
        st.markdown("**Intended input**")
        st.text(card.intended_input)
        st.markdown("**How it was tested**")
        st.text(card.split)
    with right:
        st.markdown("**Known failures**")
        show_list(card.known_failures)

    if sources:
        show_rows(
            [
                {
                    "Data": name,
                    "Images": source.images,
                    "Patients": source.patients,
                    "Credit": source.credit,
                    "Licence terms": source.terms,
                }
                for name, source in sources.items()
            ]
        )
    backbones = ", ".join(card.backbones) or "none"
    digest = folder_digest(folder)
    show_rows([{"Backbone": backbones, "Recipe": card.recipe, "Seed": card.seed, "Digest": digest}])


header("Models")
if cards := installed_cards():
    tabs = st.tabs([folder.name for folder in cards])
    for tab, (folder, card) in zip(tabs, cards.items(), strict=True):
        with tab:
            show_card(folder, card)
else:
    st.info("No trained model is installed. `breastfusion train` makes one.")
