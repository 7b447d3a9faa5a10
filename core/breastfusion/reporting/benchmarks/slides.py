"""How the answer for a whole slide turns out on mosaics of held-out fields."""

from pathlib import Path

import pandas as pd

from breastfusion.cards import TILES, folder_digest
from breastfusion.datasets.case import LEFT_OUT
from breastfusion.evaluation.slides import mosaic_answers
from breastfusion.learning.thresholds import Suspicion
from breastfusion.reporting.benchmarks.tables import Row, Table

_LARGE = 100
_NOTE = (
    "No real slide was tested. A mosaic is laid out from held-out scores of one source's tiles. "
    "Each half of the patients is answered by a calibration on the other half. The same few "
    "patients recur in every row, so no interval is given."
)


def mosaic_table(folder: Path) -> Table:
    """Empty for a model that kept no tiles."""
    rows = []
    if (folder / TILES).is_file():
        for split, own in mosaic_answers(folder, folder_digest(folder)).groupby("split"):
            benign, cancer, large = own.cancer == 0, own.cancer > 0, own.tiles >= _LARGE
            share = own.cancer / own.tiles
            kinds = {
                "Benign, up to 36 tiles": benign & ~large,
                "Benign, 100 to 576 tiles": benign & large & (own.tiles < 1000),
                "Benign, 1,600 tiles": benign & (own.tiles > 1000),
                "Up to 4 tiles of cancer, in 100 or more": cancer & large & (own.cancer <= 4),
                "More, but under a quarter": large & (own.cancer > 4) & (share < 0.25),
                "A quarter or more is cancer": share >= 0.25,
            }
            seen = "Laboratory left out" if split == LEFT_OUT else "Patients left out"
            rows += [{"Test": seen, "Mosaic": kind} | _row(own[of]) for kind, of in kinds.items()]
    return Table("Whole slides, on mosaics", rows, _NOTE)


def _row(mosaics: pd.DataFrame) -> Row:
    return {
        "Mean probability": f"{mosaics.probability.mean():.0%}",
        "Lower suspicion": f"{(mosaics.answer == Suspicion.LOWER).mean():.0%}",
        "Higher suspicion": f"{(mosaics.answer == Suspicion.HIGHER).mean():.0%}",
    }
