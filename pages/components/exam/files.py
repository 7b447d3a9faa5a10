"""In the sidebar: each file, with its place and the way it faces."""

from html import escape

import streamlit as st

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.exam_view import ExamView
from breastfusion.analysis.view_position import STANDARD_VIEWS

_CHOICES = {str(place): place for place in STANDARD_VIEWS} | {"Not placed": None}


def show_file(exam: Exam, view: ExamView) -> None:
    basis = f" · {view.placing.basis}" if view.place else ""
    st.html(f'<p class="bf-small bf-file"><b>{escape(view.name)}</b>{basis}</p>')
    flip, state = view.flip, st.session_state
    # Each key holds the present value, so that a widget follows a change made elsewhere.
    place, mirror = f"place-{view.id}-{view.place}", f"mirror-{view.id}-{view.place}-{flip.across}"
    turn = f"turn-{view.id}"
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        st.selectbox(
            f"Place of `{view.name.replace('`', '')}`",
            _CHOICES,
            list(_CHOICES.values()).index(view.place),
            key=place,
            on_change=lambda: view.put(_CHOICES[state[place]]),
            label_visibility="collapsed",
        )
        with st.popover("More", key=f"more-{view.id}"):
            st.toggle(
                "Mirrored",
                flip.across,
                key=mirror,
                on_change=lambda: view.mirror(state[mirror]),
                disabled=view.place is None,
            )
            st.toggle(
                "Upside down",
                flip.down,
                key=turn,
                on_change=lambda: setattr(view, "upside_down", state[turn]),
            )
            st.button("Remove the file", key=f"drop-{view.id}", on_click=exam.remove, args=(view,))
