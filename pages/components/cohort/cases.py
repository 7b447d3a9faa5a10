"""How a cohort was understood, for its owner to correct."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

import msgspec
import pandas as pd
import streamlit as st

from breastfusion.cohorts.case_list import LABELS, ROLES, CaseCorrection, CaseList, Corrections
from breastfusion.cohorts.cohort import CONFLICT, COPY, UNREADABLE, Cohort
from breastfusion.cohorts.subgroups import beside, can_divide
from breastfusion.datasets import pixel_size
from breastfusion.datasets.pseudonyms import NO_ID
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from pages.components.cohort.choosing import ask_for_files
from pages.components.cohort.shared import OpenCohort, several_of
from pages.components.fields import choice, field
from pages.components.figures import show_title
from pages.components.markup import facts, notice, small
from pages.components.worklist.shared import problem_kept

# Of the words in the column of labels. With more, it is no such column.
_MOST_WORDS = 40
_EDITED = {"Label": "label", "Patient": "patient", "Leave out": "left_out"}


def show_cases(opened: OpenCohort) -> None:
    cohort, listed = opened.cohort, opened.cohort.listed
    if listed.unknown_words:
        st.html(notice("Say what each word in the column of labels means.", strong=True))
    elif listed.problem:
        st.html(notice(listed.problem, strong=True))
    left, right = st.columns([1, 2], gap="medium")
    with left:
        if listed.cases and cohort.is_checked:
            st.html(facts(dict(_summary(cohort))))
        st.html("".join(map(notice, listed.notes)) or "<span></span>")
    with right:
        _ask_about_table(opened, listed)
        if listed.cases:
            _ask_about_images(opened)
    if listed.cases and cohort.is_checked:
        _show_grid(opened)
    show_title("Files")
    if opened.state.place:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(small(f"Read from {opened.state.place}"), width="content")
            st.button("Read it again", on_click=opened.saved.revise)
            st.button("Choose other files", on_click=opened.saved.update, kwargs={"place": None})
    else:
        ask_for_files(opened.saved, path=False)


def _summary(cohort: Cohort) -> Iterator[tuple[str, str]]:
    table, included = cohort.table, cohort.included
    reasons = table.left_out.value_counts()
    yield "Images", f"{len(table):,}, of which {len(included):,} are included"
    unnamed = included.patient.str.startswith(NO_ID)
    patients = [
        f"{included.patient[~unnamed].nunique():,}" * bool((~unnamed).any()),
        f"{unnamed.sum():,} images have no patient ID, and count as one patient each"
        * bool(unnamed.any()),
    ]
    yield "Patients", "; ".join(filter(None, patients)) or "none"
    yield "Labels", _counts(included.label) or "none"
    kinds = table.modality[table.modality != ""]
    yield "Kind", _counts(kinds.map(lambda kind: profile_of(kind).title.lower())) or "unknown"
    yield "Outlines", _counts(included.outline[included.outline != ""], "with a ") or "none"
    sizes = included.pixel_mm.dropna()
    span = " to ".join(dict.fromkeys(f"{size:.3g}" for size in (sizes.min(), sizes.max())))
    yield "Scale", f"{span} mm a pixel, for {len(sizes):,} images" if len(sizes) else "none given"
    for title, reason in {
        "Duplicates": COPY,
        "Conflicts": CONFLICT,
        "Unreadable": UNREADABLE,
    }.items():
        yield title, f"{reasons[reason]:,}, left out" if reason in reasons else "none"


def _counts(values: pd.Series, lead: str = "") -> str:
    return ", ".join(f"{count:,} {lead}{value}" for value, count in values.value_counts().items())


def _ask_about_table(opened: OpenCohort, listed: CaseList) -> None:
    def set_column(role: str, heading: str) -> None:
        opened.saved.correct(lambda own: {"columns": own.columns | {role: heading}})

    def set_word(word: str, label: str) -> None:
        opened.saved.correct(lambda own: {"labels": own.labels | {word: label}})

    def set_table(table: str) -> None:
        # Another table has other headings.
        opened.saved.correct(lambda _: {"table": table, "columns": {}})

    with st.container(horizontal=True, gap="xsmall"):
        if listed.tables:
            tables = {name: name for name in listed.tables} | {"": "None: go by the folders"}
            chosen = listed.table or ("" if listed.cases else None)
            _choice(opened, "Table", tables, chosen, set_table)
        for role in ROLES if listed.headings else ():
            headings = {name: name for name in listed.headings} | (
                {} if role == "image" else {"": "–"}
            )
            title = f"{role.capitalize()} column"
            _choice(
                opened, title, headings, listed.columns.get(role, ""), partial(set_column, role)
            )
    if len(listed.words) > _MOST_WORDS:
        st.html(notice(f"That column has {len(listed.words):,} different words. Choose another."))
        return
    meanings = {label: label for label in LABELS} | {"": "no label"}
    with st.container(horizontal=True, gap="xsmall"):
        for number, (word, count) in enumerate(listed.words.items()):
            with st.container(width=150, gap=None):
                # A widget's own label would be read as Markdown.
                st.html(f'<p class="bf-word">“{escape(word)}” ({count:,}) is</p>')
                choice(
                    f"Meaning of word {number + 1}",
                    meanings,
                    key=opened.key(f"word-{hash(word)}"),
                    saved=listed.meaning(word),
                    save=partial(set_word, word),
                    clearable=False,
                    label_visibility="collapsed",
                )


def _choice(
    opened: OpenCohort, label: str, choices: dict[Any, str], saved: object, save: Any
) -> None:
    key = opened.key(f"{label}-{hash(tuple(choices))}")
    choice(label, choices, key=key, saved=saved, save=save, clearable=False, width=150)


def _ask_about_images(opened: OpenCohort) -> None:
    cohort, own = opened.cohort, opened.state.corrections

    def setter(name: str) -> Callable[[Any], None]:
        return lambda value: opened.saved.correct(lambda _: {name: value})

    def set_kind(kind: str) -> None:
        setter("modality")(kind or None)

    def set_size(typed: str) -> None:
        size = pixel_size.parse(typed.strip(), "")
        pixel_size.check_plausible(size, next(iter(cohort.modalities), None))
        setter("pixel_mm")(size and size.row_mm)

    with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
        kinds = {"": "As recognised"} | {kind: profile_of(kind).title for kind in Modality}
        _choice(opened, "Kind of image", kinds, own.modality or "", set_kind)
        field(
            st.text_input,
            "Pixel size (mm)",
            key=opened.key("pixel"),
            saved=f"{own.pixel_mm:g}" if own.pixel_mm else "",
            save=set_size,
            help="For the images that have none in their file or in the table.",
            autocomplete="off",
            width=150,
        )
        label = "The images are crops of a lesion"
        field(st.checkbox, label, key=opened.key("crops"), saved=own.crops, save=setter("crops"))
    dividing = opened.remembered(
        "dividing", lambda: [n for n, c in cohort.columns.items() if can_divide(c)]
    )
    if dividing:
        several_of(
            "Subgroups",
            dividing,
            key=opened.key("subgroups"),
            saved=cohort.subgroups,
            save=setter("subgroups"),
            help="Numbers are divided into thirds. These columns also go into the ZIP for a paper.",
        )


def _show_grid(opened: OpenCohort) -> None:
    cohort = opened.cohort
    table, remarks = cohort.table, (cohort.table.left_out.str.capitalize() + ". ").replace(". ", "")
    grid = pd.DataFrame(
        {
            "Image": table.image,
            "Label": table.label.replace("", None),
            "Patient": table.patient_id,
            "Leave out": cohort.removed,
            "Remark": remarks + table.note,
            "Counted as": table.patient,
            "Outline": table.outline,
            "Pixel (mm)": table.pixel_mm,
        }
    )
    grid = grid.join(beside(grid, cohort.columns))
    remarked = grid.Remark != ""
    with st.container(horizontal=True, vertical_alignment="center"):
        only = st.toggle(
            f"Only those with a remark ({remarked.sum():,})", key=opened.key("remarked")
        )
        if count := len(opened.state.corrections.cases):
            st.button(
                f"Undo the corrections ({count:,})",
                type="tertiary",
                on_click=_undo,
                args=(opened,),
            )
        st.html(small("Change a label or a patient here. Your own files stay as they are."))
    grid = grid[remarked] if only else grid
    ids = list(table.id[grid.index])
    # The grid's edits are by place, so other rows need another grid.
    key = opened.key(f"grid-{hash(tuple(ids))}-{st.session_state.get('cohort-undone', 0)}")
    with st.container(key="cohort-grid"):
        st.data_editor(
            grid.reset_index(drop=True),
            key=key,
            hide_index=True,
            placeholder="",
            disabled=[name for name in grid if name not in _EDITED],
            column_config={
                "Label": st.column_config.SelectboxColumn(options=LABELS),
                "Remark": st.column_config.Column(width=400 if only else 220),
            },
            on_change=_keep_edits,
            args=(opened, key, ids),
        )


@problem_kept()
def _keep_edits(opened: OpenCohort, key: str, ids: list[str]) -> None:
    def edited(own: Corrections) -> dict[str, Any]:
        cases = dict(own.cases)
        for row, cells in st.session_state[key]["edited_rows"].items():
            values = {
                _EDITED[n]: c if n == "Leave out" else (c or "").strip() for n, c in cells.items()
            }
            case_id = ids[int(row)]
            cases[case_id] = msgspec.structs.replace(cases.get(case_id, CaseCorrection()), **values)
        return {"cases": cases}

    opened.saved.correct(edited)


@problem_kept()
def _undo(opened: OpenCohort) -> None:
    st.session_state["cohort-undone"] = st.session_state.get("cohort-undone", 0) + 1
    opened.saved.correct(lambda _: {"cases": {}})
