"""From a slide's file, or a large picture of a section, to a Scan that stands for it."""

import math
import os
import re
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.dicom.header import is_slide_label, number, read_header
from breastfusion.imaging.dicom.tags import read_tags
from breastfusion.imaging.formats import DICOM, SLIDE, TIFF
from breastfusion.imaging.raster import Raster, default_range
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan, Spacing, Tags
from breastfusion.imaging.slides.files import DiskCopy, SlideFiles, entry
from breastfusion.imaging.slides.slide import Level, Rgb, Slide
from breastfusion.imaging.source import DAMAGED, Source, opened
from breastfusion.imaging.tiff import tiff_grid

if TYPE_CHECKING:
    from openslide import OpenSlide

# A picture of a section with more pixels than this is no camera's single field.
LARGE_PICTURE = 12_500_000
MICROSCOPY = Tags(modality="SM")

_UNREADABLE = (
    "This slide cannot be read: it is damaged or cut short, some of its files are missing, or "
    "OpenSlide does not know its kind. Give all its files, or export it as a pyramidal TIFF."
)
# A printer's resolution is coarser than this, and is no scale.
_MICRONS = (0.05, 5.0)
_OME_SIZE = re.compile(r'PhysicalSize([XY])="([\d.eE+-]+)"')
_OME_UNIT = re.compile(r'PhysicalSizeXUnit="([^"]*)"')


class _Kind(NamedTuple):
    # Otherwise it is a slide only if it has a microscope's scale or shows a section.
    certain: bool
    tags: Tags = MICROSCOPY
    # Its levels are sub-images, as in OME-TIFF, where OpenSlide does not look.
    nested: bool = False


def read_slide(source: Source | SlideFiles) -> Scan | None:
    """None for a file that is no slide."""
    if (kind := _kind_of(source)) is None:
        return None
    copy = None if isinstance(source, str | Path) else DiskCopy(source)
    path = copy.path if copy else Path(str(source))
    try:
        levels, spacings = _nested_levels(path) if kind.nested else _openslide_levels(entry(path))
    except InputError:
        if kind.certain:
            raise
        return None
    limits.check_slide_size(levels[0].height, levels[0].width, levels[-1].width * levels[-1].height)
    slide = Slide(levels, path)
    # The copy lasts as long as the slide.
    weakref.finalize(slide, id, copy)
    if not (kind.certain or spacings or shows_section(slide.overview)):
        return None
    return _scan_of(slide, spacings, kind.tags)


def as_slide(raster: Raster) -> Scan | None:
    """Of a large picture of a section. None for any other."""
    samples = raster.samples
    is_large = samples.ndim == 3 and samples[..., 0].size > LARGE_PICTURE
    if not (is_large and samples.dtype.kind == "u" and raster.frame_count == 1):
        return None
    # QuPath would count a turned photograph's pixels in another way.
    if raster.grid.orientation != 1:
        return None
    if (white := raster.white or default_range(samples)[1]) != 255:
        samples = cv2.convertScaleAbs(samples, alpha=255 / white)
    if raster.alpha is not None and raster.alpha.any():
        samples = np.where(raster.alpha[..., None] > 0, samples, np.uint8(255))
    slide = Slide([Level.of(samples)])
    if not shows_section(slide.overview):
        return None
    across, down = 1000 * np.diag(raster.grid.affine)[:2]
    return _scan_of(slide, _spacings(across, down, "the file's resolution"), MICROSCOPY)


def part_of(scan: Scan, box: Box) -> Scan:
    """A box of its slide as an image of its own, with every pixel."""
    assert scan.slide is not None
    return with_picture(scan, scan.slide.read(box))


def with_picture(scan: Scan, picture: Rgb) -> Scan:
    pixels = np.divide(picture, 255, dtype=np.float32)
    values = np.asarray(cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY), np.float32)
    return replace(scan, pixels=pixels, values=values, slide=None)


def shows_section(overview: Rgb) -> bool:
    """Pink or purple on glass, without the dark around an eyepiece's field or a viewer's image."""
    red, green, blue = np.moveaxis(overview[::4, ::4].astype(np.int16), -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    coloured = brightest - np.minimum(np.minimum(red, green), blue) > 20
    stained = coloured & (green < np.minimum(red, blue) + 10) & (green < blue)
    is_dark = (brightest < 60).mean() > 0.1
    return bool(stained.sum() > max(coloured.sum() / 3, coloured.size / 2000) and not is_dark)


def _scan_of(slide: Slide, spacings: tuple[Spacing, ...], tags: Tags) -> Scan:
    nothing = np.zeros((1, 1), np.float32)
    described = Scan(nothing, nothing, spacings=spacings, tags=tags)
    return replace(with_picture(described, slide.overview), slide=slide)


def _kind_of(source: Source | SlideFiles) -> _Kind | None:
    if isinstance(source, str | Path):
        # Looking into a pipe would empty it.
        if not os.path.isfile(source):  # noqa: PTH113
            return None
        if entry(Path(source)).suffix.lower() in (".mrxs", ".svslide"):
            return _Kind(True)
    with source() if isinstance(source, SlideFiles) else opened(source) as stream:
        given: Any = stream
        if DICOM.recognises(given):
            return _dicom_kind(given)
        if isinstance(source, SlideFiles) or SLIDE.recognises(given):
            return _Kind(True)
        # Whatever stops it from being read is told when it is read as a picture.
        with suppress(Exception):
            return _tiff_kind(given) if TIFF.recognises(given) else None
    return None


def _dicom_kind(stream: BinaryIO) -> _Kind | None:
    if limits.SLIDE_CLASS not in stream.read(1024):
        return None
    stream.seek(0)
    header = read_header(stream)[0]
    if is_slide_label(header) or number(header, "NumberOfFrames") <= 1:
        return None
    return _Kind(True, replace(read_tags(header, 0, 1), modality=MICROSCOPY.modality))


def _tiff_kind(stream: BinaryIO) -> _Kind | None:
    with tifffile.TiffFile(stream, name="image") as tiff:
        page = tiff.pages.first
        if page.is_ndpi or page.is_scn or page.is_bif or page.is_philips:
            return _Kind(True)
        in_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        if not (page.is_tiled and in_colour and page.bitspersample == 8):
            return None
        if page.is_svs:
            return _Kind(True)
        pixels, second = page.imagewidth * page.imagelength, tiff.pages[1:2]
        has_levels = page.subifds or any(each.shape[1] < page.shape[1] for each in second)
        if not (has_levels or pixels > LARGE_PICTURE):
            return None
        # tifffile's LZW decoder crashes on damaged data.
        nested = bool(page.subifds or page.is_ome) and page.compression != COMPRESSION.LZW
        return _Kind(pixels > limits.MAX_PIXELS, nested=nested)


def _openslide_levels(path: Path) -> tuple[list[Level], tuple[Spacing, ...]]:
    import openslide

    try:
        slide = openslide.OpenSlide(path)
        stated = dict(slide.properties)
    except (openslide.OpenSlideError, UnicodeError):
        # Its words name the file.
        raise InputError(_UNREADABLE) from None
    # The scanned part, which is what QuPath shows and counts from.
    x, y, width, height = (
        int(stated.get(f"openslide.bounds-{name}", whole))
        for name, whole in zip(
            ("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True
        )
    )
    levels = [
        Level(round(width / by), round(height / by), partial(_from_openslide, slide, n, (x, y)))
        for n, by in enumerate(slide.level_downsamples)
    ]
    across, down = (float(stated.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    spacings = _spacings(across, down or across, "the slide's header")
    if not spacings and (power := float(stated.get("openslide.objective-power", 0))):
        spacings = _spacings(10 / power, 10 / power, f"usual for its {power:g}× objective")
    return levels, spacings


def _from_openslide(slide: "OpenSlide", level: int, origin: tuple[int, int], box: Box) -> Rgb:
    import openslide

    try:
        by = slide.level_downsamples[level]
        corner = origin[0] + round(box.x0 * by), origin[1] + round(box.y0 * by)
        rgba = np.asarray(slide.read_region(corner, level, (box.width, box.height)))
    except openslide.OpenSlideError:
        raise InputError(DAMAGED) from None
    rgb = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)
    if (alpha := rgba[..., 3]).min() == 0:
        rgb[alpha == 0] = 255
    return rgb


def _nested_levels(path: Path) -> tuple[list[Level], tuple[Spacing, ...]]:
    try:
        tiff, lock = tifffile.TiffFile(path), threading.Lock()
        first = tiff.pages.first
        pages = [first, *(each.aspage() for each in first.pages or ())]
        across, down = 1000 * np.diag(tiff_grid(first).affine)[:2]
    except Exception:  # on damaged data, it raises every type there is
        raise InputError(_UNREADABLE) from None
    unit = _OME_UNIT.search(first.description)
    if (sizes := dict(_OME_SIZE.findall(first.description)[:2])) and "X" in sizes:
        factor = {"nm": 1e-3, "mm": 1e3}.get(unit[1] if unit else "", 1)
        across, down = (factor * float(sizes.get(axis, sizes["X"])) for axis in "XY")
    levels = [
        Level(page.imagewidth, page.imagelength, partial(_from_tiff, page, lock))
        for page in pages
        if page.is_tiled
    ]
    weakref.finalize(levels[0].read, tiff.close)
    return levels, _spacings(across, down, "the slide's header")


def _from_tiff(page: tifffile.TiffPage, lock: threading.Lock, box: Box) -> Rgb:
    tall, wide, file = page.tilelength, page.tilewidth, page.parent.filehandle
    limits.check_image_size(tall, wide)
    rows, columns = math.ceil(page.imagelength / tall), math.ceil(page.imagewidth / wide)
    top, left = box.y0 // tall, box.x0 // wide
    counts = math.ceil(box.y1 / tall) - top, math.ceil(box.x1 / wide) - left
    tiles = np.full((counts[0], tall, counts[1], wide, 3), 255, np.uint8)
    planes: Sequence[int] = range(min(page.shaped[0], 3))
    try:
        for plane, row, column in product(planes, *map(range, counts)):
            index = (plane * rows + top + row) * columns + left + column
            with lock:
                file.seek(page.dataoffsets[index])
                data = file.read(page.databytecounts[index])
            if page.databytecounts[index]:
                decoded: Any = page.decode(data, index, jpegtables=page.jpegtables)[0]
                tile = decoded[0, ..., :3]
                tiles[row, : len(tile), column, : tile.shape[1], plane : plane + tile.shape[2]] = (
                    tile
                )
    except Exception:
        raise InputError(DAMAGED) from None
    joined = tiles.reshape(counts[0] * tall, counts[1] * wide, 3)
    return joined[box.moved(-left * wide, -top * tall).slices]


def _spacings(across: float, down: float, source: str) -> tuple[Spacing, ...]:
    """From microns."""
    if not all(_MICRONS[0] <= size <= _MICRONS[1] for size in (across, down)):
        return ()
    return (Spacing(round(float(down) / 1000, 9), round(float(across) / 1000, 9), source),)
