"""Grad-CAM (Selvaraju 2017) from the pass that gave the features, and its slower relatives."""

from typing import Any, Literal, cast

import numpy as np
from scipy.special import logit

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import ENSEMBLE, Floats, Table
from breastfusion.models.folder import Model
from breastfusion.models.recipe import HEAD
from breastfusion.networks.backbones import FEATURE_MAP
from breastfusion.networks.runtime import keras
from breastfusion.once import BUILDING
from breastfusion.records.heat_map import HeatMap

Method = Literal["Grad-CAM", "Grad-CAM++", "Score-CAM"]

# Score-CAM runs the network once for each channel that it weighs.
_SCORECAM_CHANNELS = 32


def explained(model: Model) -> tuple[LogisticHead | FineTuning, DeepExtractor]:
    """The member or auxiliary head that reads the feature map, and the backbone under it."""
    head = model.ensemble.parts_[HEAD]
    extractors = model.recipe.deep_extractors
    if isinstance(head, LogisticHead):
        return head, next(each for each in extractors if each.backbone == head.backbones[0])
    return cast(FineTuning, head), extractors[0]


def gradcam(
    model: Model, measured: Measurements, model_input: ModelInput, outline: str = ""
) -> HeatMap:
    head, extractor = explained(model)
    table = model.table([measured])
    if not isinstance(head, LogisticHead):
        return HeatMap.over(model_input, head.evidence(table)[0])
    features = measured.feature_maps[extractor.backbone]
    zones = extractor.zones(model_input.cover, features.shape[:2])
    weights = _weights(model, head, table, outline).reshape(len(zones), -1)
    # Grad-CAM of the map that is pooled: less its training mean, and weighted by zone.
    pushes = features @ weights.T - (head.mean_.reshape(weights.shape) * weights).sum(axis=1)
    return HeatMap.over(model_input, np.einsum("yxz,zyx->yx", pushes, zones))


def explains_verdict(model: Model) -> bool:
    """Otherwise its members have no gradient, and the map is that of one network."""
    return model.recipe.spec is not None


def _weights(model: Model, head: LogisticHead, table: Table, outline: str) -> Floats:
    """How the log-odds that are explained change with each pooled feature."""
    if not explains_verdict(model):
        return head.coef_
    return model.ensemble.gradient(table, head.backbones[0], outline)


def flat_network(model: Model, model_input: ModelInput, outline: str = "") -> keras.Model:
    """From picture to log-odds, with the outline and the radiomics held fixed. At this picture it
    has the value and the gradient of what the heat map explains."""
    member, extractor = explained(model)
    table = model.table(model.recipe.measure([model_input]))
    if not isinstance(member, LogisticHead):
        return member.flat(table)
    weights, score = _weights(model, member, table, outline), member.decision_function(table)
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
