"""What is reported of a mass detector. A mark finds a mass if its centre is in the mass's box."""

import numpy as np
import pandas as pd

from breastfusion.evaluation.curves import Curve
from breastfusion.evaluation.intervals import Estimate, mean_of
from breastfusion.evaluation.predictions import cohorts_of
from breastfusion.evaluation.tables import Headline, Row, Table, sizes_of


def froc(rows: pd.DataFrame) -> Curve:
    """False marks per image against the share of masses found, as the threshold falls."""
    images = rows.drop_duplicates("case")
    marks = rows.dropna(subset="confidence").sort_values("confidence", ascending=False)
    # Marks of equal confidence appear together.
    last = ~marks.confidence.duplicated(keep="last")
    false, found = (marks.hit == 0).cumsum()[last], _finds(marks).cumsum()[last]
    return Curve(np.r_[0, false] / len(images), np.r_[0, found] / (images.masses.sum() or np.nan))


def at_threshold(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Of the marks that are shown."""
    images, marks = rows.drop_duplicates("case").set_index("case"), rows[rows.shown]
    found, false = (
        kind.groupby(marks.case).sum().reindex(images.index, fill_value=0)
        for kind in (_finds(marks), marks.hit == 0)
    )
    normal = images.masses == 0
    return {
        "Masses found": mean_of(found, images.patient, per=images.masses, share=True),
        "False marks per image": mean_of(false, images.patient),
        "False marks per normal image": mean_of(false[normal], images.patient[normal]),
    }


def headlines(rows: pd.DataFrame) -> list[Headline]:
    """Of the first method, which is the one in use."""
    lines = []
    for cohort in cohorts_of(rows[rows.method == rows.method.iloc[0]]):
        figures = at_threshold(cohort.rows)
        measure = f"Masses found, at {figures['False marks per image'].value:.1f} false marks"
        lines.append(Headline(f"{measure} per image", cohort.name, figures["Masses found"]))
    return lines


def mass_table(rows: pd.DataFrame) -> Table:
    table: list[Row] = []
    for cohort in cohorts_of(rows):
        for method, own in cohort.rows.groupby("method", sort=False):
            masses = own.drop_duplicates("case").masses
            names: Row = {"Test set": cohort.name, "Method": str(method)}
            counts = {"Masses": int(masses.sum()), "Normal images": int((masses == 0).sum())}
            table.append({**names, **sizes_of(own), **counts, **at_threshold(own)})
    note = (
        "A mass is found if a mark's centre is in its box; a mark in no box is false. Each "
        "method's threshold was set on its cross-validation marks, and is the same for all rows."
    )
    return Table("Masses", table, note)


def _finds(marks: pd.DataFrame) -> pd.Series:
    """A second mark on a mass is neither a find nor false."""
    return (marks.hit > 0) & ~marks.duplicated(["case", "hit"])
