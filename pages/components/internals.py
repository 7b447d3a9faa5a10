"""Every private name of Streamlit and Starlette that the dashboard patches or calls.

No option, route or middleware does any of this. `tests/pages/test_streamlit_internals.py` and
`tests/browser/test_server.py` fail if one of them moves.
"""

import logging
import traceback
from collections.abc import Mapping
from typing import Any

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit import config, net_util, runtime
from streamlit.auth_util import get_origin_from_redirect_uri
from streamlit.runtime import forward_msg_queue
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import RerunData, get_script_run_ctx, script_runner
from streamlit.runtime.state.session_state import SessionState, _is_stale_widget
from streamlit.web.server.starlette import starlette_websocket

# These never have an image before them, and the operator needs their errors' words.
_HARMLESS = ("breastfusion.analysis.warming", "streamlit.web.server.starlette.starlette_auth")

_create_scriptrunner = AppSession._create_scriptrunner
_remove_stale_widgets = SessionState._remove_stale_widgets


def apply_patches() -> None:
    # After every run Streamlit clears Keras' state, for all threads. That breaks a network which
    # another thread is building, and costs each click a full garbage collection.
    script_runner._clean_problem_modules = lambda: None
    # A new run drops what the last has yet to send. A poll redraws only its fragment, so the rest
    # of the page would stay stale.
    AppSession._create_scriptrunner = _run_unless_polling_too_soon  # type: ignore[assignment]
    # Streamlit keeps every widget's callback until the tab closes, and so each case that it names.
    SessionState._remove_stale_widgets = _forget_stale_widgets  # type: ignore[assignment]
    # One such message may tell the browser where to put a file, and it would wait for ever.
    forward_msg_queue._LIFECYCLE_MSG_TYPES |= {"file_urls_response"}
    # No limit. An upload over 1 MB would otherwise pass through a temporary file.
    MultiPartParser.spool_max_size = 0
    # Streamlit would ask a website for it, to greet with and when another site's page connects.
    net_util.get_external_ip = lambda: None  # type: ignore[assignment]
    # Not a filter, since Streamlit's and Uvicorn's loggers each have handlers of their own.
    logging.setLogRecordFactory(_discreet_record)


def page_request() -> tuple[str | None, str | None, Mapping[str, str]]:
    """The address listened on, and the peer and headers of the page that is being drawn."""
    # Not st.get_option, which misses the options that AppTest sets.
    address = config.get_option("server.address")
    if config.get_option("global.appTest"):
        # AppTest runs the pages with no server, and has no way to give them headers.
        return address or "localhost", None, {"Host": "localhost"}
    return address, st.context.ip_address, st.context.headers


def user_claims(cookies: dict[str, str]) -> dict[str, Any]:
    """What `st.user` would hold, for a request that no page serves."""
    signed = starlette_websocket._get_signed_cookie_with_chunks(cookies, "_streamlit_user")
    origin = get_origin_from_redirect_uri() or ""
    return starlette_websocket._parse_decoded_user_cookie(signed, origin) if signed else {}


def release_upload(file_id: str) -> None:
    """Streamlit would otherwise hold every upload until the session ends."""
    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)  # type: ignore[attr-defined]


def release_if_ended(session: str) -> bool:
    """Whether the session has ended. Its uploads are then let go."""
    server = runtime.get_instance()
    # Not is_active_session: one that has lost its connection still holds its files.
    if ended := server._session_mgr.get_session_info(session) is None:
        server.uploaded_file_mgr.remove_session_files(session)
    return ended


def drop_ended_sessions() -> bool:
    """Whether there were any. Streamlit drops them only when another session comes or goes."""
    return bool(runtime.get_instance()._session_mgr._session_storage._cache.expire())  # type: ignore[attr-defined]


def media_url(content: bytes, media_type: str, *, name: str, place: str) -> str:
    """Serves the bytes under /media/ for as long as this `place` of the page shows them."""
    if not runtime.exists():
        return ""
    path = runtime.get_instance().media_file_mgr.add(content, media_type, place, name)
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"/{base}{path}" if base else path


def _run_unless_polling_too_soon(session: AppSession, request: RerunData) -> None:
    if not (request.is_auto_rerun and session._scriptrunner):
        _create_scriptrunner(session, request)


def _forget_stale_widgets(state: SessionState, active: frozenset[str]) -> None:
    _remove_stale_widgets(state, active)
    if context := get_script_run_ctx():
        known, fragments = state._new_widget_state.widget_metadata, context.fragment_ids_this_run
        kept = [
            n for n, each in known.copy().items() if not _is_stale_widget(each, active, fragments)
        ]
        # A component's triggers have a widget that is never active, named after the component's.
        for name in set(known).difference(kept):
            if not any(each in name for each in kept):
                known.pop(name, None)


def _discreet_record(*arguments: Any, **options: Any) -> logging.LogRecord:
    """An unforeseen error may quote a header or a file's name. Its kind and place are kept."""
    record = logging.LogRecord(*arguments, **options)
    if (record.name or "").startswith(_HARMLESS):
        return record
    if isinstance(record.args, tuple):
        record.args = tuple(
            type(each).__name__ if isinstance(each, Exception) else each for each in record.args
        )
    if record.exc_info and (error := record.exc_info[1]):
        record.exc_info, record.exc_text = None, _places_of(error)
    return record


def _places_of(error: BaseException, depth: int = 8) -> str:
    own = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    earlier = error.__cause__ or error.__context__
    return f"{_places_of(earlier, depth - 1)}\nwhich led to\n{own}" if earlier and depth else own
