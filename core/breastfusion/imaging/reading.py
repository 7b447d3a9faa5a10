"""From a file of any supported kind to a Scan."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import read_header
from breastfusion.imaging.dicom.tags import read_tags
from breastfusion.imaging.formats import DICOM, detect_format
from breastfusion.imaging.raster import EXTREME_VALUES, scan_from_raster
from breastfusion.imaging.scan import Scan, Spacing, Tags
from breastfusion.imaging.source import Source, opened


def read_scan(source: Source, *, frame: int | None = None) -> Scan:
    """Read a path or a file's bytes, by content. `frame` counts from 0; by default, the middle."""
    with opened(source) as stream, np.errstate(all="ignore"):
        image = detect_format(stream).read(stream, frame)
        scan = image if isinstance(image, Scan) else scan_from_raster(image)
    # Whatever overflowed on the way shows here.
    if not np.isfinite([scan.pixels.max(), scan.values.min(), scan.values.max()]).all():
        raise InputError(EXTREME_VALUES)
    if frame is None and scan.frame_count > 1:
        notice = (
            f"The file has {scan.frame_count} frames, and only frame {scan.frame + 1} was read. "
            "Choose the frame that shows the finding."
        )
        return replace(scan, warnings=(*scan.warnings, notice))
    return scan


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
