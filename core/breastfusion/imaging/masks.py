"""A user's masks and boxes."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.errors import InputError, OtherFrameError
from breastfusion.imaging.dicom.header import read_header
from breastfusion.imaging.dicom.segments import is_segmentation, segment_layers
from breastfusion.imaging.formats import DICOM, OUTLINES, detect_format
from breastfusion.imaging.layers import Layer
from breastfusion.imaging.mask_labels import in_proportion, mask_labels
from breastfusion.imaging.outlines import outline_layers
from breastfusion.imaging.raster import Raster
from breastfusion.imaging.reading import read_scan, scan_at
from breastfusion.imaging.region import Box, Mask, Origin, Region
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.source import Source, opened
from breastfusion.imaging.volumes.placing import volume_layers

# A mark is a speck if it is small both in itself and beside the largest.
MAX_SPECK_PIXELS = 30
MAX_SPECK_SHARE = 0.1

NOT_FLIPPED = (
    "The image is stored flipped or turned and was put upright, but the mask, being a picture "
    "file, was not. Check the outline's position."
)


def read_masks(sources: Sequence[Source], shape: Scan | tuple[int, int]) -> Mask:
    """Read all the mask files of one image. Give its Scan, or at least its (rows, columns): only
    with the Scan is a mask checked against that image's frame, and placed by its geometry."""
    scan, shape = (shape, shape.shape) if isinstance(shape, Scan) else (None, shape)
    pixels = np.zeros(shape, bool)
    regions: list[Region] = []
    warnings: list[str] = []
    for labels, notes in (layer for source in sources for layer in _layers(source, shape, scan)):
        size = labels.shape
        warnings += notes
        if size != pixels.shape:
            _check_aspect(size, shape)
            labels = _rescaled(labels, shape)
            warnings.append(
                f"The mask was rescaled from {_in_words(size)} to the image's {_in_words(shape)}."
            )
        pixels |= labels > 0
        regions = _joined(regions, _regions(labels))
    mask = _without_specks(pixels, regions)
    return replace(mask, warnings=(*dict.fromkeys(warnings), *mask.warnings))


def read_marked_scan(
    image: Source,
    masks: Sequence[Source],
    frame: int | None = None,
    read: Callable[..., Scan] = read_scan,
) -> Scan:
    """As `read_scan`, but with no `frame` it reads the one that the masks name, if any."""
    scan = read(image, frame=frame)
    if frame is not None or (named := named_frame(scan, masks)) is None:
        return scan
    if scan.loop:
        return scan_at(scan, named)
    scan = read_scan(image, frame=named)
    notice = f"Of {scan.frame_count} frames, frame {named + 1} was read, which the mask marks."
    return replace(scan, warnings=(*scan.warnings, notice))


def named_frame(scan: Scan, sources: Sequence[Source]) -> int | None:
    """The frame that the masks say they were drawn on. A picture names none."""
    if scan.frame_count == 1 or not sources:
        return None
    marked: list[NDArray[np.bool_]] = []
    for frame in scan.frame, scan.frame_count - 1:
        try:
            marked.append(read_masks(sources, replace(scan, frame=frame)).pixels)
        except OtherFrameError as error:
            return scan.frame if marked else error.frame
        except InputError:
            # Whoever reads them is told.
            return None
    return None if np.array_equal(marked[0], marked[1]) else scan.frame


def mask_from_pixels(pixels: NDArray[np.bool_]) -> Mask:
    pixels = np.asarray(pixels, bool)
    return _without_specks(pixels, _regions(pixels.astype(np.uint8)))


def parse_box(text: str) -> Box | Literal["all"]:
    """Read "X0,Y0,X1,Y1" or "all"."""
    text = text.strip().strip("()[]").strip()
    if text.lower() == "all":
        return "all"
    parts = re.split(r"\s*[,;]\s*|\s+", text)
    if len(parts) != 4 or not all(re.fullmatch(r"-?\d{1,9}(\.\d*)?", part) for part in parts):
        raise InputError(
            f'"{text[:40]}" is not a box. Give four numbers of pixels as X0,Y0,X1,Y1, or "all".'
        )
    box = Box(*(round(float(part)) for part in parts))
    if min(box) < 0:
        raise InputError(
            f"The box {text} has a negative number. Count pixels from 0 at the top left."
        )
    if box.width <= 0 or box.height <= 0:
        raise InputError(
            f"The box {text} is empty: X1 has to be above X0, and Y1 above Y0. "
            "Give the top left and bottom right corners, not a width and height."
        )
    return box


def _layers(source: Source, shape: tuple[int, int], scan: Scan | None) -> Iterator[Layer]:
    try:
        with opened(source) as stream, np.errstate(all="ignore"):
            kind = detect_format(stream)
            if kind.volume:
                yield from volume_layers(kind.volume(stream), shape, scan)
                return
            if kind is OUTLINES:
                yield from outline_layers(stream, shape, scan)
                return
            if kind is DICOM and is_segmentation((header := read_header(stream))[0]):
                yield from segment_layers(*header, shape, scan)
                return
            stream.seek(0)
            raster = kind.read(stream, None)
            if isinstance(raster, Scan):
                # A window could hide a label, so grey masks are read from their values.
                samples = raster.values if raster.pixels.ndim == 2 else raster.display
                raster = Raster(samples, inverted=raster.inverted, frame_count=raster.frame_count)
    except OtherFrameError:
        raise
    except InputError as error:
        raise InputError(f"The mask cannot be read. {error}") from error
    if raster.frame_count > 1:
        raise InputError(
            f"The mask has {raster.frame_count} frames, and a mask is one picture. "
            "Export the frame that belongs to this image."
        )
    _check_aspect(raster.samples.shape[:2], shape)
    labels, notes = mask_labels(raster)
    was_flipped = scan is not None and scan.grid.exact and scan.grid.orientation != 1
    yield labels, notes + (NOT_FLIPPED,) * was_flipped


def _in_words(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} × {shape[0]} pixels"


def _check_aspect(size: tuple[int, ...], shape: tuple[int, int]) -> None:
    if not in_proportion(size, shape):
        raise InputError(
            f"The mask has {_in_words(size)} and the image {_in_words(shape)}. A mask is rescaled "
            "only if its proportions are the image's: use the one drawn on this image."
        )


def _rescaled(labels: NDArray[np.int32], shape: tuple[int, int]) -> NDArray[Any]:
    size = (shape[1], shape[0])
    if labels.max() > 1:
        rescaled = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    else:
        # Interpolated, since a staircase edge would be measured as an irregular margin.
        method = cv2.INTER_AREA if shape[0] < labels.shape[0] else cv2.INTER_LINEAR
        smooth = cv2.resize(labels.astype(np.uint8) * np.uint8(255), size, interpolation=method)
        rescaled = (smooth > 127).astype(np.uint8)
    if labels.any() and not rescaled.any():
        raise InputError(
            f"Nothing is left of the mask's marks at the image's {_in_words(shape)}. "
            "Use the image that the mask was drawn on."
        )
    return rescaled


def _regions(labels: NDArray[Any]) -> list[Region]:
    """One region for each connected part of each label."""
    regions = []
    for label, found in enumerate(ndimage.find_objects(labels), start=1):
        if found is None:
            continue
        top, left = found[0].start, found[1].start
        parts, _ = ndimage.label(labels[found] == label, np.ones((3, 3)))
        for part, (rows, columns) in enumerate(ndimage.find_objects(parts), start=1):
            box = Box(left + columns.start, top + rows.start, left + columns.stop, top + rows.stop)
            regions.append(Region(box, parts[rows, columns] == part, Origin.MASK))
    return regions


def _joined(earlier: list[Region], later: list[Region]) -> list[Region]:
    """Outlines from two files are one lesion if they share most of the smaller."""
    regions = list(earlier)
    for region in later:
        for index, other in enumerate(regions[: len(earlier)]):
            a, b = region.box, other.box
            if a.x0 >= b.x1 or b.x0 >= a.x1 or a.y0 >= b.y1 or b.y0 >= a.y1:
                continue
            frame = Box(min(a.x0, b.x0), min(a.y0, b.y0), max(a.x1, b.x1), max(a.y1, b.y1))
            mine, theirs = region.within(frame), other.within(frame)
            if (mine & theirs).sum() > min(mine.sum(), theirs.sum()) / 2:
                regions[index] = Region(frame, mine | theirs, Origin.MASK)
                break
        else:
            regions.append(region)
    return regions


def _without_specks(pixels: NDArray[np.bool_], regions: list[Region]) -> Mask:
    """Specks stay in the pixels, which are the user's, but are not lesions."""
    if not regions:
        return Mask(pixels, ())
    regions = sorted(regions, key=lambda region: -int(region.inside.sum()))
    speck = min(MAX_SPECK_PIXELS, MAX_SPECK_SHARE * regions[0].inside.sum())
    lesions = tuple(region for region in regions if region.inside.sum() > speck)
    if len(lesions) == len(regions):
        return Mask(pixels, lesions)
    return Mask(
        pixels, lesions, ("Stray marks of a few pixels in the mask were not taken as lesions.",)
    )
