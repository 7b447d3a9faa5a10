"""From a case to its pixels and supplied outlines."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from breastfusion.datasets.case import Case
from breastfusion.datasets.pixel_size import other_scale
from breastfusion.errors import InputError
from breastfusion.imaging.masks import read_marked_scan, read_masks
from breastfusion.imaging.reading import open_image, read_scan
from breastfusion.imaging.region import Mask, painted
from breastfusion.imaging.scan import Scan, Spacing


def load_image(case: Case, *, frame: int | None = None) -> Scan:
    """To analyse it. As `load_scan`, but by `open_image`."""
    return load_scan(case, frame=frame, read=open_image)


def load_scan(
    case: Case, *, frame: int | None = None, read: Callable[..., Scan] = read_scan
) -> Scan:
    if case.problem:
        raise InputError(case.problem)
    scan = read_marked_scan(case.image, case.masks, frame, read)
    if case.true_shape and case.true_shape != scan.full_shape:
        size = case.true_shape[::-1]
        scan = replace(
            scan,
            pixels=np.asarray(cv2.resize(scan.pixels, size), np.float32),
            values=np.asarray(cv2.resize(scan.values, size), np.float32),
            valid=None,
            loop=None,
            whole_loop=False,
        )
    if case.spacing:
        filed = scan.spacing_at()
        differs = filter(None, [other_scale(case.spacing, filed.row_mm if filed else None)])
        return replace(scan, spacings=(case.spacing,), warnings=(*scan.warnings, *differs))
    if case.spacing_mm and not scan.spacings:
        spacing = Spacing(case.spacing_mm, case.spacing_mm, "the data set's documentation")
        scan = replace(scan, spacings=(spacing,))
    return scan


def load_mask(case: Case, scan: Scan) -> Mask | None:
    if not case.masks:
        return None
    mask = read_masks(case.masks, scan)
    if not case.contours:
        return mask
    filled = tuple(replace(r, inside=ndimage.binary_fill_holes(r.inside)) for r in mask.regions)
    return replace(mask, pixels=painted(filled, mask.pixels.shape), regions=filled)
