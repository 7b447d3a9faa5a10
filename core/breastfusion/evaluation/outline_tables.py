"""What is reported of a segmenter that draws outlines: ultrasound lesions, or nuclei."""

from collections.abc import Iterator

import pandas as pd

from breastfusion.evaluation.intervals import Estimate, mean_of
from breastfusion.evaluation.predictions import cohorts_of
from breastfusion.evaluation.tables import Headline, Row, Table, sizes_of

UNAIDED, IN_BOX = "nothing", "box"


def with_truth(rows: pd.DataFrame, given: str) -> pd.DataFrame:
    """Images with something to find. A normal image has no Dice."""
    return rows[(rows.given == given) & rows.dice.notna()]


def headlines(rows: pd.DataFrame) -> list[Headline]:
    """Of the first method, which is the one in use."""
    in_use = rows[rows.method == rows.method.iloc[0]]
    return [
        Headline("Mean Dice, unaided", cohort.name, _dice(cohort.rows, UNAIDED))
        for cohort in cohorts_of(in_use)
    ]


def lesion_table(rows: pd.DataFrame) -> Table:
    note = (
        "Dice is the mean over lesion images, and 0 where nothing was found. The box is the "
        "lesion's true, tight box, which is better than a reader would draw."
    )
    return Table("Lesion outlines", [names | _figures(own) for names, own in _methods(rows)], note)


def caliper_table(rows: pd.DataFrame) -> Table:
    table = [
        names | {"Calipers or text": "with" if annotated else "without"} | _figures(part)
        for names, own in _methods(rows)
        for annotated, part in own.groupby("annotated")
    ]
    return Table("With and without calipers", table)


def nuclei_table(rows: pd.DataFrame) -> Table:
    table = [names | sizes_of(own) | {"Dice": _dice(own, UNAIDED)} for names, own in _methods(rows)]
    return Table("Nuclei", table, "The mean over images of the Dice of all nuclear pixels.")


def _methods(rows: pd.DataFrame) -> Iterator[tuple[Row, pd.DataFrame]]:
    for cohort in cohorts_of(rows):
        for method, own in cohort.rows.groupby("method", sort=False):
            # Trained on one source alone, it is measured only on the others.
            unseen = " trained on " in str(method)
            name = f"{cohort.source}, unseen scanners" if unseen else cohort.name
            yield {"Test set": name, "Method": str(method)}, own


def _figures(rows: pd.DataFrame) -> Row:
    lesions = with_truth(rows, UNAIDED)
    normal = rows[(rows.given == UNAIDED) & rows.dice.isna()]
    return {
        "Patients": sizes_of(rows)["Patients"],
        "Lesion images": len(lesions),
        "Dice, unaided": _dice(rows, UNAIDED),
        "Dice, given a box": _dice(rows, IN_BOX),
        "Lesions with no finding": _quiet(lesions),
        "Normal images": len(normal),
        "Normal with no finding": _quiet(normal),
    }


def _dice(rows: pd.DataFrame, given: str) -> Estimate:
    own = with_truth(rows, given)
    return mean_of(own.dice, own.patient)


def _quiet(rows: pd.DataFrame) -> Estimate:
    return mean_of(rows.findings == 0, rows.patient, share=True)
