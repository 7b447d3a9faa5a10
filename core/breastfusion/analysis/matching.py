"""Several models' results for one image, and which of their findings are in the same place."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Scan
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Result

# A frame's side, as a multiple of its lesion's or tile's, and at the least in pixels.
_AROUND_LESION, _AROUND_TILE, _SMALLEST_FRAME = 1.6, 1.1, 48


@dataclass(frozen=True)
class Outline:
    """A region, compressed. Two that are alike are equal."""

    box: Box
    packed: bytes = field(repr=False)
    origin: Origin
    tentative: bool

    @classmethod
    def of(cls, region: Region) -> Self:
        packed = zlib.compress(np.packbits(region.inside).tobytes())
        return cls(region.box, packed, region.origin, region.tentative)

    def region(self) -> Region:
        box, packed = self.box, np.frombuffer(zlib.decompress(self.packed), np.uint8)
        inside = np.unpackbits(packed, count=box.height * box.width).view(bool)
        return Region(box, inside.reshape(box.height, -1), self.origin, tentative=self.tentative)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A result in a few kilobytes, since hundreds of whole ones would not fit in memory."""

    # With no pixels. Its findings' regions are in `outlines`.
    result: Result
    outlines: tuple[Outline, ...] = ()
    # As `Result.reference`. Empty for a file that could not be read.
    reference: str = ""

    @classmethod
    def of(cls, result: Result) -> Self:
        dropped: dict[str, Any] = dict.fromkeys(("region", "model_input", "crop_radiomics"))
        findings = tuple(
            replace(each, heat_map=replace(each.heat_map, as_seen=None), descriptors={}, **dropped)
            for each in result.findings
        )
        light = replace(result, scan=None, segmentation_steps=(), descriptors={}, other_frames=())
        return cls(
            replace(light, findings=findings),
            tuple(Outline.of(each.region) for each in result.findings),
            result.reference if result.scan else "",
        )

    def restored(self, scan: Scan | None = None) -> Result:
        """Without the scan, for words alone: its regions then have a box and no pixels."""
        empty = np.zeros((0, 0), bool)
        regions = (
            each.region() if scan else Region(each.box, empty, each.origin, None, each.tentative)
            for each in self.outlines
        )
        paired = zip(self.result.findings, regions, strict=True)
        findings = tuple(replace(finding, region=region) for finding, region in paired)
        return replace(self.result, scan=scan, findings=findings)


@dataclass(frozen=True, eq=False)
class Place:
    """A lesion that some model has marked or, in tissue, a tile."""

    # LESION or TILE.
    kind: FindingKind
    number: int
    # By model, the index of its finding here. The first model's outline is the place's.
    findings: Mapping[str, int]
    outline: Outline
    # The square to show it in, for every model. It may reach beyond the image's edge.
    frame: Box

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} {self.number}"

    @property
    def outlined_by(self) -> str:
        return next(iter(self.findings))


def places_of(outcomes: Mapping[str, Outcome]) -> list[Place]:
    """`outcomes` are by model. A score of the whole image or breast marks no place."""
    return [*_lesions(outcomes), *_tiles(outcomes)]


def _lesions(outcomes: Mapping[str, Outcome]) -> list[Place]:
    """The first model's, in its order, and then those that only later ones marked."""
    lesions: list[dict[str, int]] = []

    def outlines(lesion: Mapping[str, int]) -> list[Outline]:
        return [outcomes[model].outlines[index] for model, index in lesion.items()]

    for model, outcome in outcomes.items():
        unmatched = {
            index: outcome.outlines[index].box
            for index, finding in enumerate(outcome.result.findings)
            if finding.kind.is_lesion or finding.kind is FindingKind.PATCH
        }
        known = [(lesion, outlines(lesion)[0].box) for lesion in lesions]
        pairs = [
            (own.overlap(box), lesion, index)
            for lesion, box in known
            for index, own in unmatched.items()
            if own.same_place(box)
        ]
        # The best fit first, since a large outline may hold the centres of two lesions.
        for _, lesion, index in sorted(pairs, key=lambda pair: -pair[0]):
            if index in unmatched and model not in lesion:
                lesion[model] = index
                del unmatched[index]
        lesions += [{model: index} for index in unmatched]
    return [
        Place(FindingKind.LESION, number, lesion, own[0], _frame(own, _AROUND_LESION))
        for number, lesion in enumerate(lesions, start=1)
        if (own := outlines(lesion))
    ]


def _tiles(outcomes: Mapping[str, Outcome]) -> list[Place]:
    """Those of the model with the most. Another model's is the tile that holds the centre."""
    tiled = {
        model: outcome.outlines
        for model, outcome in outcomes.items()
        if any(each.kind is FindingKind.TILE for each in outcome.result.findings)
    }
    if max(map(len, tiled.values()), default=0) < 2:
        return []
    finest = max(tiled, key=lambda model: len(tiled[model]))
    places = []
    for index, tile in enumerate(tiled[finest]):
        holding = {
            model: other
            for model, tiles in tiled.items()
            for other, each in enumerate(tiles)
            if model != finest and each.box.contains(*tile.box.centre)
        }
        frame = _frame([tile], _AROUND_TILE)
        places.append(Place(FindingKind.TILE, index + 1, {finest: index} | holding, tile, frame))
    return places


def _frame(outlines: list[Outline], around: float) -> Box:
    corners = np.array([each.box for each in outlines])
    box = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    side = max(around * max(box.width, box.height), _SMALLEST_FRAME)
    return box.grown((side - box.width) / 2, (side - box.height) / 2)
