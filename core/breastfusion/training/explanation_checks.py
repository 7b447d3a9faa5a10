"""Checking the heat maps of a sample of held-out cases, and storing each case's outcome."""

import random
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from breastfusion.cards import EXPLANATIONS
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_scan
from breastfusion.explain import checks
from breastfusion.imaging.region import painted
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import load_model
from breastfusion.training.roi_selection import places_in
from breastfusion.training.rows import identify
from breastfusion.training.scoring import write_rows

_CASES = 50
_FEWEST = 20


def check_explanations(
    held_out: Mapping[Case, Ensemble], folds: Mapping[str, int], out: Path, seed: int
) -> None:
    """Each case is searched as in use, and explained by an ensemble that did not learn from it."""
    cases = [case for case in held_out if case.label != "normal" and case.boxes != "all"]
    if len(cases) < _FEWEST:
        return
    final, rng = load_model(out), np.random.default_rng(seed)
    rows, explained = [], []
    sample = random.Random(seed).sample(cases, min(len(cases), _CASES))
    for case in tqdm(sample, "Checking heat maps", unit="image"):
        model = replace(final, ensemble=held_out[case])
        image = profile_of(model.recipe.modality).clean(load_scan(case))
        places = places_in(case, image, model.recipe)
        # The segmenter's surest finding. Where there is none, there is no map, and that is a miss.
        found = [model.recipe.model_input(image, r) for r, _ in places[RoiSource.AUTOMATIC][:1]]
        row = identify(case, folds)
        lesion = painted((r for r, _ in places.get(RoiSource.SUPPLIED, ())), image.picture.shape)
        if lesion.any():
            centre = bool(lesion[lesion.shape[0] // 2, lesion.shape[1] // 2])
            row |= {"peak": False, "centre of image": centre, "centre of crop": False}
        for model_input in found:
            before, heat_map = checks.seen_by_head(model, model_input)
            if lesion.any():
                x, y = map(int, model_input.frame.centre)
                row["peak"] = checks.peak_lies_in(heat_map, lesion)
                row["centre of crop"] = bool(lesion[y, x])
            hot, elsewhere = (
                checks.seen_by_head(model, checks.deleted(model_input, heat))[0]
                for heat in (heat_map.values, checks.displaced(heat_map.values, rng))
            )
            row |= {"before": before, "hottest deleted": hot, "other part deleted": elsewhere}
            explained.append((row, model, model_input, heat_map))
        rows.append(row)
    with checks.shuffled_backbone(final, rng):
        for row, model, model_input, heat_map in explained:
            row["likeness"] = checks.likeness(heat_map, checks.seen_by_head(model, model_input)[1])
    write_rows(rows, out / EXPLANATIONS)
