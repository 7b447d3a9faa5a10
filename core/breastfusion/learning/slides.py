"""One probability for a map of tiles' scores, calibrated on mosaics of held-out fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from breastfusion.learning.calibration import Platt
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.learning.training_set import Flags, Floats

# Tiles' probabilities as they lie, with NaN where there is none.
Grid = NDArray[np.float64]

# The sides of the mosaics, in tiles.
SIDES = (2, 4, 6, 10, 16, 24, 40)


class Field(NamedTuple):
    """A labelled image, and the scores that a model which had not learned from it gave."""

    source: str
    patient: str
    malignant: bool
    tiles: Sequence[float]


class Mosaics(NamedTuple):
    """Many of one size, along the first axis."""

    grids: Grid
    # How many tiles of each are from fields of cancer.
    cancer: NDArray[np.int64]


def on_grid(
    boxes: NDArray[np.int32], scores: NDArray[np.floating]
) -> tuple[Grid, NDArray[np.int64]]:
    """With each tile's row and column."""
    sides = np.median(boxes[:, 2:] - boxes[:, :2], axis=0)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    cells = np.rint((centres - centres.min(axis=0)) / sides).astype(np.int64)[:, ::-1]
    grid = np.full(cells.max(axis=0) + 1, np.nan)
    np.fmax.at(grid, (*cells.T,), scores)
    return grid, cells


class _Evidence(NamedTuple):
    """Of each of several grids."""

    # The mean of its tiles' log-odds.
    overall: Floats
    # How far its highest place stands above that. A place is two tiles by two, so that a lone
    # high tile counts for little and a focus for much.
    peak: Floats
    # The highest of many places grows with this by chance alone.
    size: Floats

    @classmethod
    def of(cls, grids: Grid) -> Self:
        odds = _log_odds(grids)
        overall, tiles = np.nanmean(odds, axis=(1, 2)), (~np.isnan(odds)).sum(axis=(1, 2))
        above = np.pad(np.nan_to_num(odds - overall[:, None, None]), ((0, 0), (1, 1), (1, 1)))
        pairs = above[:, 1:] + above[:, :-1]
        peak = (pairs[..., 1:] + pairs[..., :-1]).max(axis=(1, 2)) / 4
        return cls(overall, peak, np.sqrt(np.log(np.maximum(tiles / 4, 1))))

    def focus(self, allowance: float) -> Floats:
        """Never negative, so that a slide of even cancer does not fall as it grows."""
        return np.maximum(self.peak - allowance * self.size, 0)


def _log_odds(scores: Any) -> Floats:
    return logit(np.clip(scores, 1e-3, 1 - 1e-3))


def recentred(fields: Sequence[Field]) -> list[Field]:
    """With the scores calibrated on these very fields."""
    odds = [_log_odds(field.tiles) for field in fields]
    sources = np.unique([field.source for field in fields], return_inverse=True)[1]
    malignant = np.array([field.malignant for field in fields])
    mixed = np.isin(sources, np.intersect1d(sources[malignant], sources[~malignant]))
    weight = (mixed | (not mixed.any())) / np.bincount(sources)[sources]
    line = Platt.fit(np.array([*map(np.mean, odds)]), malignant, weight / weight.mean())
    return [f._replace(tiles=expit(line(own))) for f, own in zip(fields, odds, strict=True)]


def mosaics(fields: Sequence[Field], count: int = 200, *, seed: int = 0) -> Iterator[Mosaics]:
    """`count` of each size from each source. Half hold a square of one patient's cancer, of any
    size from one field up. Half have one patient's benign fields, as a slide has, and half many."""
    rng = np.random.default_rng(seed)
    sources = [[f for f in fields if f.source == s] for s in sorted({f.source for f in fields})]
    mixed = [own for own in sources if len({f.malignant for f in own}) == 2]
    has_cancer, of_one = np.arange(count) % 2 == 1, np.arange(count) % 4 < 2
    for own in mixed or [list(fields)]:
        across = 2 if np.median([len(f.tiles) for f in own]) >= 4 else 1
        benign, malignant = (_Pool([f for f in own if f.malignant == m], across) for m in (0, 1))
        for side in (each // across for each in SIDES):
            focus = ((side + 1) ** rng.random(count)).astype(np.int64) * has_cancer
            from_corner = (
                np.arange(side) - rng.integers(side - focus + 1, size=(2, count))[..., None]
            )
            rows, columns = (from_corner >= 0) & (from_corner < focus[:, None])
            blocks = np.where(
                (rows[:, :, None] & columns[:, None, :])[..., None, None],
                malignant.drawn(np.ones(count, bool), side, rng),
                benign.drawn(of_one, side, rng),
            )
            grids = blocks.swapaxes(2, 3).reshape(count, side * across, side * across)
            yield Mosaics(grids, (focus * across) ** 2)


class _Pool:
    def __init__(self, fields: Sequence[Field], across: int) -> None:
        fields = sorted(fields, key=lambda field: field.patient)
        self.blocks = np.array([np.resize(field.tiles, (across, across)) for field in fields])
        patients = [field.patient for field in fields]
        _, self.starts, self.counts = np.unique(patients, return_index=True, return_counts=True)

    def drawn(self, of_one: Flags, side: int, rng: np.random.Generator) -> Grid:
        """A square of fields for each flag, which says whether they are one patient's."""
        patient = rng.integers(len(self.starts), size=len(of_one))
        start = np.where(of_one, self.starts[patient], 0)[:, None, None]
        count = np.where(of_one, self.counts[patient], len(self.blocks))[:, None, None]
        return self.blocks[start + rng.integers(count, size=(len(of_one), side, side))]


@dataclass(frozen=True)
class SlideCalibration:
    # How far the peak of a benign mosaic rises with its size.
    allowance: float
    line: Platt
    thresholds: Thresholds

    @classmethod
    def fit(cls, made: Sequence[Mosaics]) -> Self:
        all_of = _Evidence(*np.hstack([_Evidence.of(each.grids) for each in made]))
        malignant = np.concatenate([each.cancer > 0 for each in made])
        benign = ~malignant & (all_of.size > 0)
        allowance = float(np.median(all_of.peak[benign] / all_of.size[benign]))
        overall, focus = all_of.overall, all_of.focus(allowance)
        line = Platt.fit(overall, malignant, np.ones(len(overall)), focus)
        return cls(allowance, line, Thresholds.fit(expit(line(overall, focus)), malignant))

    def answers(
        self, grids: Grid, of_tiles: Thresholds, *, complete: bool = True
    ) -> list[tuple[float, Suspicion]]:
        """A slide is cleared only if its map is `complete` enough, and no tile is of higher
        suspicion."""
        evidence = _Evidence.of(grids)
        probabilities = expit(self.line(evidence.overall, evidence.focus(self.allowance))).tolist()
        clear = (np.nanmax(grids, axis=(1, 2)) < of_tiles.higher) & complete
        return [
            (probability, self.thresholds.suspicion(probability, may_reassure=may))
            for probability, may in zip(probabilities, clear.tolist(), strict=True)
        ]
