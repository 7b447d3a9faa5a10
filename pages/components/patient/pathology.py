"""Her specimens: the model's one answer for each, the pathologist's result, and concordance."""

from functools import partial

import streamlit as st

from breastfusion.analysis import patient as changes
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.patient import Patient
from breastfusion.analysis.specimens import Specimen
from breastfusion.records.pathology import CATEGORIES, FIELDS, RULE, Concordance
from breastfusion.reporting import patient as words
from breastfusion.reporting.wording import percent
from pages.components.fields import choice
from pages.components.markup import heading, notice, small
from pages.components.worklist.shared import problem_kept

_LABELS = {"category": "B-category", "type": "Type", "grade": "Grade"}
_WIDTHS = {"category": 240, "type": 290}


def show_pathology(exam: Exam, patient: Patient) -> None:
    for specimen in patient.specimens:
        with st.container(key=f"specimen-{specimen.number}", gap="xsmall"):
            st.html(heading(specimen.name) + small(_model_words(patient, specimen)))
            with st.container(horizontal=True, gap="xsmall", vertical_alignment="bottom"):
                _show_fields(exam, patient, specimen)
            if agreement := words.agreement(specimen):
                st.html(
                    notice(agreement, strong=specimen.concordance is not Concordance.CONCORDANT)
                )
            else:
                st.html(
                    small("Concordance needs a linked lesion, your assessment and a B-category.")
                )
    add = problem_kept()(lambda: exam.change(changes.add_specimen()))
    st.button("Add a specimen without images", on_click=add)
    if patient.specimens:
        st.html(small(RULE))


def _model_words(patient: Patient, specimen: Specimen) -> str:
    if not specimen.fields:
        return "No images."
    fields = ", ".join(map(patient.hanging.title, specimen.fields))
    subtypes = specimen.answer.subtypes if specimen.answer else {}
    shares = ", ".join(f"{name} {percent(share)}" for name, share in subtypes.items())
    return f"{fields}. The model: {words.specimen_answer(specimen)}." + f" ({shares})" * bool(
        shares
    )


def _show_fields(exam: Exam, patient: Patient, specimen: Specimen) -> None:
    lesions = {lesion.id: lesion for lesion in patient.lesions}
    offered = (
        key for key, own in lesions.items() if specimen.may_be_from(own) or own is specimen.lesion
    )
    choice(
        "Taken from",
        {key: words.title(lesions[key]) for key in offered},
        key=f"from-{specimen.id}",
        saved=specimen.lesion and specimen.lesion.id,
        save=lambda key: exam.change(changes.biopsied(specimen, lesions.get(key))),
        width=200,
    )

    def save(name: str, entry: str | None) -> None:
        exam.change(changes.record_pathology(specimen, {name: entry}))

    for name, usual in FIELDS.items():
        saved = specimen.notes.pathology.get(name)
        entries = filter(None, (*usual, saved))
        choice(
            _LABELS.get(name, name),
            {
                each: f"{each}, {CATEGORIES[each]}" if each in CATEGORIES else each
                for each in entries
            },
            accept_new_options=name != "category",
            key=f"{name}-{specimen.id}",
            saved=saved,
            save=partial(save, name),
            width=_WIDTHS.get(name, 125),
        )
    if not specimen.fields:
        remove = problem_kept()(lambda: exam.change(changes.remove_specimen(specimen)))
        st.button("Remove", key=f"remove-{specimen.id}", type="tertiary", on_click=remove)
