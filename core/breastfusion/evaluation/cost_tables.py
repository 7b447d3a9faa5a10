"""What each model costs to run and to train, as measured when it was trained."""

import math
from collections.abc import Mapping
from pathlib import Path

from breastfusion.cards import COST
from breastfusion.evaluation.intervals import Amount
from breastfusion.evaluation.predictions import read_json
from breastfusion.evaluation.tables import Row, Table

# Each column's key, and its unit.
_COLUMNS = {
    "CPU seconds an image": ("seconds_per_image", 1),
    "GFLOPs": ("gigaflops", 1),
    "Million parameters": ("parameters", 1e6),
    "Networks, MB": ("network_megabytes", 1),
    "Minutes to train": ("training_minutes", 1),
}


def cost_table(folders: Mapping[str, Path]) -> Table:
    rows: list[Row] = [
        {"Model": name}
        | {column: _amount(cost.get(key), unit) for column, (key, unit) in _COLUMNS.items()}
        for name, folder in folders.items()
        if (cost := read_json(folder, COST))
    ]
    note = (
        "Times are from the machine that trained the model. An image's runs from a placed finding "
        "to its score, and training's is given for fine-tuned networks."
    )
    return Table("Cost", rows, note)


def _amount(stored: object, unit: float) -> Amount:
    return Amount(stored / unit if isinstance(stored, int | float) else math.nan)
