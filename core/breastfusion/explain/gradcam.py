"""Grad-CAM (Selvaraju 2017) from the pass that gave the features, and its slower relatives."""

from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.extraction import measure
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import Floats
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
    """The member or auxiliary head that the heat map explains, and the backbone under it."""
    head = model.ensemble.parts_[HEAD]
    extractors = model.recipe.deep_extractors
    if isinstance(head, LogisticHead):
        return head, next(each for each in extractors if each.backbone == head.backbones[0])
    return cast(FineTuning, head), extractors[0]


def gradcam(model: Model, measured: Measurements, model_input: ModelInput) -> HeatMap:
    head, extractor = explained(model)
    if not isinstance(head, LogisticHead):
        return HeatMap.over(model_input, head.evidence(model.table([measured]))[0])
    features = measured.feature_maps[extractor.backbone]
    zones = extractor.zones(model_input.cover, features.shape[:2])
    return HeatMap.over(model_input, shares_of_logit(head, features, zones))


def shares_of_logit(
    head: LogisticHead, features: NDArray[np.float32], zones: NDArray[np.float32]
) -> Floats:
    """What each cell adds to the logit of an average finding. It is Grad-CAM of the map that is
    pooled: centred, and weighted by zone. The gradient there is the head's weights."""
    by_zone = (len(zones), -1)
    weights, mean = head.coef_.reshape(by_zone), head.mean_.reshape(by_zone)
    pushes = features @ weights.T - (mean * weights).sum(axis=1)
    return np.einsum("yxz,zyx->yx", pushes, zones)


def deep_member(model: Model, model_input: ModelInput) -> keras.Model:
    """The deep member as one flat network from picture to logit, with the outline held fixed."""
    member, extractor = explained(model)
    if not isinstance(member, LogisticHead):
        return member.flat(model.table(measure([model_input], model.recipe.extractors)))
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
    logit = head(keras.layers.GlobalAveragePooling2D()(pooled_map))
    head.set_weights([member.coef_[:, None], np.array([member.intercept_])])
    return keras.Model([picture], logit)


class _Silent(keras.Model):
    """Score-CAM calls `predict`, whose progress bar would go to standard output."""

    def predict(self, pictures: Any, **options: Any) -> Any:
        return super().predict(pictures, verbose=0, **options)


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
        member = deep_member(model, model_input)
        network = _Silent(member.inputs, member.outputs[0], name="deep_member")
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
