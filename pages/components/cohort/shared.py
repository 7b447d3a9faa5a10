"""The open cohort, its models' scores, and its steps that are under way."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import streamlit as st

from breastfusion.cohorts.cohort import Cohort
from breastfusion.cohorts.scoring import ModelScores
from breastfusion.cohorts.store import AnyStep, CheckStep, SavedCohort, ScoreStep, TrainStep
from breastfusion.cohorts.validation import Validation, is_complete
from breastfusion.cohorts.worker import WORKER
from breastfusion.models.catalogue import title_of
from breastfusion.once import Memo
from breastfusion.reporting.benchmarks.tables import file_stem
from pages.components.fields import field
from pages.components.installed import Installed, classifiers_of, installed_models
from pages.components.markup import notice, small
from pages.components.progress import download_progress
from pages.components.worklist.shared import problem_kept

Computed = TypeVar("Computed")

TAB = "step"
_POLL_S = 1


class OpenCohort:
    """A kept cohort, as one run of the page sees it."""

    def __init__(self, saved: SavedCohort) -> None:
        self.saved, self.state = saved, saved.state

    @property
    def title(self) -> str:
        return f'<h2 class="bf-cohort">{escape(self.state.name)}</h2>'

    @property
    def file_stem(self) -> str:
        return file_stem(self.state.name) or "cohort"

    @property
    def has_files(self) -> bool:
        return bool(self.state.place) or self.saved.uploads.exists()

    def key(self, name: str) -> str:
        return f"cohort-{self.saved.folder.name}-{name}"

    def remembered(self, name: Hashable, compute: Callable[[], Computed]) -> Computed:
        """For this tab, until the cohort's files, corrections or results change."""
        state = self.state
        version = msgspec.json.encode([state.revision, state.corrections, state.protocol])
        kept = st.session_state.get("cohort-memo")
        if kept is None or kept[0] != (self.saved, version):
            kept = st.session_state["cohort-memo"] = (self.saved, version), Memo(size=64)
        return kept[1].get(name, compute)

    @cached_property
    def cohort(self) -> Cohort:
        return self.remembered("cohort", self.saved.cohort)

    @cached_property
    def offered(self) -> dict[str, Installed]:
        """The classifiers for its kinds of image, the defaults first."""
        models = classifiers_of(installed_models()).items()
        return {name: each for name, each in models if each.card.modality in self.cohort.modalities}

    @property
    def defaults(self) -> list[str]:
        return [str(each) for each in self.cohort.modalities if each in self.offered]

    @property
    def models(self) -> list[str]:
        """Those that she validates."""
        return self.defaults if self.state.models is None else self.state.models

    def scores(self, name: str) -> ModelScores | None:
        return self.remembered(
            ("scores", name), lambda: self.saved.scores(name, self.state.protocol)
        )

    def unscored(self, names: Sequence[str]) -> list[str]:
        """Those that are installed, and have not scored the cohort as it and they now are."""

        def is_current(name: str) -> bool:
            scores = self.scores(name)
            same = scores and scores.digest == self.offered[name].digest
            return bool(scores and same and is_complete(self.cohort, scores))

        return [name for name in names if name in self.offered and not is_current(name)]

    def validation(self, names: Sequence[str]) -> Validation:
        """Of those that have scores."""
        scored = [scores for name in names if (scores := self.scores(name))]
        return self.remembered(("validation", *names), lambda: Validation.of(self.cohort, scored))

    def figures(self, make: Callable[[Validation], Computed], validation: Validation) -> Computed:
        with st.spinner("Resampling patients"):
            return self.remembered((make, validation), lambda: make(validation))

    def start(self, step: AnyStep) -> None:
        with problem_kept():
            WORKER.start(self.saved, step)

    def score(self, names: Sequence[str]) -> None:
        if folders := {name: str(self.offered[name].folder) for name in self.unscored(names)}:
            self.start(ScoreStep(models=folders, protocol=self.state.protocol))

    def put_first(self, *names: str) -> None:
        """Among the models that she validates, and so exports."""
        self.saved.update(models=list(dict.fromkeys([*names, *self.models])))

    def offer_to_score(
        self, names: Sequence[str], label: str, start: Callable[[], None] | None = None
    ) -> bool:
        """Whether any of them has yet to score the cohort."""
        unscored = self.unscored(names)
        steps = [step for step in self.state.steps if isinstance(step, ScoreStep)]
        coming = {n for step in steps if step.protocol == self.state.protocol for n in step.models}
        if set(unscored) - coming:
            st.button(label, type="primary", on_click=start or partial(self.score, names))
        if stale := [name for name in unscored if name not in coming and self.scores(name)]:
            titles = " and ".join(map(title_of, stale))
            changed = f"The cohort or the model has changed since {titles} scored it."
            st.html(notice(f"{changed} Run it again, to bring the figures up to date."))
        return bool(unscored)


def several_of(label: str, options: Sequence[str], *, saved: Sequence[str], **more: Any) -> None:
    """A `field` for a list."""

    def widget(label: str, *, value: Sequence[str], **own: Any) -> None:
        st.multiselect(label, list(dict.fromkeys([*options, *value])), value, **own)

    field(widget, label, saved=tuple(saved), **more)


def go_to(step: str) -> None:
    """In a callback."""
    st.session_state[TAB] = step


def show_steps(opened: OpenCohort) -> None:
    saved, state = opened.saved, opened.state
    if not (state.steps or state.stopped or opened.cohort.is_checked):
        WORKER.start(saved, CheckStep())
        state = saved.state
    if state.stopped:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.html(notice(f"{_title(state.stopped)} has stopped. {state.problem}", strong=True))
            st.button("Resume", on_click=opened.start, args=(state.stopped,))
            if not isinstance(state.stopped, CheckStep):
                st.button(
                    "Dismiss", type="tertiary", on_click=saved.update, kwargs={"stopped": None}
                )
    if state.steps:
        WORKER.wake()
        st.fragment(_show_progress, run_every=_POLL_S)(saved, state.revision)


def _show_progress(saved: SavedCohort, revision: int) -> None:
    state = saved.state if saved.folder.exists() else None
    if state is None or state.revision != revision:
        # Only a whole run shows the result, and ends the polling.
        st.rerun()
    doing = WORKER.doing
    for step in state.steps:
        told, share = "waiting", 0.0
        if doing and doing.step == step.id:
            told = (
                f"{doing.title}, {doing.done:,} of {doing.total:,}" if doing.total else doing.title
            )
            share, told = download_progress() or (doing.done / max(doing.total, 1), told)
        with st.container(horizontal=True, vertical_alignment="center", key=f"running-{step.id}"):
            with st.container(gap=None):
                st.html(small(f"{_title(step)}: {told}. You can leave this page."))
                st.progress(min(share, 1.0))
            st.button("Cancel", key=f"cancel-{step.id}", on_click=WORKER.cancel, args=(saved, step))


def _title(step: AnyStep) -> str:
    if isinstance(step, TrainStep):
        return f"Training {Path(step.folder).name}"
    if isinstance(step, ScoreStep):
        return "Validation"
    return "The check of the images" if isinstance(step, CheckStep) else "Radiomics"
