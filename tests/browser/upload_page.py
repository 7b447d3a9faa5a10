"""A page with nothing but what troubles an upload: polling, a slow receiver, a new layout."""

import time

import streamlit as st

from pages.components.frame import header
from pages.components.uploads import uploader


def receive(files):
    if "slow" in st.query_params:
        st.toast("Receiving")
        time.sleep(1)
    # Streamlit may end a run at any use of the session's state.
    st.session_state.got.extend(file.name for file in files)


@st.fragment(run_every=0.02)
def poll():
    st.text(time.monotonic())


header("Uploads")
got = st.session_state.setdefault("got", [])
st.button("Run again")
moved = st.toggle("Move") or ("moving" in st.query_params and got)
owner = "other" if st.toggle("Another case") else "first"
if not st.toggle("Hide"):
    with st.sidebar if moved else st.container():
        several = "single" not in st.query_params
        uploader("Files", receive, key="files", several=several, owner=owner)
st.container(key="got").text(f"[{' '.join(got)}]")
if "polling" in st.query_params:
    poll()
