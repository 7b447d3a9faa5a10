from dataclasses import replace

import numpy as np
import pytest
from tf_keras_vis.gradcam import Gradcam

from breastfusion.features.trunk import TRUNK, Trunk
from breastfusion.learning import fine_tuning
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.learning.training_set import TrainingSet, as_table
from breastfusion.networks import backbones
from breastfusion.networks.backbones import BACKBONES, FEATURE_MAP, Convolutional
from breastfusion.networks.heads import Head
from breastfusion.networks.runtime import keras
from breastfusion.published.radiomics_fusion.selectors import RadiomicsInput, Selector

CONVOLUTIONAL = [name for name, each in BACKBONES.items() if isinstance(each, Convolutional)]


@pytest.mark.slow
@pytest.mark.parametrize("name", CONVOLUTIONAL)
def test_every_backbone_trains_and_gives_grad_cam(name, monkeypatch):
    """From random weights, since most of the real ones cannot be fetched everywhere."""
    keras.utils.set_random_seed(0)
    build, built = backbones.build, {}
    monkeypatch.setattr(
        backbones,
        "build",
        lambda name, shape, pretrained: (
            built.get(name) or built.setdefault(name, build(name, shape, pretrained=False))
        ),
    )
    side = {"inception-v3": 107, "alexnet": 99}.get(name, 64)
    trunk = Trunk(name, (side, side), tuned=12)
    rng, target = np.random.default_rng(0), np.arange(8) % 2
    pictures = rng.random((8, side, side, 3), np.float32)
    whole, frozen, _ = trunk.build()
    table = as_table({TRUNK: np.asarray(frozen(pictures)), "radiomics": rng.normal(size=(8, 5))})
    training_set = TrainingSet(table, target, np.ones(8), np.arange(8), np.zeros(8, bool))
    before = [each.numpy() for each in whole.trainable_weights]

    schedule = Schedule(epochs=1, batch=4, rate=1e-4)
    learner = FineTuning(trunk, Head((64,)), schedule, RadiomicsInput(Selector("ANOVA", 2)))
    network = learner.fit(table, target, validation=training_set)
    moved = [
        np.abs(a - b.numpy()).max() for a, b in zip(before, whole.trainable_weights, strict=True)
    ]
    assert max(moved) > 0

    reference = Gradcam(network.flat(table), clone=False)(
        lambda logits: logits[:, 0],
        pictures[:1],
        penultimate_layer=FEATURE_MAP,
        seek_penultimate_conv_layer=False,
        activation_modifier=None,
        expand_cam=False,
        normalize_cam=False,
    )[0]
    # Grad-CAM averages the gradient over the cells, where ours sums it.
    ours = network.evidence(table)[0] / reference.size
    assert np.abs(ours).max() > 0
    np.testing.assert_allclose(ours, reference, atol=0.01 * np.abs(ours).max())


class Linear:
    """A trunk with no layers, so that the head alone learns."""

    def build(self):
        features = keras.Input((1, 1, 3))
        top = keras.Model(features, keras.layers.Identity()(features))
        return top, None, top


def fitted(head=None, images=None, validation=None, **schedule):
    values = np.random.default_rng(0).normal(size=(24, 1, 1, 3))
    table, target = as_table({TRUNK: values}), (values[:, 0, 0, 0] > 0).astype(int)
    schedule = Schedule(**{"epochs": 2, "batch": 12, "rate": 0.05} | schedule)
    learner = FineTuning(Linear(), head or Head(), schedule, once_an_image=True)
    if validation:
        validation = TrainingSet(table, target, np.ones(24), np.arange(24), np.zeros(24, bool))
    return learner.fit(table, target, images=images, validation=validation)


def test_a_batch_in_parts_teaches_what_it_does_whole():
    whole, parts = (fitted(at_once=size, shape="cosine", weight_decay=0.1) for size in (None, 4))
    halved = fitted(batch=4, shape="cosine", weight_decay=0.1)
    kernels = [each.tuned_[0].numpy() for each in (whole, parts, halved)]
    np.testing.assert_allclose(kernels[0], kernels[1], atol=2e-3)
    assert np.abs(kernels[0] - kernels[2]).max() > 0.05


def test_the_training_loss_can_be_set_beside_the_validation_loss():
    [epoch] = fitted(Head((8,), l2=1.0), validation=True, epochs=1, rate=0.0).history_
    assert epoch["loss"] == pytest.approx(epoch["validation_loss"], abs=1e-4)


def test_an_epoch_shows_each_image_once(monkeypatch):
    shown, fit_network = [], fine_tuning.fit_network

    def watched(*arguments, batches, **options):
        shown.extend(
            [w for inputs, *_ in batches(n) for w in inputs[0][:, 0, 0, 0]] for n in (0, 1)
        )
        return fit_network(*arguments, batches=batches, **options)

    monkeypatch.setattr(fine_tuning, "fit_network", watched)
    fitted(images=np.arange(24) // 3, batch=4)
    values = np.random.default_rng(0).normal(size=(24, 3))[:, 0].astype(np.float32).tolist()
    rows = [{values.index(each) for each in epoch} for epoch in shown]
    assert [sorted(row // 3 for row in each) for each in rows] == [list(range(8))] * 2
    assert rows[0] != rows[1]


def test_the_cyclical_rate_is_a_triangle_and_the_cosine_ends_at_zero():
    cyclical = Schedule(epochs=50, batch=32, rate=1e-4, shape="cyclical")
    rates = [cyclical.rate_at(epoch) for epoch in (0, 2.5, 5, 10, 15)]
    assert rates == pytest.approx([1e-5, 5.5e-5, 1e-4, 1e-5, 1e-4])
    cosine = replace(cyclical, shape="cosine")
    assert [cosine.rate_at(epoch) for epoch in (0, 25, 50)] == pytest.approx([1e-4, 5e-5, 0])


def test_the_warm_up_and_cosine_agree_with_keras():
    schedule = Schedule(epochs=1, batch=8, rate=3e-3, shape="warm-up and cosine")
    reference = keras.optimizers.schedules.CosineDecay(
        3e-3 / 20, 180, warmup_target=3e-3, warmup_steps=20
    )
    for step in (0, 7, 20, 90, 199):
        assert schedule.rate_at(step / 200) == pytest.approx(float(reference(step)), abs=1e-9)
