"""From model inputs to findings. Importing this loads TensorFlow."""

from collections.abc import Sequence

from breastfusion.analysis.roi_selection import Boxes, load_placing
from breastfusion.explain.gradcam import gradcam
from breastfusion.features import extraction
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Mask, Region
from breastfusion.learning.roi_source import RoiSource
from breastfusion.models.folder import Model
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Finding


def findings_of(
    model: Model, kind: FindingKind, inputs: Sequence[tuple[Region, RoiSource, ModelInput]]
) -> list[Finding]:
    """They go through the model's networks together."""
    recipe = model.recipe
    model_inputs = [model_input for _, _, model_input in inputs]
    measured = extraction.measure(model_inputs, recipe.extractors, radiomics=recipe.radiomics)
    return [_finding(model, kind, *each, own) for each, own in zip(inputs, measured, strict=True)]


def load_networks(model: Model, mask: Mask | None, boxes: Boxes) -> None:
    """Loads and compiles all that finding and scoring with those outlines will need."""
    load_placing(model.recipe, mask, boxes)
    extraction.warm_up(model.recipe.extractors)


def _finding(
    model: Model,
    kind: FindingKind,
    region: Region,
    outline: RoiSource,
    model_input: ModelInput,
    measured: Measurements,
) -> Finding:
    [predicted] = model.ensemble.predictions(model.table([measured]), outline)
    return Finding(
        region,
        model_input,
        predicted.score if predicted.suspicion else None,
        predicted.suspicion,
        predicted.members,
        measured.radiomics,
        gradcam(model, measured, model_input),
        predicted.classes,
        kind=kind,
    )
