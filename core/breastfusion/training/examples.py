"""What a classifier learns from and is tested on: each case, with each outline that it may meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.evaluation.outlines import Outline
from breastfusion.features.extraction import measure_resumably
from breastfusion.features.measurements import Measurements
from breastfusion.features.specimen import Specimen
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.preprocessing.cleaning import Cleaned, clean
from breastfusion.recipes.catalogue import find_recipe
from breastfusion.segmentation.locating import is_measurable, locate
from breastfusion.training.outlines import held_out_regions


@dataclass(frozen=True, eq=False)
class Example:
    outline: Outline
    # None for an automatic outline that lies away from every known lesion.
    label: str | None
    measured: Measurements


@dataclass(frozen=True, eq=False)
class Measured:
    """One case. It may have been searched automatically and still have no automatic example."""

    examples: list[Example]
    outlines: list[Outline]
    annotated: bool


def measure_cases(cases: Sequence[Case], *, recipe: str, modality: Modality) -> list[Measured]:
    method = find_recipe(recipe, modality)
    drafts: list[tuple[Measured, Outline, str | None]] = []
    specimens: list[Specimen] = []
    measured = []
    for case in cases:
        try:
            image, placed = _placed(case, modality)
            specimens += [method.specimen(image, r) for each in placed.values() for r, _ in each]
        except InputError as error:
            raise InputError(f"{case.name}: {error}") from error
        measured.append(Measured([], list(placed), image.annotated or bool(case.annotated)))
        drafts += [(measured[-1], kind, label) for kind in placed for _, label in placed[kind]]
    features = measure_resumably(specimens, method.backbones)
    for (owner, outline, label), measurements in zip(drafts, features, strict=True):
        owner.examples.append(Example(outline, label, measurements))
    return measured


def _placed(
    case: Case, modality: Modality
) -> tuple[Cleaned, dict[Outline, list[tuple[Region, str | None]]]]:
    scan = load_scan(case)
    image = clean(scan, modality)
    placed: dict[Outline, list[tuple[Region, str | None]]] = {}
    lesions: Sequence[Region] = ()
    # The label is that of the first mask. Further masks are other lesions, of unknown kind.
    mask = load_mask(replace(case, masks=case.masks[:1]), scan)
    if case.boxes or (mask and mask.regions and case.label != "normal"):
        lesions = locate(image, modality, mask, case.boxes).regions
        kind = Outline.CROP if case.boxes == "all" else Outline.SUPPLIED
        placed[kind] = [(region, case.label) for region in lesions]
    if case.boxes != "all":
        found = _found(case, image, modality)
        placed[Outline.AUTOMATIC] = [(r, _label_of(r, case, lesions)) for r in found]
    return image, placed


def _found(case: Case, image: Cleaned, modality: Modality) -> Sequence[Region]:
    """As in use, but never by a segmenter that trained on this patient."""
    stored = held_out_regions(case, modality)
    if stored is None:
        return locate(image, modality).regions
    return [region for region in stored if is_measurable(region.box)]


def _label_of(region: Region, case: Case, lesions: Sequence[Region]) -> str | None:
    on_lesion = any(lesion.box.contains(*region.box.centre) for lesion in lesions)
    return case.label if on_lesion or not lesions else None
