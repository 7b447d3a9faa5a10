"""The default histology model."""

from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.models.limitations import KNOWS_TUMOURS_ONLY, TUMOURS_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import Recipe
from breastfusion.models.spec import Crop, ModelSpec, recipe_fields

_SPEC = ModelSpec(
    # Earlier blocks than a lesion's, since texture matters most in tissue.
    crop=Crop(scale=None, finest=None, side=224, backbone="dinov2-base", blocks=(5, 6, 7)),
    context=None,
    head_strength=0.003,
    fusion_shares={"dinov2-base": 1, RADIOMICS: 0.01},
    fusion_penalty=0.2,
    fusion_curvature=0.05,
    fusion_votes=4,
)

RECIPE = Recipe(
    modality=Modality.HISTOLOGY,
    **recipe_fields(_SPEC),
    intended_input="An H&E field of a breast tumour, at 40× to 400×. Larger images are tiled.",
    known_failures=(
        KNOWS_TUMOURS_ONLY,
        When(
            Data.BREAKHIS_SAMPLE,
            "It learned from few patients of one laboratory, mostly at 100×. Other laboratories' "
            "stains and scanners are untested.",
            UNLIKE,
        ),
        When(
            Data.BREAKHIS,
            "Grey-level radiomics did no better than chance on BreakHis, so that member adds "
            "nothing.",
        ),
        When(
            Data.BREAKHIS,
            "It may rely on colour: with each image's colour cast removed, a smaller backbone did "
            "far worse. That cast may come from the slide or the lamp and not the tumour, which "
            "would flatter its figures.",
            "It may rely on a colour cast that comes from the slide or the lamp.",
        ),
        "On a tiled image the highest tile is reported, which runs higher than one field would.",
    ),
    caveat=TUMOURS_ONLY,
)
