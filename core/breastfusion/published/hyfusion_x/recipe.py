"""HyFusion-X: three backbones, Gabor and Haar features, and three boosters, on a masked image."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from breastfusion.cards import Paper, Reported
from breastfusion.features.deep import PlainFeatures
from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import Classes
from breastfusion.models.crops import lesion_input
from breastfusion.models.limitations import Data
from breastfusion.models.recipe import HEAD, PaperProtocol, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.preprocessing.augmentation import random_warp
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import resize, resized, warped
from breastfusion.preprocessing.intensity import apply_outline, equalise, rebuild_from_haar, sharpen
from breastfusion.preprocessing.step import Step
from breastfusion.published.hyfusion_x.boosters import Boosting, Kind
from breastfusion.published.hyfusion_x.texture import GABOR, HAAR, GaborAndHaar
from breastfusion.published.hyfusion_x.thresholding import contour_or_brightest

MODALITIES = (Modality.ULTRASOUND, Modality.MAMMOGRAM)


@dataclass(frozen=True)
class Settings:
    trees: int = setting(500, "Trees in each booster", least=1)
    feature_share: float = setting(0.2, "Share of the features tried at a split", least=0.01)


FULL = Settings(feature_share=1.0)

_CLASSES = Classes(("normal", "benign", "malignant"))
_BACKBONES = ("resnet50", "inception-v3", "mobilenet-v2")
_QUOTAS = ((_BACKBONES, 550), ((GABOR,), 10), ((HAAR,), 40))
_CITATION = (
    "HyFusion-X: hybrid deep and traditional feature fusion with ensemble classifiers for breast "
    "cancer detection using mammogram and ultrasound images"
)
_PAPERS = {
    Modality.ULTRASOUND: Paper(
        citation=_CITATION,
        reported=[Reported("BUSI", "accuracy", 0.9702), Reported("Rodrigues", "accuracy", 0.9867)],
        protocol="All images, near-duplicates too, are masked with their supplied outlines and "
        "split 70/30 at random.",
        explanation="The paper masks each image with its supplied outline. A normal image has an "
        "empty one and turns black, and we infer that the way the others were drawn also tells "
        "their class. By patient, near-duplicates are left out and the outline is the U-Net's.",
    ),
    Modality.MAMMOGRAM: Paper(
        citation=_CITATION,
        reported=[
            Reported("Mini-DDSM", "accuracy", 0.95),
            Reported("INbreast", "accuracy", 0.9706),
        ],
        protocol="Abnormal images are masked with the radiologist's marks, and the images are "
        "split 90/10 at random.",
        explanation="The paper's sets are Mini-DDSM and INbreast, and the shipped model's is the "
        "smaller mini-MIAS. Only an abnormal image has a drawn contour, so we infer that masking "
        "with it tells normal from abnormal. By patient, every image is segmented by multi-Otsu.",
    ),
}


def masked_ultrasound(image: Cleaned, region: Region) -> ModelInput:
    return _masked(image, region, [*image.steps, resize(image.picture, SIDE)])


def masked_mammogram(image: Cleaned, region: Region) -> ModelInput:
    steps = [resize(image.picture, SIDE)]
    steps.append(equalise(steps[-1].picture, (8, 8)))
    steps.append(rebuild_from_haar(steps[-1].picture))
    steps.append(sharpen(steps[-1].picture))
    return _masked(image, region, steps)


def _masked(image: Cleaned, region: Region, steps: list[Step]) -> ModelInput:
    frame = Box.whole(image.picture.shape)
    cover = resized(region.within(frame), (SIDE, SIDE))
    close_up = lesion_input(image, region, context=1.5) if region.inside.any() else None
    return ModelInput(
        frame, (*steps, apply_outline(steps[-1].picture, cover)), cover, close_up=close_up
    )


def sheared(original: ModelInput, rng: np.random.Generator) -> list[ModelInput]:
    warp = random_warp(original.cover.shape, rng, shear=0.2)
    steps = (Step("Shear", warped(original.picture, warp), {}),)
    return [replace(original, steps=steps, cover=warped(original.cover, warp))]


def recipe(modality: Modality, settings: Settings) -> Recipe:
    ultrasound = modality is Modality.ULTRASOUND
    boosters = {
        kind: Boosting(kind, _QUOTAS, settings.trees, min(settings.feature_share, 1.0))
        for kind in get_args(Kind)
    }
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.IMAGE,
        search=None if ultrasound else contour_or_brightest,
        model_input=masked_ultrasound if ultrasound else masked_mammogram,
        augment=sheared,
        extractors=(*(PlainFeatures(name, SIDE) for name in _BACKBONES), GaborAndHaar()),
        radiomics=False,
        ensemble=Ensemble(boosters, {HEAD: LogisticHead(_BACKBONES[:1], 0.003)}, classes=_CLASSES),
        protocol=PaperProtocol(test_share=0.3 if ultrasound else 0.1, supplied_outlines=True),
        summary="A published method: XGBoost, AdaBoost and CatBoost on 600 deep, Gabor and Haar "
        "features of the whole image, masked by its outline. It tells normal, benign and "
        "malignant apart.",
        intended_input="One B-mode ultrasound frame of a breast."
        if ultrasound
        else "One whole mammographic view, processed for presentation.",
        known_failures=(
            "It sees only what lies inside the outline, and nothing of the tissue around it.",
            "It learned from computed outlines. With a reader's outline it is unmeasured."
            if ultrasound
            else "Multi-Otsu outlines the brightest tissue, which is seldom the lesion.",
            "Trees have no gradient, so the heat map is that of a logistic head on ResNet50's "
            "features, which has no vote.",
        ),
        paper=_PAPERS[modality],
        explained_on=Data.WITH_BUSI if ultrasound else Data.MIAS,
    )
