"""What a card may say of the data that a model was trained on."""

from collections.abc import Collection, Iterable

from breastfusion.cards import Source
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.datasets.public import (
    breakhis,
    breast_usg,
    bus_bra,
    busi,
    cbis_ddsm,
    mini_ddsm,
    mini_mias,
)
from breastfusion.datasets.public.catalogue import about
from breastfusion.models.recipe import Data, When


def sources_of(cases: Collection[Case]) -> list[Source]:
    sources = []
    for name in dict.fromkeys(case.source for case in cases):
        patients = [patient_of(case) for case in cases if case.source == name]
        credit = about(name).credit, about(name).terms
        sources.append(Source(coded_source(name), len(patients), len(set(patients)), *credit))
    return sources


def unit_of(cases: Collection[Case]) -> str:
    return "patient" if any(case.has_patient_id for case in cases) else "image"


def split_by(cases: Collection[Case]) -> str:
    """What stays on one side of a split, as in "cross-validation by patient"."""
    unknown = sum(not case.has_patient_id for case in cases)
    if unknown == len(cases):
        return "by image, since the data has no patient ids"
    grouped = any(case.source == busi.SOURCE and case.has_patient_id for case in cases)
    words = "by patient" + " (BUSI: by duplicate group)" * grouped
    return words + f", and by image for the {unknown:,} with no patient id" * bool(unknown)


def true_of(statements: Iterable[str | When], cases: Collection[Case]) -> list[str]:
    data = data_of(cases)
    said = (
        each if isinstance(each, str) else each.text if each.data in data else each.otherwise
        for each in statements
    )
    return [each for each in said if each]


def data_of(cases: Collection[Case]) -> set[Data]:
    sources = {case.source for case in cases}
    normal = [case.source for case in cases if case.label == "normal"]
    at_100 = sum(case.magnification == "100×" for case in cases)
    holds = {
        Data.FILM: sources <= {cbis_ddsm.SOURCE, mini_ddsm.SOURCE, mini_mias.SOURCE},
        Data.CBIS_MASSES: sources == {cbis_ddsm.SOURCE} and not any(c.no_mass for c in cases),
        Data.MIAS: sources == {mini_mias.SOURCE},
        Data.MIAS_AS_JPEG: sources == {mini_mias.SOURCE}
        and all(case.image.suffix.lower() in (".jpg", ".jpeg") for case in cases),
        Data.PUBLIC_ULTRASOUND: sources <= {busi.SOURCE, breast_usg.SOURCE, bus_bra.SOURCE},
        Data.WITH_BUSI: busi.SOURCE in sources,
        Data.NORMALS_OF_BUSI: normal.count(busi.SOURCE) > 0.9 * len(normal),
        Data.NO_NORMALS: not normal,
        Data.BREAKHIS: sources == {breakhis.SOURCE},
        Data.BREAKHIS_SAMPLE: sources == {breakhis.SOURCE} and 2 * at_100 > len(cases),
    }
    return {data for data, is_so in holds.items() if is_so}
