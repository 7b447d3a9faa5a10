import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score

from breastfusion.records.result import TrainingOverlap
from breastfusion.worklist.accuracy import accuracy, agreement, left_out
from breastfusion.worklist.calls import add_call, make_final
from breastfusion.worklist.cases import Settings
from breastfusion.worklist.listing import Filters, Listing
from tests.stored_cases import new_case, result_of, scored


def test_figures_agree_with_scikit_learn(store, model):
    random = np.random.default_rng(1)
    cancer, alone, revised, other = random.random((4, 16)) < 0.5
    scores = random.uniform(0.1, 0.9, 16)
    call = {True: "BI-RADS 4A", False: "BI-RADS 3"}
    for i, score in enumerate(scores.tolist()):
        truth = "malignant" if cancer[i] else ("benign", "normal")[i % 2]
        number = scored(store, model, score, blind=True, truth=truth)
        add_call(store, number, "A", call[alone[i]], "", earlier=0)
        if revised[i] != alone[i]:
            add_call(store, number, "a", call[revised[i]], "", earlier=1)
        add_call(store, number, "B", call[other[i]], "", earlier=0)
        # An edit must not count as the model's own answer.
        store.save_edit(number, 0, result_of(model, 0.9 if cancer[i] else 0.1))
    # Still hidden from A, so it counts nowhere.
    add_call(
        store,
        scored(store, model, 0.99, blind=True, truth="benign"),
        "B",
        call[True],
        "",
        earlier=0,
    )

    assert accuracy(Listing(store, "A").entries(Filters())) == []
    make_final(store, range(1, 18), "A")
    entries = Listing(store, "A").entries(Filters())
    rows = [row for row in accuracy(entries) if row["Cases"].startswith("Read blind by A")]
    assert rows[0]["Cases"].endswith(f"16 ({cancer.sum()} malignant)")
    for row, said in zip(rows, (alone, revised, scores >= 0.7, scores >= 0.3), strict=True):
        assert row["Sensitivity"].value == pytest.approx(recall_score(cancer, said))
        assert row["Specificity"].value == pytest.approx(recall_score(~cancer, ~said))
    for row, said in zip(agreement(entries), (alone, revised), strict=True):
        assert row["Cases"] == 16
        assert row["Agreement"].value == pytest.approx(np.mean(said == other))
        assert row["Cohen's kappa"].value == pytest.approx(cohen_kappa_score(said, other))


def test_an_open_call_never_counts_as_the_reader_alone(store, model):
    add_call(store, scored(store, model, 0.9, truth="malignant"), "A", "BI-RADS 5", "", earlier=0)
    rows = {row["Who"]: row for row in accuracy(Listing(store, "A").entries(Filters()))}
    assert "Reader alone" not in rows
    assert str(rows["Reader with model"]["Sensitivity"]) == "100% (3–100)"
    assert str(rows["Reader with model"]["Specificity"]) == "–"


def test_no_case_flatters_the_model_and_each_that_is_left_out_is_named(store, model):
    missed = {"training_overlap": TrainingOverlap(True, "lower", 0.1, "automatic")}
    scored(store, model, 0.9, truth="malignant")
    scored(store, model, 0.91, truth="malignant", result=missed)
    scored(store, model, 0.92, truth="malignant", result={"overruled": "Unfamiliar."})
    scored(store, model, 0.93, truth="benign", result={"training_overlap": TrainingOverlap(False)})
    scored(store, model, 0.9, truth="malignant", settings=Settings(force=True))
    scored(store, model, 0.94, truth="benign")
    store.add(new_case(seed=940_000, truth="malignant"))
    add_call(store, 2, "A", "BI-RADS 5", "", earlier=0)
    entries = Listing(store, None).entries(Filters())

    rows = [(row["Cases"], row["Sensitivity"].value) for row in accuracy(entries)]

    assert rows == [
        *[("New to the model: 1 (1 malignant)", 1)] * 2,
        *[("Trained on: 1 (1 malignant)", 0)] * 2,
    ]
    assert [(why[:9], numbers) for why, numbers in left_out(entries).items()] == [
        *(("Forced, s", [3]), ("The model", [4])),
        *(("The same ", [5]), ("Two label", [6])),
    ]


def test_all_right_has_the_exact_interval(store, model):
    for index in range(10):
        scored(store, model, 0.8 + index / 100, truth="malignant")
    rate = accuracy(Listing(store, None).entries(Filters()))[0]["Sensitivity"]
    assert (rate.value, rate.low, rate.high) == (1, pytest.approx(0.025 ** (1 / 10)), 1)
