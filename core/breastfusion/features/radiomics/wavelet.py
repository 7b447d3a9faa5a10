"""One level of the undecimated Coiflet 1 transform, with the image taken as periodic."""

import numpy as np
import pywt
from numpy.typing import NDArray

from breastfusion.features.radiomics.sample import Sample

WAVELET = pywt.Wavelet("coif1")
# A band's first letter is its filter along the rows (x), the second down the columns (y).
BANDS = {"LH": "ad", "HL": "da", "HH": "dd", "LL": "aa"}


def wavelet_bands(sample: Sample) -> dict[str, NDArray[np.floating]]:
    """Each band within the sample's box."""
    (rows, kept_rows), (columns, kept_columns) = map(_reach, sample.box.slices, sample.image.shape)
    patch = sample.image.take(rows, axis=0).take(columns, axis=1).astype(sample.precision)
    (bands,) = pywt.swtn(patch, WAVELET, level=1, axes=(1, 0))
    return {name: bands[key][kept_rows, kept_columns] for name, key in BANDS.items()}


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
