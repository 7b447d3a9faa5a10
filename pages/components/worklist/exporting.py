"""The listed cases as CSV or Excel."""

from functools import partial

import streamlit as st

from breastfusion.worklist.export import csv_of, excel_of, table_of
from breastfusion.worklist.listing import Listing, View
from pages.components.markup import small
from pages.components.review.settings import own_prevalences

_EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def show_export(listing: Listing, view: View) -> None:
    with st.popover("Export"):
        st.html(small("Every case that fits the filters, with calls and radiomics."))
        identified = st.checkbox("Include file names, patient ids and notes")
        table = partial(
            table_of, listing, view, identified=identified, prevalences=own_prevalences()
        )
        with st.container(horizontal=True):
            st.download_button(
                "CSV",
                lambda: csv_of(table()),
                "worklist.csv",
                "text/csv",
                on_click="ignore",
            )
            st.download_button(
                "Excel",
                lambda: excel_of(table()),
                "worklist.xlsx",
                _EXCEL,
                on_click="ignore",
            )
