"""Training any recipe on her cohort, and what came of the models that she made."""

import shutil
from pathlib import Path
from typing import Any

import streamlit as st

from breastfusion.cards import CARD, read_card
from breastfusion.cohorts.store import Made, TrainStep, new_model_folder
from breastfusion.imaging.scan import Modality
from breastfusion.models.catalogue import METHODS, method_named
from breastfusion.models.settings import changed, fields_for
from breastfusion.reporting.benchmarks.models import headlines, next_step
from pages.components.benchmarks.choices import chosen
from pages.components.cohort.compare import compare, name_of
from pages.components.cohort.shared import OpenCohort
from pages.components.figures import show_headlines, show_list, show_note, show_title
from pages.components.installed import Installed
from pages.components.markup import errors_shown, notice
from pages.components.worklist.shared import problem_kept


def show_train(opened: OpenCohort) -> None:
    show_made(opened, recalibrated=False)
    kinds = [kind for kind in Modality if (opened.cohort.table.modality == kind).any()]
    if not kinds:
        st.html(notice("No image can be read, so there is nothing to train on."))
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        modality = kinds[0]
        if len(kinds) > 1:
            modality = Modality(chosen("Images", map(str, kinds), key=opened.key("train-kind")))
        with st.spinner("Loading the recipes"):
            recipes = _recipes(opened, modality, len(kinds))
        recipe = chosen("Recipe", recipes, key=opened.key(f"recipe-{modality}"))
        name = st.text_input(
            "Name of the new model", key=opened.key("train-name"), autocomplete="off"
        )
    show_note(recipes[recipe])
    with st.expander("Settings"):
        options = _ask_for_settings(opened, recipe, modality)

    if st.button("Train", type="primary"):
        with errors_shown():
            if recipe in METHODS:
                changed(method_named(recipe).Settings(), options["changes"])
            folder = str(new_model_folder(name))
            opened.start(TrainStep(recipe=recipe, folder=folder, modality=modality, **options))
            st.rerun()


def _recipes(opened: OpenCohort, modality: Modality, kinds: int) -> dict[str, str]:
    """Those that these cases allow, each with a word on it."""
    methods = {name: method_named(name) for name in METHODS}
    recipes = {
        name: method.recipe(modality, method.Settings()).summary
        for name, method in methods.items()
        if modality in method.MODALITIES
    }
    cases = opened.cohort.kept
    if any(case.masks or case.nuclei or case.boxes not in ((), "all") for case in cases):
        recipes["segmenter"] = "The detector that finds and outlines lesions, from your outlines."
    if any(case.descriptors or case.density for case in cases):
        recipes["descriptors"] = "The classifiers that propose BI-RADS descriptors and density."
    if kinds == len(Modality):
        recipes["recogniser"] = "The input check, which tells the kinds of image apart."
    return recipes


def _ask_for_settings(opened: OpenCohort, recipe: str, modality: Modality) -> dict[str, Any]:
    key = opened.key(f"setting-{recipe}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options: dict[str, Any] = {
            "seed": st.number_input("Seed", 0, 2**31 - 1, key=key, width=200)
        }
        if recipe not in METHODS:
            return options
        method = method_named(recipe)
        if any(case.subtype for case in opened.cohort.kept):
            options["subtypes"] = st.checkbox("Learn the subtypes", key=f"{key}-subtypes")
        if method.Settings() != method.FULL:
            options["full"] = st.checkbox("As the paper has it (needs a GPU)", key=f"{key}-full")
        usual = method.FULL if options.get("full") else method.Settings()
        typed = {
            each.name: st.text_input(
                each.metadata["title"],
                key=f"{key}-set-{each.name}",
                placeholder=str(getattr(usual, each.name)),
                width=200,
            )
            for each in fields_for(usual, modality)
        }
    return options | {
        "changes": {name: text.strip() for name, text in typed.items() if text.strip()}
    }


def show_made(opened: OpenCohort, *, recalibrated: bool) -> None:
    """The latest first, each with its result and the next step."""
    for made in reversed(opened.state.made):
        folder = Path(made.folder)
        with errors_shown():
            if (folder / CARD).is_file() and bool(read_card(folder).recalibration) == recalibrated:
                with st.container(border=True):
                    _show_result(opened, made, Installed(folder, read_card(folder)))


def _show_result(opened: OpenCohort, made: Made, model: Installed) -> None:
    card, name = model.card, name_of(opened, made.folder)
    show_title(card.name)
    if site := card.recalibration:
        aim = f", for a sensitivity of {site.sensitivity:.0%}" if site.sensitivity else ""
        show_note(f"It is {site.base}, recalibrated on {site.images:,} images{aim}.")
    else:
        show_headlines(model.stored(headlines))
        show_note(card.split)
    st.html(notice(model.stored(next_step)))
    key = opened.key(f"made-{made.folder}")
    with st.container(horizontal=True):
        rival = card.recalibration.base if card.recalibration else str(card.modality)
        if name and rival in opened.offered:
            label = f"Compare it with the {'original' if card.recalibration else 'default model'}"
            st.button(label, key=key, type="primary", on_click=compare, args=(opened, name, rival))
        with st.popover("Details"):
            show_list([f"Its folder is {made.folder}", *made.notes])
        with st.popover("Delete"):
            st.button(
                "Delete this model for good",
                key=f"{key}-delete",
                on_click=_delete,
                args=(opened, made, name),
            )


@problem_kept()
def _delete(opened: OpenCohort, made: Made, name: str | None) -> None:
    shutil.rmtree(made.folder, ignore_errors=True)
    opened.saved.change(
        lambda state: {
            "made": [each for each in state.made if each.folder != made.folder],
            "models": state.models and ([each for each in state.models if each != name] or None),
        }
    )
