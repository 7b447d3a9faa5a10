import io
import json
import zipfile

import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import brier_score_loss, roc_auc_score

from breastfusion.cohorts import paper, tables
from breastfusion.cohorts.cohort import COPY
from breastfusion.cohorts.methods import methods
from breastfusion.cohorts.scoring import KNOWN_PATIENT, LEARNED, REFUSED, Protocol, Score
from breastfusion.cohorts.validation import Validation
from breastfusion.errors import InputError
from tests.own_cohorts import checked, likely, picture, scored, study, table


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return checked(study(tmp_path_factory.mktemp("study")))


@pytest.fixture(scope="module")
def validation(cohort):
    special = {3: Score(left_out=LEARNED), 6: Score(left_out=REFUSED, note="Doppler."), 9: Score()}
    first = scored(cohort, likely(cohort), special=special)
    return Validation.of(cohort, [first, scored(cohort, likely(cohort, 1, 0.3), "other")])


def test_figures_are_scikit_learns_on_the_images_that_count(cohort, validation):
    first = validation.models[0]
    assert first.excluded.left_out.to_dict() == {3: LEARNED, 4: KNOWN_PATIENT, 6: REFUSED}
    scores = pd.Series(likely(cohort)).mask(lambda s: s.index == 9, 0).drop([3, 4, 6])
    truth = cohort.table.label[scores.index] == "malignant"
    figures = paper.summary(validation, {})["models"]["ultrasound"]
    assert figures["auc"] == pytest.approx(roc_auc_score(truth, scores))
    assert figures["brier"] == pytest.approx(brier_score_loss(truth, scores))
    assert figures["sensitivity"] == pytest.approx((scores[truth] >= 0.1).mean())
    assert (figures["images"], figures["excluded"]) == (37, 3)

    benefit = tables.net_benefit_table(validation).rows[2]
    called = scores >= 0.2
    caught, alarms = (called & truth).sum(), (called & ~truth).sum()
    assert benefit["By the model"].value == pytest.approx((caught - alarms / 4) / 37)
    [row] = [
        r
        for r in tables.subgroup_table(validation).rows
        if (r["Subgroup"], r["Model"]) == ("GE", "ultrasound")
    ]
    odd = scores.index % 2 == 1
    assert row["AUC"].value == pytest.approx(roc_auc_score(truth[odd], scores[odd]))
    assert "(ultrasound) refused 1 of the cancers" in " ".join(tables.cautions(validation))


def test_a_pair_is_tested_on_the_images_that_count_for_both(validation):
    [test] = tables.paired_table(validation).rows
    first, other = (
        each["AUC"].value for each in tables.discrimination_table(validation.on_shared_cases()).rows
    )
    assert test["Images"] == 37 < len(validation.models[1].cases)
    assert test["AUC difference"].value == pytest.approx(first - other)


def test_two_lesions_in_one_image_count_once_unless_each_is_outlined(tmp_path):
    picture(tmp_path / "a.png", 0)
    rows = ("a.png", "benign", "0,0,30,30"), ("a.png", "malignant", "50,50,90,90")
    cohort = checked(table(tmp_path / "t.csv", ("image", "label", "box"), *rows))
    for outlined, left_out in (False, [COPY, ""]), (True, ["", ""]):
        scores = scored(cohort, [0.2, 0.7], protocol=Protocol(use_outlines=outlined))
        assert list(Validation.of(cohort, [scores]).models[0].rows.left_out) == left_out


@pytest.mark.parametrize("left", [0, 1])
def test_with_no_image_or_one_class_left_there_is_an_export_and_no_auc(cohort, left):
    special = {row: Score(left_out=LEARNED) for row in range(left, 40)}
    validation = Validation.of(cohort, [scored(cohort, likely(cohort), special=special)])
    files = paper.paper_files(validation, tables.all_tables(validation))
    figures = json.loads(files["metrics.json"])["models"]["ultrasound"]
    assert (figures["auc"], figures["images"], figures["excluded"]) == (None, left, 40 - left)


@pytest.fixture(scope="module")
def files(validation):
    return paper.paper_files(validation, tables.all_tables(validation))


def test_the_zip_is_whole_light_and_names_nobody(validation, files):
    archive = zipfile.ZipFile(io.BytesIO(paper.zipped(files)))
    for name in archive.namelist():
        assert (
            not any(secret in archive.read(name) for secret in (b"Doe ", b"MRN", b"Surname"))
            or ".png" in name
        )
    assert {"figures/roc.svg", "figures/subgroups.png", "tables/cohort.csv"} <= set(
        archive.namelist()
    )
    assert Image.open(archive.open("figures/roc.png")).convert("L").getpixel((0, 0)) == 255

    rows = pd.read_csv(archive.open("predictions.csv")).dropna(subset="probability")
    assert set(rows.Scanner) == {"GE", "'=Philips"}
    for name, figures in json.loads(archive.read("metrics.json"))["models"].items():
        own = rows[rows.model == name]
        assert figures["auc"] == pytest.approx(
            roc_auc_score(own.label == "malignant", own.probability)
        )
    named = paper.predictions(validation, named=True).iloc[1]
    assert tuple(named[["case", "image", "patient_id", "Nom"]]) == (
        "image-02",
        "Doe 1.png",
        "MRN1",
        "Surname1",
    )


def test_the_methods_tell_only_what_ran(cohort, validation, files):
    told = files["methods.md"].decode()
    for words in (
        "40 were analysed",
        "from 32 patients",
        "DeLong",
        "Age (in thirds) and Scanner",
        "refused by the model, 1",
    ):
        assert words in told
    alone = Validation.of(cohort, [validation.models[1].model])
    told = methods(alone, tables.all_tables(alone))
    assert not any(words in told for words in ("DeLong", "Dice", "refused", "cross-validation"))


def test_an_export_replaces_an_earlier_one_and_nothing_of_hers(validation, files, tmp_path):
    paper.write_export(validation, files, tmp_path)
    fewer = {name: content for name, content in files.items() if "roc" not in name}
    paper.write_export(validation, fewer, tmp_path)
    assert not list(tmp_path.glob("figures/roc*"))
    for name in "methods.md", paper.NAMED, paper.ZIP:
        before = (tmp_path / name).read_bytes()
        (tmp_path / name).write_text("Her own words.")
        with pytest.raises(InputError, match=f"{name} would be overwritten"):
            paper.write_export(validation, files, tmp_path)
        assert (tmp_path / name).read_text() == "Her own words."
        (tmp_path / name).write_bytes(before)
