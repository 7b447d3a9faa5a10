"""Private names that the pages patch or call. If one is renamed, nothing else would fail."""

import gc
import logging
import re
import sys
import time
import tomllib
import weakref
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from anyio.from_thread import start_blocking_portal
from starlette.requests import Request
from streamlit import net_util
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime import app_session
from streamlit.runtime.forward_msg_queue import ForwardMsgQueue
from streamlit.runtime.memory_session_storage import MemorySessionStorage
from streamlit.runtime.websocket_session_manager import WebsocketSessionManager
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options
from streamlit.web import bootstrap
from streamlit.web.server import server_util

import pages.components.frame  # noqa: F401
from pages.components import internals


@pytest.mark.parametrize("package", ["streamlit", "starlette", "huggingface-hub"])
def test_a_package_whose_internals_are_used_is_held_to_one_minor_release(package):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    bound = re.compile(rf"{package}(\[\w+\])?~=\d+\.\d+\.\d+")
    assert any(map(bound.fullmatch, project["project"]["dependencies"]))


def test_a_run_leaves_the_state_of_keras_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras", keras := Mock())
    assert not AppTest.from_string("", default_timeout=60).run().exception
    keras.backend.clear_session.assert_not_called()


def test_a_widget_that_has_left_the_page_lets_go_of_its_case():
    script = """
import streamlit as st
case = st.session_state.case
st.button("Use", key=case.id, on_click=lambda case: case.use(), args=(case,))
"""
    app, cases = AppTest.from_string(script, default_timeout=60), []
    for name in "abc":
        app.session_state.case = Mock(id=name)
        cases.append(weakref.ref(app.run().session_state.case))
    app.button[0].click().run()
    gc.collect()
    assert [each() for each in cases[:2]] == [None, None]
    cases[2]().use.assert_called_once()


def test_a_component_on_the_page_keeps_the_widget_of_its_triggers():
    script = """
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
known = get_script_run_ctx().session_state._state._new_widget_state.widget_metadata
st.text(sum(name.endswith("events") for name in known))
mount = st.components.v2.component("pressed", js="export default () => {}")
mount(key="a", on_pressed_change=lambda: None)
"""
    app = AppTest.from_string(script, default_timeout=60)
    assert [app.run().text[0].value for _ in range(2)] == ["0", "1"]


@pytest.mark.parametrize("fragments", [None, ["a fragment"]])
def test_a_new_run_keeps_the_message_that_an_upload_waits_for(fragments):
    queue, message = ForwardMsgQueue(), ForwardMsg(file_urls_response={"response_id": "1"})
    queue.enqueue(message)
    queue.clear(retain_lifecycle_msgs=True, fragment_ids_this_run=fragments)
    assert queue.flush() == [message]


@pytest.mark.parametrize("poll", [True, False])
@pytest.mark.parametrize("unsent", [True, False])
def test_a_poll_does_not_replace_a_run_whose_output_is_unsent(monkeypatch, poll, unsent):
    monkeypatch.setattr(app_session, "ScriptRunner", runners := Mock())
    session = Mock(_scriptrunner=Mock(**{"request_rerun.return_value": False}) if unsent else None)
    session._create_scriptrunner = partial(app_session.AppSession._create_scriptrunner, session)
    app_session.AppSession.request_rerun(session, ClientState(fragment_id="a", is_auto_rerun=poll))
    assert runners.called == (not (poll and unsent))


def test_an_upload_is_let_go_once_it_is_handed_over():
    def page():
        import streamlit as st
        from streamlit.runtime.scriptrunner import get_script_run_ctx

        from pages.components.uploads import uploader

        uploader("Image", lambda files: st.session_state.update(got=files[0].file_id), key="up")
        if "got" in st.session_state:
            context = get_script_run_ctx()
            held = context.uploaded_file_mgr.get_files(context.session_id, [st.session_state.got])
            st.text(f"{len(held)} held")

    app = AppTest.from_function(page, default_timeout=60).run()
    app.file_uploader[0].upload("a.png", b"pixels").run()
    assert app.text[0].value == "0 held"


def test_an_unforeseen_error_is_logged_without_its_words(caplog):
    name = "Doe^Jane"
    try:
        try:
            float(name)
        except ValueError as error:
            raise KeyError(name) from error
    except KeyError as error:
        logging.getLogger("breastfusion.analysis.review").exception("It failed: %s", error)
    assert re.search(r"float\(name\).*ValueError.*KeyError", caplog.text, re.DOTALL)
    assert name not in caplog.text


def test_the_server_asks_no_website_for_its_own_address(monkeypatch):
    monkeypatch.setattr(net_util, "_make_blocking_http_get", asked := Mock())
    monkeypatch.setattr(net_util, "get_internal_ip", lambda: None)
    monkeypatch.setattr(bootstrap.cli_util, "print_to_cli", printed := Mock())
    with patch_config_options({"server.headless": True, "server.address": "0.0.0.0"}):
        bootstrap._print_url(is_running_hello=False)
    assert "Local URL" in str(printed.mock_calls)
    assert not server_util.is_url_from_allowed_origins("https://example.org")
    asked.assert_not_called()


def test_a_large_upload_stays_in_memory():
    head = b'--x\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n'
    headers = [(b"content-type", b"multipart/form-data; boundary=x")]

    async def receive():
        return {"type": "http.request", "body": head + bytes(3 * 2**20) + b"\r\n--x--\r\n"}

    async def on_disk():
        async with Request({"type": "http", "headers": headers}, receive).form() as form:
            # A file in memory has no name.
            return form["f"].file.name is not None

    # On a thread, since Playwright's event loop may hold this one.
    with start_blocking_portal() as portal:
        assert not portal.call(on_disk)


def test_an_ended_session_is_dropped_though_no_other_comes(monkeypatch):
    storage = MemorySessionStorage(ttl_seconds=0.05)
    manager = WebsocketSessionManager(storage, Mock(), Mock(), None)
    monkeypatch.setattr(internals.runtime, "get_instance", lambda: Mock(_session_mgr=manager))
    storage.save(ended := Mock())
    held = weakref.ref(ended)
    del ended
    time.sleep(0.1)
    assert internals.drop_ended_sessions() and not internals.drop_ended_sessions()
    gc.collect()
    assert held() is None
