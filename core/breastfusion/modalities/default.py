"""The default method: radiomics, a frozen backbone and their fusion, for each modality."""

from dataclasses import dataclass

from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.models.recipe import Recipe

MODALITIES = tuple(Modality)


@dataclass(frozen=True)
class Settings:
    """It has none."""


FULL = Settings()


def recipe(modality: Modality, settings: Settings) -> Recipe:
    return profile_of(modality).recipe
