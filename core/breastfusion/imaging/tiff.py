"""TIFF of any depth, one page at a time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from pydicom.pixels import convert_color_space
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.grid import Grid, grid_at_dpi
from breastfusion.imaging.raster import Raster

JPEG_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
MAX_CHANNELS = 5


def read_tiff(stream: BinaryIO, frame: int | None) -> Raster:
    with tifffile.TiffFile(stream, name="image") as tiff:
        # Counting pages is far quicker than parsing them.
        with suppress(IndexError):
            tiff.pages[limits.MAX_FRAMES]
            raise InputError(limits.MANY_FRAMES)
        pages = [page.aspage() for page in tiff.pages]
        largest = max(pages, key=lambda page: page.imagelength * page.imagewidth)
        is_slide = largest.is_tiled or largest.is_ndpi or largest.is_svs
        if is_slide and largest.imagelength * largest.imagewidth > limits.MAX_PIXELS:
            raise InputError(limits.WHOLE_SLIDE)
        limits.check_image_size(largest.imagelength, largest.imagewidth)
        # Smaller pages are thumbnails or the levels of a pyramid.
        frames = [page for page in pages if page.shape == largest.shape]
        index = limits.choose_frame(frame, len(frames))
        page = frames[index]
        orientation = page.tags.valueof("Orientation", 1)
        raster = _interpret(page, _channels(page, stream))
        grid = tiff_grid(page)
    return replace(raster, frame=index, frame_count=len(frames), grid=grid).upright(orientation)


def tiff_grid(page: tifffile.TiffPage) -> Grid:
    units: dict[int, float] = {RESUNIT.INCH: 1, RESUNIT.CENTIMETER: 2.54}
    # A malformed resolution is no reason to refuse the picture.
    with suppress(TypeError, ValueError, KeyError, ZeroDivisionError):
        per_inch = units[page.resolutionunit]
        across, down = (page.tags[f"{axis}Resolution"].value for axis in "XY")
        return grid_at_dpi(per_inch * across[0] / across[1], per_inch * down[0] / down[1])
    return Grid()


def _channels(page: tifffile.TiffPage, stream: BinaryIO) -> NDArray[Any]:
    if page.samplesperpixel > MAX_CHANNELS or page.imagedepth > 1:
        raise InputError(
            "This TIFF holds a volume or many channels, and only grey and colour pictures are "
            "read. Export one plane as PNG."
        )
    limits.check_frame_bytes(page.nbytes)
    if page.is_tiled:
        limits.check_image_size(page.tilelength, page.tilewidth)
    if (
        max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
        > page.parent.filehandle.size
    ):
        raise EOFError
    if page.compression == COMPRESSION.LZW:
        # Through libtiff, because the decoder that tifffile uses crashes on damaged data.
        stream.seek(0)
        array = imagecodecs.tiff_decode(stream.read(), index=page.index)
        if _comes_as_rgb(page):
            return array[..., :3]
    else:
        array = page.asarray(maxworkers=1)
    array = array.reshape(page.shaped)[:, 0]  # planes, rows, columns, samples
    return np.moveaxis(array, 0, -1).reshape(page.imagelength, page.imagewidth, -1)


def _comes_as_rgb(page: tifffile.TiffPage) -> bool:
    """Whether the decoder converts the page's own colour space."""
    if page.compression == COMPRESSION.LZW:
        return page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.YCBCR)
    return page.compression in JPEG_COMPRESSIONS and page.photometric == PHOTOMETRIC.YCBCR


def _interpret(page: tifffile.TiffPage, array: NDArray[Any]) -> Raster:
    kind, lossy = page.photometric, page.compression in JPEG_COMPRESSIONS
    if _comes_as_rgb(page):
        return Raster(array[..., :3], lossy=lossy)
    colours = array.shape[2] - len(page.extrasamples)
    has_alpha = bool(page.extrasamples) and page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
    alpha = array[..., colours] if has_alpha else None
    if kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        grey = array[..., 0].astype(np.uint8) if array.dtype == bool else array[..., 0]
        white = 2**page.bitspersample - 1 if page.bitspersample < 8 else None
        return Raster(grey, alpha, white, inverted=kind == PHOTOMETRIC.MINISWHITE, lossy=lossy)
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return Raster(page.colormap.T[array[..., 0].astype(np.uint16)], alpha)
    if kind == PHOTOMETRIC.RGB:
        return Raster(array[..., :3], alpha, lossy=lossy)
    if kind == PHOTOMETRIC.YCBCR and array.dtype == np.uint8:
        return Raster(convert_color_space(array[..., :3], "YBR_FULL", "RGB"), alpha)
    if kind == PHOTOMETRIC.SEPARATED and colours == 4 and array.dtype.kind == "u":
        full = np.iinfo(array.dtype).max
        paper = (full - array[..., :4]).astype(np.float32)
        rgb = np.rint(paper[..., :3] * (paper[..., 3:] / full)).astype(array.dtype)
        return Raster(rgb, alpha, white=full, lossy=lossy)
    raise InputError(
        "This TIFF's colour space is not grey, RGB, palette, YCbCr or CMYK. Save it as RGB."
    )
