"""What a method has to say about itself: its crop, its members, and the words of its card."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from breastfusion.features.specimen import Specimen
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.members import Learner
from breastfusion.preprocessing.cleaning import Cleaned

# The member that gives the SHAP values, and the one that gives the heat map.
TREES = "radiomics"
HEAD = "deep"


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    modality: Modality
    specimen: Callable[[Cleaned, Region], Specimen]
    backbones: tuple[str, ...]
    members: Mapping[str, Learner]
    summary: str
    intended_input: str
    known_failures: tuple[str, ...]
    # Stands beside every result.
    caveat: str | None = None
