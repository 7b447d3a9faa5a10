"""A whole slide: its tissue in tiles, a score for each, ranked regions, and one answer."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from breastfusion.analysis.input_check import InputCheck, check_input
from breastfusion.analysis.scoring import PreparedImage, Stopwatch, score
from breastfusion.analysis.tiling import MODALITY, Tile, Tiling
from breastfusion.errors import InputError, StoppedError
from breastfusion.features.cache import digest_of
from breastfusion.features.model_input import FILLED, ModelInput
from breastfusion.imaging.region import Box, Mask, Region
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.slides.reading import part_of
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.slides import on_grid
from breastfusion.learning.training_set import ENSEMBLE
from breastfusion.modalities.checks import RefusalReason
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import Model
from breastfusion.preprocessing.transform import Scaling, Transform
from breastfusion.records.cautions import Cautions
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Answer, Finding, Result
from breastfusion.records.slide import MOST_SKIPPED, Skipped, SlideFindings

if TYPE_CHECKING:
    from breastfusion.analysis.analyzer import Analyzer
    from breastfusion.analysis.recogniser import Recogniser

# Is shown the map as it fills in. It may raise `StoppedError`.
Watcher = Callable[[SlideFindings], None]

MOST_REGIONS = 10

_BATCH = 8
# The input check looks at this many places, and takes a vote among those that show most.
_PLACES, _VOTERS, _CHECKED_TILE = 24, 13, (1024, 768)
_NONE_SCORED = "No tissue could be scored. This does not rule out cancer."


def check_slide(scan: Scan, stated: Modality | None, recogniser: "Recogniser") -> InputCheck:
    """By a majority of its tiles, since a whole slide looks like no field, and any slide has a
    few tiles that look like another organ's."""
    if stated not in (None, MODALITY):
        raise InputError(f"This is a slide of tissue, but was given as {profile_of(stated).name}.")
    tiling = Tiling(scan)
    boxes = tiling.boxes(_CHECKED_TILE)
    order = np.random.default_rng(0).permutation(len(boxes))
    tiles = [tiling.read(boxes[index]) for index in order[:_PLACES]]
    tiles.sort(key=lambda tile: -tile.inspected.textured)
    shown = [t for t in tiles[:_VOTERS] if t.inspected.textured > 0.1]
    shown = [tile for tile in shown if tile.inspected.skipped is not Skipped.BLUR]
    refusals = [check_input(tiling.scan_of(t), MODALITY, recogniser).refusal for t in shown]
    if 2 * refusals.count(None) >= len(refusals):
        return InputCheck(MODALITY)
    reason = Counter(filter(None, refusals)).most_common(1)[0][0]
    # It was not given as anything.
    mistaken = "was given as" in reason and not stated
    return InputCheck(MODALITY, RefusalReason.UNFAMILIAR.value if mistaken else reason)


def analyse_slide(analyzer: "Analyzer", watcher: Watcher) -> PreparedImage:
    result, model, request = analyzer.checked.result, analyzer.checked.model, analyzer.request
    if model is None:
        return analyzer.checked
    model.recipe.warm_up()
    watch = Stopwatch()
    with watch.running():
        tiling = Tiling(analyzer.scan)
        areas = () if request.boxes == "all" else request.boxes
        tiling.keep_to(areas, request.mask)
        boxes = tiling.boxes(model.recipe.slide_tile)
        empty = SlideFindings(
            width=tiling.slide.whole.width,
            height=tiling.slide.whole.height,
            microns=tiling.microns,
            scale_known=analyzer.scan.spacing_at() is not None,
            boxes=np.array(boxes, np.int32).reshape(-1, 4),
            scores=np.full(len(boxes), np.nan, np.float32),
            skipped=np.zeros(len(boxes), np.uint8),
            thresholds=model.ensemble.thresholds_,
            marked=bool(areas or request.mask),
            outline=tiling.outline,
        )
        for found in _mapped(analyzer, tiling, model, empty):
            watcher(found)
        regions = _findings(analyzer, tiling, model, _ranked(found))
    result = replace(
        result,
        reason=_NONE_SCORED
        if len(found.boxes) or found.marked
        else profile_of(MODALITY).nothing_found,
        slide=found,
        segmentation="Tissue found at low power",
        cautions=_cautions(analyzer, model, request.mask),
        seconds=result.seconds + watch.seconds,
    )
    return PreparedImage(_answered(result, regions, model) if regions else result, model)


def region_of(analyzer: "Analyzer", found: SlideFindings, box: Box) -> Result:
    """One tile as an image of its own, with every pixel, and with the score that the map has."""
    result, model = analyzer.checked.result, analyzer.checked.model
    assert model is not None
    tiling = Tiling(analyzer.scan, microns=found.microns, outline=found.outline)
    result = replace(result, scan=part_of(analyzer.scan, box), cautions=_cautions(analyzer, model))
    for finding in _findings(analyzer, tiling, model, [box]):
        result = replace(result, segmentation="Tissue found by its stain")
        return result.with_findings([finding.moved(Transform.of(box))])
    return replace(
        result, reason="This area is bare glass, inked or out of focus, so it has no score."
    )


def _mapped(
    analyzer: "Analyzer", tiling: Tiling, model: Model, empty: SlideFindings
) -> Iterator[SlideFindings]:
    """The map at first, and after each batch. A stopped analysis goes on where it was."""
    key = digest_of(model.digest, tiling.microns, tiling.outline)
    known: dict[Box, float | Skipped] = tiling.slide.memo.get(key, dict)
    boxes = [Box(*box) for box in empty.boxes.tolist()]
    scores, skipped = empty.scores.copy(), empty.skipped.copy()
    places = {box: place for place, box in enumerate(boxes)}

    def standing(fresh: Sequence[Box]) -> SlideFindings:
        for box in fresh:
            (skipped if isinstance(known[box], Skipped) else scores)[places[box]] = known[box]
        kept = skipped != Skipped.GLASS
        return replace(empty, boxes=empty.boxes[kept], scores=scores[kept], skipped=skipped[kept])

    def cut_out(batch: Sequence[Box]) -> dict[Box, ModelInput | Skipped]:
        tiles = map(tiling.read, batch)
        return {t.box: t.inspected.skipped or _input(analyzer, tiling, model, t)[1] for t in tiles}

    yield standing([box for box in boxes if box in known])
    due = [box for box in boxes if box not in known]
    batches = [due[start : start + _BATCH] for start in range(0, len(due), _BATCH)]
    # The next batch is read while the network runs.
    with ThreadPoolExecutor(1, "slide") as reader:
        coming = reader.submit(cut_out, batches[0] if batches else [])
        for following in [*batches[1:], []][: len(batches)]:
            # Python waits for a review's thread before it exits.
            if not threading.main_thread().is_alive():
                raise StoppedError
            cut, coming = coming.result(), reader.submit(cut_out, following)
            inputs = {box: each for box, each in cut.items() if isinstance(each, ModelInput)}
            known |= {box: each for box, each in cut.items() if isinstance(each, Skipped)}
            if inputs:
                table = model.table(model.recipe.measure(list(inputs.values())))
                scored = model.ensemble.probabilities(table, RoiSource.AUTOMATIC)[ENSEMBLE]
                known |= zip(inputs, scored.tolist(), strict=True)
            yield standing(list(cut))


def _input(
    analyzer: "Analyzer", tiling: Tiling, model: Model, tile: Tile
) -> tuple[Region, ModelInput]:
    """In the pixels that the tile was read at."""
    tissue = tile.inspected.tissue
    region = Region(Box.whole(tissue.shape), tissue)
    cut = analyzer.of_frame(tiling.scan_of(tile), model).cut_out(region)
    assert tile.inspected.filled is not None
    extras = {**cut.extras, FILLED: tile.inspected.filled[cut.frame.slices]}
    return region, replace(cut, extras=extras)


def _ranked(found: SlideFindings) -> list[Box]:
    """The peak of each suspicious focus, and then the highest tiles that lie apart from those."""
    boxes, scores = found.boxes[found.scored], found.scores[found.scored]
    if not len(boxes):
        return []
    grid, cells = on_grid(boxes, scores)
    foci = ndimage.label(grid >= found.thresholds.higher, np.ones((3, 3)))[0][*cells.T]
    order = np.argsort(-scores, kind="stable").tolist()
    peaks = {foci[index]: index for index in reversed(order) if foci[index]}
    chosen = sorted(peaks.values(), key=lambda index: -scores[index])[:MOST_REGIONS]
    for index in order:
        if len(chosen) == MOST_REGIONS:
            break
        if (np.abs(cells[chosen] - cells[index]).max(axis=1, initial=0) > 1).all():
            chosen.append(index)
    return [Box(*box) for box in boxes[chosen].tolist()]


def _findings(
    analyzer: "Analyzer", tiling: Tiling, model: Model, boxes: Sequence[Box]
) -> list[Finding]:
    """With their heat maps, in the slide's pixels. A tile that is skipped gives none."""
    tiles = [tile for tile in map(tiling.read, boxes) if not tile.inspected.skipped]
    images = [
        PreparedImage(
            replace(analyzer.checked.result, scan=tiling.scan_of(tile)),
            model,
            [_input(analyzer, tiling, model, tile)],
        )
        for tile in tiles
    ]
    return [
        replace(own.moved(Scaling(own.region.box, tile.box)), kind=FindingKind.REGION)
        for tile, result in zip(tiles, score(images), strict=True)
        for own in result.findings
    ]


def _answered(result: Result, regions: Sequence[Finding], model: Model) -> Result:
    # Imported here because it loads pandas.
    from breastfusion.evaluation.slides import slide_calibration

    found, calibration = result.slide, slide_calibration(model.folder, model.digest)
    assert found is not None and result.model is not None
    if result.cautions.no_skill:
        calibration = replace(calibration, thresholds=found.thresholds)
    grid = on_grid(found.boxes[found.scored], found.scores[found.scored])[0]
    complete = found.skipped_share <= MOST_SKIPPED
    [(probability, suspicion)] = calibration.answers(
        grid[None], found.thresholds, complete=complete
    )
    answer = Answer(
        kind=FindingKind.SLIDE,
        probability_malignant=probability,
        suspicion=suspicion,
        members={},
        class_probabilities={"benign": 1 - probability, "malignant": probability},
    )
    identity = replace(result.model, thresholds=calibration.thresholds)
    return replace(result, model=identity).with_findings(regions, answer)


def _cautions(analyzer: "Analyzer", model: Model, mask: Mask | None = None) -> Cautions:
    # Every mask is brought to the low-power view, which is no news.
    of_mask = tuple(each for each in mask.warnings if "rescaled" not in each) if mask else ()
    caveat = model.recipe.caveat_for(model.card)
    return Cautions(no_skill=analyzer.withholds(model), outlines=of_mask, caveat=caveat)
