"""Grad-CAM's slower relatives, through tf-keras-vis. Importing this loads TensorFlow."""

from typing import Any, Literal

import numpy as np
from scipy.special import logit

from breastfusion.explain.gradcam import explained, explains_verdict, head_weights
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import ENSEMBLE
from breastfusion.models.folder import Model
from breastfusion.networks.backbones import FEATURE_MAP
from breastfusion.networks.runtime import keras
from breastfusion.once import BUILDING
from breastfusion.records.heat_map import HeatMap

Method = Literal["Grad-CAM", "Grad-CAM++", "Score-CAM"]

# Score-CAM runs the network once for each channel that it weighs.
_SCORECAM_CHANNELS = 32


def flat_network(model: Model, model_input: ModelInput, outline: str = "") -> keras.Model:
    """From picture to log-odds, with the outline and the radiomics held fixed. At this picture it
    has the value and the gradient of what the heat map explains."""
    member, extractor = explained(model)
    table = model.table(model.recipe.measure([model_input]))
    if not isinstance(member, LogisticHead):
        return member.flat(table)
    weights, score = head_weights(model, member, table, outline), member.decision_function(table)
    if explains_verdict(model):
        score = logit(model.ensemble.probabilities(table, outline)[ENSEMBLE])
    bias = score - (table[extractor.backbone] - member.mean_) @ weights
    network = extractor.network().model
    # Keras numbers its layers by thread. Nested, the backbone's cannot clash with those below.
    picture = keras.Input(network.input.shape[1:])
    features = keras.Model(network.input, network.outputs[0], name="backbone")(picture)
    zones = extractor.zones(model_input.cover, features.shape[1:3])
    means = member.mean_.reshape(len(zones), -1).astype(np.float32)
    zoned = [
        (features - mean) * (zone.size * zone[..., None])
        for zone, mean in zip(zones, means, strict=True)
    ]
    pooled_map = keras.layers.Identity(name=FEATURE_MAP)(keras.ops.concatenate(zoned, axis=-1))
    head = keras.layers.Dense(1, kernel_initializer="zeros")
    log_odds = head(keras.layers.GlobalAveragePooling2D()(pooled_map))
    head.set_weights([weights[:, None], bias])
    return keras.Model([picture], log_odds)


class _Silent(keras.Model):
    """Score-CAM calls `predict`, whose progress bar would go to standard output."""

    def predict(self, pictures: Any, **options: Any) -> Any:
        return super().predict(pictures, verbose=0, **options)


def saliency(model: Model, model_input: ModelInput, method: Method, outline: str = "") -> HeatMap:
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
        flat = flat_network(model, model_input, outline)
        network = _Silent(flat.inputs, flat.outputs[0], name="explained")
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
