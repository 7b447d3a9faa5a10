"""The default ultrasound model."""

from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.ultrasound.scanners import scanned_again
from breastfusion.models.limitations import CASE_MIX, Data, When
from breastfusion.models.recipe import Recipe
from breastfusion.models.spec import Crop, ModelSpec, recipe_fields

_SPEC = ModelSpec(
    # Later blocks have lost much of the texture.
    crop=Crop(
        scale=1.5, finest=None, side=168, backbone="dinov2-base", blocks=(7, 9), normalised=True
    ),
    context=None,
    head_strength=0.0002,
    fusion_shares={"dinov2-base": 1, RADIOMICS: 0.1},
    fusion_penalty=15,
    fusion_curvature=0.3,
    fusion_votes=4,
    linear_radiomics=True,
)

RECIPE = Recipe(
    modality=Modality.ULTRASOUND,
    **recipe_fields(_SPEC),
    augment=scanned_again,
    intended_input="One B-mode ultrasound frame of a breast lesion, with or without an outline.",
    known_failures=(
        When(
            Data.PUBLIC_ULTRASOUND,
            "Its probabilities hold for a case mix like the training data's, where two in five "
            "lesions were malignant. It overestimates risk in screening.",
            CASE_MIX,
        ),
        "If the search misses the lesion, the score applies to whatever was outlined instead.",
        "It judges appearance alone: a cancer that looks benign scores low, and the reverse.",
        When(
            Data.PUBLIC_ULTRASOUND,
            "It was not trained for Doppler, elastography, split screens, needles or the axilla.",
            "It is not made for Doppler, elastography or split screens.",
        ),
        When(
            Data.WITH_BUSI,
            "The score depends on the outline. In BUSI the style of the supplied outlines reveals "
            "the diagnosis, so figures with those outlines are optimistic.",
            "The score depends on the outline.",
        ),
    ),
)
