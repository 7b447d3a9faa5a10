"""Selected radiomics and a fine-tuned backbone, joined in one network."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from breastfusion.cards import Paper, Reported
from breastfusion.features.cache import Arrays
from breastfusion.features.model_input import SIDE, ModelInput
from breastfusion.features.trunk import Trunk
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.models.crops import lesion_input
from breastfusion.models.limitations import CASE_MIX, MASSES_ONLY, UNLIKE, Data, When
from breastfusion.models.recipe import HEAD, PaperProtocol, PaperVariant, Recipe, ScoringUnit
from breastfusion.models.settings import setting
from breastfusion.networks.backbones import input_side
from breastfusion.networks.heads import Head
from breastfusion.preprocessing.augmentation import random_warp, relit
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import register, resized, warped
from breastfusion.preprocessing.intensity import Z_STEP, smooth, z_score
from breastfusion.preprocessing.step import Step
from breastfusion.published.radiomics_fusion.selectors import (
    RadiomicsInput,
    SelectorStudy,
    selector_named,
)

MODALITIES = (Modality.MAMMOGRAM,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("densenet121", "Backbone")
    selector: str = setting("RFE, forest, 100", "Feature selector")
    copies: int = setting(2, "Augmented copies of each crop")
    every_copy: bool = setting(False, "An epoch shows every copy")
    epochs: int = setting(50, "Most epochs", least=1)
    learning_rate: float = setting(5e-5, "Learning rate")
    compare_selectors: bool = setting(True, "Selectors compared")


FULL = Settings(backbone="resnet152", copies=4, every_copy=True, learning_rate=1e-5)
EARLIER = {"every_copy": True}

_TEMPLATE_SIDE = 56
# The paper's accuracy, in percent.
_BACKBONES = {
    "resnet152": 97,
    "resnet101": 96,
    "resnet101v2": 96,
    "vgg19": 96,
    "densenet169": 95,
    "densenet201": 94,
    "resnet50": 94,
    "resnet152v2": 94,
    "vgg16": 94,
    "densenet121": 93,
    "resnet50v2": 93,
    "inception-v3": 89,
    "mobilenet": 88,
}
_PAPER = Paper(
    citation="Maruf et al. 2025, Enhanced Breast Cancer Diagnosis Using Multimodal Feature Fusion "
    "with Radiomics and Transfer Learning, doi:10.3390/diagnostics15172170",
    reported=[
        Reported("CBIS-DDSM, DenseNet121", "accuracy", 0.93),
        Reported("CBIS-DDSM, DenseNet121", "AUC", 0.986),
        Reported("CBIS-DDSM, ResNet152", "accuracy", 0.97),
        Reported("CBIS-DDSM, ResNet152", "AUC", 0.993),
    ],
    protocol="Every crop is augmented first, and the copies are then split 80/10/10 at random.",
    explanation="The paper augments before it splits, so we infer that copies of one lesion are "
    "both learned and tested. It also has calcifications and radiologists' outlines, where the "
    "shipped run has masses alone and computed outlines.",
)

_crop = partial(lesion_input, context=1.4, finest=128)


def learn_reference(lesions: Iterable[tuple[Cleaned, Region]]) -> Arrays:
    """The paper names no reference for its registration, so the mean crop serves."""
    total, squares, count = np.zeros((SIDE, SIDE)), 0.0, 0
    for image, region in lesions:
        picture = _crop(image, region).picture
        total, squares, count = total + picture, squares + float(np.mean(picture**2)), count + 1
    mean = total.mean() / count
    return {
        "moments": np.array([mean, np.sqrt(max(squares / count - mean**2, 1e-6))]),
        "template": resized(total / count, (_TEMPLATE_SIDE, _TEMPLATE_SIDE)),
    }


def model_input(image: Cleaned, region: Region, *, reference: Arrays) -> ModelInput:
    crop = _crop(image, region)
    scored = z_score(crop.picture, *reference["moments"].tolist())
    smoothed = smooth(scored.picture, 1)
    registered, warp = register(smoothed.picture, reference["template"])
    steps = (*crop.steps, scored, smoothed, registered)
    return ModelInput(crop.frame, steps, warped(crop.cover, warp), warp)


def augmented(original: ModelInput, rng: np.random.Generator, *, copies: int) -> list[ModelInput]:
    """The picture and its outline move together, and each copy's radiomics are measured anew."""
    made = []
    for _ in range(copies):
        warp = random_warp(original.cover.shape, rng, shift=0.05, zoom=(0.8, 1), flips=(0, 1))
        picture = relit(warped(original.picture, warp), rng, deviation=Z_STEP)
        steps = (Step("Augment", picture, {}),)
        made.append(replace(original, steps=steps, cover=warped(original.cover, warp)))
    return made


def recipe(modality: Modality, settings: Settings) -> Recipe:
    side = input_side(settings.backbone)
    trunk = Trunk(settings.backbone, (side, side), tuned=0.3)
    network = FineTuning(
        trunk,
        Head((256,), dropout=0.3, l2=0.01),
        Schedule(epochs=settings.epochs, batch=32, rate=settings.learning_rate),
        RadiomicsInput(selector_named(settings.selector)),
        once_an_image=not settings.every_copy,
    )
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.LESIONS,
        model_input=model_input,
        learn_reference=learn_reference,
        augment=partial(augmented, copies=settings.copies),
        extractors=(trunk,),
        ensemble=Ensemble({HEAD: network}, tuned=(HEAD,), plain_mean=True),
        studies={"selectors": SelectorStudy()} if settings.compare_selectors else {},
        protocol=PaperProtocol(test_share=0.1, validation_share=0.1, augments_first=True),
        summary="A published method: one network with two inputs, the registered crop through a "
        "backbone whose top 30% is fine-tuned, and its selected radiomics.",
        intended_input="A mass in a mammogram processed for presentation: a whole view, a view "
        "with a box or mask, or a crop of the mass.",
        known_failures=(
            "It was trained on lesions only, so it also classifies a false mark as benign or "
            "malignant.",
            When(
                Data.CBIS_MASSES,
                "The shipped model was trained on masses on scanned film, nearly half of them "
                "malignant. It overestimates risk in screening, and has had little testing on "
                "digital images.",
                f"{CASE_MIX} {UNLIKE}",
            ),
        ),
        caveat=MASSES_ONLY,
        paper=_PAPER,
        explained_on=Data.CBIS_MASSES,
        variants=tuple(
            PaperVariant(name, f"accuracy {percent}%", {"backbone": name})
            for name, percent in _BACKBONES.items()
        ),
    )
