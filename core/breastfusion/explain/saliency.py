"""The slower saliency methods, through tf-keras-vis."""

from functools import partial
from typing import Literal

import numpy as np

from breastfusion.explain.gradcam import explained
from breastfusion.features.extraction import measure
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.members import Linear
from breastfusion.models.folder import Model
from breastfusion.networks.backbones import FEATURE_MAP
from breastfusion.networks.runtime import keras
from breastfusion.once import BUILDING
from breastfusion.records.heat_map import HeatMap

Method = Literal["Grad-CAM", "Grad-CAM++", "Score-CAM"]

# Score-CAM runs the network once for each channel that it weighs.
_SCORECAM_CHANNELS = 32


def deep_member(model: Model, model_input: ModelInput) -> keras.Model:
    """The deep member as one flat network from picture to logit, with the outline held fixed."""
    member, extractor = explained(model)
    if not isinstance(member, Linear):
        return member.flat(model.table(measure([model_input], model.recipe.extractors)))
    network = extractor.network().model
    # Keras numbers its layers by thread. Nested, the backbone's cannot clash with those below.
    picture = keras.Input(network.input.shape[1:])
    features = keras.Model(network.input, network.outputs[0], name="backbone")(picture)
    zones = extractor.zones(model_input.cover, features.shape[1:3])
    means = member.mean.reshape(len(zones), -1).astype(np.float32)
    zoned = [
        (features - mean) * (zone.size * zone[..., None])
        for zone, mean in zip(zones, means, strict=True)
    ]
    pooled_map = keras.layers.Identity(name=FEATURE_MAP)(keras.ops.concatenate(zoned, axis=-1))
    head = keras.layers.Dense(1, kernel_initializer="zeros")
    logit = head(keras.layers.GlobalAveragePooling2D()(pooled_map))
    head.set_weights([member.weights[:, None], np.array([member.bias])])
    return keras.Model([picture], logit)


def saliency(model: Model, model_input: ModelInput, method: Method) -> HeatMap:
    # Imported here because it loads TensorFlow whichever back end Keras runs on.
    from tf_keras_vis.gradcam import Gradcam
    from tf_keras_vis.gradcam_plus_plus import GradcamPlusPlus
    from tf_keras_vis.scorecam import Scorecam

    explainer, options = {
        "Grad-CAM": (Gradcam, {}),
        "Grad-CAM++": (GradcamPlusPlus, {}),
        "Score-CAM": (Scorecam, {"max_N": _SCORECAM_CHANNELS, "batch_size": 8}),
    }[method]
    with BUILDING:
        network = deep_member(model, model_input)
    # Score-CAM calls this, and its progress bar would go to standard output.
    network.predict = partial(network.predict, verbose=0)
    evidence = explainer(network, clone=False)(
        lambda logits: logits[:, 0],
        explained(model)[1].pictures([model_input]),
        penultimate_layer=FEATURE_MAP,
        seek_penultimate_conv_layer=False,
        expand_cam=False,
        normalize_cam=False,
        **options,
    )
    return HeatMap.over(model_input, np.asarray(evidence)[0])
