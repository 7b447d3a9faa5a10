"""The default mammogram model."""

from breastfusion.features.deep import CONTEXT
from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.mammography.machines import imaged_again
from breastfusion.models.limitations import CASE_MIX, MASSES_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import Recipe
from breastfusion.models.spec import Crop, ModelSpec, recipe_fields

_SPEC = ModelSpec(
    # No sharper than the crops that it learned from.
    crop=Crop(
        scale=1.4, finest=128, side=224, backbone="dinov2-base", blocks=(7, 9), normalised=True
    ),
    context=Crop(scale=2.6, finest=None, side=112, backbone="dinov2-small", blocks=(6, 7, 9)),
    head_strength=0.0005,
    fusion_shares={"dinov2-base": 1, "dinov2-base spread": 0.6, CONTEXT: 0.6, RADIOMICS: 0.05},
    fusion_penalty=6,
    fusion_curvature=1,
    fusion_votes=4,
    linear_radiomics=True,
    weighs_marks=True,
)

RECIPE = Recipe(
    modality=Modality.MAMMOGRAM,
    **recipe_fields(_SPEC),
    augment=imaged_again,
    intended_input="A mass in a mammogram processed for presentation: a whole view, a view with "
    "a box or mask, or a crop of the mass.",
    known_failures=(
        When(
            Data.CBIS_MASSES,
            "It assesses masses only, not calcifications or distortions, so it cannot clear a "
            "whole breast.",
            MASSES_ONLY.otherwise,
        ),
        When(
            Data.FILM,
            "It was trained on scanned film, and has had little testing on digital mammograms.",
            UNLIKE,
        ),
        When(
            Data.CBIS_MASSES,
            "Its probabilities hold for a case mix like the training data's, where nearly half of "
            "the masses were malignant. It overestimates risk in screening.",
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
    caveat=MASSES_ONLY,
)
