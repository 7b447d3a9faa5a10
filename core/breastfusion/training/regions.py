"""Where in a case a recipe looks: with each kind of outline that it may meet in use."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breastfusion.analysis.analyzer import Analyzer
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import is_for_training
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.imaging.region import Box, Mask, Origin, Region
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.locating import SMALLEST_SIDE, is_measurable
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.records.located import Located
from breastfusion.training.outlines import held_out_regions

# A region's label is None for an automatic outline that lies away from every known lesion.
LabelledRegions = dict[RoiSource, list[tuple[Region, str | None]]]

_log = logging.getLogger(__name__)


def rng_for(case: Case, seed: int) -> np.random.Generator:
    """Random numbers that depend on the seed and the case, and not on the order of the work."""
    return np.random.default_rng([seed, zlib.crc32(case.name.encode())])


class LabelledCase:
    """A case's image in the `Analyzer`, and the label of each region that it gives."""

    def __init__(self, case: Case, recipe: Recipe) -> None:
        self.case, self.analyzer = case, Analyzer.with_recipe(load_scan(case), recipe)

    def regions(self) -> LabelledRegions:
        case, analyzer, unit = self.case, self.analyzer, self.analyzer.recipe.scoring_unit
        if unit is ScoringUnit.BREAST:
            return self._labelled(RoiSource.WHOLE, analyzer.locate().regions)
        if case.boxes == "all":
            return self._labelled(RoiSource.CROP, analyzer.locate(None, "all").regions)
        if unit is ScoringUnit.IMAGE:
            return self._labelled(RoiSource.AUTOMATIC, self._found())
        # The label is that of the first mask. Further masks are other lesions, of unknown kind.
        mask = load_mask(replace(case, masks=case.masks[:1]), analyzer.scan)
        if unit is ScoringUnit.PATCHES:
            return self._labelled(RoiSource.SUPPLIED, self._patches(mask))
        if not (case.boxes or (mask and mask.regions and case.label != "normal")):
            return self._labelled(RoiSource.AUTOMATIC, self._found())

        if not (lesions := analyzer.locate(mask, case.boxes).regions):
            # Its outline holds no tissue, so nothing says which automatic mark has the label.
            _log.warning("%s is left out: its outline holds no tissue.", case.name)
            return {}
        labelled = self._labelled(RoiSource.SUPPLIED, lesions)
        if unit is ScoringUnit.FINDINGS or not is_for_training(case):
            labelled[RoiSource.AUTOMATIC] = [
                (mark, case.label if _lies_on(mark, lesions) else None) for mark in self._found()
            ]
        return labelled

    def supplied_regions(self) -> LabelledRegions:
        """As a paper has it that masks each image with the data set's marks, even empty ones."""
        mask, regions = load_mask(self.case, self.analyzer.scan), _ellipses(self.case)
        if mask and not mask.regions:
            regions = [Region(Box.whole(mask.pixels.shape), mask.pixels, Origin.MASK)]
        elif mask:
            regions = [region for region in mask.regions if is_measurable(region.box)]
        if not regions:
            return self.regions()
        outlined = self.analyzer.outlined(Located(regions, ""))
        return self._labelled(RoiSource.SUPPLIED, outlined.regions)

    def _labelled(self, outline: RoiSource, regions: Sequence[Region]) -> LabelledRegions:
        return {outline: [(region, self.case.label) for region in regions]}

    def _found(self) -> Sequence[Region]:
        """As in use, but never by a segmenter that trained on this patient."""
        stored = held_out_regions(self.case, self.analyzer.recipe.modality)
        if stored is None:
            return self.analyzer.locate().regions
        back = self.analyzer.presentation.stored_region
        found = Located([back(region) for region in stored if is_measurable(region.box)], "")
        return self.analyzer.locate(found=found).regions

    def _patches(self, mask: Mask | None) -> Sequence[Region]:
        if self.case.label != "normal":
            return mask.regions if mask else _ellipses(self.case)
        normal_patch = self.analyzer.recipe.normal_patch
        assert normal_patch is not None
        patch = _ellipse(normal_patch(self.analyzer.cleaned, rng_for(self.case, 0)))
        return [self.analyzer.presentation.stored_region(patch)]


def _lies_on(mark: Region, lesions: Sequence[Region]) -> bool:
    return any(lesion.box.contains(*mark.box.centre) for lesion in lesions)


def _ellipses(case: Case) -> list[Region]:
    boxes = () if isinstance(case.boxes, str) else case.abnormalities or case.boxes
    return [_ellipse(box) for box in boxes]


def _ellipse(box: Box) -> Region:
    missing = (max(SMALLEST_SIDE - side + 1, 0) // 2 for side in (box.width, box.height))
    return Region.filling(box.grown(*missing))
