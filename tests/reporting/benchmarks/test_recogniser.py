import pytest

from breastfusion.cards import models_root
from breastfusion.errors import ModelError
from breastfusion.evaluation.predictions import DECISIONS, read_decisions
from breastfusion.locations import resource_root
from breastfusion.reporting.benchmarks.models import headlines, model_tables
from breastfusion.reporting.benchmarks.recogniser import tables

STORED = """\
source,case,patient,held_out,kind,synthetic,modality,taken_for,refused,refused_without_rule
A,1,1,source,as published,False,ultrasound,ultrasound,True,True
A,2,2,source,as published,False,ultrasound,mammogram,False,False
A,3,2,source,as published,False,ultrasound,ultrasound,False,False
A,4,3,source,as published,False,ultrasound,ultrasound,False,False
B,5,4,patients,as published,False,histology,histology,True,True
A,1,1,source,tinted,True,ultrasound,ultrasound,False,False
A,1,1,source,wrong modality,False,,histology,True,True
A,6,5,source,Doppler,False,,ultrasound,True,False
A,7,6,source,Doppler,False,,ultrasound,False,False
Other organs,8,7,source,thyroid,False,,ultrasound,False,False
Other organs,8,7,patients,thyroid,False,,ultrasound,True,True
"""


def test_the_figures_are_the_stored_decisions_counted(tmp_path):
    (tmp_path / DECISIONS).write_text(STORED)
    breast, organs, foreign, changed = (table.rows for table in tables(read_decisions(tmp_path)))
    assert [(row["Images"], row["Refused"].value) for row in breast] == [
        (4, 0.25),
        (4, 0.25),
        (1, 1),
    ]
    assert breast[0]["Passed as another modality"] == 1
    [thyroid] = organs
    assert [thyroid[f"Refused, organ {how}"].value for how in ("left out", "trained on")] == [0, 1]
    pooled = foreign[0]
    assert (pooled["Kind"], pooled["Images"], pooled["Passed"]) == ("All", 2, 1)
    assert (pooled["Refused"].value, pooled["Refused without its rule"].value) == (0.5, 0)
    assert [(row["Change"], row["Refused"].value) for row in changed] == [("Tinted", 0)]


def test_a_damaged_table_is_reported(tmp_path):
    (tmp_path / DECISIONS).write_text(STORED.replace("True", "perhaps"))
    with pytest.raises(ModelError, match=DECISIONS):
        read_decisions(tmp_path)


def test_the_manual_holds_the_shipped_figures():
    folder = models_root() / "recogniser"
    manual = (resource_root() / "docs/testing.md").read_text("utf-8")
    assert [table.markdown() in manual for table in model_tables(folder)] == [True] * 4
    assert len(headlines(folder)) == 4
