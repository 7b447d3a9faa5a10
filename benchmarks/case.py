"""A whole ultrasound case, warm, against two eager references taken in the same run.

uv run --extra pyradiomics python benchmarks/case.py [IMAGE]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

# Before NumPy, as in the command and the dashboard, so that it can quieten NumPy's threads.
import breastfusion

# isort: split
import numpy as np

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.explain.saliency import saliency
from breastfusion.features.radiomics import engine, reference
from breastfusion.imaging.writing import png_bytes
from breastfusion.models.folder import load_model
from breastfusion.networks.runtime import Network, device_name, keras

ROUNDS = 9


def resnet_reference() -> Callable[[], object]:
    from tf_keras_vis.gradcam import Gradcam

    # Only its time is used, and that does not depend on the weights.
    resnet = keras.applications.ResNet50(weights=None, classifier_activation=None)
    gradcam = Gradcam(resnet, clone=False)
    picture = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)

    def run() -> None:
        resnet(picture)
        gradcam(
            lambda logits: logits[:, 0],
            picture,
            penultimate_layer="conv5_block3_out",
            seek_penultimate_conv_layer=False,
        )

    return run


def whole_case(image: Path) -> breastfusion.Result:
    """With the radiomics on the source's pixels, which are measured only when asked for."""
    result = breastfusion.analyze(image, force=True)
    result.to_dict()
    return result


def eager_case(image: Path) -> None:
    """The same case with no compiled graph, PyRadiomics' engine and tf-keras-vis' Grad-CAM."""

    def eagerly(network: Network, *inputs: np.ndarray) -> list[np.ndarray]:
        outputs = network.model(list(inputs) if len(inputs) > 1 else inputs[0], training=False)
        return [np.asarray(output) for output in keras.tree.flatten(outputs)]

    with ExitStack() as stack:
        stack.enter_context(patch.object(Network, "__call__", eagerly))
        stack.enter_context(patch.object(engine, "extract", reference.extract))
        stack.enter_context(patch("breastfusion.explain.gradcam.gradcam"))
        for finding in whole_case(image).findings:
            saliency(load_model("ultrasound"), finding.model_input, "Grad-CAM")


def medians(works: dict[str, Callable[[], object]]) -> dict[str, float]:
    """In turns, so that a drift in the machine's speed touches all alike. The first round warms."""
    seconds: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(ROUNDS + 1):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in seconds.items()}


def main(image: Path) -> None:
    if not breastfusion.analyze(image, force=True).findings:
        sys.exit("No lesion was found in this image, so it would not time a whole case.")
    times = medians(
        {
            "BreastFusion": lambda: whole_case(image),
            "Eager ResNet50 and its Grad-CAM": resnet_reference(),
            "Our models, eager, with PyRadiomics and tf-keras-vis": lambda: eager_case(image),
        }
    )
    print(f"On the {device_name()}, median of {ROUNDS}:")
    for name, seconds in times.items():
        print(f"{name}: {seconds:.3f} s, {seconds / times['BreastFusion']:.1f}× ours")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        phantom = Path(folder, "phantom.png")
        phantom.write_bytes(png_bytes(PHANTOMS[0].draw()[0]))
        main(Path(sys.argv[1]) if sys.argv[1:] else phantom)
