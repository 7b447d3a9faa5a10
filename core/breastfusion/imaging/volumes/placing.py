"""Laying a mask that has a geometry on its image.

A header is believed where it fits the image. Scripts often save a mask without one, or with half of
one, so a mask of the image's own size is otherwise laid on pixel for pixel. What is left in doubt
brings a warning, and what could lie in two places is refused.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.errors import InputError, OtherFrameError
from breastfusion.imaging.grid import Affine, Grid, directions, steps, upright
from breastfusion.imaging.layers import MAX_SEGMENTS, ONLY_LESIONS, PARTLY_OUTSIDE, TURNED, Layer
from breastfusion.imaging.mask_labels import in_proportion, mask_labels
from breastfusion.imaging.raster import Raster
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.volumes.volume import Volume, frame_axis

BY_POSITION = (
    "The mask is not on the image's own grid, so it was placed by the position in its header. "
    "Check where it lies."
)
BY_PIXELS = (
    "The position in the mask's header does not fit the image, so it was laid on pixel for pixel. "
    "Check where it lies."
)
_WAY_OUT = "Use the image that it was drawn on, or save it with this image's size and geometry."
_NOWHERE = "its header does not say where on this image it lies"
OUTSIDE = f"By the position in its header, it lies outside this image. {_WAY_OUT}"


@dataclass(frozen=True)
class _Image:
    grid: Grid
    # Columns, rows and frames, as stored.
    sizes: tuple[int, int, int]
    frame: int
    # The (across, down) sizes of a pixel that its file states.
    pixels: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class _Placement:
    # From the image's column, row and frame to the mask's indices.
    to_mask: Affine
    # Rows and columns. Not the image's, if the mask has yet to be rescaled.
    shape: tuple[int, int]
    warnings: tuple[str, ...] = ()
    by_pixels: bool = False


def volume_layers(mask: Volume, shape: tuple[int, int], scan: Scan | None) -> Iterator[Layer]:
    if mask.channels > MAX_SEGMENTS:
        raise InputError(f"It has over {MAX_SEGMENTS} layers, which is the limit. Export fewer.")
    if mask.segments and max(mask.sizes) == 1:  # 3D Slicer's way to save an empty one
        return
    grid = scan.grid if scan else Grid()
    whole = (mask.crop and mask.crop.sizes) or mask.sizes
    if whole[1::-1] == tuple(shape) != grid.stored_shape(shape):
        grid = Grid()  # it was made on the upright picture
    rows, columns = grid.stored_shape(shape)
    pixels = tuple((each.column_mm, each.row_mm) for each in scan.spacings) if scan else ()
    frame, count = (scan.frame, scan.frame_count) if scan else (0, 1)
    image = _Image(grid, (columns, rows, count), frame, pixels)

    mask = _in_units_of(mask, grid)
    placement = _placement(mask, image)
    values, to_slice = _slice_on(mask, image, placement)
    warnings = placement.warnings + (TURNED,) * (grid.orientation != 1 and not grid.exact)
    warnings += (ONLY_LESIONS,) * (not all(each.is_lesion for each in mask.segments))
    for layer in _lesion_layers(mask, values):
        placed, outside = _resampled(layer, to_slice, placement.shape)
        if _is_a_crop(placed, rows):
            raise InputError(f"It looks cropped to its lesion, and {_NOWHERE}. {_WAY_OUT}")
        placed = upright(placed, grid.orientation)
        labels, notes = (placed, ()) if mask.segments else mask_labels(Raster(placed))
        yield np.ascontiguousarray(labels, np.int32), (*warnings, *outside, *notes)


def _is_a_crop(marks: NDArray[Any], image_rows: int) -> bool:
    """One that happens to have the image's proportions would be blown up to cover it."""
    if 2 * len(marks) > image_rows or not marks.any():
        return False
    box = Box.around(marks != 0)
    return 2 * box.height > len(marks) and 2 * box.width > len(marks.T)


def _in_units_of(mask: Volume, image: Grid) -> Volume:
    """ITK drops the unit of a NRRD file, so a mask drawn on one may have its bare numbers."""
    ratio = steps(mask.grid.by_frame)[0] / steps(image.by_frame)[0]
    factor = min(1, mask.grid.unit_mm / image.unit_mm, key=lambda f: abs(np.log(ratio * f)))
    affine = np.diag([factor] * 3 + [1]) @ mask.grid.affine
    return replace(mask, grid=replace(mask.grid, affine=affine))


def _placement(mask: Volume, image: _Image) -> _Placement:
    grid, (columns, rows, _) = image.grid, image.sizes
    whole, sizes = _drawn_on(mask, image)
    from_slicer = bool(mask.crop and mask.crop.sizes)
    same_size = sizes[:2] == (columns, rows)
    in_scale = in_proportion(sizes[1::-1], (rows, columns))
    # Whether the image's file says how large its pixels are, so that another grid can be matched.
    measured = grid.exact or (bool(image.pixels) and not grid.is_blank)
    if from_slicer and not grid.exact and not in_scale and sizes[:2] != (rows, columns):
        raise InputError(
            f"It was drawn on an image of {sizes[0]} × {sizes[1]} pixels, and this one has "
            f"{columns} × {rows}. Use the image that it was drawn on."
        )

    # Its samples are the image's own pixels: all of them, or a crop.
    corner_crop = None
    for affine, is_known in _possible_affines(mask, image, measured):
        box = _pixels_covered(mask, affine)
        if box is None or not Box.whole((rows, columns)).holds(box):
            continue
        sure = from_slicer or box == (0, 0, columns, rows)
        placement = _by_position(mask, affine, image, doubtful=not (sure or is_known))
        if sure or box.x0 or box.y0:
            return placement
        # A crop saved with the whole image's header looks just the same.
        corner_crop = corner_crop or replace(placement, warnings=(BY_POSITION,))

    physical = _by_position(mask, grid.by_frame, image, doubtful=True)
    same_pixels = np.allclose(steps(whole.by_frame)[:2], steps(grid.by_frame)[:2], rtol=1e-3)
    if same_size:
        comparable = grid.has_position or (grid.exact and same_pixels)
        if whole.has_position and comparable:
            return physical
    elif measured and whole.has_position:
        return physical
    if in_scale:
        return _by_pixels(mask, image, whole, sizes, trusted=from_slicer)
    if not mask.grid.is_blank and sizes[:2] != (rows, columns):
        if corner_crop:
            return corner_crop
        if measured:
            return physical
    cause = "its rows and columns are exchanged"
    if sizes[:2] != (rows, columns):
        cause = _NOWHERE
    raise InputError(
        f"It has {sizes[0]} × {sizes[1]} pixels and the image {columns} × {rows}, and {cause}. "
        + _WAY_OUT
    )


def _drawn_on(mask: Volume, image: _Image) -> tuple[Grid, tuple[int, ...]]:
    """The mask's grid before any crop that it tells of, and its columns, rows and frames."""
    grid, sizes = mask.grid, mask.sizes
    if mask.crop:
        sizes = mask.crop.sizes or image.sizes
        affine = grid.affine.copy()
        affine[:, 3] -= affine[:, :3] @ mask.crop.corner
        grid = replace(grid, affine=affine, frame_axis=frame_axis(sizes))
    return grid, tuple(sizes[axis] for axis in grid.axes)


def _possible_affines(mask: Volume, image: _Image, measured: bool) -> Iterator[tuple[Affine, bool]]:
    """What the drawing program may have given the image, and whether its file bears that out."""
    affine = image.grid.by_frame
    if image.grid.exact:
        yield affine, True
        return
    own = steps(affine)
    nearest = np.abs(directions(affine).T @ directions(mask.grid.affine)).argmax(axis=1)
    masks = steps(mask.grid.affine)[nearest]
    depth = masks[2] if own[2] == 1 else own[2]
    known: list[Any] = [own[:2], *image.pixels, (1, 1)]
    for index, pixel in enumerate(known + [masks[:2]] * (not measured)):
        yield affine * np.append(np.append(pixel, depth) / own, 1), index < len(known)


def _pixels_covered(mask: Volume, affine: Affine) -> Box | None:
    """None unless each of the mask's samples falls on the centre of a pixel of its own."""
    to_image = (np.linalg.inv(affine) @ mask.grid.affine)[:2]
    whole = np.rint(to_image)
    corners = np.array([(*each, 1) for each in product(*((0, size - 1) for size in mask.sizes))]).T
    drift = np.abs(to_image - whole) @ np.maximum(corners, [[1], [1], [1], [1]])
    if drift.max() > 0.1 or not np.array_equal(whole[:, :3] @ whole[:, :3].T, np.eye(2)):
        return None
    places = whole @ corners
    return Box(*map(int, places.min(axis=1)), *map(int, places.max(axis=1) + 1))


def _by_position(mask: Volume, affine: Affine, image: _Image, *, doubtful: bool) -> _Placement:
    to_mask = np.linalg.inv(mask.grid.affine) @ affine
    return _Placement(to_mask, (image.sizes[1], image.sizes[0]), (BY_POSITION,) * doubtful)


def _by_pixels(
    mask: Volume, image: _Image, whole: Grid, sizes: tuple[int, ...], *, trusted: bool
) -> _Placement:
    own, images = (directions(each.by_frame)[:, :2] for each in (whole, image.grid))
    same_axes = np.allclose(own, images, atol=1e-3)
    if not (same_axes or whole.has_default_axes or trusted):
        raise InputError(
            "Its header says that it is flipped or turned, and its position does not fit this "
            f"image, so its orientation is unknown. {_WAY_OUT}"
        )
    if sizes[2] not in (1, image.sizes[2]):
        raise _other_frames(sizes[2], image)
    agrees = same_axes and (trusted or not whole.has_position)
    to_mask = np.linalg.inv(mask.grid.affine) @ whole.by_frame
    return _Placement(to_mask, (sizes[1], sizes[0]), (BY_PIXELS,) * (not agrees), by_pixels=True)


def _other_frames(count: int, image: _Image) -> InputError:
    return InputError(
        f"It has {count} slices and the image {image.sizes[2]}, and they cannot be matched. Export "
        "the slice that belongs to this image."
    )


def _slice_on(mask: Volume, image: _Image, placement: _Placement) -> tuple[NDArray[Any], Affine]:
    """The mask's slice in the plane of the frame, and the 3 × 3 affine from its columns and rows
    to the slice's."""
    to_mask, (rows, columns), frames = placement.to_mask, placement.shape, image.sizes[2]
    tilts = np.abs(to_mask[:3, :2]) @ (columns, rows)
    if tilts[axis := int(tilts.argmin())] > 0.5:
        raise InputError(f"By its header, it lies at an angle to this image's plane. {_WAY_OUT}")
    count, (per_frame, first) = mask.sizes[axis], to_mask[axis, 2:]
    if count > frames and image.grid.flat and not mask.crop:
        raise _other_frames(count, image)
    index = round(first + per_frame * image.frame)
    # Like a picture, a lone slice that names no depth belongs to whichever frame is shown.
    no_depth = image.grid.flat and (frames == 1 or abs(first) < 1e-3)
    of_stack = frames > 1 and _drawn_on(mask, image)[1][2] > 1
    if count == 1 and not of_stack and (mask.grid.flat or placement.by_pixels or no_depth):
        index = 0
    values = next(mask.slices(axis, index)) if 0 <= index < count else None
    if values is None or (count > 1 and not values.any()):
        marked = (at for at, each in enumerate(mask.slices(axis)) if each.any())
        drawn = [round((at - first) / per_frame) for at in marked]
        if own := [frame for frame in drawn if 0 <= frame < frames and frame != image.frame]:
            raise OtherFrameError(image.frame, own[len(own) // 2])
        if drawn:
            raise InputError(f"By its header, it was drawn on another slice. {_WAY_OUT}")
        values = np.zeros((1, 1, mask.channels), np.uint8)
    in_plane = to_mask[[each for each in range(4) if each != axis]]
    return values, np.column_stack([in_plane[:, :2], in_plane[:, 2:] @ (image.frame, 1)])


def _lesion_layers(mask: Volume, values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """A colour mask is taken a channel at a time, like layers."""
    if values.dtype.kind == "f":
        # Labels that were scaled to fit a type come back a little off.
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0).round(3)
    for index, layer in enumerate(np.moveaxis(values, 2, 0)):
        others = [s.label for s in mask.segments if s.layer == index and not s.is_lesion]
        # The fourth channel of a colour mask is its opacity.
        if None in others or (index == 3 == mask.channels - 1 and layer.all()):
            continue
        if mask.segments:
            layer = np.where(np.isin(layer, np.array(others)), 0, layer.clip(0)).astype(np.uint16)
        yield layer


def _resampled(
    layer: NDArray[Any], to_slice: Affine, shape: tuple[int, int]
) -> tuple[NDArray[Any], tuple[str, ...]]:
    placed = np.zeros(shape, layer.dtype)
    if not (marked := layer != 0).any():
        return placed, ()
    to_image, around = np.linalg.inv(to_slice), Box.around(marked)
    xs, ys = (around.x0 - 0.5, around.x1 - 0.5), (around.y0 - 0.5, around.y1 - 0.5)
    corners = (to_image @ np.array([(x, y, 1) for x in xs for y in ys]).T)[:2] + 0.5
    box = Box(*map(round, corners.min(axis=1)), *map(round, corners.max(axis=1)))
    outside = 0.0
    if not Box.whole(shape).holds(box):
        # A sample of the marks is enough.
        rows, columns = np.divmod(
            np.flatnonzero(marked)[:: marked.sum() // 10**5 + 1], len(layer.T)
        )
        x, y, _ = np.rint(to_image @ [columns, rows, np.ones(len(rows))])
        outside = np.mean((x < 0) | (y < 0) | (x >= shape[1]) | (y >= shape[0]))
    if outside > 0.5:
        raise InputError(OUTSIDE)
    box = box.grown(1, 1).clipped(shape)
    # SciPy counts rows first.
    matrix, offset = to_slice[1::-1, 1::-1], (to_slice @ (box.x0, box.y0, 1))[1::-1]
    options = {"output_shape": (box.height, box.width), "mode": "grid-constant"}
    label = layer.max()
    if np.abs(np.linalg.det(matrix)) < 0.99 and (layer[marked] == label).all():
        # Interpolated, since a staircase edge would be measured as an irregular margin.
        share = ndimage.affine_transform(marked.astype("f4"), matrix, offset, order=1, **options)
        placed[box.slices][share > 0.5] = label
    else:
        placed[box.slices] = ndimage.affine_transform(layer, matrix, offset, order=0, **options)
    if not placed.any():
        raise InputError(f"At the size that its header gives, it covers no pixel. {_WAY_OUT}")
    return placed, (PARTLY_OUTSIDE,) * bool(outside)
