"""An earlier image, shown beside the open case."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.tags import one_patient
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Scan
from pages.components.markup import notice
from pages.components.review.case import OpenCase
from pages.components.uploads import uploader
from pages.components.viewer.pane import Pane


def earlier_image(case: OpenCase) -> None:
    problem = f"earlier-problem-{case.id}"

    def use(files: list[UploadedFile]) -> None:
        case.earlier = st.session_state[problem] = None
        try:
            for file in files:
                label = f"Earlier: {file.name}"
                case.earlier = Pane(id=file.file_id, scan=read_scan(file.getvalue()), label=label)
        except InputError as error:
            st.session_state[problem] = str(error)

    with st.expander("Earlier image"):
        uploader("Shown beside, not analysed", use, key="earlier", owner=case.id)
        if message := st.session_state.get(problem):
            st.html(notice(message, strong=True))
        if case.earlier:
            st.button("Remove it", width="stretch", on_click=use, args=([],))


def mismatches(present: Scan, earlier: Scan) -> list[str]:
    """What the two headers say against comparing these images."""
    now, then = present.tags, earlier.tags
    found = []
    keys = now.patient_key, then.patient_key
    if all(keys) and not one_patient(*keys):
        found.append("The earlier image is from a different patient, according to its header.")
    if now.laterality and then.laterality and now.laterality != then.laterality:
        found.append("The earlier image shows the other side.")
    if now.study_date and then.study_date > now.study_date:
        found.append("The earlier image is dated after the present one.")
    return found
