"""How a model's heat maps stood up to their checks."""

from pathlib import Path

import pandas as pd

from breastfusion.cards import EXPLANATIONS, damaged
from breastfusion.evaluation.intervals import mean_of
from breastfusion.evaluation.tables import Row, Table

_NOTE = (
    "On a random sample of held-out cases, with the automatic outline. An image with no finding or "
    "an empty map counts as a miss. The crop is already centred on the finding, so its centre is "
    "the harder baseline, and the member weighs the outline and its rim most, which draws the peak "
    "there. Deleting paints a fifth of the crop in its mean colour, and the fall is "
    "in the deep member's probability. Likeness is Spearman's correlation between the map and the "
    "one from a backbone with shuffled weights, and should be near 0."
)
_HITS = {
    "Peak of the map in the lesion": "peak",
    "Centre of the image in the lesion": "centre of image",
    "Centre of the crop in the lesion": "centre of crop",
}


def explanation_table(folder: Path) -> Table:
    """Empty for a model whose maps were not checked."""
    title, path = "Heat maps, checked", folder / EXPLANATIONS
    if not path.exists():
        return Table(title, [])
    try:
        cases = pd.read_csv(path, dtype={"patient": str})
        patients = cases.source + "/" + cases.patient
    except (ValueError, AttributeError) as error:
        raise damaged(folder, EXPLANATIONS) from error
    checks = {name: cases[column] for name, column in _HITS.items() if column in cases}
    if "before" in cases:
        checks |= {
            "Fall with the hottest part deleted": cases.before - cases["hottest deleted"],
            "Fall with another part deleted": cases.before - cases["other part deleted"],
            "Likeness after randomising the weights": cases.likeness,
        }
    rows: list[Row] = []
    for name, values in checks.items():
        known = values.notna()
        estimate = mean_of(values[known].astype(float), patients[known], share=name in _HITS)
        rows.append({"Check": name, "Images": int(known.sum()), "Result": estimate})
    return Table(title, rows, _NOTE)
