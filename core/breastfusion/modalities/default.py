"""The default method: radiomics, a frozen backbone and their fusion, for each modality."""

from dataclasses import dataclass

from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.models.recipe import Recipe

MODALITIES = tuple(Modality)

SUMMARY = (
    "The calibrated mean of three members: CatBoost on selected radiomics, a logistic head on "
    "frozen DINOv2 features, and a kernel regression on both, which has four of the six votes."
)


@dataclass(frozen=True)
class Settings:
    """It has none."""


FULL = Settings()


def recipe(modality: Modality, settings: Settings) -> Recipe:
    return profile_of(modality).recipe
