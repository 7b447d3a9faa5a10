"""What is reported of the recogniser: how often it refuses breast images, and foreign ones."""

import pandas as pd

from breastfusion.datasets.public import other_organs
from breastfusion.evaluation.intervals import Estimate, mean_estimate
from breastfusion.evaluation.predictions import SOURCE, WRONG_MODALITY
from breastfusion.reporting.benchmarks.tables import Headline, Row, Table, capitalised


def headlines(rows: pd.DataFrame) -> list[Headline]:
    real = rows[(rows.modality != "") & ~rows.synthetic & (rows.held_out == SOURCE)]
    foreign = rows[(rows.modality == "") & ~rows.synthetic & (rows.kind != WRONG_MODALITY)]
    foreign = foreign[foreign.source != other_organs.SOURCE]
    organs = rows[rows.source == other_organs.SOURCE]
    groups = (
        ("Breast images refused", "Sources not trained on", real),
        ("Foreign images refused", "Real images, of kinds not trained on", foreign),
        ("Other organs refused", "Organs trained on", organs[organs.held_out != SOURCE]),
        ("Other organs refused", "An organ left out", organs[organs.held_out == SOURCE]),
    )
    return [Headline(measure, basis, _share(own)) for measure, basis, own in groups if len(own)]


def tables(rows: pd.DataFrame) -> list[Table]:
    breast, foreign = rows[rows.modality != ""], rows[rows.modality == ""]
    real, changed = breast[~breast.synthetic], breast[breast.synthetic]
    organs = foreign.source == other_organs.SOURCE
    return [
        _source_table(real),
        _organ_table(foreign[organs]),
        _foreign_table(foreign[~organs]),
        _change_table(changed),
    ]


def _organ_table(rows: pd.DataFrame) -> Table:
    table: list[Row] = [
        {
            "Organ": capitalised(str(organ)),
            "Images": own.case.nunique(),
            "Refused, organ left out": _share(own[own.held_out == SOURCE]),
            "Refused, organ trained on": _share(own[own.held_out != SOURCE]),
        }
        for organ, own in rows.groupby("kind", sort=False)
    ]
    note = (
        "The target is 80% with the organ left out. Each organ comes from one collection with no "
        "patient ids, so the last column may owe much to that collection's look."
    )
    return Table("Other organs refused", table, note)


def _source_table(rows: pd.DataFrame) -> Table:
    groups = [(*map(str, key), own) for key, own in rows.groupby(["held_out", "source"])]
    groups.sort(key=lambda group: group[0] != SOURCE)
    if len(unseen := rows[rows.held_out == SOURCE]):
        groups.insert(0, (SOURCE, "All sources not trained on", unseen))
    table: list[Row] = [
        {"Source": name, "Left out": f"The {held_out}", **_wrongly_treated(own)}
        for held_out, name, own in groups
    ]
    note = (
        "The target is at most 3% refused, from sources not trained on. Of the only training "
        "source of films, or of digital mammograms, patients are left out."
    )
    return Table("Breast images wrongly refused", table, note)


def _change_table(rows: pd.DataFrame) -> Table:
    table: list[Row] = [
        {"Change": capitalised(str(kind)), **_wrongly_treated(own)}
        for kind, own in rows.groupby("kind", sort=False)
    ]
    note = (
        "Synthetic changes to held-out images, of which two in five were also shrunk and saved as "
        "JPEG. Training uses the same changes, so real ones may be refused more often."
    )
    return Table("Changed breast images wrongly refused", table, note)


def _foreign_table(rows: pd.DataFrame) -> Table:
    pooled = rows[rows.kind != WRONG_MODALITY]
    groups = [("all", synthetic, own) for synthetic, own in pooled.groupby("synthetic")]
    groups += [
        (kind, synthetic, own) for (synthetic, kind), own in rows.groupby(["synthetic", "kind"])
    ]
    table: list[Row] = [
        {
            "Kind": capitalised(str(kind)),
            "Origin": "Synthetic" if synthetic else "Real",
            "Images": len(own),
            "Passed": int((~own.refused).sum()),
            "Refused": _share(own),
            "Refused without its rule": _share(own, "refused_without_rule"),
        }
        for kind, synthetic, own in groups
    ]
    note = (
        "The target is 95% refused, kinds not seen in training included. No image had tags, and "
        "the recogniser had not learned from its kind. The last column also switches off the rule "
        "written for that kind, and shows what to expect of a kind that nobody foresaw. Wrong "
        "modality is each breast image under both other modalities, and is not part of All."
    )
    return Table("Foreign images refused", table, note)


def _wrongly_treated(rows: pd.DataFrame) -> Row:
    mistaken = ~rows.refused & (rows.taken_for != rows.modality)
    return {
        "Images": len(rows),
        "Patients": rows.patient.nunique(),
        "Refused": _share(rows),
        "Passed as another modality": int(mistaken.sum()),
    }


def _share(rows: pd.DataFrame, column: str = "refused") -> Estimate:
    return mean_estimate(rows[column], rows.patient, share=True)
