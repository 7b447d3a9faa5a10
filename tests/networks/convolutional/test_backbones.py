import json
from dataclasses import replace
from pathlib import Path

import cv2
import h5py
import huggingface_hub
import numpy as np
import pytest
import skimage.data
from safetensors.numpy import save_file

from breastfusion.errors import ModelError
from breastfusion.networks import backbones, weights
from breastfusion.networks.backbones import BACKBONES, Convolutional
from breastfusion.networks.cost import gigaflops
from breastfusion.networks.runtime import keras
from tests.networks.convolutional.synthetic import SHAPE, pattern, summary, tensor

NAMES = {name for name, each in BACKBONES.items() if isinstance(each, Convolutional)}
TORCH = json.loads(Path(__file__).with_name("torch_reference.json").read_text())
EGYPTIAN_CAT, ESPRESSO = 285, 967
CLASSIFIERS = {
    "vgg16": "head.fc",
    "resnet50": "fc",
    "densenet121": "classifier",
    "inception-v3": "fc",
    "mobilenet-v2": "classifier",
    "convnext-tiny": "head.fc",
}
APPLICATIONS = {
    "mobilenet": ("mobilenet", "mobilenet_1_0_224_tf_no_top.h5"),
    "resnet50v2": ("resnet_v2", "resnet50v2_weights_tf_dim_ordering_tf_kernels_notop.h5"),
    "resnet101v2": ("resnet_v2", "resnet101v2_weights_tf_dim_ordering_tf_kernels_notop.h5"),
    "resnet152v2": ("resnet_v2", "resnet152v2_weights_tf_dim_ordering_tf_kernels_notop.h5"),
}


def slow_except_mobilenet_v2(names):
    return [pytest.param(n, marks=() if n == "mobilenet-v2" else pytest.mark.slow) for n in names]


@pytest.fixture
def file_for(tmp_path, monkeypatch):
    """Where a backbone's file belongs in a weights folder. Nothing can be downloaded."""

    def refuse(*_, **__):
        raise ConnectionError

    def path(name, file=weights.FILE_NAME):
        (tmp_path / BACKBONES[name].weights.origin).mkdir(parents=True)
        return tmp_path / BACKBONES[name].weights.origin / file

    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setattr(keras.utils, "get_file", refuse)
    yield path
    # Pytest would keep them, and VGG's is half a gigabyte.
    for file in tmp_path.glob("*/*/*"):
        file.unlink()


def unpin(name, monkeypatch):
    """So that random weights pass for the publisher's."""
    backbone = BACKBONES[name]
    pins = {pin: None for pin in ("sha256", "md5") if hasattr(backbone.weights, pin)}
    unpinned = replace(backbone, weights=replace(backbone.weights, **pins))
    monkeypatch.setitem(BACKBONES, name, unpinned)


def assert_equals_torch(name, expected):
    model = backbones.descriptor(name, SHAPE)
    features, vector = model(pattern())
    assert BACKBONES[name].weights.origin == expected["origin"]
    assert list(features.shape[1:]) == expected["shape"]
    for ours, theirs in ((features, expected["features"]), (vector, expected["vector"])):
        np.testing.assert_allclose(summary(ours), theirs, atol=1e-4 * np.abs(theirs).max())
    learnt = sum(np.prod(w.shape) for w in model.weights if not w.name.startswith("moving"))
    classifier = 1000 * (vector.shape[1] + 1)
    assert learnt + classifier == expected["parameters"]
    assert not model.trainable_weights


def test_the_papers_backbones_are_all_there():
    resnets = [f"resnet{depth}{version}" for depth in (50, 101, 152) for version in ("", "v2")]
    densenets = [f"densenet{depth}" for depth in (121, 169, 201)]
    fusion = {*resnets, *densenets, "inception-v3", "mobilenet", "vgg16", "vgg19"}
    assert fusion | {"mobilenet-v2", "alexnet", "googlenet"} <= NAMES


def test_every_backbone_has_a_reference():
    assert {*TORCH["pretrained"], *TORCH["synthetic"], *APPLICATIONS} == NAMES


@pytest.mark.parametrize("name", slow_except_mobilenet_v2(TORCH["pretrained"]))
def test_published_weights_give_what_they_give_in_torch(name):
    assert_equals_torch(name, TORCH["pretrained"][name])


@pytest.mark.parametrize("name", slow_except_mobilenet_v2(CLASSIFIERS))
def test_published_weights_know_a_cat_and_a_coffee(name):
    def centre(photo):
        margin = (photo.shape[1] - len(photo)) // 2
        return cv2.resize(photo[:, margin:-margin], shape, interpolation=cv2.INTER_AREA) / 255

    shape = (backbones.input_side(name),) * 2
    photos = np.stack([centre(skimage.data.chelsea()), centre(skimage.data.coffee())])
    vectors = np.asarray(backbones.descriptor(name, shape)(photos)[1])
    read, key = weights.tensor_reader(BACKBONES[name].weights.locate()), CLASSIFIERS[name]
    logits = vectors @ read(f"{key}.weight", (1000, vectors.shape[1])).T
    assert (logits + read(f"{key}.bias", (1000,))).argmax(1).tolist() == [EGYPTIAN_CAT, ESPRESSO]


@pytest.mark.slow
@pytest.mark.parametrize("name", TORCH["synthetic"])
def test_a_synthetic_checkpoint_gives_what_it_gives_in_torch(name, file_for, monkeypatch):
    """The reference drew its tensors by the publisher's names and shapes, and this by ours."""
    path, tensors = file_for(name), {}
    path.touch()
    unpin(name, monkeypatch)

    def draw(key, shape):
        return tensors.setdefault(key, tensor(key, shape))

    with monkeypatch.context() as patch:
        patch.setattr(backbones, "tensor_reader", lambda _: draw)
        patch.setattr(weights, "_in_use", {})
        backbones.descriptor(name, SHAPE)
    save_file(tensors, path)
    assert_equals_torch(name, TORCH["synthetic"][name])


@pytest.mark.slow
@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_keras_file_gives_what_it_gives_in_keras(name, file_for, monkeypatch):
    from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

    unpin(name, monkeypatch)
    family, file = APPLICATIONS[name]
    application = getattr(keras.applications, BACKBONES[name].weights.origin.removeprefix("keras/"))
    original = application(include_top=False, weights=None, input_shape=(*SHAPE, 3))
    for weight in original.weights:
        # Keras' initial values let MobileNet's signal die out.
        if len(weight.shape) == 4:
            inputs = np.prod(weight.shape[: 2 if weight.shape[3] == 1 else 3])
            weight.assign(weight.numpy() / weight.numpy().std() * np.sqrt(1.5 / inputs))
    with h5py.File(file_for(name, file), "w") as opened:
        save_weights_to_hdf5_group(opened, original)
    expected = np.asarray(
        original(getattr(keras.applications, family).preprocess_input(255 * pattern()))
    )
    assert expected.std() > 1e-3
    ours = backbones.build(name, SHAPE)(pattern())
    np.testing.assert_allclose(ours, expected, atol=1e-4 * expected.max())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "products"), [("vgg16", 15.47 - 0.124), ("resnet50", 4.089)])
def test_the_operations_are_twice_the_published_products(name, products):
    """As torchvision lists them, less VGG's dense layers."""
    model = backbones.build(name, (224, 224), pretrained=False)
    assert gigaflops(model) == pytest.approx(2 * products, rel=0.01)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vgg19", r"https://huggingface.co/timm/vgg19.tv_in1k/.*FOLDER/timm/vgg19.tv_in1k/model"),
        ("mobilenet", r"https://.*_no_top.h5.*FOLDER/keras/MobileNet/mobilenet_1_0_224"),
        ("alexnet", r"torchvision.models.alexnet\(.*FOLDER/torchvision/alexnet/model"),
    ],
)
def test_missing_weights_are_explained(name, message, file_for):
    with pytest.raises(ModelError, match=f"{message}.*BREASTFUSION_WEIGHTS"):
        backbones.build(name, SHAPE)


@pytest.mark.parametrize("tensors", [{"conv1.weight": (3,)}, {"features.0.weight": (64, 3, 3, 3)}])
def test_another_networks_file_is_refused(tensors, file_for):
    save_file({key: tensor(key, shape) for key, shape in tensors.items()}, file_for("alexnet"))
    with pytest.raises(ModelError, match=r"alexnet.*another network's"):
        backbones.build("alexnet", SHAPE)


@pytest.mark.parametrize(
    ("name", "file"), [("vgg16", weights.FILE_NAME), ("mobilenet", APPLICATIONS["mobilenet"][1])]
)
def test_a_damaged_file_is_refused(name, file, file_for):
    file_for(name, file).write_text("<html>Sign in to continue</html>")
    with pytest.raises(ModelError, match=f"{file} are damaged"):
        backbones.build(name, SHAPE)


def test_an_unknown_name_and_too_small_a_picture_are_explained():
    with pytest.raises(ModelError, match=r"no backbone named lenet. Known: vgg16"):
        backbones.build("lenet", SHAPE)
    with pytest.raises(ModelError, match="at least 75 pixels a side, not 74×200"):
        backbones.build("inception-v3", (74, 200))
