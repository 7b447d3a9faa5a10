"""An uploader that hands its files over and is empty again, ready for the next."""

from collections.abc import Callable

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile


def uploader(
    label: str, receive: Callable[[list[UploadedFile]], None], *, key: str, several: bool = False
) -> None:
    """Takes any name and extension, since files are read by their content."""
    turn = st.session_state.get(f"{key}-turn", 0)

    def hand_over() -> None:
        chosen = st.session_state[f"{key}-{turn}"]
        # A browser that has not caught up yet reports the same upload again.
        if not chosen or st.session_state.get(f"{key}-turn", 0) != turn:
            return
        files = chosen if several else [chosen]
        receive(files)
        st.session_state[f"{key}-turn"] = turn + 1
        # Streamlit would otherwise hold every upload until the session ends.
        context = get_script_run_ctx()
        if context and (remove := getattr(context.uploaded_file_mgr, "remove_file", None)):
            for file in files:
                remove(context.session_id, file.file_id)

    with st.container(key=key):
        st.file_uploader(
            label, accept_multiple_files=several, key=f"{key}-{turn}", on_change=hand_over
        )
