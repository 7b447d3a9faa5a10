"""What a trained model costs to run."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from breastfusion.cards import COST, HISTORY
from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_scan
from breastfusion.features.extraction import measure
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.training_set import Member
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import table_of
from breastfusion.models.recipe import Recipe
from breastfusion.networks.cost import gigaflops
from breastfusion.training.roi_selection import places_in
from breastfusion.training.scoring import write_rows

_REPEATS = 3


def write_cost(
    recipe: Recipe, ensemble: Ensemble, case: Case, names: Sequence[str], out: Path
) -> None:
    """The time is the processor's, from a placed finding to its score."""
    image = profile_of(recipe.modality).clean(load_scan(case))
    region = next(region for each in places_in(case, image, recipe).values() for region, _ in each)
    seconds = []
    for _ in range(_REPEATS):
        started = time.process_time()
        model_inputs = [recipe.model_input(image, region)]
        measured = measure(model_inputs, recipe.extractors, radiomics=recipe.radiomics)
        ensemble.predict(table_of(measured, names))
        seconds.append(time.process_time() - started)

    tuned = [ensemble.members[name] for name in recipe.ensemble_spec.tuned]
    networks = [each.network().model for each in recipe.deep_extractors]
    networks += [member.model for member in tuned]  # type: ignore[attr-defined]
    # Two networks may share their weights.
    weights = {id(each): each for network in networks for each in network.weights}
    parameters = sum(math.prod(each.shape) for each in weights.values())
    cost = {
        "seconds_per_image": min(seconds),
        "gigaflops": sum(map(gigaflops, networks)),
        "parameters": parameters,
        "network_megabytes": 4 * parameters / 1e6,
    }
    if epochs := _epochs(ensemble.members):
        cost["training_minutes"] = sum(epoch["seconds"] for epoch in epochs) / 60
    (out / COST).write_text(json.dumps(cost))


def write_history(runs: Mapping[str, Mapping[str, Member]], out: Path) -> None:
    """`runs` are the members of each protocol."""
    rows = [{"protocol": name} | e for name, members in runs.items() for e in _epochs(members)]
    for row in rows:
        row["learning_rate"] = f"{row['learning_rate']:.3g}"
    if rows:
        write_rows(rows, out / HISTORY)


def _epochs(members: Mapping[str, Member]) -> list[dict]:
    return [epoch for member in members.values() for epoch in getattr(member, "history", ())]
