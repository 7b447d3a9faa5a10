"""Private names that the pages patch or call. If one is renamed, nothing else would fail."""

import re
import sys
import tomllib
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.runtime import app_session
from streamlit.runtime.forward_msg_queue import ForwardMsgQueue
from streamlit.testing.v1 import AppTest


@pytest.mark.parametrize("package", ["streamlit", "starlette", "huggingface-hub"])
def test_a_package_whose_internals_are_used_is_held_to_one_minor_release(package):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    bound = re.compile(rf"{package}(\[\w+\])?~=\d+\.\d+\.\d+")
    assert any(map(bound.fullmatch, project["project"]["dependencies"]))


def test_a_run_leaves_the_state_of_keras_alone(monkeypatch):
    import pages.components.frame  # noqa: F401

    monkeypatch.setitem(sys.modules, "keras", keras := Mock())
    assert not AppTest.from_string("", default_timeout=60).run().exception
    keras.backend.clear_session.assert_not_called()


@pytest.mark.parametrize("fragments", [None, ["a fragment"]])
def test_a_new_run_keeps_the_message_that_an_upload_waits_for(fragments):
    import pages.components.uploads  # noqa: F401

    queue, message = ForwardMsgQueue(), ForwardMsg(file_urls_response={"response_id": "1"})
    queue.enqueue(message)
    queue.clear(retain_lifecycle_msgs=True, fragment_ids_this_run=fragments)
    assert queue.flush() == [message]


@pytest.mark.parametrize("poll", [True, False])
@pytest.mark.parametrize("unsent", [True, False])
def test_a_poll_does_not_replace_a_run_whose_output_is_unsent(monkeypatch, poll, unsent):
    import pages.components.frame  # noqa: F401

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
