"""What a method has to say about itself: what it reads, measures and learns, and its card."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from breastfusion.cards import Card, Paper
from breastfusion.features.cache import Arrays
from breastfusion.features.measurements import Extractor, Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.learning.training_set import Classes
from breastfusion.models.limitations import Caveat, Data, When
from breastfusion.preprocessing.cleaning import Cleaned

# These load scikit-learn, which reading a card or a stored result must not wait for.
if TYPE_CHECKING:
    from breastfusion.features.deep import DeepExtractor
    from breastfusion.learning.ensemble import Ensemble
    from breastfusion.learning.studies import Study
    from breastfusion.records.located import Located

# The member that gives the SHAP values, and the one that gives the heat map.
RADIOMICS_MEMBER = "radiomics"
HEAD = "deep"
TILE_SIDE = 560
# A quarter of one of BACH's fields, which a network takes in one pass.
PART_OF_FIELD = (1024, 768)


class ScoringUnit(Enum):
    # Each finding on its own. It learns from supplied outlines and from automatic ones.
    FINDINGS = auto()
    # As FINDINGS, but it learns from supplied outlines or crops wherever there are any. Test
    # cases are searched too.
    LESIONS = auto()
    # A small patch at each finding. It learns normal tissue from patches of normal images.
    PATCHES = auto()
    # The whole image, with all its outlines as one mask.
    IMAGE = auto()
    # The whole breast, whatever is outlined.
    BREAST = auto()


@dataclass(frozen=True, kw_only=True)
class PaperProtocol:
    """How a paper tested itself. Nothing trained this way is offered for cases."""

    # Of the samples, drawn with no regard to patient. None keeps the split by patient, and
    # calibrates on the test patients.
    test_share: float | None
    # With none, a fine-tuned network stops early on the test samples.
    validation_share: float = 0.0
    cross_validated: bool = False
    augments_first: bool = False
    # Supplied outlines for every image, and an empty one where the data set gives that.
    supplied_outlines: bool = False
    # The paper's own public set. Where the data holds it, the others are left out.
    source: str | None = None


class PaperVariant(NamedTuple):
    """A form of the method that its paper also tried, as changes to the settings."""

    name: str
    reported: str
    changes: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    modality: Modality
    # `find_recipe` fills these in: its method's name, and the frozen dataclass of its settings.
    name: str = "default"
    settings: Any = None
    # A default model's `ModelSpec`, as its card has it.
    spec: dict[str, Any] | None = None
    scoring_unit: ScoringUnit = ScoringUnit.FINDINGS
    # Takes the place of the modality's segmenter.
    search: "Callable[[Cleaned], Located] | None" = None
    # Tissue is divided into tiles of about this many pixels across.
    tile_side: int = TILE_SIDE
    # Whether an image's findings get one score together. Otherwise the highest answers for it.
    pools_findings: bool = False
    # Whether the image is cleaned so that its mirror image gives the very same.
    mirror_invariant: bool = False
    # For PATCHES: where in a normal image to take one.
    normal_patch: Callable[[Cleaned, np.random.Generator], Box] | None = None
    # From a cleaned image and a region, and where there is `learn_reference`, a `reference`.
    model_input: Callable[..., ModelInput]
    # What preprocessing learns from the training images, such as a template.
    learn_reference: Callable[[Iterable[tuple[Cleaned, Region]]], Arrays] | None = None
    # The augmented copies of a training model input.
    augment: Callable[[ModelInput, np.random.Generator], list[ModelInput]] | None = None
    # A wide field as a slide's tiles, which it learns too, and which calibrate a slide's answer.
    parts: Callable[[ModelInput], list[ModelInput]] | None = None
    extractors: tuple[Extractor, ...]
    # Whether a member reads the standard radiomics values.
    radiomics: bool = True
    # The class of each label that is not itself one.
    merged_labels: Mapping[str, str] = field(default_factory=dict)
    # Learned in place of its two classes from data that names them all, and told beside those.
    subtypes: Classes | None = None
    # Not yet fitted. HEAD, as a member or an auxiliary head, gives the heat map.
    ensemble: "Ensemble"
    excludes_implants: bool = False
    studies: "Mapping[str, Study]" = field(default_factory=dict)
    protocol: PaperProtocol | None = None

    summary: str
    intended_input: str
    known_failures: tuple[str | When, ...]
    caveat: Caveat | None = None
    paper: Paper | None = None
    # The data that the paper's explanation speaks of.
    explained_on: Data | None = None
    variants: tuple[PaperVariant, ...] = ()

    @property
    def classes(self) -> Classes:
        return self.ensemble.classes

    @property
    def deep_extractors(self) -> "list[DeepExtractor]":
        from breastfusion.features.deep import DeepExtractor

        return [each for each in self.extractors if isinstance(each, DeepExtractor)]

    @property
    def slide_tile(self) -> tuple[int, int]:
        """The width and height of a slide's tiles, in the pixels that it learned from."""
        return PART_OF_FIELD if self.spec and self.spec["crop"]["part"] else (self.tile_side,) * 2

    def warm_up(self) -> None:
        from breastfusion.features import extraction

        extraction.warm_up(self.extractors)

    @property
    def needs_scale(self) -> bool:
        return self.scoring_unit in (ScoringUnit.PATCHES, ScoringUnit.BREAST)

    def measure(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        from breastfusion.features import extraction

        return extraction.measure(model_inputs, self.extractors, radiomics=self.radiomics)

    def caveat_for(self, card: Card) -> str | None:
        if self.caveat is None:
            return None
        text, source, otherwise, among_others = self.caveat
        names = {each.name for each in card.sources}
        holds = source in names if among_others else names == {source}
        return text if holds or not source else otherwise

    def with_reference(self, reference: Arrays) -> "Recipe":
        return replace(self, model_input=partial(self.model_input, reference=reference))

    def with_classes(self, classes: Classes) -> "Recipe":
        """For subtypes. A network learns them itself, and other members get an auxiliary head."""
        heads: dict[str, Any] = dict(self.ensemble.auxiliary_heads)
        if classes != self.classes and not self.ensemble.tuned:
            from breastfusion.learning.estimators import SubtypeHead

            heads["subtypes"] = SubtypeHead({**self.ensemble.members, **heads}[HEAD].backbones)
        ensemble = replace(self.ensemble, auxiliary_heads=heads, classes=classes)
        return replace(self, ensemble=ensemble)
