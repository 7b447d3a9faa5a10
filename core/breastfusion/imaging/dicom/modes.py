"""What the header says of how an image was made: the ultrasound mode, or the stain."""

import re
from itertools import combinations

from pydicom import Dataset

from breastfusion.imaging.dicom.header import items, number, text
from breastfusion.imaging.dicom.scale import tissue_areas

# Colour flow, spectral Doppler and its traces (PS3.3 C.8.5.5.1.2).
_DOPPLER_REGIONS = range(2, 8)
# In the fourth value of an ultrasound image's type: continuous and pulsed wave, colour, colour
# M-mode and power.
_DOPPLER_BITS = 0x0004 | 0x0008 | 0x0010 | 0x0020 | 0x0100
_USING_SUBSTANCE = ("424361007", "G-C350")
_EOSIN = ("36879007", "C-22919")
_H_AND_E = re.compile(r"EOSIN|\bH ?[&+/]? ?E\b")


def is_doppler(dataset: Dataset) -> bool:
    modes = "".join(map(str, items(dataset, "ImageType")[3:4]))
    regions = items(dataset, "SequenceOfUltrasoundRegions")
    return (
        any(number(region, "RegionDataType") in _DOPPLER_REGIONS for region in regions)
        or bool(re.fullmatch("[0-9A-F]{4}", modes) and int(modes, 16) & _DOPPLER_BITS)
        or _is_called(dataset, "((COLOU?R|POWER) )?DOPPLER")
    )


def is_elastography(dataset: Dataset) -> bool:
    return _is_called(dataset, r"((SHEAR.WAVE|STRAIN) )?ELASTO\w*|SWE")


def is_split_screen(dataset: Dataset) -> bool:
    """Two tissue regions of like size that lie apart. Some machines repeat one region."""
    for first, second in combinations(tissue_areas(dataset)[:8], 2):
        sizes = sorted(area.width * area.height for area in (first, second))
        apart = not first.contains(*second.centre) and not second.contains(*first.centre)
        if apart and sizes[0] > sizes[1] / 3:
            return True
    return False


def has_other_stain(dataset: Dataset) -> bool:
    """Whether stains are listed, and eosin is not among them."""
    stains = [
        item
        for model_input in items(dataset, "SpecimenDescriptionSequence")
        for step in items(model_input, "SpecimenPreparationSequence")
        for item in items(step, "SpecimenPreparationStepContentItemSequence")
        if _code(item, "ConceptNameCodeSequence", "CodeValue") in _USING_SUBSTANCE
    ]
    return bool(stains) and not any(
        _code(stain, "ConceptCodeSequence", "CodeValue") in _EOSIN
        or _H_AND_E.search(
            _code(stain, "ConceptCodeSequence", "CodeMeaning") or text(stain, "TextValue")
        )
        for stain in stains
    )


def _is_called(dataset: Dataset, mode: str) -> bool:
    """A series named "breast with Doppler" holds plain images too, so only the bare name counts."""
    return bool(
        re.search(rf"\b({mode})\b", text(dataset, "ImageType"))
        or re.fullmatch(mode, text(dataset, "SeriesDescription"))
    )


def _code(item: Dataset, sequence: str, part: str) -> str:
    return "".join(text(code, part) for code in items(item, sequence)[:1])
