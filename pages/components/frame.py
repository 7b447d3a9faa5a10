"""What every page has: the style, the gate, the title, the models' state and the notice."""

from html import escape
from pathlib import Path
from typing import NoReturn

import streamlit as st

from breastfusion.analysis.warming import WARM_UP, download_under_way
from breastfusion.reporting.wording import NOTICE
from pages.components.access import Visitor, is_demo, visitor
from pages.components.internals import apply_patches
from pages.components.markup import notice
from pages.components.uploads import resume_uploads

_ASSETS = Path(__file__).parent / "assets"
_STYLE = "".join(path.read_text("utf-8") for path in sorted(_ASSETS.glob("*.css")))
_WAYS_OUT = """
- **On your own computer**, start it with `breastfusion` and open the address that it prints.
- **To share it**, set up sign-in and the list of allowed users, as `docs/deployment.md` describes.
- **To show it to anyone**, with no worklist and nothing stored, start `breastfusion --demo`.
"""

# As the server starts, whether from app.py or from a page's file by itself.
apply_patches()


def header(title: str, lead: str = "", *, heading: bool = True) -> None:
    """Every page's first call. It also shows the notice, so that a page may stop early."""
    st.set_page_config(
        f"{title} · BreastFusion",
        str(_ASSETS / "icon.svg"),
        layout="wide",
        initial_sidebar_state=250,
    )
    st.logo(str(_ASSETS / "logo.svg"))
    st.html(f"<style>{_STYLE}</style>")
    # Here as well as in app.py, since Streamlit can be given a page's file to run by itself.
    who = visitor()
    with st.container(key="footer"):
        if who.refusal:
            _show_footer(NOTICE)
        else:
            resume_uploads()
            loading = not WARM_UP.finished
            st.fragment(_footer, run_every=2 if loading else None)(who.identity, polling=loading)
        if who.identity:
            st.button("Sign out", key="sign-out", type="tertiary", on_click=st.logout)
    if who.refusal:
        _turn_away(who)
    if heading:
        st.header(title, anchor=False)
        if lead:
            st.caption(lead)


def _turn_away(who: Visitor) -> NoReturn:
    with st.container(key="gate", width=640):
        st.header("Sign in" if who.can_sign_in else "No access", anchor=False)
        st.html(notice(who.refusal or "", strong=not who.can_sign_in))
        if who.can_sign_in:
            st.button("Sign in", type="primary", on_click=st.login)
        elif who.signed_in:
            st.button("Sign out", on_click=st.logout)
        else:
            st.markdown(_WAYS_OUT)
    st.stop()


def _footer(identity: str | None, *, polling: bool) -> None:
    if polling and WARM_UP.finished:
        # Only a whole run ends the polling.
        st.rerun()
    mode = "Demo: nothing is stored" if is_demo() else identity and f"Signed in as {identity}"
    _show_footer(mode, NOTICE, _state())


def _show_footer(*parts: str | None) -> None:
    spans = "".join(f"<span>{escape(part)}</span>" for part in parts if part)
    st.html(f'<div class="bf-footer">{spans}</div>')


def _state() -> str:
    if (done := download_under_way()) is not None:
        return f"Downloading a model's file: {done:.0%}"
    if WARM_UP.problem:
        return "Not all models could be loaded"
    state = "Models ready" if WARM_UP.finished else "Loading the models"
    return f"{state} · {WARM_UP.device}" if WARM_UP.device else state
