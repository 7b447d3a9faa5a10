"""From a recipe's name and a user's data to a model folder."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from breastfusion.cards import CARD, read_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.folds import patient_of
from breastfusion.errors import InputError
from breastfusion.features.cache import file_digest
from breastfusion.imaging.scan import Modality
from breastfusion.recipes.catalogue import find_recipe
from breastfusion.training import (
    classifier,
    mammogram_segmenter,
    nuclei_check,
    recogniser,
    ultrasound_segmenter,
)

_SEGMENTERS = {
    Modality.ULTRASOUND: ultrasound_segmenter.train,
    Modality.MAMMOGRAM: mammogram_segmenter.train,
    Modality.HISTOLOGY: nuclei_check.measure,
}


def train(
    recipe: str,
    data: Path,
    out: Path,
    *,
    modality: Modality | None = None,
    crops: bool = False,
    seed: int = 0,
    scheduler: str | None = None,
) -> None:
    cases = [case.absolute() for case in find_cases(data)]
    if scheduler and recipe in ("recogniser", "segmenter"):
        raise InputError(f"A {recipe} trains in this process. Leave out --scheduler.")
    if recipe == "recogniser":
        with _staging(out.resolve(), recipe, None) as folder:
            return recogniser.train(cases, folder, seed=seed)
    modality = modality or _only_modality(cases)
    cases = _of_modality(cases, modality)
    _require_one_patient_an_image(cases)
    with _staging(out.resolve(), recipe, modality) as folder:
        if crops:
            cases = [replace(case, masks=(), boxes="all") for case in cases]
        if recipe == "segmenter":
            return _SEGMENTERS[modality](cases, folder, seed=seed)
        method = find_recipe(recipe, modality)
        return classifier.train(method, cases, folder, seed=seed, scheduler=scheduler)


def _only_modality(cases: list[Case]) -> Modality:
    found = {case.modality for case in cases if case.modality}
    if len(found) != 1:
        holds = f"holds {' and '.join(sorted(found))} images" if found else "names no modality"
        raise InputError(f"The data {holds}. Choose one with --modality.")
    return found.pop()


def _of_modality(cases: list[Case], modality: Modality) -> list[Case]:
    return [replace(c, modality=modality) for c in cases if c.modality in (None, modality)]


def _require_one_patient_an_image(cases: list[Case]) -> None:
    first_with: dict[str, Case] = {}
    for case in cases:
        if case.curated and (content := file_digest(case.image)):
            first = first_with.setdefault(content, case)
            if patient_of(first) != patient_of(case):
                raise InputError(
                    f"{first.name} and {case.name} are the same image under different patients, "
                    "so it could be tested on after being trained on. Remove one, or give both "
                    "one patient."
                )


@contextmanager
def _staging(out: Path, recipe: str, modality: Modality | None) -> Iterator[Path]:
    """A run that fails or is stopped leaves an earlier model in `out` as it was."""
    if out.is_file() or (out.exists() and any(out.iterdir()) and not (out / CARD).exists()):
        raise InputError(f"{out} holds files that are not a model. Choose a new or empty folder.")
    card = read_card(out) if (out / CARD).exists() else None
    if card and (card.recipe, card.modality) != (recipe, modality):
        raise InputError(f"{out} holds another kind of model. Choose a new or empty folder.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".training-", dir=out.parent)
    except OSError as error:
        raise InputError(f"Cannot write to {out.parent}: {error.strerror}.") from error
    with scratch:
        folder = Path(scratch.name, out.name)
        folder.mkdir()
        yield folder
        out.mkdir(exist_ok=True)
        for path in folder.iterdir():
            path.replace(out / path.name)
