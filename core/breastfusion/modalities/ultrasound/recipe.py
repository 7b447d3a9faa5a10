"""The default ultrasound model."""

from functools import partial

from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.learning.kernel import KernelFusion
from breastfusion.modalities.default import BACKBONE, LESION_FEATURES, SUMMARY, ensemble_spec_of
from breastfusion.models.crops import lesion_input
from breastfusion.models.recipe import (
    CASE_MIX,
    Data,
    Recipe,
    When,
)

RECIPE = Recipe(
    name="default",
    modality=Modality.ULTRASOUND,
    model_input=partial(lesion_input, context=1.5),
    extractors=(LESION_FEATURES,),
    ensemble_spec=ensemble_spec_of(
        0.002, KernelFusion({BACKBONE: 1, RADIOMICS: 0.08}, penalty=1, curvature=4)
    ),
    summary=SUMMARY,
    intended_input="One B-mode ultrasound frame of a breast lesion, with or without an outline.",
    known_failures=(
        When(
            Data.PUBLIC_ULTRASOUND,
            "Its probabilities hold for a mix of cases like its training data's, in which about a "
            "third of lesions were malignant. In screening they are too high.",
            CASE_MIX,
        ),
        "It judges appearance alone: a cancer that looks benign scores low, and the reverse.",
        When(
            Data.PUBLIC_ULTRASOUND,
            "It was not trained for Doppler, elastography, split screens, needles or the axilla.",
            "It is not made for Doppler, elastography or split screens.",
        ),
        When(
            Data.WITH_BUSI,
            "The score depends on the outline. In BUSI the style of the supplied outlines gives "
            "the label away, so figures with those outlines flatter it.",
            "The score depends on the outline.",
        ),
    ),
)
