"""The default method: radiomics, a frozen backbone and their fusion, for each modality."""

from breastfusion.features.deep import ZonedFeatures
from breastfusion.imaging.scan import Modality
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.members import BoostedRadiomics, LogisticHead
from breastfusion.learning.trainer import EnsembleSpec
from breastfusion.modalities.profile import profile_of
from breastfusion.models.recipe import (
    HEAD,
    TREES,
    Recipe,
)
from breastfusion.models.settings import NoSettings

MODALITIES = tuple(Modality)
Settings = NoSettings
FULL = Settings()

BACKBONE = "dinov2-base"
# Later blocks have lost much of the texture.
LESION_FEATURES = ZonedFeatures(BACKBONE, (7, 9))
_FUSION = "fusion"
SUMMARY = (
    "The calibrated mean of three members: CatBoost on selected radiomics, a logistic head on "
    "frozen DINOv2 features, and a kernel regression on both, which has four of the six votes."
)


def ensemble_spec_of(strength: float, fusion: KernelFusion) -> EnsembleSpec:
    """Fusion cross-validates best by far, since it alone sees everything."""
    head = LogisticHead((BACKBONE,), strength)
    return EnsembleSpec(
        {TREES: BoostedRadiomics(), HEAD: head, _FUSION: fusion},
        votes={_FUSION: 4},
        by_outline=True,
    )


def recipe(modality: Modality, settings: Settings) -> Recipe:
    return profile_of(modality).recipe
