"""From a file of any supported kind to a Scan."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.dicom.header import read_header
from breastfusion.imaging.dicom.reading import dicom_frames, dicom_rate, read_dicom
from breastfusion.imaging.dicom.tags import read_tags
from breastfusion.imaging.formats import DICOM, detect_format
from breastfusion.imaging.loop import Decode, Loop
from breastfusion.imaging.raster import EXTREME_VALUES, Raster, scan_from_raster
from breastfusion.imaging.scan import Scan, Spacing, Tags
from breastfusion.imaging.slides.files import SlideFiles
from breastfusion.imaging.slides.reading import as_slide, read_slide
from breastfusion.imaging.source import Content, Source, opened
from breastfusion.imaging.unzipping import as_source
from breastfusion.imaging.video import read_video, video_frames, video_rate

# For each reader whose files may be loops: its frames, and its rate if the file is one.
_LOOPS: dict[object, tuple[Decode, Callable[[BinaryIO], float | None]]] = {
    read_dicom: (dicom_frames, dicom_rate),
    read_video: (video_frames, video_rate),
}


def read_scan(source: Source, *, frame: int | None = None) -> Scan:
    """Read a path or a file's bytes, by content. `frame` counts from 0; by default, the middle."""
    return _read(source, frame, lambda _: None)


def open_image(content: Content, *, frame: int | None = None) -> Scan:
    """To analyse it. As `read_scan`, but a whole slide, or a large picture of a section, is left
    to be read a part at a time: see `Scan.slide`."""
    source = content if isinstance(content, SlideFiles) else as_source(content)
    if scan := read_slide(source):
        limits.choose_frame(frame, 1)
        return scan
    return _read(as_source(source), frame, as_slide)


def _read(source: Source, frame: int | None, tiled: Callable[[Raster], Scan | None]) -> Scan:
    with opened(source) as stream, np.errstate(all="ignore"):
        limits.check_file_size(stream.seek(0, io.SEEK_END))
        stream.seek(0)
        read = detect_format(stream).read
        image = read(stream, frame)
        scan = image if isinstance(image, Scan) else tiled(image) or scan_from_raster(image)
        if scan.frame_count > 1 and read in _LOOPS and not scan.tags.tomosynthesis:
            decode, rate_of = _LOOPS[read]
            stream.seek(0)
            if (rate := rate_of(stream)) is not None:
                loop = Loop(source, decode, scan.frame_count, rate)
                scan = replace(scan, loop=loop, whole_loop=frame is None)
    # Whatever overflowed on the way shows here.
    if not np.isfinite([scan.pixels.max(), scan.values.min(), scan.values.max()]).all():
        raise InputError(EXTREME_VALUES)
    if frame is None and scan.frame_count > 1:
        return replace(scan, warnings=(*scan.warnings, _one_frame_only(scan)))
    return scan


def scan_at(scan: Scan, frame: int | None, *, decoded: Scan | None = None) -> Scan:
    """That frame of its loop, at its scale. With no frame or no loop, the scan itself."""
    if frame is None or (loop := scan.loop) is None or frame == scan.chosen_frame:
        return scan
    limits.choose_frame(frame, loop.count)
    decoded = decoded or (scan if frame == scan.frame else None)
    pixels = loop.shown.get(frame, lambda: decoded or next(loop.frames([frame])))
    return loop.shown.get((frame, scan.spacings), lambda: _in_place_of(scan, pixels))


def scans_at(scan: Scan, frames: Sequence[int]) -> Iterator[Scan]:
    """Several of those, in rising order, from one pass through the file."""
    assert scan.loop is not None
    return (_in_place_of(scan, each) for each in (scan.loop.frames(frames) if frames else ()))


def _in_place_of(scan: Scan, frame: Scan) -> Scan:
    said = {_one_frame_only(scan), _one_frame_only(frame)}
    warnings = [each for each in (*scan.warnings, *frame.warnings) if each not in said]
    return replace(
        scan,
        pixels=frame.pixels,
        values=frame.values,
        valid=frame.valid,
        windows=frame.windows,
        frame=frame.frame,
        whole_loop=False,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _one_frame_only(scan: Scan) -> str:
    return (
        f"The file has {scan.frame_count} frames, and only frame {scan.frame + 1} was read. "
        "Choose the frame that shows the finding."
    )


def tags_in(source: Source) -> Tags:
    """Without decoding the image. Empty for a picture file, and for a header that is damaged."""
    with suppress(InputError), opened(source) as stream:
        if DICOM.recognises(stream):
            return read_tags(read_header(stream)[0], 0, 1)
    return Tags()


def with_spacing(scan: Scan, row_mm: float, column_mm: float) -> Scan:
    """The same scan with one scale for all of it, in place of the file's."""
    if not all(math.isfinite(size) and size > 0 for size in (row_mm, column_mm)):
        raise InputError(
            f"A pixel cannot measure {row_mm:g} by {column_mm:g} mm. Give two sizes above zero."
        )
    return replace(scan, spacings=(Spacing(float(row_mm), float(column_mm), "typed in"),))
