"""Reading a stored patient blind: one call for each breast, before any answer is shown."""

from collections import defaultdict

import streamlit as st

from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.view_position import SIDES
from breastfusion.errors import InputError
from breastfusion.records.calls import ASSESSMENTS
from breastfusion.worklist.calls import add_call
from breastfusion.worklist.listing import Entry
from breastfusion.worklist.patients import StoredPatient
from pages.components.markup import small
from pages.components.worklist.shared import current_reader, problem_kept, shared_store
from pages.components.worklist.stored import offer_to_make_final

_HIDDEN = (
    '<section class="bf-verdict" aria-label="Blind reading"><header>Blind reading</header>'
    "<h2>Your call first</h2><p>The model's answers are hidden until you record your own. You may "
    "then revise your call, and both are kept.</p></section>"
)


def show_calls(stored: StoredPatient, hanging: Hanging) -> None:
    """A call goes to each image of its breast."""
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for view in hanging.views:
        entry = stored.entries.get(view.id)
        if entry and entry.concealed and (kind := entry.assessment_kind):
            side = f"{SIDES[view.side]} breast" if view.side else hanging.title(view)
            what = ", pathology" * (kind == "Diagnosis") + ", prior" * (view in hanging.priors)
            groups[side + what, kind].append(entry)
    hidden, reader, state = stored.listed.hidden, current_reader(), st.session_state
    key = f"calls-{stored.record}-{reader}"

    @problem_kept()
    def record() -> None:
        chosen = {label: state[f"{key}-{label}"] for label, _ in groups}
        if missing := [label.lower() for label, call in chosen.items() if not call]:
            raise InputError(f"Choose an assessment for: {'; '.join(missing)}.")
        for (label, _), entries in groups.items():
            for entry in entries:
                earlier, note = len(entry.calls_by(reader)), state[f"{key}-note"].strip()
                add_call(shared_store(), entry.number, reader, chosen[label], note, earlier=earlier)

    if hidden:
        st.html(_HIDDEN)
    if not reader:
        st.html(small("Type your name above, and then record your call."))
    if stored.waiting or not reader:
        return
    with st.form(key, border=False):
        for (label, kind), entries in groups.items():
            mine = [call.assessment for call in entries[0].calls_by(reader)]
            options = list(ASSESSMENTS[kind])
            index = options.index(mine[-1]) if mine else None
            st.selectbox(label, options, index, key=f"{key}-{label}", placeholder=kind)
        st.text_area("Note", height=68, max_chars=2000, key=f"{key}-note")
        st.form_submit_button(
            "Record my call" if hidden else "Revise my call",
            type="primary" if hidden else "secondary",
            width="stretch",
            on_click=record,
        )
    if not hidden:
        numbers = [entry.number for entry in stored.entries.values()]
        offer_to_make_final("Make it final", numbers, width="stretch", type="primary")
        st.html(
            small("Names, pathology, others' notes and the report appear once your call is final.")
        )
