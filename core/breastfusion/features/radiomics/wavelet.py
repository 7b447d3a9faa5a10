"""One level of the undecimated Coiflet 1 transform, with the image taken as periodic."""

import numpy as np
import pywt
from numpy.typing import NDArray

from breastfusion.features.radiomics.sample import Sample

WAVELET = pywt.Wavelet("coif1")
# A band's first letter is its filter along the rows (x), the second down the columns (y).
BANDS = {"LH": "ad", "HL": "da", "HH": "dd", "LL": "aa"}
# Rows at a time, so that the transform's many temporary arrays stay in the processor's cache.
STRIP = 128


def wavelet_bands(sample: Sample) -> dict[str, NDArray[np.floating]]:
    """The region's pixels in each band, row by row."""
    box, (height, width) = sample.box, sample.image.shape
    columns, kept_columns = _reach(box.slices[1], width)
    bands = {name: np.empty(np.count_nonzero(sample.inside), sample.precision) for name in BANDS}
    filled = 0
    for top in range(0, box.height, STRIP):
        inside = sample.inside[top : top + STRIP]
        rows, kept_rows = _reach(slice(box.y0 + top, box.y0 + top + len(inside)), height)
        patch = sample.image.take(rows, axis=0).take(columns, axis=1).astype(sample.precision)
        (strips,) = pywt.swtn(patch, WAVELET, level=1, axes=(1, 0))
        share = slice(filled, filled := filled + int(np.count_nonzero(inside)))
        for name, key in BANDS.items():
            bands[name][share] = strips[key][kept_rows, kept_columns][inside]
    return bands


def _reach(span: slice, size: int) -> tuple[NDArray[np.intp], slice]:
    """The lines that the filter reads for `span`, and where `span` lies among them.

    The image's outer lines stay at the ends, so sums that wrap round as in the whole image.
    """
    reach = WAVELET.dec_len
    # Lines go in pairs: the transform needs an even size, so an odd image repeats its first line.
    pairs = np.arange(0, size, 2)
    near = (pairs >= span.start - reach) & (pairs < span.stop + reach)
    pairs = pairs[near | (pairs < reach) | (pairs >= size - reach)]
    lines = np.stack([pairs, pairs + 1], axis=1).ravel()
    start = int(np.searchsorted(lines, span.start))
    return lines % size, slice(start, start + span.stop - span.start)
