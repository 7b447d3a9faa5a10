"""From Scan to Result: check, find, score, combine. Every analysis comes through here.

Training cleans, finds and cuts out with the same `Analyzer`, so a model learns what it will see.
TensorFlow is imported only where a network runs, so that no refusal of a file waits for it.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from breastfusion.analysis.describing import describe_image
from breastfusion.analysis.loops import analyse_loop
from breastfusion.analysis.scoring import PreparedImage, Stopwatch, identity_of, score
from breastfusion.analysis.slides import Watcher, analyse_slide, check_slide
from breastfusion.analysis.training_overlap import (
    learned_nothing,
    training_overlap,
    without_verdicts,
)
from breastfusion.cards import installed_checksums
from breastfusion.datasets.pixel_size import check_plausible
from breastfusion.errors import (
    ANALYSIS_FAILED,
    BreastFusionError,
    InputError,
    ModelError,
    failed_import,
)
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.masks import named_frame, read_masks
from breastfusion.imaging.reading import scan_at
from breastfusion.imaging.region import Box, Mask, Origin, Region, painted
from breastfusion.imaging.scan import Modality, Scan, special
from breastfusion.imaging.source import Source
from breastfusion.modalities.locating import checked, locate
from breastfusion.modalities.mammography.scale import ASSUMED_HEIGHT_MM
from breastfusion.modalities.presentation import Presentation, presented
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import Model, default_model, load_model
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.preprocessing.cleaning import Cleaned, symmetrically
from breastfusion.records.cautions import COMPRESSED, NO_SKILL, Cautions, TrainingOverlap
from breastfusion.records.descriptors import Proposal
from breastfusion.records.located import Located
from breastfusion.records.result import (
    Finding,
    Result,
    Status,
)

Outcome = TypeVar("Outcome")
Boxes = tuple[Box, ...] | Literal["all"]

_BLANK = "The image is blank: every pixel has the same value. Export it again."
_EMPTY_MASK = "The mask marks nothing, so nothing was assessed. This does not rule out cancer."
_ALL_REMOVED = "You removed every finding, so nothing was assessed. This does not rule out cancer."
_NO_SCORE = "The model cannot assess what you marked, so there is no score."
_NOT_USED = (
    "This model reads the whole breast, so your outline or box was not used. Other models use it."
)
_NOTHING_OUTLINED = "No lesion was outlined, so the whole image was scored."
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the user says about an image."""

    # Recognised from tags and pixels if not given.
    modality: Modality | None = None
    # With neither mask nor boxes, the product finds the lesion. With both, each is analysed.
    mask: Mask | None = None
    # "all" says that the image is already a crop of the lesion.
    boxes: Boxes = ()
    # A shipped model's name, or a folder. The modality's default if not given.
    model: str | Path | None = None
    force: bool = False
    # For a case of a public set, its patient as "source/patient": the model may know her.
    public_patient: str | None = None
    # Of a loop: the default model's frame is shown, though this model ranks another lesion first.
    same_frame: bool = False
    # The score goes to measure the model and to no reader, so the model need not have shown skill.
    measuring: bool = False


class Analyzer:
    """Of one image. `masks` are files, which take the place of `request.mask`.

    It takes and gives places in the stored pixels, and works in those of the image's
    `presentation`: `cleaned` and each model input are in those. The result of a whole loop has
    another scan than the one given: that of the frame which stands for the loop. The `watcher`
    sees a slide's map as it fills in.

    It raises `InputError` for an unusable mask or box, and `ModelError` for an unusable model.
    """

    def __init__(
        self,
        scan: Scan,
        request: Request,
        *,
        masks: Sequence[Source] = (),
        name: str = "",
        watcher: Watcher = lambda _: None,
    ) -> None:
        self.scan = scan_at(scan, named_frame(scan, masks)) if scan.whole_loop else scan
        self.request = replace(request, mask=read_masks(masks, self.scan)) if masks else request
        self.name, self._watcher = name, watcher
        self._as_loop = self.scan.whole_loop

    @classmethod
    def resuming(cls, result: Result, request: Request) -> "Analyzer":
        """For other outlines on an image that has its result. It is not checked again."""
        assert result.scan is not None and result.model is not None and result.modality is not None
        model = load_model(request.model) if request.model else default_model(result.modality)
        if model.digest != result.model.digest:
            raise ModelError(
                "The model has changed since this image was analysed, and two models' scores "
                "cannot be mixed. Open the image again."
            )
        analyzer = cls(result.scan, request, name=result.image)
        analyzer._as_loop = False
        analyzer.checked = analyzer._admitted(model, result.overruled, 0)
        analyzer.descriptors = result.descriptors
        return analyzer

    @classmethod
    def with_recipe(cls, scan: Scan, recipe: Recipe) -> "Analyzer":
        """To clean, locate and cut out, with no check and no model: there may be none yet."""
        analyzer = cls(scan, Request())
        analyzer.recipe = recipe
        return analyzer

    def of_frame(
        self, scan: Scan, model: Model | None = None, overruled: str | None = None
    ) -> "Analyzer":
        """For a frame of its loop, or a tile of its slide. Given a `model`, it is not checked."""
        analyzer = Analyzer(scan, self.request, name=self.name)
        if model:
            analyzer.checked = analyzer._admitted(model, overruled, 0)
        return analyzer

    def analyze(self) -> Result:
        return score([self.find()])[0]

    @cached_property
    def checked(self) -> PreparedImage:
        """Which model is to score the image, if any should."""
        scan, request = self.scan, self.request
        chosen = load_model(request.model) if request.model else None
        if chosen and request.modality not in (None, chosen.recipe.modality):
            raise InputError(
                f"The model {chosen.card.name} is for {chosen.recipe.modality} images, and this "
                f"one was given as {request.modality}. Choose another model or modality."
            )
        stated = chosen.recipe.modality if chosen else request.modality
        cautions = Cautions(file=scan.warnings)
        refused = Result(
            self.name, Status.REFUSED, _BLANK, cautions, scan=scan, frame=scan.chosen_frame
        )
        if is_blank(scan):
            return PreparedImage(replace(refused, modality=stated))

        from breastfusion.analysis.input_check import check_input
        from breastfusion.analysis.recogniser import shipped_recogniser

        recogniser, watch = shipped_recogniser(), Stopwatch()
        with watch.running():
            check = (check_slide if scan.slide else check_input)(scan, stated, recogniser)
        model = chosen or default_model(check.modality)
        check_plausible(scan.spacing_at(), check.modality)
        if not (check.refusal or request.force) and self.withholds(model):
            refused = replace(refused, modality=check.modality, model=identity_of(model))
            return PreparedImage(replace(refused, reason=NO_SKILL, seconds=watch.seconds))
        if not check.refusal or request.force:
            return self._admitted(model, check.refusal, watch.seconds)
        if check.known:
            cautions = replace(refused.cautions, corrections=self.presentation.scan.corrections)
            refused = replace(refused, cautions=cautions)
            refused = replace(refused, modality=check.modality, model=identity_of(model))
        return PreparedImage(replace(refused, reason=check.refusal, seconds=watch.seconds))

    def find(
        self,
        edited: Located | None = None,
        known: Sequence[Finding] = (),
        *,
        found: Located | None = None,
    ) -> PreparedImage:
        """`edited` are a reader's outlines, in place of the request's. Those that are among the
        `known` findings are not cut out again. `found` is as `locate` has it."""
        if self.scan.slide:
            return analyse_slide(self, self._watcher)
        if self._as_loop and (analysed := analyse_loop(self, edited)):
            return analysed
        result, model, request = self.checked.result, self.checked.model, self.request
        if model is None:
            return self.checked

        recipe, watch = model.recipe, Stopwatch()
        if edited is None:
            _load_networks(recipe, request.mask, request.boxes)
        with watch.running():
            if edited:
                located = self.outlined(edited)
            else:
                located = self.locate(request.mask, request.boxes, found=found)
            kept = {each.region: each for each in known if each.region in located.regions}
            inputs = [(each, self.cut_out(each)) for each in located.regions if each not in kept]
            outlined = bool(edited or request.mask or request.boxes)
            overlap = self._overlap(model, outlined=outlined)
            descriptors = self.descriptors
        unscored = edited.unscored if edited else ()
        of_mask = request.mask.warnings if request.mask and not edited else ()
        unscaled = recipe.needs_scale and not self.scan.spacing_at()
        compression = self.scan.compression or 0
        cautions = Cautions(
            no_clear_lesion=any(region.tentative for region in located.regions),
            no_skill=self.withholds(model),
            other_detector=not outlined and _has_other_detector(model),
            file=self.scan.warnings,
            outlines=(*of_mask, *located.warnings),
            corrections=self.presentation.scan.corrections,
            special_view=special(self.scan.tags.modifiers),
            unscored=tuple(dict.fromkeys(each.kind for each in unscored if located.regions)),
            compression=round(compression) if compression >= COMPRESSED else None,
            annotated=self.cleaned.annotated,
            assumed_height_mm=ASSUMED_HEIGHT_MM if unscaled else None,
            caveat=recipe.caveat_for(model.card),
        )
        nothing = _EMPTY_MASK if request.mask else profile_of(recipe.modality).nothing_found
        result = replace(
            result,
            reason=_NO_SCORE if unscored else _ALL_REMOVED if edited else located.reason or nothing,
            unscored=unscored,
            descriptors=descriptors,
            cautions=cautions,
            segmentation=located.method or "Your outline",
            segmentation_steps=located.steps,
            seconds=result.seconds + watch.seconds,
            training_overlap=overlap,
        )
        return PreparedImage(result, model, inputs, list(kept.values()))

    @cached_property
    def recipe(self) -> Recipe:
        assert self.checked.model is not None
        return self.checked.model.recipe

    @cached_property
    def descriptors(self) -> Mapping[str, Proposal]:
        """Of the whole image."""
        assert self.checked.model is not None
        is_part = self.request.boxes == "all" or special(self.scan.tags.modifiers)
        return {} if is_part else describe_image(self.checked.model, self.cleaned)

    @cached_property
    def presentation(self) -> Presentation:
        return presented(self.scan)

    @cached_property
    def cleaned(self) -> Cleaned:
        profile, scan = profile_of(self.recipe.modality), self.presentation.scan
        # Only painting out marks favours a side, and mirroring a large image is slow.
        if self.recipe.mirror_invariant and profile.annotations:
            return symmetrically(profile.clean, scan)
        return profile.clean(scan)

    def locate(
        self, mask: Mask | None = None, boxes: Boxes = (), *, found: Located | None = None
    ) -> Located:
        """What the recipe scores. `found` takes the place of the modality's segmenter."""
        recipe, marked = self.recipe, bool(boxes or (mask and mask.regions))
        if mask is not None and not marked:
            return self.place(mask)
        if recipe.scoring_unit is ScoringUnit.BREAST:
            return self._breast(marked=marked)
        if recipe.search and not marked:
            found = self._stored(recipe.search(self.cleaned))
        return self._gathered(found or self.place(mask, boxes))

    def place(self, mask: Mask | None, boxes: Boxes = ()) -> Located:
        """The modality's own findings: in what is marked or, with nothing marked, by its search."""
        presentation = self.presentation
        if not isinstance(boxes, str):
            boxes = tuple(presentation.box(checked(box, self.scan.shape)) for box in boxes)
        mask = mask and presentation.mask(mask)
        return self._stored(locate(self.cleaned, self.recipe, mask, boxes))

    def outlined(self, located: Located) -> Located:
        """What the recipe scores where a reader has settled the outlines."""
        if self.recipe.scoring_unit is ScoringUnit.BREAST:
            return self._breast(marked=True)
        return self._gathered(located) if located.regions else located

    def cut_out(self, region: Region) -> ModelInput:
        return self.recipe.model_input(self.cleaned, self.presentation.region(region))

    def withholds(self, model: Model) -> bool:
        """Whether the model may give no verdict. Its score is then shown only on request."""
        return not self.request.measuring and learned_nothing(model)

    def _stored(self, located: Located) -> Located:
        return replace(located, regions=list(map(self.presentation.stored_region, located.regions)))

    def _overlap(self, model: Model, *, outlined: bool) -> TrainingOverlap | None:
        """It may have learned from this very file, or from the image within it."""
        patient, scans = (
            self.request.public_patient,
            dict.fromkeys((self.presentation.scan, self.scan)),
        )
        found = (training_overlap(model, scan, patient, outlined=outlined) for scan in scans)
        return max(filter(None, found), key=lambda each: each.same_image, default=None)

    def _breast(self, *, marked: bool) -> Located:
        assert self.recipe.search is not None
        found = self._stored(self.recipe.search(self.cleaned))
        return replace(found, warnings=found.warnings + (_NOT_USED,) * marked)

    def _gathered(self, located: Located) -> Located:
        """As one region, for a recipe that scores the image."""
        regions, shape = located.regions, self.scan.shape
        if self.recipe.scoring_unit is not ScoringUnit.IMAGE or len(regions) == 1 or located.reason:
            return located
        if regions:
            joined = Region.from_mask(painted(regions, shape), regions[0].origin)
            return replace(located, regions=[joined])
        area = self.presentation.transform.source
        whole = Region(area, np.ones((area.height, area.width), bool), Origin.AUTOMATIC)
        return replace(located, regions=[whole], warnings=(*located.warnings, _NOTHING_OUTLINED))

    def _admitted(self, model: Model, overruled: str | None, seconds: float) -> PreparedImage:
        if self.withholds(model):
            model, overruled = without_verdicts(model), overruled or NO_SKILL
        result = Result(
            self.name,
            Status.NO_FINDING,
            overruled=overruled,
            model=identity_of(model),
            modality=model.recipe.modality,
            seconds=seconds,
            scan=self.scan,
            frame=self.scan.chosen_frame,
        )
        return PreparedImage(result, model)


def attempt(work: Callable[[], Outcome]) -> Outcome | Result:
    """A fault of one image is its result. One of the models or the installation is raised."""
    try:
        return work()
    except InputError as error:
        return Result("", Status.ERROR, str(error))
    except BreastFusionError:
        raise
    except Exception as error:
        if failure := failed_import(error):
            raise failure from error
        _log.exception("An analysis failed.")
        return Result("", Status.ERROR, ANALYSIS_FAILED)


def is_blank(scan: Scan) -> bool:
    """Such an image is refused whatever is asked."""
    return float(np.ptp(scan.grey)) == 0


def warm_up(modality: Modality) -> None:
    """Loads and compiles all that a case of this modality needs."""
    from breastfusion.analysis.recogniser import shipped_recogniser

    shipped_recogniser()
    _load_networks(default_model(modality).recipe, None, ())


def _load_networks(recipe: Recipe, mask: Mask | None, boxes: Boxes) -> None:
    """Loads and compiles all that finding and scoring with those outlines will need."""
    if not recipe.search:
        finder = profile_of(recipe.modality).finder
        finder.load(searching=mask is None and not boxes, boxes=bool(boxes))
    recipe.warm_up()
    if recipe.spec:
        profile_of(recipe.modality).lexicon.load()


def _has_other_detector(model: Model) -> bool:
    then = model.card.calibrated_with.get("detector")
    return bool(then) and then != installed_checksums(model.recipe.modality).get("detector")
