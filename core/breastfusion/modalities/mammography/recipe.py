"""The default mammogram model."""

import numpy as np

from breastfusion.features.measurements import RADIOMICS
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.kernel import KernelFusion
from breastfusion.modalities.default import BACKBONE, LESION_FEATURES, SUMMARY, ensemble_spec_of
from breastfusion.modalities.mammography.context import CONTEXT, ContextFeatures, with_context
from breastfusion.models.crops import lesion_input
from breastfusion.models.recipe import (
    BEYOND_CBIS,
    CASE_MIX,
    UNLIKE,
    Data,
    Recipe,
    When,
)
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.cropping import cut, square_around
from breastfusion.preprocessing.intensity import stretch
from breastfusion.preprocessing.resizing import resized

_SURROUNDINGS = ContextFeatures("dinov2-small", (6, 7, 9), side=112)


def _model_input(image: Cleaned, region: Region) -> ModelInput:
    """The context crop takes in the tissue around the mass."""
    first = lesion_input(image, region, context=1.4, finest=128)
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, 2.6)
    shape = (_SURROUNDINGS.side, _SURROUNDINGS.side)
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    counted = resized(cut(valid, frame), shape) > 0.99
    picture = stretch(resized(cut(image.picture, frame), shape), counted).picture
    return with_context(first, picture, resized(region.within(frame), shape))


RECIPE = Recipe(
    name="default",
    modality=Modality.MAMMOGRAM,
    model_input=_model_input,
    extractors=(LESION_FEATURES, _SURROUNDINGS),
    ensemble_spec=ensemble_spec_of(
        0.002,
        KernelFusion(
            {BACKBONE: 1, LESION_FEATURES.spread: 0.6, CONTEXT: 0.6, RADIOMICS: 0.05},
            penalty=3,
            curvature=1,
        ),
    ),
    summary=SUMMARY,
    intended_input="A mass in a mammogram processed for presentation: a whole view, a view with "
    "a box or mask, or a crop of the mass.",
    known_failures=(
        When(
            Data.CBIS_MASSES,
            "It knows masses only. It says nothing of calcifications or distortions, and so "
            "nothing of a whole breast.",
            BEYOND_CBIS[1],
        ),
        When(
            Data.FILM,
            "It learned from scanned film. Its accuracy on digital mammograms is unmeasured.",
            UNLIKE,
        ),
        When(
            Data.CBIS_MASSES,
            "Nearly half of its training masses were malignant, so in screening its probabilities "
            "are too high.",
            CASE_MIX,
        ),
        When(
            Data.FILM,
            "Some false marks on normal tissue score high, and more do on another hospital's "
            "films.",
            "Some false marks on normal tissue score high.",
        ),
        When(
            Data.FILM,
            "It was not trained for implants, tomosynthesis or raw images.",
            "It is not made for implants, tomosynthesis or raw images.",
        ),
    ),
    caveat="Only masses were assessed. Calcifications and distortions were not.",
    caveat_beyond=BEYOND_CBIS,
)
