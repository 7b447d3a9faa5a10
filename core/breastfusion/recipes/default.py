"""The default method: radiomics, a frozen backbone and their fusion, for each modality."""

from dataclasses import replace
from functools import partial

import numpy as np

from breastfusion.features.specimen import SIDE, Specimen
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.members import BoostedRadiomics, Learner, LogisticHead
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.cropping import crop, cut, square_around
from breastfusion.preprocessing.intensity import stretch
from breastfusion.preprocessing.resizing import resize, resized
from breastfusion.recipes.recipe import HEAD, TREES, Recipe

_BACKBONES = ("dinov2-small",)
_SUMMARY = (
    "The calibrated mean of three members: CatBoost on selected radiomics, a logistic head on "
    "frozen DINOv2 features, and a logistic head on both kinds of feature."
)


def lesion_specimen(
    image: Cleaned, region: Region, *, context: float, finest: int | None = None
) -> Specimen:
    """A square `context` times the lesion's size, or all of an image that is already a crop.

    A crop with more than `finest` pixels across is first reduced to that, so that it is no sharper
    than those that the model learned from.
    """
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, context)
    steps = [*image.steps, crop(image.picture, frame)]
    if finest and max(frame.width, frame.height) > finest:
        steps.append(replace(resize(steps[-1].picture, finest), name="Limit the detail"))
    steps.append(resize(steps[-1].picture, SIDE))
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    steps.append(stretch(steps[-1].picture, resized(cut(valid, frame), (SIDE, SIDE)) > 0.99))
    return Specimen(frame, tuple(steps), resized(region.within(frame), (SIDE, SIDE)))


def tissue_specimen(image: Cleaned, region: Region) -> Specimen:
    """Stains are left as they are: normalising them cross-validates far worse."""
    cropped = crop(image.picture, region.box)
    steps = (cropped, resize(cropped.picture, SIDE))
    return Specimen(region.box, steps, resized(region.inside, (SIDE, SIDE)))


def _members(strength: float) -> dict[str, Learner]:
    return {
        TREES: BoostedRadiomics(),
        HEAD: LogisticHead(_BACKBONES, strength),
        "fusion": LogisticHead(_BACKBONES, strength, radiomics=40),
    }


ULTRASOUND = Recipe(
    name="default",
    modality=Modality.ULTRASOUND,
    specimen=partial(lesion_specimen, context=1.5),
    backbones=_BACKBONES,
    members=_members(0.002),
    summary=_SUMMARY,
    intended_input="One B-mode ultrasound frame of a breast lesion, with or without an outline.",
    known_failures=(
        "Its probabilities hold for a mix of cases like its training data's, in which about a "
        "third of lesions were malignant. In screening they are too high.",
        "It judges appearance alone: a cancer that looks benign scores low, and the reverse.",
        "It was not trained for Doppler, elastography, split screens, needles or the axilla.",
        "The score depends on the outline. In BUSI the style of the supplied outlines gives the "
        "label away, so figures with those outlines flatter it.",
    ),
)

MAMMOGRAM = Recipe(
    name="default",
    modality=Modality.MAMMOGRAM,
    specimen=partial(lesion_specimen, context=1.4, finest=128),
    backbones=_BACKBONES,
    members=_members(0.002),
    summary=_SUMMARY,
    intended_input="A mass in a mammogram processed for presentation: a whole view, a view with "
    "a box or mask, or a crop of the mass.",
    known_failures=(
        "It knows masses only. It says nothing of calcifications or distortions, and so nothing "
        "of a whole breast.",
        "It learned from scanned film. Its accuracy on digital mammograms is unmeasured.",
        "Nearly half of its training masses were malignant, so in screening its probabilities "
        "are too high.",
        "Some false marks on normal tissue score high, and more do on another hospital's films.",
        "It was not trained for implants, tomosynthesis or raw images.",
    ),
    caveat="Only masses were assessed. Calcifications and distortions were not.",
)

HISTOLOGY = Recipe(
    name="default",
    modality=Modality.HISTOLOGY,
    specimen=tissue_specimen,
    backbones=_BACKBONES,
    members=_members(0.001),
    summary=_SUMMARY,
    intended_input="An H&E field of a breast tumour, at 40× to 400×. Larger images are tiled.",
    known_failures=(
        "It knows benign and malignant tumours only, not normal tissue or atypia.",
        "It learned from few patients of one laboratory, mostly at 100×. Other laboratories' "
        "stains and scanners are untested.",
        "Grey-level radiomics did no better than chance on BreakHis, so that member adds nothing.",
        "It relies in part on colour, which may reflect how a slide was stained.",
        "On a tiled image the highest tile is reported, which runs higher than one field would.",
    ),
    caveat="The model knows benign and malignant tumours only, not normal tissue or atypia.",
)

RECIPES = (ULTRASOUND, MAMMOGRAM, HISTOLOGY)
