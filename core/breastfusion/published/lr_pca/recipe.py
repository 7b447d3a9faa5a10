"""LR-PCA: deep features of a small patch, reduced to their significant principal components."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.cards import Paper, Reported, Variant
from breastfusion.features.deep import PlainFeatures
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import Classes
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.scale import pixel_mm
from breastfusion.models.limitations import Caveat, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.networks.backbones import input_side
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import crop, resize
from breastfusion.preprocessing.intensity import equalise, stretch
from breastfusion.preprocessing.step import Step
from breastfusion.published.lr_pca.components import FAMILIES, Basis, ComponentStudy, OnComponents

MODALITIES = (Modality.MAMMOGRAM,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("vgg16", "Backbone")
    pseudo_colour: bool = setting(True, "Pseudo-colour")
    per_class: bool = setting(True, "Principal components for each class")


FULL = Settings(backbone="alexnet")

_PATCH = 32
_PATCH_MM = 6.4
# Of the breast's greatest depth. A normal patch keeps this far from the skin and the muscle.
_INSIDE = 0.3
_PAPER = Paper(
    citation="A Hybrid Deep Transfer Learning of CNN-Based LR-PCA for Breast Lesion Diagnosis via "
    "Medical Breast Mammograms",
    reported=[
        Reported("mini-MIAS, VGG16", "accuracy", 0.977),
        Reported("mini-MIAS, AlexNet", "accuracy", 0.988),
    ],
    protocol="Every patch is turned and flipped first, and the copies are then cross-validated "
    "at random. The components still never use a test patch's label.",
    explanation="The paper augments before it splits and cuts several patches from a lesion, so we "
    "infer that a test patch has near copies in training. If it also projects each patch on its "
    "own class's components, that gives the label away, and we do not repeat it.",
)


def patch(image: Cleaned, region: Region, *, side: int, coloured: bool) -> ModelInput:
    """The square at a finding's centre, or all of an image that is already a crop."""
    frame = region.box
    if frame != Box.whole(image.picture.shape):
        row_mm, column_mm, _ = pixel_mm(image)
        x, y = map(round, frame.centre)
        half = (max(_PATCH_MM / 2 / mm, 2) for mm in (column_mm, row_mm))
        frame = Box(x, y, x, y).grown(*half).clipped(image.picture.shape)
    steps = [crop(image.picture, frame)]
    steps.append(replace(resize(steps[-1].picture, _PATCH), name="Resample the patch"))
    if coloured:
        steps.append(pseudo_colour(steps[-1].picture))
    steps.append(resize(steps[-1].picture, side))
    return ModelInput(frame, tuple(steps), np.ones((side, side), np.float32))


def normal_patch(image: Cleaned, rng: np.random.Generator) -> Box:
    breast = np.pad(find_breast(image.picture).mask, 1).astype(np.uint8)
    depth = cv2.distanceTransform(breast, cv2.DIST_L2, 3)[1:-1, 1:-1]
    y, x = rng.choice(np.argwhere(depth >= _INSIDE * depth.max())).tolist()
    return Box(x, y, x, y)


def pseudo_colour(grey: NDArray[np.float32]) -> Step:
    channels = grey, equalise(grey, (2, 2)).picture, stretch(grey, percentiles=(1, 99)).picture
    parameters = {"red": "as it is", "green": "CLAHE", "blue": "1% saturated at each end"}
    return Step("Pseudo-colour", np.dstack(channels), parameters)


def turned(original: ModelInput, rng: np.random.Generator) -> list[ModelInput]:
    picture = original.picture
    copies = np.rot90(picture), picture[::-1], picture[:, ::-1]
    return [replace(original, steps=(Step("Turn", each.copy(), {}),)) for each in copies]


def recipe(modality: Modality, settings: Settings) -> Recipe:
    features = PlainFeatures(settings.backbone, input_side(settings.backbone))
    basis: Basis = "per class" if settings.per_class else "across classes"
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.PATCHES,
        model_input=partial(patch, side=features.side, coloured=settings.pseudo_colour),
        normal_patch=normal_patch,
        augment=turned,
        extractors=(features,),
        radiomics=False,
        merged_labels={"benign": "abnormal", "malignant": "abnormal"},
        ensemble=Ensemble(
            {family: OnComponents(features.vector, basis, family) for family in FAMILIES},
            {HEAD: LogisticHead((settings.backbone,), 0.01)},
            classes=Classes(("normal", "abnormal"), ("abnormal",), malignancy=False),
        ),
        studies={"components": ComponentStudy(features.vector, basis)},
        protocol=PaperProtocol(test_share=0.2, cross_validated=True, augments_first=True),
        summary="A published method: six families of classifier on the significant principal "
        "components of a 6.4 mm patch's deep features. It tells normal tissue from abnormal, and "
        "gives no probability of malignancy.",
        intended_input="A mammogram with a box or mask, whose centre is assessed, or a patch of "
        "about 6.4 mm.",
        known_failures=(
            "A benign lesion is as abnormal to it as a cancer.",
            When(
                Data.MIAS,
                "It relies on the patch's brightness, and the shipped model knows one set of "
                "scanned films. Dense normal tissue can score high.",
                "It relies on the patch's brightness. Dense normal tissue can score high.",
            ),
            When(
                Data.MIAS_AS_JPEG,
                "In so small a patch JPEG artefacts show, and the shipped model learned from JPEG "
                "copies. On the original files it is unmeasured.",
            ),
            "These classifiers have no gradient, so the heat map is that of a logistic head on "
            "the same backbone, which has no vote.",
        ),
        caveat=Caveat(
            "This model tells normal tissue from abnormal. It says nothing of malignancy."
        ),
        paper=_PAPER,
        explained_on=Data.MIAS,
        variants=tuple(
            Variant(name, reported, name == settings.backbone)
            for name, reported in (
                ("alexnet", "accuracy 98.80%"),
                ("vgg16", "accuracy 97.70%"),
                ("googlenet", "accuracy 96.30 to 97.90%"),
            )
        ),
    )
