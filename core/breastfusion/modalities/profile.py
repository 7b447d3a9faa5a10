"""All that the rest of the library needs to know of a modality. Each package here fills it in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.slides.slide import Rgb
from breastfusion.modalities import PACKAGES
from breastfusion.modalities.augmentation import Augmentation
from breastfusion.modalities.checks import RefusalReason, Thumbnail
from breastfusion.models.recipe import Recipe
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.descriptors import Terms
from breastfusion.records.kinds import FindingKind
from breastfusion.records.located import Located
from breastfusion.records.slide import Skipped

if TYPE_CHECKING:
    from breastfusion.modalities.trainer import SegmenterTrainer

# Whether a region holds tissue, and not air, a label, a screen, a shadow or glass.
Check = Callable[[Region], bool]


class Finder(Protocol):
    def for_recipe(self, recipe: Recipe) -> "Finder": ...

    def find(self, image: Cleaned, has_tissue: Check) -> Located: ...

    def in_box(self, image: Cleaned, box: Box) -> Located: ...

    def in_mask(self, regions: Sequence[Region], has_tissue: Check) -> Located: ...

    def load(self, *, searching: bool, boxes: bool) -> None:
        """Loads whichever network that work will run, if any."""


class Sighting(NamedTuple):
    box: Box
    # How well it shows there, against its other frames.
    clarity: float


class Sweep(Protocol):
    """What can be told of a loop's frames without a network. Places are in stored pixels."""

    # Those that may show a lesion, in order.
    frames: list[int]

    @property
    def promise(self) -> Mapping[int, float]:
        """For each of those, how much it looks as if it does."""

    def alike(self, one: int, other: int) -> bool:
        """Whether they are one picture, frozen."""

    def contrast(self, regions: Sequence[Region]) -> dict[int, float]:
        """How well each frame fits those outlines, where they lie."""

    def follow(self, frame: int, region: Region) -> dict[int, Sighting]:
        """By frame, where what is marked in that one shows."""


class InspectedTile(NamedTuple):
    # With tissue in place of ink and bare glass, if it is to be scored.
    picture: Rgb
    tissue: NDArray[np.bool_]
    # The share of it that shows fine structure, in any stain.
    textured: float
    skipped: Skipped | None
    # Where that was done.
    filled: NDArray[np.bool_] | None


@dataclass(frozen=True, kw_only=True)
class SlideRules:
    """What can be told of a whole slide without a network."""

    # The size of a pixel in the fields that its models learned from.
    microns: float
    # These two take the low-power view: the colour of its glass, and all that may be tissue.
    glass: Callable[[Rgb], NDArray[np.float32]]
    stained: Callable[[Rgb], NDArray[np.bool_]]
    # The pictures that a montage is made of.
    fields: Callable[[Rgb], list[Box]]
    # Takes a tile, the glass, and the size of the tile's pixels.
    inspect: Callable[[Rgb, NDArray[np.float32], float], InspectedTile]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """What surrounds the findings. No score depends on it, so it is computed only to be shown."""

    # Masks of the source's size, named for the reader.
    layers: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    # What the edge of all the layers together is called, if it is worth drawing.
    outline: str | None = None
    percent_density: float | None = None
    # A number for each nucleus, and 0 elsewhere.
    nuclei: NDArray[np.int32] | None = None


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    """A modality's BI-RADS descriptors, and what they are proposed from."""

    finding: Terms = field(default_factory=dict)
    # Features of the outline, beside the backbone's.
    geometry: Callable[[ModelInput], NDArray[np.float32]] = lambda _: np.zeros(0, np.float32)
    # Descriptors whose truth is read from a radiologist's outline, and not from a table.
    from_outline: Mapping[str, Callable[[Region], str]] = field(default_factory=dict)
    # Those of the whole breast. Their terms are steps on a scale.
    image: Terms = field(default_factory=dict)
    image_features: Callable[[NDArray[np.float32]], NDArray[np.float32] | None] | None = None
    # Loads the network that those need.
    load: Callable[[], None] = lambda: None


@dataclass(frozen=True, kw_only=True)
class Profile:
    modality: Modality
    # What its finder marks.
    finding_kind: FindingKind
    # What else a reader may mark. No model scores these.
    other_kinds: tuple[FindingKind, ...] = ()
    lexicon: Lexicon = field(default_factory=Lexicon)

    # In a sentence: "a mammogram".
    name: str
    # As a heading: "Mammography".
    title: str
    # Where such images are made, in the plural.
    sites: str = "hospitals"
    nothing_found: str
    # What lies where a region holds no tissue, and the way out.
    no_tissue: str
    # What else a table may call it.
    synonyms: tuple[str, ...]
    # Its values of DICOM's Modality, and the SNOMED keyword of its procedure.
    dicom_modalities: tuple[str, ...]
    procedure: str
    # The least and the most that a pixel of such an image measures.
    pixel_mm: tuple[float, float]

    # Its findings are stained fields of one sample, with a diagnosis and no size or side.
    tiled: bool = False
    # Its views hang in pairs, and together locate a lesion in the breast.
    paired: bool = False
    # Its finder places marks to be counted, not outlines to be overlapped.
    places_marks: bool = False
    # A mark away from every known lesion is learned as benign.
    learns_false_marks: bool = False

    clean: Callable[[Scan], Cleaned]
    # The kinds of this image that no model has learned.
    refusals: Callable[[Thumbnail], Iterator[RefusalReason]]
    # From the cleaned picture.
    tissue_check: Callable[[NDArray[np.float32]], Check]
    anatomy: Callable[[Scan], Anatomy]
    # Where the body is imaged, if there is a margin around it that may hold text.
    imaged_area: Callable[[Scan], NDArray[np.bool_]] | None = None
    # Calipers and text over the tissue, where it has them.
    annotations: Callable[[NDArray[np.float32]], NDArray[np.bool_]] | None = None

    # Only where it has cine loops. Otherwise a file of many frames is a stack, and one is read.
    sweep: Callable[[Scan], Sweep] | None = None

    # Only where it has whole slides.
    slides: SlideRules | None = None

    # These are imported when they are asked for, since their libraries take seconds to load.
    @property
    def finder(self) -> Finder:
        return import_module(f"{PACKAGES[self.modality]}.finder").FINDER

    @property
    def recipe(self) -> Recipe:
        """The default model's."""
        return import_module(f"{PACKAGES[self.modality]}.recipe").RECIPE

    @property
    def trainer(self) -> "type[SegmenterTrainer]":
        return import_module(f"{PACKAGES[self.modality]}.training").TRAINER

    @property
    def augmentation(self) -> Augmentation:
        return import_module(f"{PACKAGES[self.modality]}.augmentation").AUGMENTATION


def profile_of(modality: str) -> Profile:
    return import_module(f"{PACKAGES[Modality(modality)]}.profile").PROFILE


def covers(tissue: NDArray[np.bool_], least: float, region: Region) -> bool:
    """A wide box around a small breast counts too."""
    held = np.count_nonzero(tissue[region.box.slices] & region.inside)
    return bool(held > least * min(np.count_nonzero(region.inside), np.count_nonzero(tissue)))
