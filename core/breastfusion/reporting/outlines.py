"""A result's outlines for 3D Slicer and QuPath, on the image as those programs open it."""

import gzip
import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.grid import RAS
from breastfusion.imaging.layers import layered
from breastfusion.imaging.region import Box, Region, painted
from breastfusion.records.result import Result

_COLOUR = (255, 196, 0)
_SCORE = "Probability of cancer (BreastFusion, research use)"


def outline_writers(result: Result) -> dict[str, tuple[str, Callable[[Result], bytes]]]:
    """By kind of file: the program, and what writes for it. Slicer opens no slide."""
    slicer = {} if result.slide else {"slicer": ("3D Slicer", slicer_segmentation)}
    return {**slicer, "qupath": ("QuPath", qupath_annotations)}


def slicer_segmentation(result: Result) -> bytes:
    """A `.seg.nrrd` file of one slice, with a segment for each finding."""
    scan = result.scan
    assert scan is not None
    grid, (regions, shape) = scan.grid, _as_stored(result)
    layers = np.array(list(layered(regions, shape)) or [np.zeros(shape, np.int32)])
    layers = layers.astype("u1" if len(regions) < 256 else "<u2")

    def in_file_order(column: int, row: int, frame: int) -> NDArray[Any]:
        return np.array([column, row, frame])[np.argsort(grid.axes)]

    def extent(first: NDArray[Any], sizes: NDArray[Any], separator: str) -> str:
        return _joined(np.column_stack([first, first + sizes - 1]).ravel(), separator)

    corner, sizes = in_file_order(0, 0, scan.frame), in_file_order(shape[1], shape[0], 1)
    whole = extent(0 * corner, in_file_order(shape[1], shape[0], scan.frame_count), ";")
    *steps, origin = (
        f"({_joined(vector, ',')})"
        for vector in (*grid.affine[:3, :3].T, grid.affine[:3] @ [*corner, 1])
    )
    # Only overlapping findings need an axis of layers, which ITK-SNAP does not read.
    several = len(layers) > 1
    lines = [
        "NRRD0004",
        f"type: unsigned {'char' if layers.itemsize == 1 else 'short'}",
        f"dimension: {3 + several}",
        "space: left-posterior-superior",
        f"sizes: {f'{len(layers)} ' * several}{_joined(sizes, ' ')}",
        f"space directions: {'none ' * several}{' '.join(steps)}",
        f"kinds: {'list ' * several}domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
    ]
    for index, region in enumerate(regions):
        box = region.box
        first, size = in_file_order(box.x0, box.y0, 0), in_file_order(box.width, box.height, 1)
        fields = {
            "Color": _joined(np.round(np.divide(_COLOUR, 255), 3), " "),
            "Extent": extent(first, size, " "),
            "ID": f"Segment_{index + 1}",
            "LabelValue": index + 1,
            "Layer": (layers[:, *box.slices] == index + 1).any(axis=(1, 2)).argmax(),
            "Name": _name(result, index),
        }
        lines += [f"Segment{index}_{key}:={value}" for key, value in fields.items()]
    reference = f"{_joined((RAS @ grid.affine).ravel(), ';')};{whole};"
    lines += [
        "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
        f"Segmentation_ConversionParameters:=Reference image geometry|{reference}|The image.&",
        # Its name before and since Slicer 5.4.
        "Segmentation_MasterRepresentation:=Binary labelmap",
        "Segmentation_SourceRepresentation:=Binary labelmap",
        f"Segmentation_ReferenceImageExtentOffset:={_joined(corner, ' ')}",
    ]
    # With no time in it, so that the same outlines give the same file.
    samples = gzip.compress(np.moveaxis(layers, 0, -1).tobytes(), compresslevel=1, mtime=0)
    return "\n".join([*lines, "", ""]).encode() + samples


def qupath_annotations(result: Result) -> bytes:
    """GeoJSON, with an annotation for each finding, and a slide's tiles with their scores."""
    scan = result.scan
    assert scan is not None
    features = []
    for index, region in enumerate(_as_stored(result)[0]):
        polygons = [_rectangle(region.box)] if result.slide else _polygons(region)
        geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
        if len(polygons) == 1:
            geometry = {"type": "Polygon", "coordinates": polygons[0]}
        if scan.frame_count > 1:
            geometry["plane"] = {"c": -1, "z": scan.frame, "t": 0}
        properties = {"objectType": "annotation", "name": _name(result, index), "color": _COLOUR}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    features += [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": _rectangle(box)},
            "properties": {"objectType": "tile", "measurements": {_SCORE: round(score, 4)}},
        }
        for box, score in (result.slide.tiles() if result.slide else ())
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def _as_stored(result: Result) -> tuple[list[Region], tuple[int, int]]:
    scan = result.scan
    assert scan is not None
    regions = [finding.region for finding in result.findings]
    if scan.grid.orientation != 1:
        regions = [Region.from_mask(scan.grid.as_stored(painted([r], scan.shape))) for r in regions]
    return regions, scan.grid.stored_shape(scan.shape)


def _name(result: Result, index: int) -> str:
    return f"Finding {index + 1} (BreastFusion, research use{', forced' * result.forced})"


def _joined(numbers: Iterable[Any], separator: str) -> str:
    return separator.join(f"{number + 0.0:.17g}" for number in numbers)


def _rectangle(box: Box) -> list[list[list[float]]]:
    x0, y0, x1, y1 = box
    return [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]


def _polygons(region: Region) -> list[list[list[list[float]]]]:
    """For each part, its outline and then its holes. They run midway between the pixels' centres,
    so no two touch, which QuPath would take for a fault."""
    from skimage.measure import find_contours, label, regionprops

    polygons = []
    for part in regionprops(label(region.inside, connectivity=2)):
        corner = np.add(part.bbox[1::-1], region.box[:2]) - 0.5
        rings = find_contours(np.pad(part.image, 1), 0.5, fully_connected="high")
        rings.sort(key=lambda ring: ring[:, 0].min())
        polygons.append([(_corners(ring)[:, ::-1] + corner).tolist() for ring in rings])
    return polygons


def _corners(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without the points that lie on a straight stretch."""
    ahead = np.sign(np.diff(ring, axis=0))
    turns = ring[:-1][(ahead != np.roll(ahead, 1, axis=0)).any(axis=1)]
    return np.vstack([turns, turns[:1]])
