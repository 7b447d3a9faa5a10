"""What is said of a whole slide besides its answer."""

import math

import pandas as pd

from breastfusion.datasets.case import LEFT_OUT
from breastfusion.evaluation.slides import mosaic_answers
from breastfusion.records.result import Result

# Half of the mosaics hold a cancer.
PREVALENCE = 0.5
CALIBRATION = "Calibrated on simulated slides (cancer prevalence 50%)."


def slide_facts(result: Result) -> dict[str, str]:
    if (found := result.slide) is None or not found.scored.any():
        return {}
    return {
        "Tissue scored": f"{_area(found.mm2(found.scored))}, in {found.scored.sum():,} tiles",
        "Tiles of higher suspicion": f"{found.suspicious.sum():,}"
        + f", or {_area(found.mm2(found.suspicious))}" * bool(found.suspicious.any()),
    }


def other_scale(result: Result) -> str | None:
    """A stored result outlasts a change of its scale."""
    found, scan = result.slide, result.scan
    if not (found and scan and scan.slide and (spacing := scan.spacing_at())):
        return None
    if math.isclose(1000 * spacing.column_mm, found.microns, rel_tol=0.02):
        return None
    return (
        f"This score assumed a pixel size of {found.microns:g} µm. To score the slide at your "
        "scale, open a copy."
    )


def mosaic_record(result: Result) -> tuple[str, str] | None:
    """How its answer turned out on mosaics, and what that test was made of."""
    assert result.model is not None
    rows = mosaic_answers(result.model.folder, result.model.digest)
    if rows.empty:
        return None

    def shares(own: pd.DataFrame) -> str:
        got, cancer = own.answer == result.suspicion, own.cancer > 0
        return f"{got[cancer].mean():.0%} with a cancer and {got[~cancer].mean():.0%} without"

    seen, unseen = rows[rows.split != LEFT_OUT], rows[rows.split == LEFT_OUT]
    said = f"Of simulated slides from held-out patients, {shares(seen)} got this answer."
    if len(unseen):
        said += f" From laboratories that the model had not seen, {shares(unseen)} did."
    return (
        said,
        f"simulated slides of {rows.tiles.min():,} to {rows.tiles.max():,} tiles, with cancers of "
        "one field or larger",
    )


def _area(mm2: float) -> str:
    return f"{mm2:,.1f} mm²" if mm2 < 10 else f"{mm2:,.0f} mm²"
