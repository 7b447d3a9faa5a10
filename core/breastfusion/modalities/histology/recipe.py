"""The default histology model."""

from dataclasses import replace

from breastfusion.features.deep import ZonedFeatures
from breastfusion.features.measurements import RADIOMICS
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.kernel import KernelFusion
from breastfusion.modalities.default import BACKBONE, SUMMARY, ensemble_spec_of
from breastfusion.models.crops import tissue_input
from breastfusion.models.recipe import (
    BEYOND_BREAKHIS,
    UNLIKE,
    Data,
    Recipe,
    When,
)
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.intensity import expose

# Earlier blocks than a lesion's, since texture matters most in tissue.
_TISSUE = ZonedFeatures(BACKBONE, (5, 6, 7), outlined=False)


def _model_input(image: Cleaned, region: Region) -> ModelInput:
    tile = tissue_input(image, region)
    return replace(tile, steps=(*tile.steps, expose(tile.picture)))


RECIPE = Recipe(
    name="default",
    modality=Modality.HISTOLOGY,
    model_input=_model_input,
    extractors=(_TISSUE,),
    ensemble_spec=ensemble_spec_of(
        0.003,
        KernelFusion({BACKBONE: 1, RADIOMICS: 0.01}, penalty=0.2, curvature=0.05),
    ),
    summary=SUMMARY,
    intended_input="An H&E field of a breast tumour, at 40× to 400×. Larger images are tiled.",
    known_failures=(
        When(
            Data.BREAKHIS,
            "It knows benign and malignant tumours only, not normal tissue or atypia.",
            BEYOND_BREAKHIS[1],
        ),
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
    caveat="The model knows benign and malignant tumours only, not normal tissue or atypia.",
    caveat_beyond=BEYOND_BREAKHIS,
)
