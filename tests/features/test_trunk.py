import numpy as np
import pytest

from breastfusion.features.trunk import layer_count, split
from breastfusion.networks import backbones
from breastfusion.networks.runtime import keras
from tests.networks.convolutional.synthetic import SHAPE, pattern

layers = keras.layers


def with_a_skip():
    image = keras.Input((*SHAPE, 3))
    stem = layers.Conv2D(2, 1, name="stem")(layers.Rescaling(2, name="scaling")(image))
    branch = layers.Conv2D(2, 1, name="second")(layers.Conv2D(2, 1, name="first")(stem))
    return keras.Model(image, layers.Conv2D(2, 1, name="last")(layers.Add()([stem, branch])))


def names(weights):
    return {weight.path.split("/")[0] for weight in weights}


@pytest.mark.parametrize(
    ("tuned", "in_trunk", "trained"),
    [
        (0, "stem first second last", ""),
        (1, "stem first second", "last"),
        (2, "stem", "last"),
        (3, "stem", "second last"),
        (4, "stem", "first second last"),
        (99, "", "stem first second last"),
    ],
)
def test_the_cut_is_as_late_as_a_skip_connection_allows(tuned, in_trunk, trained):
    model = with_a_skip()
    trunk, top = split(model, tuned)
    assert names(trunk.weights) == set(in_trunk.split()) and not trunk.trainable_weights
    assert names(top.trainable_weights) == set(trained.split())
    np.testing.assert_array_equal(top(trunk(pattern())), model(pattern()))


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="negative"):
        split(with_a_skip(), -1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "vgg16",
        "resnet50",
        "resnet50v2",
        "densenet121",
        "mobilenet",
        "mobilenet-v2",
        "inception-v3",
        "convnext-tiny",
        "alexnet",
        "googlenet",
    ],
)
def test_the_trunk_and_a_saved_top_equal_the_whole(name, tmp_path):
    model = backbones.build(name, SHAPE, pretrained=False)
    whole = np.asarray(model(pattern()))
    trunk, top = split(model, round(0.3 * layer_count(model)))
    assert top.trainable_weights and trunk.weights and whole.std() > 0
    top.save(tmp_path / "top.keras")
    loaded = keras.saving.load_model(tmp_path / "top.keras")
    np.testing.assert_array_equal(loaded(trunk(pattern())), whole)
