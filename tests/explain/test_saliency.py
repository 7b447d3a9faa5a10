from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import breastfusion
from breastfusion.explain.saliency import saliency
from breastfusion.models.folder import load_model
from breastfusion.networks import backbones
from breastfusion.once import loaded_once


def on_a_new_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


@pytest.mark.parametrize("name", ["ultrasound", "mammogram", "lr-pca", "radiomics-fusion"])
def test_a_map_can_be_asked_for_on_another_thread_than_built_the_backbone(
    name, phantom_files, monkeypatch
):
    """Keras numbers layers by thread, so both threads must start from nothing, as a page's do."""
    anew = loaded_once(backbones.mirror_equivariant.__wrapped__)
    monkeypatch.setattr(backbones, "mirror_equivariant", anew)
    model = on_a_new_thread(lambda: load_model(name))
    on_a_new_thread(lambda: model.recipe.deep_extractors[0].network().model)
    image, mask = phantom_files[model.card.modality]
    finding = breastfusion.analyze(image, model=name, mask=mask, force=True).findings[0]
    heat = on_a_new_thread(lambda: saliency(model, finding.model_input, "Grad-CAM++"))
    assert heat.values.shape == finding.heat_map.values.shape
    assert np.isfinite(heat.values).all()
