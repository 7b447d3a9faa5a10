"""Showing the viewer, and reading what the reader did in it."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path

import streamlit as st

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.illustrations import HEAT_RAMP
from breastfusion.once import Memo
from pages.components.viewer.pane import Pane, pane_data

_HEIGHT = "max(30rem, 100vh - 6.8rem)"
_WEB = Path(__file__).parent / "web"
# Streamlit takes one script, so these share one scope.
_SCRIPTS = ("vendor/konva.min", "picture", "overlays", "pane", "gestures", "toolbar", "viewer")
SCRIPT = "\n".join((_WEB / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
STYLE = (_WEB / "viewer.css").read_text("utf-8")

# The numbers of each viewer's edits. After a laptop's sleep it repeats them to a new session.
_received = Memo(size=1000)
_receiving = threading.Lock()

_mount = st.components.v2.component("breastfusion_viewer", css=STYLE, js=SCRIPT)


def viewer(
    panes: Sequence[Pane | str],
    *,
    key: str,
    columns: int | None = None,
    linked: bool = False,
) -> None:
    """The panes in one row unless `columns` says otherwise. `linked` is how their zoom starts.

    Text in place of a pane leaves a gap with those words. At least one has to be a pane.
    """
    data = {
        "panes": [
            pane if isinstance(pane, str) else pane_data(pane, place=f"{key}.{index}")
            for index, pane in enumerate(panes)
        ],
        "columns": columns or len(panes),
        "linked": linked,
        "height": _HEIGHT,
        "ramp": HEAT_RAMP.tolist(),
        "received": st.session_state.get(f"{key}-received", 0),
    }
    # Updates can reach the script out of order. An unchanged one is not sent again.
    sent, made = st.session_state.get(f"{key}-sent", (None, 0))
    if data != sent:
        # From the clock, since the script may outlive this session.
        made = max(made + 1, round(1000 * time.time()))
        st.session_state[f"{key}-sent"] = data, made
    _mount(key=key, data=data | {"made": made}, on_edits_change=lambda: None)


def new_edits(key: str) -> list[tuple[str, Edit]]:
    """Each edit once, in order, with its pane's id. Call it before `viewer`.

    The browser repeats an edit until it is received, so none is lost when reruns merge.
    """
    sent = (st.session_state.get(key) or {}).get("edits") or []
    if not sent:
        return []
    with _receiving:
        received: set[int] = _received.get(sent[0]["viewer"], set)
        fresh = [each for each in sent if each["number"] not in received]
        received.update(each["number"] for each in fresh)
    st.session_state[f"{key}-received"] = max(received)
    return [
        (
            each["pane"],
            Edit(Action(each["action"]), tuple(map(tuple, each["points"])), each["finding"]),
        )
        for each in fresh
    ]
