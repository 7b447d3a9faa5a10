"""A trained model's card, and what it may say of the data that the model learned from."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace

from breastfusion.cards import Card, Source, Variant, installed_checksums
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.datasets.public import (
    bach,
    breakhis,
    breast_usg,
    bus_bra,
    busi,
    cbis_ddsm,
    cdd_cesm,
    mini_ddsm,
    mini_mias,
    shenzhen,
)
from breastfusion.datasets.public.catalogue import about
from breastfusion.modalities.profile import profile_of
from breastfusion.models.catalogue import method_named
from breastfusion.models.limitations import Data, When
from breastfusion.models.recipe import Recipe
from breastfusion.models.settings import differences

_INSIDE = "Scaling, selection, calibration and thresholds are fitted inside the training folds."
_LEFT_OUT = "Each source is scored by a model that was trained without it. There is also "
_ALSO_LEFT_OUT = " Each source is also scored by a network that was trained without it."
_OTHER_DATA = "This run has other data than the paper, so their figures do not compare."


def classifier_card(
    recipe: Recipe,
    training: Sequence[Case],
    *,
    seed: int,
    folds: int,
    sources_left_out: bool,
    tested: bool,
    leaky: bool,
    searched: bool,
    prevalence: float,
) -> Card:
    """Named for its recipe, until it has a folder. It is `searched` if it learned from automatic
    findings."""
    split = f"{folds}-fold cross-validation {split_by(training)}. {_INSIDE}"
    split = _LEFT_OUT * sources_left_out + split
    split += " Test and outside cases are scored by the final model, which never saw them." * tested
    if recipe.ensemble.tuned:
        split = (
            f"One hold-out {split_by(training)}. Of the other {split_unit(training)}s, one group "
            "stops the network's training and calibrates it. Nothing is fitted on the hold-out."
        )
        split += _ALSO_LEFT_OUT * sources_left_out
    if leaky:
        split += " It was trained across leaks on request, so its figures are too high."
    # No score depends on the network that outlines nuclei.
    detector = searched and not (recipe.search or profile_of(recipe.modality).tiled)
    paper, settings = recipe.paper, asdict(recipe.settings)
    if paper and recipe.explained_on not in _facts(training):
        paper = replace(paper, explanation=_OTHER_DATA)
    return Card(
        name=recipe.name,
        kind="classifier",
        modality=recipe.modality,
        recipe=recipe.name,
        summary=recipe.summary,
        intended_input=recipe.intended_input,
        split=split,
        known_failures=statements_about(training, recipe.known_failures),
        sources=card_sources(training),
        backbones=list(dict.fromkeys(each.origin for each in recipe.deep_extractors)),
        seed=seed,
        settings=settings,
        spec=recipe.spec,
        calibrated_with=installed_checksums(recipe.modality, detector=detector),
        classes=list(recipe.classes.names),
        positive=list(recipe.classes.positive),
        differences=differences(recipe.settings, method_named(recipe.name).FULL, recipe.modality),
        prevalence=round(prevalence, 4),
        paper=paper,
        variants=[
            Variant(name, reported, changes.items() <= settings.items())
            for name, reported, changes in recipe.variants
        ],
    )


def card_sources(cases: Collection[Case]) -> list[Source]:
    sources = []
    for name in dict.fromkeys(case.source for case in cases):
        patients = [patient_of(case) for case in cases if case.source == name]
        credit = about(name).credit, about(name).terms
        sources.append(Source(coded_source(name), len(patients), len(set(patients)), *credit))
    return sources


def split_unit(cases: Collection[Case]) -> str:
    return "patient" if any(case.has_patient_id for case in cases) else "image"


def split_by(cases: Collection[Case]) -> str:
    """What stays on one side of a split, as in "cross-validation by patient"."""
    unknown = sum(not case.has_patient_id for case in cases)
    if unknown == len(cases):
        return "by image, since the data has no patient ids"
    grouped = any(case.source == busi.SOURCE and case.has_patient_id for case in cases)
    words = "by patient" + " (BUSI: by duplicate group)" * grouped
    return words + f", and by image for the {unknown:,} with no patient id" * bool(unknown)


def statements_about(cases: Collection[Case], statements: Iterable[str | When]) -> list[str]:
    """Those that hold for a model of these cases."""
    data = _facts(cases)
    said = (
        each if isinstance(each, str) else each.text if each.data in data else each.otherwise
        for each in statements
    )
    return [each for each in said if each]


def _facts(cases: Collection[Case]) -> set[Data]:
    sources = {case.source for case in cases}
    normal = [case.source for case in cases if case.label == "normal"]
    powers = [case.magnification for case in cases if case.source == breakhis.SOURCE]
    holds = {
        Data.FILM: sources <= {cbis_ddsm.SOURCE, mini_ddsm.SOURCE, mini_mias.SOURCE},
        Data.CBIS_MASSES: sources == {cbis_ddsm.SOURCE} and not any(c.no_mass for c in cases),
        Data.WITH_CDD_CESM: cdd_cesm.SOURCE in sources,
        Data.MIAS: sources == {mini_mias.SOURCE},
        Data.MIAS_AS_JPEG: sources == {mini_mias.SOURCE}
        and all(case.image.suffix.lower() in (".jpg", ".jpeg") for case in cases),
        Data.PUBLIC_ULTRASOUND: sources
        <= {busi.SOURCE, breast_usg.SOURCE, bus_bra.SOURCE, shenzhen.SOURCE},
        Data.WITH_BUSI: busi.SOURCE in sources,
        Data.NORMALS_OF_BUSI: normal.count(busi.SOURCE) > 0.9 * len(normal),
        Data.NO_NORMALS: not normal,
        Data.WITH_BACH: bach.SOURCE in sources,
        Data.BREAKHIS: sources == {breakhis.SOURCE},
        Data.BREAKHIS_SAMPLE: 2 * powers.count("100×") > len(powers),
    }
    return {data for data, is_so in holds.items() if is_so}
