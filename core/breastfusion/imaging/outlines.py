"""Outlines in JSON: QuPath's GeoJSON, and LabelMe's shapes."""

import base64
import io
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from breastfusion.errors import InputError, OtherFrameError
from breastfusion.imaging import limits
from breastfusion.imaging.grid import Grid, upright
from breastfusion.imaging.layers import (
    MAX_SEGMENTS,
    ONLY_LESIONS,
    PARTLY_OUTSIDE,
    TURNED,
    Layer,
    are_lesions,
    layered,
)
from breastfusion.imaging.pictures import read_with_pillow
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.volumes.volume import unpacked

# Other JSON lies beside images too, so one of these programs' own keys has to come early.
SIGNATURE = (
    rb"(\xef\xbb\xbf)?\s*(\[\s*]\s*\Z|[\[{].*?("
    rb'"type"\s*:\s*"(Feature|FeatureCollection|GeometryCollection|(Multi)?Polygon)"'
    rb'|"(coordinates|shapes)"\s*:\s*\[|"features"\s*:\s*\[\s*]|"imageData"\s*:))'
)
NO_AREA = "The mask's points and lines enclose nothing, and were left out."
ONLY_ANNOTATIONS = "The mask's annotations were read, and its cells and tiles were left out."

# A hand may slip over the image's edge by this many pixels.
_SLIP = 2
# QuPath's types of object that a program has made, since 0.3 and before it.
_DETECTIONS = (
    "cell",
    "detection",
    "tile",
    "PathCellObject",
    "PathDetectionObject",
    "PathTileObject",
)

# One (x, y) a row. The top left pixel reaches from (0, 0) to (1, 1).
Points = NDArray[np.float64]


@dataclass(frozen=True)
class _Shape:
    name: str
    # They span it. Empty for a point or a line.
    points: Points
    # Gives its pixels inside a box.
    fill: Callable[[Box], NDArray[np.bool_]]
    frame: int | None = None
    detected: bool = False


def refuse_as_image(stream: BinaryIO, frame: int | None) -> NoReturn:
    raise InputError("This file holds outlines, not an image. Give it as its image's mask.")


def outline_layers(stream: BinaryIO, shape: tuple[int, int], scan: Scan | None) -> Iterator[Layer]:
    """Those of a LabelMe file have the size of the image that it was drawn on."""
    content = unpacked(stream).read(limits.MAX_OUTLINE_BYTES + 1)
    limits.check_outline_file(content)
    # Older LabelMe wrote names in the system's own encoding.
    document = json.loads(content.decode("utf-8-sig", errors="replace"))
    if isinstance(document, dict) and "shapes" in document:
        # It shows a photo upright, as we do.
        grid, shapes = Grid(), [_labelme_shape(each) for each in document["shapes"]]
        shape = (
            int(document.get("imageHeight") or shape[0]),
            int(document.get("imageWidth") or shape[1]),
        )
        limits.check_image_size(*shape)
    else:
        scale = np.divide(scan.shape, scan.full_shape)[::-1] if scan else np.ones(2)
        grid, shapes = scan.grid if scan else Grid(), list(_geojson_shapes(document, scale))
        shape = grid.stored_shape(shape)
    shapes, warnings = _lesions(_on_frame(shapes, scan))
    regions, outside = _regions(shapes, shape)
    warnings += outside + (TURNED,) * (grid.orientation != 1)
    layers = layered(regions, shape) if regions else [np.zeros(shape, np.int32)]
    for count, labels in enumerate(layers):
        if count == MAX_SEGMENTS:
            raise InputError(f"Over {MAX_SEGMENTS} of its outlines overlap, which is the limit.")
        yield np.ascontiguousarray(upright(labels, grid.orientation)), warnings


def _on_frame(shapes: list[_Shape], scan: Scan | None) -> list[_Shape]:
    """QuPath names every plane but the first. Where none is named, they hold for any frame."""
    if all(each.frame is None for each in shapes):
        return shapes
    frame, count = (scan.frame, scan.frame_count) if scan else (0, 1)
    if own := [each for each in shapes if (each.frame or 0) == frame]:
        return own
    drawn = min(each.frame or 0 for each in shapes)
    if 0 <= drawn < count:
        raise OtherFrameError(frame, drawn)
    raise InputError(f"It has no outline on frame {frame + 1}. Use the stack that it was drawn on.")


def _lesions(shapes: list[_Shape]) -> tuple[list[_Shape], tuple[str, ...]]:
    areas = [each for each in shapes if len(each.points)]
    if shapes and not areas:
        raise InputError("It has only points and lines. Draw round the lesion with a closed shape.")
    drawn = [each for each in areas if not each.detected] or areas
    lesions = list(compress(drawn, are_lesions([each.name for each in drawn])))
    left_out = {
        NO_AREA: len(shapes) - len(areas),
        ONLY_ANNOTATIONS: len(areas) - len(drawn),
        ONLY_LESIONS: len(drawn) - len(lesions),
    }
    return lesions, tuple(sentence for sentence, count in left_out.items() if count)


def _regions(shapes: list[_Shape], size: tuple[int, int]) -> tuple[list[Region], tuple[str, ...]]:
    boxes = [
        Box(*map(math.floor, each.points.min(0)), *(math.floor(x) + 1 for x in each.points.max(0)))
        for each in shapes
    ]
    seen = [box.clipped(size) for box in boxes]
    for box, part in zip(boxes, seen, strict=True):
        if min(part.width, part.height) < 1 or 4 * part.overlap(box) < 1:
            raise InputError(
                f"An outline lies outside the image's {size[1]} × {size[0]} pixels. Its numbers "
                "may be those of a whole slide: use outlines that were drawn on this image."
            )
    limits.check_outlines(
        len(shapes),
        length=sum(np.abs(np.diff(each.points, axis=0)).sum() for each in shapes),
        area=sum(box.width * box.height for box in seen),
    )
    filled = (Region(box, each.fill(box)) for each, box in zip(shapes, seen, strict=True))
    regions = [region for region in filled if region.inside.any()]
    if shapes and all(region.inside.sum() < 2 for region in regions):
        raise InputError("Its outlines cover a pixel at most. Save them in the image's pixels.")
    inside = all(map(Box.whole(size).grown(_SLIP + 1, _SLIP + 1).holds, boxes))
    return regions, () if inside else (PARTLY_OUTSIDE,)


def _points(given: Sequence[Sequence[float]]) -> Points:
    return np.array([point[:2] for point in given], float).reshape(-1, 2)


def _is_closed(points: Points) -> bool:
    return len(points) > 3 and np.array_equal(points[0], points[-1])


def _geojson_shapes(
    node: Any, scale: Points, feature: dict[str, Any] | None = None
) -> Iterator[_Shape]:
    """Of a collection, a feature, a bare geometry, or a list of any of them. The `scale` takes a
    slide's numbers to its low-power view."""
    if isinstance(node, list):
        for each in node:
            yield from _geojson_shapes(each, scale, feature)
    elif node and "coordinates" in node:
        yield from _geometry_shapes(node, scale, feature or {})
    elif node and "geometry" in node:
        yield from _geojson_shapes(node["geometry"], scale, node)
        yield from _geojson_shapes((node.get("properties") or {}).get("childObjects"), scale)
    elif node:
        parts = node["features"] if "features" in node else node["geometries"]
        yield from _geojson_shapes(parts, scale, feature)


def _geometry_shapes(
    geometry: dict[str, Any], scale: Points, feature: dict[str, Any]
) -> Iterator[_Shape]:
    properties = feature.get("properties") or {}
    named = properties.get("classification") or properties.get("name") or ""
    if isinstance(named, dict):
        named = named.get("name") or named.get("names", "")
    name = " ".join(map(str, named)) if isinstance(named, list) else str(named)
    kinds = (properties.get("objectType"), properties.get("object_type"), feature.get("id"))
    plane = geometry.get("plane")
    frame = None if plane is None else int(plane.get("z", 0) + plane.get("t", 0))

    kind, given = geometry["type"], geometry["coordinates"]
    polygons = {"MultiPolygon": given, "Polygon": [given]}.get(kind, [[]])
    if kind == "LineString" and _is_closed(_points(given)):
        polygons = [[given]]
    for polygon in polygons:
        rings = [scale * _points([*ring, ring[0]]) for ring in polygon if len(ring) > 2]
        points = np.concatenate([_points([]), *rings])
        detected = any(each in _DETECTIONS for each in kinds)
        yield _Shape(name, points, partial(_centres_inside, rings), frame, detected)


def _centres_inside(rings: list[Points], box: Box) -> NDArray[np.bool_]:
    """The pixels whose centres lie inside a polygon or on its edge. So an outline along the pixels'
    edges, as QuPath traces one, and one through their centres both give their mask back."""
    corner = np.array([box.x0, box.y0]) + 0.5
    (x0, y0), (x1, y1) = (
        (np.concatenate([ring[part] for ring in rings]) - corner).T
        for part in (slice(-1), slice(1, None))
    )
    # One entry for each row that an edge reaches.
    top = np.ceil(np.minimum(y0, y1)).clip(0, box.height).astype(int)
    bottom = np.floor(np.maximum(y0, y1)).clip(-1, box.height - 1).astype(int)
    counts = np.where(y0 == y1, 0, bottom - top + 1).clip(0)
    edge = np.repeat(np.arange(len(counts)), counts)
    y = top[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
    x = (x0[edge] + (y - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]).round(6)

    crosses = y < np.maximum(y0, y1)[edge]
    turns = np.zeros((box.height, box.width + 1), bool)
    np.logical_xor.at(turns, (y[crosses], np.ceil(x[crosses]).clip(0, box.width).astype(int)), True)
    inside = np.logical_xor.accumulate(turns, axis=1)[:, :-1]
    on_edge = (x % 1 == 0) & (x >= 0) & (x < box.width)
    inside[y[on_edge], x[on_edge].astype(int)] = True
    for level in np.flatnonzero((y0 == y1) & (top == bottom)):
        left, right = sorted((x0[level], x1[level]))
        inside[top[level], max(math.ceil(left), 0) : max(math.floor(right) + 1, 0)] = True
    return inside


def _labelme_shape(shape: dict[str, Any]) -> _Shape:
    kind, points = shape.get("shape_type") or "polygon", _points(shape["points"])
    name = str(shape.get("label") or "")
    if kind == "mask":
        picture = read_with_pillow("PNG", io.BytesIO(base64.b64decode(shape["mask"])), None)
        marked, corner = np.atleast_3d(picture.samples).max(axis=2) > 0, points[0].round()
        points = np.array([corner, corner + marked.shape[::-1] - 1])
        return _Shape(name, points, partial(_part_of, marked, int(corner[0]), int(corner[1])))
    if kind == "circle":
        radius = math.dist(*points)
        points, kind = np.array([points[0] - radius, points[0] + radius]), "ellipse"
    elif kind == "rectangle":
        points = np.array([points.min(axis=0), points.max(axis=0)])
    elif _is_closed(points) or (kind in ("polygon", "oriented_rectangle") and len(points) > 2):
        kind = "polygon"
    else:
        points = points[:0]
    return _Shape(name, points, partial(_drawn, kind, points))


def _part_of(marked: NDArray[np.bool_], x: int, y: int, box: Box) -> NDArray[np.bool_]:
    return marked[box.moved(-x, -y).slices]


def _drawn(kind: str, points: Points, box: Box) -> NDArray[np.bool_]:
    """By Pillow, which LabelMe makes its own label images with."""
    picture = Image.new("L", (box.width, box.height))
    draw = getattr(ImageDraw.Draw(picture), kind)
    draw((points - (box.x0, box.y0)).ravel().tolist(), fill=1, outline=1)
    return np.asarray(picture) > 0
