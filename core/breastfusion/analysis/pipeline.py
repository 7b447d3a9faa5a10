"""From Scan to Result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from breastfusion.analysis.blank import is_blank, refused_as_blank
from breastfusion.analysis.recogniser import shipped_recogniser
from breastfusion.analysis.request import Request
from breastfusion.analysis.result import Finding, ModelIdentity, Result, Status
from breastfusion.analysis.seen import learned_nothing, overlap_warning, training_overlap
from breastfusion.analysis.stopwatch import Stopwatch
from breastfusion.analysis.triage import triage
from breastfusion.errors import InputError
from breastfusion.explain.gradcam import gradcam
from breastfusion.features import extraction
from breastfusion.features.measurements import Measurements
from breastfusion.features.specimen import Specimen
from breastfusion.imaging.region import Mask, Region
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.learning.ensemble import ENSEMBLE
from breastfusion.learning.outlines import Outline, outline_of
from breastfusion.preprocessing.cleaning import Cleaned, clean
from breastfusion.preprocessing.scale import ASSUMED_HEIGHT_MM
from breastfusion.recipes.model import Model, default_model, load_model
from breastfusion.recipes.placing import load_placing, place
from breastfusion.recipes.recipe import Reads

_NOTHING_FOUND = {
    Modality.ULTRASOUND: "No lesion was found. Some are missed, so this does not rule out cancer.",
    Modality.MAMMOGRAM: "No mass was marked. Some are missed, so this does not rule out cancer.",
    Modality.HISTOLOGY: "No stained tissue was found, so nothing was assessed.",
}
_SUBJECTS = {Reads.PATCHES: "patch", Reads.IMAGE: "image", Reads.BREAST: "view"}
_EMPTY_MASK = "The mask marks nothing, so nothing was assessed. This does not rule out cancer."
_EMPTY_MAP = "The heat map is empty: no part of the finding raised the score."
_UNSCALED = (
    "This model works in millimetres and the file gives no pixel size, so the image was taken to "
    f"be {ASSUMED_HEIGHT_MM} mm high."
)
_ANNOTATED = (
    "Calipers or text are burned into this image. They were painted out before the analysis."
)


@dataclass(frozen=True, eq=False)
class Staged:
    """An image whose findings are placed and cut out, but not yet scored."""

    result: Result
    model: Model | None = None
    regions: Sequence[Region] = ()
    specimens: Sequence[Specimen] = ()
    cleaned: Cleaned | None = None

    @property
    def outlines(self) -> list[Outline]:
        assert self.result.scan is not None
        return [outline_of(region, self.result.scan.shape) for region in self.regions]


def analyze_scan(scan: Scan, request: Request) -> Result:
    """Raises `InputError` for an unusable mask or box, and `ModelError` for an unusable model."""
    return score([stage(scan, request, image="")])[0]


def warm_up(modality: Modality) -> None:
    """Loads and compiles all that a case of this modality needs."""
    shipped_recogniser()
    recipe = default_model(modality).recipe
    load_placing(recipe, None, ())
    extraction.warm_up(recipe.extractors)


def stage(scan: Scan, request: Request, *, image: str) -> Staged:
    chosen = load_model(request.model) if request.model else None
    if chosen and request.modality not in (None, chosen.recipe.modality):
        raise InputError(
            f"The model {chosen.card.name} is for {chosen.recipe.modality} images, and this one "
            f"was given as {request.modality}. Choose another model or modality."
        )
    stated = chosen.recipe.modality if chosen else request.modality
    if is_blank(scan):
        return Staged(refused_as_blank(scan, stated, image=image))

    recogniser, watch = shipped_recogniser(), Stopwatch()
    with watch.running():
        triaged = triage(scan, stated, recogniser)
    modality, objection = triaged.modality, triaged.objection
    model = chosen or default_model(modality)
    if objection and not request.force:
        result = Result(
            image, Status.REFUSED, objection, scan.warnings, seconds=watch.seconds, scan=scan
        )
        if triaged.known:
            result = replace(result, modality=modality, model=_identity(model))
        return Staged(result)
    forced = objection and f"Analysed on request, and the score may mean nothing. {objection}"
    return _placed(scan, request, model, image=image, forced=forced, watch=watch)


def stage_unmarked(result: Result, request: Request) -> Staged:
    """What holds for an analysed image whatever its findings are. It is not recognised again."""
    scan, modality = result.scan, result.modality
    assert scan is not None and modality is not None
    return _placed(
        scan,
        replace(request, mask=Mask(np.zeros(scan.shape, bool), ()), boxes=()),
        load_model(request.model) if request.model else default_model(modality),
        image=result.image,
        forced=result.warnings[0] if result.forced else None,
        watch=Stopwatch(),
    )


def _placed(
    scan: Scan, request: Request, model: Model, *, image: str, forced: str | None, watch: Stopwatch
) -> Staged:
    """`forced` is the warning for an image that would have been refused. It always comes first."""
    modality = model.recipe.modality
    load_placing(model.recipe, request.mask, request.boxes)
    extraction.warm_up(model.recipe.extractors)
    with watch.running():
        cleaned = clean(scan, modality)
        located = place(model.recipe, cleaned, request.mask, request.boxes)
        specimens = [model.recipe.specimen(cleaned, region) for region in located.regions]
        overlap = training_overlap(model, scan, request)
    warnings = (
        forced,
        learned_nothing(model),
        overlap_warning(overlap) if overlap else None,
        *scan.warnings,
        *(request.mask.warnings if request.mask else ()),
        *located.warnings,
        _ANNOTATED if cleaned.annotated else None,
        _UNSCALED if model.recipe.needs_scale and not scan.spacing_at() else None,
        model.recipe.caveat_for(model.card),
    )
    result = Result(
        image,
        Status.NO_FINDING,
        reason=located.reason or (_EMPTY_MASK if request.mask else _NOTHING_FOUND[modality]),
        warnings=tuple(filter(None, warnings)),
        forced=forced is not None,
        model=_identity(model),
        modality=modality,
        segmentation=located.method,
        segmentation_steps=located.steps,
        seconds=watch.seconds,
        scan=scan,
        training_overlap=overlap,
    )
    return Staged(result, model, located.regions, specimens, cleaned)


def _identity(model: Model) -> ModelIdentity:
    subject = _SUBJECTS.get(model.recipe.reads)
    return ModelIdentity(
        model.card.name, model.digest, model.ensemble.thresholds, model.folder, subject
    )


def score(batch: Sequence[Staged]) -> list[Result]:
    """The specimens of all the images that share a model go through its networks together."""
    results = {staged: staged.result for staged in batch}
    for model in dict.fromkeys(staged.model for staged in batch if staged.model and staged.regions):
        sharing = [staged for staged in batch if staged.model is model and staged.regions]
        regions = [region for staged in sharing for region in staged.regions]
        specimens = [specimen for staged in sharing for specimen in staged.specimens]
        outlines = [outline for staged in sharing for outline in staged.outlines]
        recipe, watch = model.recipe, Stopwatch()
        with watch.running():
            measured = extraction.measure(specimens, recipe.extractors, radiomics=recipe.radiomics)
            findings = [
                _finding(model, *parts)
                for parts in zip(regions, outlines, specimens, measured, strict=True)
            ]
        for staged in sharing:
            own, findings = findings[: len(staged.regions)], findings[len(staged.regions) :]
            results[staged] = _scored(staged.result, own, watch.seconds * len(own) / len(regions))
    return list(results.values())


def _finding(
    model: Model, region: Region, outline: Outline, specimen: Specimen, measured: Measurements
) -> Finding:
    ensemble, table = model.ensemble, model.table([measured])
    scores = ensemble.predict(table, outline)
    classes = ensemble.class_probabilities(table, scores[ENSEMBLE])
    members = {name: float(each[0]) for name, each in scores.items()}
    score = members.pop(ENSEMBLE)
    malignancy = ensemble.classes.malignancy
    return Finding(
        region,
        specimen,
        score if malignancy else None,
        ensemble.thresholds.suspicion(score) if malignancy else None,
        members,
        measured.radiomics,
        gradcam(model, measured, specimen),
        {name: float(each[0]) for name, each in classes.items()},
    )


def _scored(result: Result, findings: list[Finding], seconds: float) -> Result:
    result = result.with_findings(findings)
    warnings = result.warnings + (_EMPTY_MAP,) * result.findings[0].heat_map.empty
    return replace(result, warnings=warnings, seconds=result.seconds + seconds)
