import subprocess
import sys

import numpy as np
import pytest

import breastfusion
from breastfusion.imaging.reading import read_scan
from breastfusion.locations import cache_root
from breastfusion.modalities.histology.nuclei_network import NucleiNetwork
from breastfusion.networks import exported
from breastfusion.networks.exported import ExportedNetwork, frozen
from breastfusion.networks.runtime import CompiledNetwork, keras

PICTURES = np.random.default_rng(0).random((3, 8, 8, 3), np.float32)


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A network's builder, which counts its calls, and an empty cache."""
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    picture = keras.Input((8, 8, 3))
    model = keras.Model(picture, keras.layers.Dense(4, "relu", name="mix")(picture))

    def build():
        build.calls += 1
        return model

    build.calls, build.model = 0, model
    return build


def test_a_network_is_built_once_for_each_key(small):
    for key in ("a", "a", "b"):
        [output] = frozen(small, key)(PICTURES)
        np.testing.assert_allclose(output, small.model(PICTURES), atol=1e-6)
    assert small.calls == 2


def test_only_an_export_is_announced(small, monkeypatch):
    said = []
    monkeypatch.setattr("breastfusion.networks.exported.announce_export", lambda: said.append(1))
    frozen(small, "a")
    frozen(small, "a")
    assert said == [1]


def test_shared_kernels_stay_out_of_the_graph(small):
    kernel = small.model.weights[0].numpy()
    [once] = frozen(small, "a", {"mix/kernel": kernel})(PICTURES)
    [twice] = frozen(small, "a", {"mix/kernel": 2 * kernel})(PICTURES)
    assert small.calls == 1 and once.any()
    np.testing.assert_allclose(twice, 2 * once, atol=1e-6)


def test_a_damaged_graph_is_made_again(small):
    frozen(small, "a")
    [path] = (cache_root() / "graphs").iterdir()
    kernel = small.model.weights[0].numpy().tobytes()
    assert kernel in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(kernel, bytes(len(kernel))))
    [output] = frozen(small, "a")(PICTURES)
    np.testing.assert_allclose(output, small.model(PICTURES), atol=1e-6)


def test_it_works_without_a_cache_and_keeps_few_graphs(small, tmp_path, monkeypatch):
    monkeypatch.setattr(exported, "_GRAPHS_KEPT", 2)
    for key in "abc":
        frozen(small, key)
    assert len(list((tmp_path / "graphs").iterdir())) == 2
    (tmp_path / "file").touch()
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path / "file"))
    assert frozen(small, "a")(PICTURES)[0].shape == (3, 8, 8, 4)


def test_a_gpu_runs_the_keras_model_as_one_graph(small, monkeypatch):
    monkeypatch.setattr(exported, "device_name", lambda: "GPU")
    assert isinstance(network := frozen(small, "a"), CompiledNetwork)
    assert [len(network(PICTURES[:count])[0]) for count in (1, 3)] == [1, 3]
    assert network._graph.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("modality", ["ultrasound", "mammogram", "histology"])
def test_every_network_and_the_score_agree_with_tensorflows(modality, examples, monkeypatch):
    def result():
        return breastfusion.analyze(examples[modality].image, modality=modality, force=True)

    served, run, compared = result(), ExportedNetwork._run, set()

    def in_tensorflow(network, batch):
        outputs = keras.tree.flatten(network.model(batch if len(batch) > 1 else batch[0]))
        for ours, theirs in zip(run(network, batch), outputs, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=0.01)
        compared.add(network)
        return [np.asarray(each) for each in outputs]

    monkeypatch.setattr(ExportedNetwork, "_run", in_tensorflow)
    expected = result()
    if modality == "histology":
        NucleiNetwork.shipped()(read_scan(examples[modality].image).pixels[:200, :200])
    assert len(compared) >= 3 and expected.findings
    assert served.probability_malignant == pytest.approx(expected.probability_malignant, abs=1e-3)


def test_a_second_start_loads_no_tensorflow_and_reports_to_nobody(phantom_files, tmp_path):
    images = [str(image) for image, _ in phantom_files.values()]
    program = f"""
import sys, breastfusion
for image in {images}:
    assert breastfusion.analyze(image, force=True).to_dict()
print({{"tensorflow", "keras"}} & set(sys.modules))
import os
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    for _ in range(2):
        ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout.split() == ["set()", "1"], ran.stderr
