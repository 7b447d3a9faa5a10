import numpy as np
import pytest
from scipy.special import expit, logit

import breastfusion
from breastfusion.explain import gradcam
from breastfusion.explain.contributions import contributions
from breastfusion.explain.saliency import flat_network, saliency
from breastfusion.features.extraction import measure
from breastfusion.imaging.region import Box
from breastfusion.models.folder import load_model
from breastfusion.networks.backbones import as_rgb
from breastfusion.records.heat_map import HeatMap, rendered


@pytest.fixture(scope="module", params=["ultrasound", "mammogram", "histology"])
def explained(request, phantom_files):
    image, mask = phantom_files[request.param]
    result = breastfusion.analyze(image, modality=request.param, mask=mask, force=True)
    return load_model(request.param), result.findings[0]


def test_one_pass_equals_tf_keras_vis(explained):
    model, finding = explained
    reference = saliency(model, finding.model_input, "Grad-CAM", "supplied")
    assert not reference.empty
    np.testing.assert_allclose(finding.heat_map.values, reference.values, atol=1e-4)


def test_the_explained_network_gives_the_score_that_is_shown(explained):
    model, finding = explained
    network = flat_network(model, finding.model_input, "supplied")
    log_odds = float(network([as_rgb(finding.model_input.picture)[None]])[0, 0])
    assert expit(log_odds) == pytest.approx(finding.probability_malignant, abs=1e-4)


def test_the_map_weighs_features_as_the_shown_score_does(explained):
    """Against finite differences, through every member and both calibrations."""
    model, finding = explained
    block = gradcam.explained(model)[1].backbone
    table = model.table(measure([finding.model_input], model.recipe.extractors)).repeat(2)
    gradient = model.ensemble.gradient(table, block, "supplied")
    step = 0.05 * gradient / (gradient @ gradient)
    table[block] += [-step, step]
    lower, higher = logit(model.ensemble.probabilities(table, "supplied")["ensemble"])
    assert higher - lower == pytest.approx(0.1, rel=0.03)


def test_contributions_add_up_to_the_change_in_the_radiomics_member(explained, phantom_files):
    model, finding = explained
    image, _ = phantom_files[model.card.modality]
    other = breastfusion.analyze(image, model=model.card.name, box=(40, 60, 200, 200), force=True)

    def unexplained(each):
        probability = each.members["radiomics"]
        shares = sum(part.log_odds for part in contributions(model, each.crop_radiomics))
        slope = model.ensemble.calibrations_for("supplied")["radiomics"].slope
        return np.log(probability / (1 - probability)) / slope - shares

    assert finding.members["radiomics"] != other.members["radiomics"]
    assert unexplained(finding) == pytest.approx(unexplained(other.findings[0]), abs=1e-6)


@pytest.mark.parametrize("method", ["Grad-CAM++", "Score-CAM"])
def test_the_other_methods_give_their_own_maps(method, phantom_files):
    image, mask = phantom_files["ultrasound"]
    finding = breastfusion.analyze(image, modality="ultrasound", mask=mask, force=True).findings[0]
    values = saliency(load_model("ultrasound"), finding.model_input, method).values
    assert values.shape == finding.heat_map.values.shape
    assert 0 <= values.min() < values.max() == 1
    assert np.abs(values - finding.heat_map.values).max() > 0.01


def test_a_map_lands_where_its_frame_is_even_over_the_edge():
    evidence = np.full((4, 4), -1.0)
    assert HeatMap.from_evidence(Box(0, 0, 9, 9), evidence).empty
    evidence[2, 3] = 5
    canvas = rendered([HeatMap.from_evidence(Box(-10, 20, 34, 64), evidence)], (60, 50))
    assert canvas[47, 29] == pytest.approx(1)
    assert not canvas[:36].any()
    assert not canvas[:, 34:].any()
