import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

from breastfusion.cards import read_card
from breastfusion.errors import ModelError
from breastfusion.evaluation.classifier import read_classifier
from breastfusion.reporting.benchmarks.classifier import class_table, study_table
from breastfusion.reporting.benchmarks.models import model_tables
from breastfusion.reporting.benchmarks.papers import (
    OURS,
    THEIRS,
    paper_rows,
    paper_sentences,
    variant_table,
)
from breastfusion.training.variants import store_variant
from tests.model_folders import identity, scored, write_model, write_published_models

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def root(tmp_path):
    return write_published_models(tmp_path)


def test_the_three_columns_are_over_the_methods_own_classes(root):
    model = read_classifier(root / "three-classes")
    accuracy, auc = paper_rows(model)

    assert accuracy["Reported"] == "98.7% on Their set; 90.0% on Another"
    assert auc["Reported"] == "not reported"
    for column, file in {THEIRS: "paper-protocol.csv", OURS: "predictions.csv"}.items():
        rows = pd.read_csv(model.folder / file)
        chances = rows[["p:benign", "p:malignant", "p:normal"]]
        calls = rows.filter(like="p:").idxmax(axis=1).str.removeprefix("p:")
        assert accuracy[column].value == pytest.approx(accuracy_score(rows.truth, calls))
        expected = roc_auc_score(rows.truth, chances, multi_class="ovr")
        assert auc[column].value == pytest.approx(expected)
    assert "They had more data." in paper_sentences(model)

    counts = {row["Class"]: row["Called normal"] for row in class_table(model).rows}
    assert counts == pd.crosstab(rows.truth, calls).normal.to_dict()


def test_what_was_not_run_is_not_measured(root):
    (root / "tuned/paper-protocol.csv").unlink()
    accuracy, _ = paper_rows(read_classifier(root / "tuned"))
    assert accuracy[THEIRS] == "not measured"
    assert accuracy[OURS].value > 0.5
    assert [row["Here"] for row in model_tables(root / "tuned")[-1].rows] == [
        "not measured",
        "this model",
    ]


def test_a_variant_has_its_own_figures_by_both_protocols(root):
    # It has three classes, where its model has two.
    other, folder = root / "three-classes", root / "tuned"
    theirs, ours = (pd.read_csv(other / file) for file in ("paper-protocol.csv", "predictions.csv"))
    for rows in theirs.assign(ensemble=0.5), theirs:
        store_variant(
            folder, "ResNet152", read_card(other), pd.concat([ours, rows]).to_dict("records")
        )
    variant, own = variant_table(read_classifier(folder)).rows
    for protocol, rows in {"their protocol": theirs, "patient": ours}.items():
        calls = rows.filter(like="p:").idxmax(axis=1).str.removeprefix("p:")
        lesions = rows[rows.label != "normal"]
        auc = roc_auc_score(lesions.label == "malignant", lesions.ensemble)
        assert variant[f"AUC by {protocol}"].value == pytest.approx(auc)
        assert variant[f"Accuracy by {protocol}"].value == pytest.approx(
            (calls == rows.truth).mean()
        )
    assert f"of which {(ours.label != 'normal').sum()} are in the AUC" in variant["Tested on"]
    assert variant["Tested on"].endswith(f"; {len(theirs)} by their protocol")
    assert own["AUC by patient"] == paper_rows(read_classifier(folder))[1][OURS]


def test_one_image_with_no_outline_does_not_stand_for_a_variant(root):
    folder = root / "tuned"
    runs = [pd.read_csv(folder / file) for file in ("predictions.csv", "paper-protocol.csv")]
    for rows in runs:
        rows["outline"] = ["automatic"] + ["supplied"] * (len(rows) - 1)
    store_variant(folder, "ResNet152", read_card(folder), pd.concat(runs).to_dict("records"))
    variant, _ = variant_table(read_classifier(folder)).rows
    assert variant["Tested on"].startswith(f"{len(runs[0]) - 1} samples")


def test_a_model_with_no_malignant_class_is_judged_on_its_own_task(root):
    tables = {table.title: table for table in model_tables(root / "patches")}
    rows = pd.read_csv(root / "patches/predictions.csv")
    (row,) = tables["AUC"].rows
    assert row["Abnormal"] == 20
    assert row["Ensemble"].value == pytest.approx(
        roc_auc_score(rows.label != "normal", rows.ensemble)
    )
    assert not {"Answers", "False marks and normal images"} & set(tables)


def test_selectors_have_a_size_and_a_stability(root):
    table = study_table(read_classifier(root / "selecting"), "selectors")
    shown = [(row["Selector"], str(row["Features"]), str(row["Stability"])) for row in table.rows]
    assert shown == [("RFE, 2", "2", "0.333"), ("ANOVA, 1", "1", "1.000"), ("Lasso", "0", "–")]
    rows = pd.read_csv(root / "selecting/study-selectors.csv")
    expected = roc_auc_score(rows.truth == "malignant", rows["ANOVA, 1"])
    assert table.rows[1]["AUC"].value == pytest.approx(expected)


def test_a_variant_is_measured_on_the_cases_that_it_scored(tmp_path):
    model = read_classifier(write_model(tmp_path, [scored("a", "benign", 0.1)]))
    rows = [
        identity(f"{label}{score}", label, source=source) | {"truth": label, variant: score}
        for source, variant, cancer in (("A", "trained on B", 0.9), ("B", "trained on A", 0.3))
        for label, score in (("benign", 0.2), ("benign", 0.4), ("malignant", cancer))
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "study-other-source.csv", index=False)
    table = study_table(model, "other-source").rows
    assert [(row["Test set"], row["Variant"], row["AUC"].value) for row in table] == [
        ("A, outside test", "trained on B", 1),
        ("B, outside test", "trained on A", 0.5),
    ]


@pytest.mark.parametrize("file", ["study-selectors.csv", "selectors.json", "predictions.csv"])
def test_a_damaged_file_is_named(root, file):
    path = root / "selecting" / file
    path.write_text(path.read_text().replace("0.", "x.", 1).replace("[", "", 1))
    with pytest.raises(ModelError, match=f"{file} is missing or damaged"):
        model_tables(path.parent)
