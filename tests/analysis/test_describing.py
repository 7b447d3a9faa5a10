"""Proposed descriptors, and findings that get no score, with the shipped models."""

import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from breastfusion import analyze
from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review
from breastfusion.cards import models_root, read_card
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.public import cbis_ddsm
from breastfusion.evaluation.descriptors import agreed, good_terms, kappa
from breastfusion.evaluation.predictions import read_predictions
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.descriptors import Proposal
from breastfusion.reporting.exports import dicom_files
from breastfusion.reporting.pdf.report import report_pdf
from breastfusion.reporting.summary import Summary
from breastfusion.worklist.result_files import packed, unpacked


@pytest.mark.parametrize("modality", ["ultrasound", "mammogram"])
def test_the_agreement_that_is_shown_is_that_of_the_stored_predictions(modality):
    folder = models_root() / f"{modality}-descriptors"
    rows = read_predictions(folder).query("split == 'cross-validation'")
    for name, head in read_card(folder).settings.items():
        own, terms = rows[rows.descriptor == name], tuple(head["terms"])
        good = good_terms(own, terms, steps=name == "density")
        assert head["agreement"] == {term: list(agreed(own, term)) for term in good}
        truth, weights = own.truth.str.split(" & ").str[-1], "quadratic" * (name == "density")
        expected = cohen_kappa_score(truth, own.answer, labels=list(terms), weights=weights or None)
        assert kappa(own, terms, weighted=bool(weights)).value == pytest.approx(expected)


def test_a_likeliest_term_with_poor_agreement_gives_way_to_no_other():
    assert Proposal({"oval": 0.3, "round": 0.7}, {"oval": (9, 10)}).term is None


def test_a_held_out_mammogram_gets_its_stored_descriptors(real_data, tmp_path):
    rows = read_predictions(models_root() / "mammogram-descriptors").query("split == 'test'")
    margin = rows[rows.descriptor == "margin"].nlargest(1, "p:spiculated").iloc[0]
    density = rows[(rows.descriptor == "density") & (rows.case == margin.case)].iloc[0]
    case = next(c for c in cbis_ddsm.read(real_data / "cbis-ddsm") if c.name == margin.case)
    (path := tmp_path / "view.png").write_bytes(png_bytes(load_scan(case).display))
    printed = json.loads(json.dumps(analyze(path).to_dict()))
    proposed = printed["findings"][0]["descriptors"]
    assert set(proposed) == {"shape", "margin"}
    assert sum(proposed["shape"].values()) == pytest.approx(1)
    assert proposed["margin"]["spiculated"] == pytest.approx(margin["p:spiculated"], abs=0.1)
    stored = {term: density[f"p:{term}"] for term in "abcd"}
    assert printed["descriptors"]["density"] == pytest.approx(stored, abs=0.05)
    assert analyze(path, model="radiomics-fusion").findings[0].descriptors == {}


def test_orientation_follows_the_outline_and_no_echo_pattern_is_proposed(examples, tmp_path):
    shape, terms = load_scan(examples["ultrasound"]).shape, []
    for rows, columns in ((50, 120), (120, 50)):
        mask = np.zeros(shape, bool)
        mask[80 : 80 + rows, 150 : 150 + columns] = True
        (path := tmp_path / "mask.png").write_bytes(png_bytes(mask))
        [finding] = analyze(examples["ultrasound"].image, mask=path).findings
        terms.append(finding.descriptors["orientation"].term)
        assert "echo pattern" not in finding.descriptors
    assert terms == ["parallel", "not parallel"]


def test_only_a_mass_is_scored_whatever_she_marks(phantom_files, tmp_path):
    image, mask = phantom_files["mammogram"]
    review = Review(
        read_scan(image), Request(modality=Modality.MAMMOGRAM, force=True), masks=[mask]
    )

    def after(*edits):
        for edit in edits:
            review.edit(edit)
        review.work.result()
        assert review.problem is None
        return Summary(review.state.result, review.state.selected)

    mass = after().finding
    (x, y), score = mass.region.box.centre, mass.score
    inside = after(Edit(Action.BOX, ((x - 10, y - 10), (x + 10, y + 10)), kind="calcifications"))
    assert (inside.name, inside.headline, inside.suspicion) == (
        "Calcifications 2",
        "Not scored",
        None,
    )
    assert inside.size.longest == pytest.approx(20, abs=2)
    assert "does not cover what you marked as calcifications" in " ".join(inside.result.warnings)
    listed = [(f["kind"], f["probability_malignant"]) for f in inside.result.to_dict()["findings"]]
    assert listed == [("mass", score), ("calcifications", None)]
    (stored := tmp_path / "result.npz").write_bytes(packed(inside.result))
    assert [each.kind for each in unpacked(stored).marked] == ["mass", "calcifications"]
    assert unpacked(stored).findings[0].descriptors == mass.descriptors

    node = after(Edit(Action.SELECT, finding=0), Edit(Action.KIND, kind="node")).result
    assert (node.probability_malignant, node.status) == (None, "no_finding")
    assert "cannot assess" in node.reason
    assert report_pdf(node).startswith(b"%PDF")
    assert {"seg", "sr"} <= set(dicom_files(node, source=None))
    assert after(Edit(Action.KIND, kind="mass")).finding.score == pytest.approx(score)
    left = after(Edit(Action.SELECT, finding=1), Edit(Action.REMOVE)).result
    assert [each.kind for each in left.marked] == ["mass"]
