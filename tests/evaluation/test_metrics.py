import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from breastfusion.evaluation.intervals import patient_weights
from breastfusion.evaluation.metrics import weighted_metrics
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import MALIGNANCY
from tests.model_folders import classifier_rows, scored


def metrics_of(rows, member):
    cases = MALIGNANCY.cases(rows)
    return PairedScores(cases, cases[[member]]).metrics()[member]


def by_scikit_learn(truth, scores, threshold):
    called = scores >= threshold
    # scikit-learn gives 0 where every call is the same.
    mcc = metrics.matthews_corrcoef(truth, called) if 0 < called.mean() < 1 else np.nan
    return {
        "AUC": metrics.roc_auc_score(truth, scores),
        "Average precision": metrics.average_precision_score(truth, scores),
        "Brier": metrics.brier_score_loss(truth, scores),
        "Accuracy": metrics.accuracy_score(truth, called),
        "Sensitivity": metrics.recall_score(truth, called),
        "Specificity": metrics.recall_score(~truth, ~called),
        "Precision": metrics.precision_score(truth, called, zero_division=np.nan),
        "F1": metrics.f1_score(truth, called),
        "MCC": mcc,
        "FNR": 1 - metrics.recall_score(truth, called),
        "FPR": 1 - metrics.recall_score(~truth, ~called),
        "Balanced error": 1 - metrics.balanced_accuracy_score(truth, called),
    }


# Few distinct scores, so that there are ties with each other and with the threshold.
tenths = st.integers(0, 10).map(lambda n: n / 10)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.booleans(), tenths, st.integers(0, 3))), tenths, tenths, tenths)
def test_weights_act_as_repeats_do_in_scikit_learn(images, cancer, benign, threshold):
    images = [*images, (True, cancer, 1), (False, benign, 1)]
    truth, scores, repeats = map(np.array, zip(*images, strict=True))

    found = weighted_metrics(truth, scores, repeats[None].astype(float), threshold=threshold)

    expected = by_scikit_learn(truth.repeat(repeats), scores.repeat(repeats), threshold)
    assert {name: each[0] for name, each in found.items()} == pytest.approx(expected, nan_ok=True)


def test_the_interval_of_auc_is_that_of_a_plain_bootstrap():
    lesions = pd.DataFrame(classifier_rows("A", "test", ["supplied"], patients=30))
    truth, scores = (lesions.label == "malignant").to_numpy(), lesions.deep.to_numpy()
    aucs = []
    for repeats in patient_weights(lesions.patient).astype(int)[1:]:
        t, s = truth.repeat(repeats), scores.repeat(repeats)
        aucs.append((s[t][:, None] > s[~t]).mean())

    auc = metrics_of(lesions, "deep")["AUC"]

    assert auc.value == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert [auc.low, auc.high] == pytest.approx(np.percentile(aucs, [2.5, 97.5]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("label", "undefined"),
    [("benign", {"Sensitivity", "FNR"}), ("malignant", {"Specificity", "FPR"})],
)
def test_one_class_leaves_some_figures_undefined(label, undefined):
    lesions = pd.DataFrame([scored("a", label, 0.2), scored("b", label, 0.7)])
    found = metrics_of(lesions, "ensemble")
    missing = {name for name, each in found.items() if str(each) == "–"}
    assert missing == {"AUC", "Average precision", "MCC", "Balanced error", *undefined}
    assert found["Accuracy"].value == 0.5
