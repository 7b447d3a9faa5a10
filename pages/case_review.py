"""One case: the image beside the verdict, and below it how the verdict came about."""

from dataclasses import replace

import streamlit as st

from breastfusion.errors import InputError, ModelError, StoreError
from breastfusion.records.kinds import FindingKind
from breastfusion.words import listed
from pages.components.frame import header
from pages.components.markup import notice, small
from pages.components.progress import awaited, is_done
from pages.components.review import settings
from pages.components.review.case import addressed_case, close_case
from pages.components.review.from_patient import patient_controls
from pages.components.review.opening import openers, search_archive, study_in_sidebar, welcome
from pages.components.review.slide import show_region, show_slide
from pages.components.viewer.component import Pane, new_edits, viewer
from pages.components.worklist.stored import show_unanswered, stored_controls

header("Case review", heading=False)

# A place of its own, so that nothing of it lingers beside an image that is being analysed.
instead = st.empty()
case = entry = None
try:
    case = addressed_case()
    if case is None:
        with instead.container():
            welcome()
            search_archive()
        st.stop()
    with st.sidebar:
        if case.session:
            entry, review, scan = stored_controls(case, case.session)
        elif case.exam and case.exam_image:
            review, scan = patient_controls(case, case.exam, case.exam_image)
        else:
            openers()
            study_in_sidebar()
            st.divider()
            scan = settings.chosen_scan(case)
            frames, choices = st.container(), st.container()
            scaled = settings.scaled(case, scan)
            with choices:
                review = settings.chosen_review(case, scan, scaled)
            with frames:
                settings.offer_frames(case, review)
            scan = scaled
            settings.earlier_image(case)
            settings.source_label(case)
        if modality := entry.modality if entry else case.modality:
            settings.ask_prevalence(modality)
except InputError as error:
    with instead.container():
        st.subheader("This file cannot be opened", anchor=False)
        st.html(small(case.label if case else "") + notice(str(error), strong=True))
    st.stop()
except StoreError as error:
    with instead.container():
        st.html(notice(str(error), strong=True))
        st.button("Open another image", on_click=close_case)
    st.stop()

for pane, edit in new_edits("viewer"):
    if review and pane == case.id:
        review.edit(edit)
is_small = not scan.whole_loop and scan.values.size < 1_500_000
quick = not scan.slide and (is_small or bool(review and review.state))
busy = review is not None and not is_done(review.work, quick=quick)
state = review.state if review else None
findings = state.result.marked if state else ()
present = Pane(
    id=case.id,
    scan=review.scan if review else case.scan(),
    label=case.label,
    modality=state.result.modality if state else None,
    spacings=scan.spacings,
    findings=findings,
    selected=state.selected if state and findings else None,
    tiled=len(findings) > 1 and findings[0].kind is FindingKind.TILE,
    review=review,
    busy=busy,
)
with st.container(key="first-screen", horizontal=True):
    with st.container(key="images"):
        if scan.slide:
            show_slide(case, review, scan)
        else:
            earlier = [replace(case.earlier, modality=present.modality)] if case.earlier else []
            viewer([present, *earlier], key="viewer")
        more = st.empty()
    beside = st.container(key="beside", width=340, gap="xsmall").empty()
below = st.empty()
if review is None:
    assert entry is not None
    with beside.container():
        show_unanswered(entry)
    st.stop()
if busy:
    with beside.container():
        awaited(review.work, "Scoring the slide" if scan.slide else "Analysing")
if case.note_modality(review) or busy:
    st.rerun()

# Imported this late so that the image does not wait for the libraries behind the explanations.
from pages.components.review.decision import show_decision, show_exports, summary_for  # noqa: E402
from pages.components.review.descriptors import show_descriptors  # noqa: E402
from pages.components.review.details import show_details  # noqa: E402

concealed = entry is not None and entry.concealed
summary = summary_for(case, state, scan, concealed=concealed) if state else None
with beside.container(gap="xsmall"):
    show_decision(case, review, summary)
if summary:
    parts = {
        "descriptors": not concealed and (summary.descriptors or summary.image_descriptors),
        "the report": True,
        "details of the score": summary.result.segmentation and not scan.slide,
        "details of the selected region": scan.slide and summary.finding,
    }
    more.html(
        f'<a class="bf-more" href="#to-below">↓ Below: {listed(filter(parts.get, parts))}</a>'
    )
    with below.container(key="below", gap="medium"):
        st.html('<div id="to-below"></div>')
        with st.container(key="descriptors", gap="xsmall"):
            if not concealed:
                show_descriptors(review, summary, key=case.id)
        with st.container(key="exports", gap="xsmall"):
            show_exports(case, summary.result)
        try:
            if scan.slide:
                show_region(case, review, summary.result)
            else:
                show_details(review, summary)
        except ModelError as error:
            # A stored result may come from a model that this release no longer reads.
            st.html(notice(str(error)))
