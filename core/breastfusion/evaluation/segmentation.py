"""How well outlines and marks match the truth. A mark finds a mass if its centre is in its box."""

import numpy as np
import pandas as pd

from breastfusion.evaluation.intervals import Estimate, mean_estimate
from breastfusion.evaluation.metrics import Curve

# What a segmenter was given.
UNAIDED, IN_BOX = "nothing", "box"


def with_truth(rows: pd.DataFrame, given: str) -> pd.DataFrame:
    """Images with something to find. A normal image has no Dice."""
    return rows[(rows.given == given) & rows.dice.notna()]


def mean_dice(rows: pd.DataFrame, given: str) -> Estimate:
    own = with_truth(rows, given)
    return mean_estimate(own.dice, own.patient)


def froc(rows: pd.DataFrame) -> Curve:
    """False marks per image against the share of masses found, as the threshold falls."""
    images = rows.drop_duplicates("case")
    marks = rows.dropna(subset="confidence").sort_values("confidence", ascending=False)
    # Marks of equal confidence appear together.
    last = ~marks.confidence.duplicated(keep="last")
    false, found = (marks.hit == 0).cumsum()[last], _finds(marks).cumsum()[last]
    return Curve(np.r_[0, false] / len(images), np.r_[0, found] / (images.masses.sum() or np.nan))


def detection_rates(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Of the marks that are shown."""
    images, marks = rows.drop_duplicates("case").set_index("case"), rows[rows.shown]
    # A folder with no such column offers no candidates.
    clear = marks.get("clear", True)
    found, false, clearly_false = (
        kind.groupby(marks.case).sum().reindex(images.index, fill_value=0)
        for kind in (_finds(marks), marks.hit == 0, (marks.hit == 0) & clear)
    )
    normal = is_normal(images)
    return {
        "Masses found": mean_estimate(found, images.patient, per=images.masses, share=True),
        "False marks per image": mean_estimate(false, images.patient),
        "False marks per normal image": mean_estimate(false[normal], images.patient[normal]),
        "Of those, not mere candidates": mean_estimate(
            clearly_false[normal], images.patient[normal]
        ),
    }


def is_normal(images: pd.DataFrame) -> pd.Series:
    """A cancer may show no mass."""
    return (images.masses == 0) & (images.label != "malignant")


def _finds(marks: pd.DataFrame) -> pd.Series:
    """A second mark on a mass is neither a find nor false."""
    return (marks.hit > 0) & ~marks.duplicated(["case", "hit"])
