"""The default method: radiomics, a frozen backbone and their fusion, for each modality."""

from dataclasses import replace
from functools import partial

import numpy as np

from breastfusion.features.deep import ZonedFeatures
from breastfusion.features.measurements import RADIOMICS
from breastfusion.features.second_look import SECOND_LOOK, SecondLook, with_second_look
from breastfusion.features.specimen import Specimen
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.members import BoostedRadiomics, LogisticHead
from breastfusion.learning.trainer import Panel
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.cropping import cut, square_around
from breastfusion.preprocessing.intensity import expose, stretch
from breastfusion.preprocessing.resizing import resized
from breastfusion.recipes.recipe import (
    BEYOND_BREAKHIS,
    BEYOND_CBIS,
    CASE_MIX,
    HEAD,
    TREES,
    UNLIKE,
    Data,
    Recipe,
    When,
)
from breastfusion.recipes.settings import NoSettings
from breastfusion.recipes.specimens import lesion_specimen, tissue_specimen

MODALITIES = tuple(Modality)
Settings = NoSettings
FULL = Settings()

_BACKBONE = "dinov2-base"
# Later blocks have lost much of the texture, which matters most in tissue.
_LESION = ZonedFeatures(_BACKBONE, (7, 9))
_TISSUE = ZonedFeatures(_BACKBONE, (5, 6, 7), outlined=False)
_SURROUNDINGS = SecondLook("dinov2-small", (6, 7, 9), side=112)
_FUSION = "fusion"
_SUMMARY = (
    "The calibrated mean of three members: CatBoost on selected radiomics, a logistic head on "
    "frozen DINOv2 features, and a kernel regression on both, which has four of the six votes."
)


def _mammogram_specimen(image: Cleaned, region: Region) -> Specimen:
    """The second look takes in the tissue around the mass."""
    first = lesion_specimen(image, region, context=1.4, finest=128)
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, 2.6)
    shape = (_SURROUNDINGS.side, _SURROUNDINGS.side)
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    counted = resized(cut(valid, frame), shape) > 0.99
    picture = stretch(resized(cut(image.picture, frame), shape), counted).picture
    return with_second_look(first, picture, resized(region.within(frame), shape))


def _histology_specimen(image: Cleaned, region: Region) -> Specimen:
    tile = tissue_specimen(image, region)
    return replace(tile, steps=(*tile.steps, expose(tile.picture)))


def _panel(strength: float, fusion: KernelFusion) -> Panel:
    """Fusion cross-validates best by far, since it alone sees everything."""
    head = LogisticHead((_BACKBONE,), strength)
    return Panel(
        {TREES: BoostedRadiomics(), HEAD: head, _FUSION: fusion},
        votes={_FUSION: 4},
        by_outline=True,
    )


ULTRASOUND = Recipe(
    name="default",
    modality=Modality.ULTRASOUND,
    specimen=partial(lesion_specimen, context=1.5),
    extractors=(_LESION,),
    panel=_panel(0.002, KernelFusion({_BACKBONE: 1, RADIOMICS: 0.08}, penalty=1, curvature=4)),
    summary=_SUMMARY,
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

MAMMOGRAM = Recipe(
    name="default",
    modality=Modality.MAMMOGRAM,
    specimen=_mammogram_specimen,
    extractors=(_LESION, _SURROUNDINGS),
    panel=_panel(
        0.002,
        KernelFusion(
            {_BACKBONE: 1, _LESION.spread: 0.6, SECOND_LOOK: 0.6, RADIOMICS: 0.05},
            penalty=3,
            curvature=1,
        ),
    ),
    summary=_SUMMARY,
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

HISTOLOGY = Recipe(
    name="default",
    modality=Modality.HISTOLOGY,
    specimen=_histology_specimen,
    extractors=(_TISSUE,),
    panel=_panel(
        0.003,
        KernelFusion({_BACKBONE: 1, RADIOMICS: 0.01}, penalty=0.2, curvature=0.05),
    ),
    summary=_SUMMARY,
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


def recipe(modality: Modality, settings: Settings) -> Recipe:
    return {each.modality: each for each in (ULTRASOUND, MAMMOGRAM, HISTOLOGY)}[modality]
