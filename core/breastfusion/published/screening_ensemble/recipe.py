"""Whole-breast radiomics and ConvNeXt, each calibrated and then averaged."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from breastfusion.cards import Paper, Reported
from breastfusion.errors import RegionTooSmallError
from breastfusion.features.cache import Arrays
from breastfusion.features.model_input import ModelInput
from breastfusion.features.radiomics.roi import Roi
from breastfusion.features.trunk import Trunk
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import ACQUISITION, Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.modalities.mammography.scale import pixel_mm
from breastfusion.models.limitations import CASE_MIX, UNLIKE, Caveat, Data, When
from breastfusion.models.recipe import (
    HEAD,
    RADIOMICS_MEMBER,
    PaperProtocol,
    PaperVariant,
    Recipe,
    ScoringUnit,
)
from breastfusion.models.settings import setting
from breastfusion.networks.heads import Head
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.step import Step
from breastfusion.published.screening_ensemble.breast import (
    ACQUIRED,
    PERIPHERY_MM,
    REGIONS,
    TISSUE,
    BreastRadiomics,
    dense_and_not,
    match_histogram,
    quantiles,
    whole_breast,
)
from breastfusion.published.screening_ensemble.soft_vote import SoftVote

MODALITIES = (Modality.MAMMOGRAM,)


@dataclass(frozen=True)
class Settings:
    backbone: str = setting("convnext-tiny", "Backbone")
    pretrained: bool = setting(True, "Starts from ImageNet weights")
    tuned_layers: int = setting(8, "Last layers tuned (0 for all)")
    height: int = setting(512, "Height of the network's picture, in pixels", least=128)
    texture_mm: float = setting(0.2, "Pixel size for the radiomics, in mm", least=0.1)
    epochs: int = setting(24, "Epochs", least=1)
    batch: int = setting(16, "Batch size", least=2)
    at_once: int = setting(16, "Pictures of a batch that are in memory at once", least=1)
    learning_rate: float = setting(3e-4, "Learning rate")


FULL = Settings(
    "convnext-small",
    False,
    0,
    height=1024,
    texture_mm=0.1,
    batch=192,
    at_once=2,
    learning_rate=1.5e-4,
)
EARLIER = {"at_once": 32}

_PIXEL_MM = 0.1
_REFERENCE_IMAGES = 100
_BREAST_MM = (10, 500)
_PAPER = Paper(
    citation="Garza-Abdala et al. 2026, Ensemble of radiomics and ConvNeXt for breast cancer "
    "diagnosis, arXiv:2601.05373",
    reported=[Reported("TecSalud", "AUC", 0.878), Reported("TecSalud", "accuracy", 0.83)],
    protocol="The network learns from other patients. The radiomics and the calibration are "
    "fitted on the test patients, with one group of them left out at a time.",
    explanation="The paper splits by patient too, so no leak explains a gap. It tells cancers from "
    "mostly normal breasts, in four digital views of 19,400 women. In CBIS-DDSM every film has a "
    "mass, so we infer that the task is harder, and the shipped network sees a small picture.",
)


def learn_reference(breasts: Iterable[tuple[Cleaned, Region]]) -> Arrays:
    each = [
        quantiles(image.picture[region.box.slices], region.inside)
        for image, region in islice(breasts, _REFERENCE_IMAGES)
    ]
    return {"quantiles": np.mean(each, axis=0)}


def model_input(
    image: Cleaned, region: Region, *, reference: Arrays, shape: tuple[int, int], texture_mm: float
) -> ModelInput:
    row_mm, column_mm, source = pixel_mm(image)
    size_mm = np.array([region.box.height * row_mm, region.box.width * column_mm])
    if not _BREAST_MM[0] <= size_mm.min() <= size_mm.max() <= _BREAST_MM[1]:
        raise RegionTooSmallError(
            f"By the image's scale the breast is {size_mm[1]:.0f} × {size_mm[0]:.0f} mm, and this "
            "model reads a whole view. Give the whole view, or choose another model."
        )
    fine, coarse = (tuple(np.rint(size_mm / mm).astype(int)) for mm in (_PIXEL_MM, texture_mm))
    parameters = {"to": f"{_PIXEL_MM} mm", "from": f"{row_mm:.3g} mm ({source})"}
    steps = [
        Step("Resample the breast", resized(image.picture[region.box.slices], fine), parameters)
    ]

    inside, warp = region.inside, None
    # The breast is tallest at the chest wall.
    halves = np.array_split(inside, 2, axis=1)
    if halves[1].mean() > halves[0].mean():
        inside, warp = inside[:, ::-1], np.array([[-1, 0, shape[1] - 1], [0, 1, 0]], np.float32)
        steps.append(Step("Mirror", steps[-1].picture[:, ::-1], {"chest wall": "to the left"}))
    breast = resized(inside, fine) >= 0.5
    steps.append(match_histogram(steps[-1].picture, breast, reference["quantiles"]))

    tissue = resized(steps[-1].picture, coarse)
    regions = dense_and_not(tissue, resized(inside, coarse) >= 0.5, texture_mm)
    for each in regions:
        Roi.checked(tissue, each, (1.0, 1.0))
    shown = (regions[0] + 0.4 * regions[1]).astype(np.float32)
    parameters = {
        "white": "dense",
        "grey": "non-dense",
        "left out": f"{PERIPHERY_MM:g} mm at the skin",
    }
    picture = resized(steps[-1].picture, shape)
    steps.append(Step("Divide at the median", shown, parameters))
    steps.append(Step("Resize", picture, {"to": f"{shape[1]} × {shape[0]} px"}))

    tagged = dict(image.scan.tags.acquisition) if image.scan else {}
    extras = {
        TISSUE: 255 * tissue,
        ACQUIRED: np.array([tagged.get(name, np.nan) for name in ACQUISITION]),
        **dict(zip(REGIONS, regions, strict=True)),
    }
    return ModelInput(region.box, tuple(steps), resized(inside, shape), warp, extras)


def recipe(modality: Modality, settings: Settings) -> Recipe:
    shape = (settings.height, round(0.6 * settings.height / 32) * 32)
    trunk = Trunk(settings.backbone, shape, settings.tuned_layers or 1.0, settings.pretrained)
    schedule = Schedule(
        epochs=settings.epochs,
        batch=settings.batch,
        rate=settings.learning_rate,
        shape="cosine",
        patience=settings.epochs,
        weight_decay=0.05,
        at_once=settings.at_once,
    )
    members = {
        RADIOMICS_MEMBER: SoftVote((*REGIONS, ACQUIRED)),
        HEAD: FineTuning(trunk, Head(), schedule),
    }
    return Recipe(
        modality=modality,
        scoring_unit=ScoringUnit.BREAST,
        search=whole_breast,
        model_input=partial(model_input, shape=shape, texture_mm=settings.texture_mm),
        learn_reference=learn_reference,
        extractors=(trunk, BreastRadiomics()),
        radiomics=False,
        merged_labels={"normal": "benign"},
        ensemble=Ensemble(members, tuned=(HEAD,), plain_mean=True),
        excludes_implants=True,
        protocol=PaperProtocol(test_share=None),
        summary="A published method: the mean of two calibrated scores of a whole view, from a "
        "soft vote of seven classifiers on its dense and non-dense tissue, and from ConvNeXt.",
        intended_input="One whole mammographic view without an implant, processed for "
        "presentation.",
        known_failures=(
            When(
                Data.CBIS_MASSES,
                "The shipped model was not trained on a screening population: every film had a "
                "mass, and none was normal.",
                CASE_MIX,
            ),
            When(
                Data.FILM,
                "It was trained on scanned film, which has no acquisition parameters. It has had "
                "little testing on digital mammograms.",
                UNLIKE,
            ),
            "It scores a view and does not find the lesion. Its heat map is coarse.",
        ),
        caveat=Caveat(
            "This score is for the whole view. It holds only for women like those that the "
            "model learned from."
        ),
        paper=_PAPER,
        explained_on=Data.CBIS_MASSES,
        variants=(PaperVariant("convnext-small", "AUC 0.830", {"backbone": "convnext-small"}),),
    )
