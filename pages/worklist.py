"""Many cases: add them, see the most suspicious first, read them, and export."""

import streamlit as st

from breastfusion.errors import StoreError
from breastfusion.worklist.listing import View
from pages.components.archive import show_archive
from pages.components.frame import header
from pages.components.markup import notice
from pages.components.worklist.adding import choose, show_adding, show_receipt
from pages.components.worklist.shared import ask_for_reader, my_listing
from pages.components.worklist.summary import show_summary
from pages.components.worklist.table import show_cases

header("Worklist")

try:
    listing = my_listing()
    empty = not listing.count(View())
except StoreError as error:
    st.html(notice(str(error), strong=True))
    st.stop()

with st.sidebar:
    ask_for_reader()
    st.divider()
    show_adding()

with st.container():
    show_receipt()
    show_archive(choose)
if empty:
    st.markdown(
        "The worklist is empty. Add images in the sidebar, or one at a time in Case review."
    )
    st.caption("They are copied to this computer's user folder, and stay until you delete them.")
    st.stop()

cases, summary = st.tabs(["Cases", "Summary"], key="worklist-tab", on_change="rerun")
if summary.open:
    with summary:
        show_summary(listing)
else:
    with cases, st.container(key="worklist"):
        show_cases(listing)
