"""From one stored case to the next, in the order that the worklist had when she left it."""

import streamlit as st

from breastfusion.worklist.listing import Order, View
from pages.components.markup import small
from pages.components.reader import current_reader
from pages.components.review.case import ask_for_stored
from pages.components.worklist.shared import my_listing

_KEY = "worklist-steps"


def remember_order(view: View) -> None:
    """Fixed now, since each call would otherwise move its case in a blind or filtered list."""
    st.session_state[_KEY] = (current_reader(), view, my_listing().numbers(view))


def show_stepping(number: int) -> None:
    reader, view, numbers = st.session_state.get(_KEY, (None, View(), []))
    # One reader's order would tell another what the model thinks.
    if reader != current_reader() or number not in numbers:
        remember_order(view if number in my_listing().numbers(view) else View())
        numbers = st.session_state[_KEY][2]
    stored = set(my_listing().numbers(View(order=Order.ADDED)))
    numbers = [each for each in numbers if each in stored or each == number]
    place = numbers.index(number) if number in numbers else 0
    with st.container(horizontal=True, gap="xsmall"):
        for label, to in (("Previous", place - 1), ("Next", place + 1)):
            there = 0 <= to < len(numbers)
            st.button(
                label,
                shortcut=label[0],
                disabled=not there,
                width="stretch",
                key=f"step-{label}",
                on_click=ask_for_stored,
                args=(numbers[to] if there else number,),
            )
    st.html(small(f"{place + 1:,} of {len(numbers):,} in the list"))
