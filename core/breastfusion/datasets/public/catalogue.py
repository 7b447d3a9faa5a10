"""The public data sets. Each is a module here with SOURCE, ABOUT, `recognises` and `read`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType

from breastfusion.learning.roi_source import RoiSource

# The first that recognises a folder reads it.
_MODULES = (
    *("busi", "breast_usg", "bus_bra", "shenzhen", "rodrigues"),
    *("cbis_ddsm", "mini_ddsm", "mini_mias", "inbreast", "rsna", "cdd_cesm"),
    *("bach", "breakhis", "brecahad", "tnbc", "monuseg"),
    "other_organs",
)


@dataclass(frozen=True, kw_only=True)
class About:
    # Who made it, and on what terms. Model cards repeat these.
    credit: str
    terms: str
    # Matches the de-identified names of its images and patients, which then need no pseudonym.
    names: str | None = None
    # What `Case.patient` stands for.
    grouped_by: str = "patient"
    # A split that others report on. These patients make up one of the stored folds.
    validation_patients: tuple[str, ...] = ()
    # Whether the way that its outlines were drawn gives the label away.
    outlines_leak: bool = False
    # Whether the segmenter learns from it, although it is an outside test for the classifiers.
    teaches_search: bool = False
    # What to know of the figures with a kind of outline.
    caveats: Mapping[RoiSource, str] = field(default_factory=dict)


@cache
def layouts() -> list[ModuleType]:
    return [import_module(f"{__package__}.{name}") for name in _MODULES]


@cache
def public_sets() -> dict[str, About]:
    return {layout.SOURCE: layout.ABOUT for layout in layouts()}


def about(source: str) -> About:
    """Any source that is no public set is the user's own."""
    own = About(credit="Supplied by whoever trained this model", terms="Not stated")
    return public_sets().get(source, own)
