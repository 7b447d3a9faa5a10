"""The comparison that is open, and the sidebar. Its images live in memory, in no shared cache."""

from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.comparing import Comparison, Image, ModelVersion, Settings, images_among
from breastfusion.datasets.case import Case
from breastfusion.datasets.phantoms import Phantom
from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.models.catalogue import title_of
from breastfusion.worklist.cases import public_patient
from pages.components import unsaved
from pages.components.installed import classifiers_of, installed_models
from pages.components.markup import notice
from pages.components.review.case import phantom_file
from pages.components.review.opening import sample_lists
from pages.components.uploads import uploader

KIND = "comparison"


@dataclass(eq=False)
class OpenComparison:
    comparison: Comparison = field(default_factory=Comparison)
    # What the reader has chosen, by name.
    choices: dict[str, Any] = field(default_factory=dict)
    # Part of every widget's key.
    id: str = field(default_factory=lambda: uuid4().hex)
    # How often images were added, and the first of the last ones.
    changes: int = 0
    newest: str | None = None
    # Why the last upload came to nothing, and what was left out of it.
    problem: str | None = None
    notes: list[str] = field(default_factory=list)
    # Nothing here is the reader's own work.
    edited = False

    @property
    def label(self) -> str:
        return f"Images to compare: {len(self.comparison.images):,}"

    @property
    def nbytes(self) -> int:
        return self.comparison.nbytes

    def key(self, name: str, default: Any = None) -> str:
        return unsaved.widget_key(self.choices, name, f"{name}-{self.id}", default)

    def add_uploads(self, files: list[UploadedFile]) -> None:
        try:
            images, notes = images_among((file.name, file.getvalue()) for file in files)
        except InputError as error:
            self.problem, self.notes = str(error), []
        else:
            self._add([*images])
            self.notes = notes

    def add_phantom(self, phantom: Phantom) -> None:
        image = Image(phantom_file(phantom.name, phantom), (), phantom.modality, synthetic=True)
        self._add([(f"Synthetic: {phantom.name.lower()}", image)])

    def add_listed(self, case: Case) -> None:
        image = Image(case, (), case.modality, public_patient=public_patient(case))
        self._add([(f"{case.source}: {case.name}", image)])

    def _add(self, files: list[tuple[str, bytes | Image]]) -> None:
        self.problem, self.notes, self.changes = None, [], self.changes + 1
        try:
            self.newest = self.comparison.add(files) or self.newest
        except InputError as error:
            self.problem = str(error)


def current_comparison() -> OpenComparison:
    opened = unsaved.current(KIND) or open_comparison(OpenComparison())
    if opened.comparison.images:
        unsaved.hold(KIND, opened)
    return opened


def open_comparison(opened: OpenComparison) -> OpenComparison:
    unsaved.leave(KIND)
    st.session_state[KIND] = opened
    return opened


def chosen_image(opened: OpenComparison) -> str:
    images = opened.comparison.images
    first = opened.newest if opened.newest in images else next(iter(images))
    return st.selectbox(
        "Image",
        images,
        format_func=lambda name: name + " (with mask)" * bool(images[name].masks),
        key=opened.key(f"image-{opened.changes}", first),
        label_visibility="collapsed",
        width=270,
    )


def chosen_settings(opened: OpenComparison, shown: str | None) -> Settings:
    """The sidebar. The models on offer are for the kind of the image that is `shown`."""
    images = opened.comparison.images
    uploader("Add images or a ZIP", opened.add_uploads, key="compared-images", several=True)
    uploader(
        "A folder or a hospital CD", opened.add_uploads, key="compared-folder", several="directory"
    )
    if opened.notes:
        st.html("".join(map(notice, opened.notes)))
    stated = st.selectbox(
        "Kind of image",
        ["", *Modality],
        format_func=lambda option: (option or "automatic").capitalize(),
        key=opened.key("modality", ""),
    )
    models = st.container()
    crop = st.checkbox("They are crops of a lesion", key=opened.key("crops", False))
    supplied = any(each.has_supplied_outline for each in images.values()) and st.checkbox(
        "Use the supplied outlines", key=opened.key("supplied", False)
    )
    # Tied to these very images, so that it is not still on for the next ones.
    key = opened.key(f"force-{opened.changes}", False)
    force = st.checkbox("Analyse refused images anyway", key=key)
    if images:
        sample_lists(opened.add_phantom, opened.add_listed)
        st.button("Remove all images", on_click=_remove_images, args=(opened,))
    modality = Modality(stated) if stated else None
    settings = Settings(models={}, modality=modality, crop=crop, supplied=supplied, force=force)
    with models:
        kind = opened.comparison.modality(shown, settings) if shown else modality
        return replace(settings, models=_chosen_models(opened, kind))


def _chosen_models(
    opened: OpenComparison, shown: Modality | None
) -> dict[Modality, dict[str, ModelVersion]]:
    """Every model of a kind, until she has removed some."""
    installed, chosen = classifiers_of(installed_models()), {}
    for kind in Modality:
        offered = [name for name, model in installed.items() if model.card.modality == kind]
        # A model that is trained or removed starts the choice afresh.
        choice = f"models-{kind}-{hash(tuple(offered))}"
        names = opened.choices.get(choice, offered)
        if kind is shown:
            label = f"{kind.capitalize()} models"
            names = st.multiselect(
                label, offered, format_func=title_of, key=opened.key(choice, offered)
            )
        chosen[kind] = {n: ModelVersion(installed[n].folder, installed[n].digest) for n in names}
    return chosen


def _remove_images(opened: OpenComparison) -> None:
    """Her choice of models stays, and forcing ends."""
    open_comparison(OpenComparison(choices=opened.choices, changes=opened.changes + 1))
