"""Keeping a fragment that polls from swallowing the page's last update."""

from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import RerunData

_start_run = AppSession._create_scriptrunner


def start_run(session: AppSession, request: RerunData) -> None:
    """A new run makes Streamlit drop what a run that has just ended has yet to send.

    A poll redraws only its fragment, so the rest would stay stale. It waits for its next turn.
    """
    if not (request.is_auto_rerun and session._scriptrunner):
        _start_run(session, request)
