"""What the reader can say about the open case, and an earlier image to show beside it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.loops import loop_modality
from breastfusion.analysis.review import Review
from breastfusion.cards import known_models, read_card, shipped_models
from breastfusion.errors import InputError, ModelError
from breastfusion.imaging.reading import read_scan, with_spacing
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.source import Source
from breastfusion.learning.roi_source import RoiSource
from breastfusion.models.catalogue import title_of
from pages.components import unsaved
from pages.components.access import is_demo
from pages.components.markup import notice, small
from pages.components.review.case import OpenCase
from pages.components.uploads import contents_of, uploader
from pages.components.viewer.component import Pane


def chosen_scan(case: OpenCase) -> Scan:
    scan = case.scan()
    if scan.frame_count == 1:
        return scan
    frame = st.session_state[_key(case, "frame", scan.frame + 1)]
    return scan if frame == scan.frame + 1 else case.scan(frame - 1)


def offer_frames(case: OpenCase, review: Review) -> None:
    """Unless the analysis settles the frame. She then chooses another in the viewer."""
    scan = review.opened
    settled = review.state and (review.state.result.loop or review.scan.frame != scan.frame)
    may_be = scan.whole_loop and loop_modality(scan) and not review.work.done()
    if scan.frame_count > 1 and not (settled or may_be):
        st.slider("Frame", 1, scan.frame_count, key=_key(case, "frame", scan.frame + 1))


def chosen_review(case: OpenCase, scan: Scan, scaled: Scan) -> Review:
    """`scaled` has the reader's scale, which slides and some published methods work by."""
    chosen = st.selectbox(
        "Modality",
        ["", *Modality],
        format_func=lambda option: (option or "automatic").capitalize(),
        key=_key(case, "modality", ""),
    )
    listed, model = case.listed, _chosen_model(case)
    request = Request(
        modality=Modality(chosen) if chosen else None,
        model=model,
        force=case.synthetic or (scan.chosen_frame, case.modality) in case.forced,
        public_patient=case.public_patient,
    )
    crop = not scan.slide and st.checkbox(
        "The image is already a crop",
        key=_key(case, "crop", False),
        help="Scores the whole image as one finding, with no detection. An outline overrides this.",
        disabled=bool(case.masks),
    )
    masks: tuple[Source, ...] = case.masks
    if listed and (listed.masks or listed.boxes not in ((), "all")):
        key = _key(case, "supplied", False)
        if st.checkbox("Use the supplied outline", key=key, disabled=bool(masks)) and not masks:
            masks, request = listed.masks, replace(request, boxes=listed.boxes)
    if crop and not masks and not request.boxes:
        request = replace(request, boxes="all")
    with st.expander("Masks"):
        _masks(case)
    return case.review(scaled if model or scan.slide else scan, request, masks)


def as_tested(model: str, outline: str) -> dict[str, Any]:
    """The choices under which a case is analysed as it was in that model's test."""
    modality = Modality(str(read_card(known_models()[model]).modality))
    return {
        "modality": modality,
        f"model-{modality}": model,
        "supplied": outline == RoiSource.SUPPLIED,
        "crop": outline == RoiSource.CROP,
    }


def _key(case: OpenCase, name: str, default: Any = None) -> str:
    return unsaved.widget_key(case.choices, name, f"{name}-{case.id}", default)


def _chosen_model(case: OpenCase) -> Path | None:
    """None for the default. Others are offered once the image's modality is known."""
    offered = {}
    for name, folder in (shipped_models() if is_demo() else known_models()).items():
        with suppress(ModelError):
            card = read_card(folder)
            fits = card.kind == "classifier" and card.modality == case.modality
            if fits and name not in list(Modality):
                offered[name] = folder
    key = _key(case, f"model-{case.modality}", "")
    if st.session_state[key] not in offered:
        st.session_state[key] = ""
    chosen = st.selectbox(
        "Model",
        ["", *offered],
        format_func=lambda each: title_of(each) or "Default",
        key=key,
        help="Published methods and your own models. The Models page describes each.",
    )
    return offered.get(chosen)


def ask_prevalence(modality: str) -> None:
    name = f"prevalence-{modality}"
    with st.expander("Your prevalence"):
        st.number_input(
            f"Cancers among your {modality} findings (%)",
            0.1,
            99.0,
            None,
            1.0,
            "%.1f",
            key=unsaved.widget_key(unsaved.preferences(), name, name),
            placeholder="As in the training data",
        )


def own_prevalences() -> dict[str, float]:
    typed = {each: unsaved.preferences().get(f"prevalence-{each}") for each in Modality}
    return {str(modality): share / 100 for modality, share in typed.items() if share}


def _masks(case: OpenCase) -> None:
    def use(files: list[UploadedFile]) -> None:
        case.masks = tuple(content for _, content in contents_of(files))

    uploader("Your outlines, in one file or several", use, key="masks", several=True, owner=case.id)
    if case.masks:
        st.button(
            f"Remove the masks ({len(case.masks)})", width="stretch", on_click=use, args=([],)
        )


def scaled(case: OpenCase, scan: Scan) -> Scan:
    """With the scale that the reader typed, if any. Of the default models' scores, only a slide's
    depends on it."""
    with st.expander("Scale"):
        if scan.slide:
            st.html(small("In millimetres: 0.25 µm is 0.00025."))
        width, height = (
            st.number_input(
                f"Pixel {side} (mm)",
                1e-5,
                10.0,
                None,
                0.00005 if scan.slide else 0.01,
                "%.5f",
                key=_key(case, f"pixel-{side}"),
                placeholder=placeholder,
            )
            for side, placeholder in (("width", "From the file"), ("height", "Same as the width"))
        )
    if size := width or height:
        return with_spacing(scan, height or size, width or size)
    return scan


def source_label(case: OpenCase) -> None:
    if case.listed and case.listed.label:
        st.html(small(f"The data set's label: {case.listed.label}"))


def earlier_image(case: OpenCase) -> None:
    if case.scan().slide:
        return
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
