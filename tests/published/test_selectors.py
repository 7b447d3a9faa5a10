import numpy as np
import pytest
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import LogisticRegression

from breastfusion.errors import InputError
from breastfusion.published.radiomics_fusion.selectors import (
    SELECTORS,
    Selector,
    choose_all,
    selector_named,
)

CONSTANT, TELLING = 0, [4, 9, 13]


def cohort(classes=2, rows=150, columns=14):
    random = np.random.default_rng(0)
    values, target = random.normal(size=(rows, columns)), np.arange(rows) // 2 % classes
    for number, column in enumerate(TELLING):
        values[:, column] += 1.5 * (target == number % classes)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    values[:, CONSTANT] = 0
    return values, target, np.array([f"P{row // 2}" for row in range(rows)])


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("error")
def test_every_selector_finds_the_telling_columns_quietly(classes, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    values, target, groups = cohort(classes)
    chosen = choose_all(SELECTORS, values, 2 * target + 1, groups, seed=0)
    assert len(chosen) == 27
    for selector in SELECTORS:
        columns = chosen[selector.name].tolist()
        assert sorted(columns[:3]) == TELLING, selector.name
        assert CONSTANT not in columns and len(set(columns)) == len(columns)
        assert selector.size is None or len(columns) == min(selector.size, 13)
    assert capfd.readouterr().out == "" and not list(tmp_path.iterdir())


def test_a_selector_chooses_the_same_alone_as_among_others():
    methods = dict.fromkeys(each.method for each in SELECTORS if each.size)
    together = choose_all([Selector(method, 12) for method in methods], *cohort(), seed=3)
    for method in methods:
        alone = Selector(method, 7).choose(*cohort(), seed=3)
        assert alone.tolist() == together[f"{method}, 12"][:7].tolist()


def test_anova_and_elimination_agree_with_scikit_learn():
    values, target, groups = cohort()
    values = values[:, 1:]
    expected = SelectKBest(k=6).fit(values, target).get_support(indices=True)
    assert sorted(Selector("ANOVA", 6).choose(values, target, groups, 0)) == expected.tolist()
    # Three columns leave one at a time. The twins share their weight until one has gone.
    twin, other = values[:, 3], values[:, 8] + 0.35 * values[:, 0]
    values = np.stack([twin, twin + 0.05 * values[:, 1], other], axis=1)
    model = LogisticRegression(class_weight="balanced")
    expected = np.argsort(RFE(model, n_features_to_select=1).fit(values, target).ranking_)
    assert expected[0] != np.abs(model.fit(values, target).coef_).argmax()
    assert Selector("RFE, logistic", 3).choose(values, target, groups, 0).tolist() == list(expected)


@pytest.mark.parametrize("method", ["Lasso", "RFECV, logistic"])
def test_recognising_a_patient_earns_a_column_nothing(method):
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 4)
    values, target = random.normal(size=(60, 80))[patients], patients % 2
    values[:, 0] += 2 * target - 1
    by_image = Selector(method).choose(values, target, np.arange(len(patients)), 0)
    by_patient = Selector(method).choose(values, target, patients, 0)
    assert by_patient[0] == 0 and len(by_patient) < len(by_image)


def test_a_cohort_that_cannot_be_divided_is_explained():
    values, target, groups = cohort()
    with pytest.raises(InputError, match="two patients in every class"):
        Selector("Lasso").choose(values, groups == "P0", groups, 0)
    with pytest.raises(InputError, match="two classes"):
        Selector("ANOVA", 3).choose(values, 0 * target, groups, 0)


def test_names_lead_back_to_their_selectors():
    assert tuple(selector_named(each.name) for each in SELECTORS) == SELECTORS
    assert selector_named(" rfe,Forest 30").name == "RFE, forest, 30"


@pytest.mark.parametrize(
    ("name", "message"),
    [("Boruta, 5", "Known: RFE"), ("ANOVA", "needs a size"), ("Lasso, 9", "its own size")],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        selector_named(name)
