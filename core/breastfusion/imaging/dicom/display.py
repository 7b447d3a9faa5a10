"""Stored values as they are displayed.

Grey follows PS3.4 N.2: modality transform, then VOI, then at most one inversion. Palette and YBR
pixels become RGB.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import for_frame, items, number, numbers, text
from breastfusion.imaging.raster import Raster, default_range, stretch, valid_pixels
from breastfusion.imaging.scan import Scan, Window

BLANK_WINDOW = "The file's window shows nothing of the image, so its whole range is displayed."
# A scale beyond this factor, either way, comes from damage and would overflow.
_EXTREME = 1e20


def grey_scan(dataset: Dataset, stored: NDArray[Any], space: str, frame: int) -> Scan:
    valid = _outside_padding(dataset, stored)
    inverted = space == "MONOCHROME1" or text(dataset, "PresentationLUTShape") == "INVERSE"
    if stored.dtype.kind == "f":
        stored = np.nan_to_num(stored, nan=0, posinf=0, neginf=0)

    # Where they can be, the steps run on the 65,536 possible levels rather than on every pixel.
    index = stored.view(f"u{stored.itemsize}") if stored.itemsize <= 2 else None
    levels = stored
    if index is not None:
        levels = np.arange(256**stored.itemsize, dtype=index.dtype).view(stored.dtype)

    def for_pixels(of_levels: NDArray[np.float32]) -> NDArray[np.float32]:
        return of_levels if index is None else of_levels[index]

    level_values = _modality_transform(dataset, levels, frame)
    values = for_pixels(level_values)
    inside = True if valid is None else valid
    low, high = values.min(initial=np.inf, where=inside), values.max(initial=-np.inf, where=inside)

    windows = _windows(dataset, frame, signed=bool(level_values.min() < 0))
    blank = (
        bool(windows) and high > low and not np.ptp(apply_window(np.array([low, high]), windows[0]))
    )
    if windows and not blank:
        shown = apply_window(level_values, windows[0])
    elif np.array_equal(level_values, levels):
        shown = stretch(level_values, *default_range(stored, valid))
    else:
        shown = stretch(level_values, low, high if high > low else low + 1)
    pixels = for_pixels(1 - shown if inverted else shown)
    if valid is not None:
        pixels *= valid
    warnings = (BLANK_WINDOW,) if blank else ()
    return Scan(pixels, values, valid, windows=windows, inverted=inverted, warnings=warnings)


def _outside_padding(dataset: Dataset, stored: NDArray[Any]) -> NDArray[np.bool_] | None:
    if stored.dtype.kind == "f":
        prefix, valid = "Float" if stored.itemsize == 4 else "DoubleFloat", valid_pixels(stored)
    else:
        prefix, valid = "", None
    ends = numbers(dataset, prefix + "PixelPaddingValue")[:1]
    if not ends:
        return valid
    ends += numbers(dataset, prefix + "PixelPaddingRangeLimit")[:1]
    if not prefix:
        ends = [_sixteen_bits(end, signed=stored.dtype.kind == "i") for end in ends]
    outside = (stored < min(ends)) | (stored > max(ends))
    if valid is not None:
        outside &= valid
    return valid if outside.all() or not outside.any() else outside


def _sixteen_bits(value: float, *, signed: bool) -> int:
    """Attributes that are "US or SS" are often written as the wrong one."""
    word = int(value) % 2**16
    return word - 2**16 if signed and word >= 2**15 else word


def _modality_transform(dataset: Dataset, levels: NDArray[Any], frame: int) -> NDArray[np.float32]:
    for item in items(dataset, "ModalityLUTSequence"):
        if found := _table(dataset, item, signed=levels.dtype.kind == "i"):
            first, entries, _ = found
            entry = np.clip(levels.astype(np.int64) - first, 0, len(entries) - 1)
            return entries.astype(np.float32)[entry]
    rescale = for_frame(dataset, "PixelValueTransformationSequence", frame)
    slope, intercept = number(rescale, "RescaleSlope") or 1, number(rescale, "RescaleIntercept")
    if not 1 / _EXTREME < abs(slope) < _EXTREME or abs(intercept) > _EXTREME:
        raise ValueError("rescale out of range")
    return levels.astype(np.float32) * np.float32(slope) + np.float32(intercept)


def _windows(dataset: Dataset, frame: int, *, signed: bool) -> tuple[Window, ...]:
    """Tables come first: beside one, a window is usually the vendor's approximation of it."""
    voi = for_frame(dataset, "FrameVOILUTSequence", frame)
    windows = []
    for position, item in enumerate(items(voi, "VOILUTSequence"), start=1):
        if found := _table(dataset, item, signed=signed):
            first, entries, bits = found
            name = text(item, "LUTExplanation").capitalize()
            windows.append(
                Window(
                    f"{name} (table)" if name else f"Table {position}",
                    centre=first + len(entries) / 2,
                    width=len(entries),
                    function="TABLE",
                    table=tuple((entries / _table_white(entries, bits)).tolist()),
                )
            )
    function = text(voi, "VOILUTFunction")
    if function not in ("LINEAR_EXACT", "SIGMOID"):
        function = "LINEAR"
    names = [str(name).strip().capitalize() for name in items(voi, "WindowCenterWidthExplanation")]
    presets = zip(numbers(voi, "WindowCenter"), numbers(voi, "WindowWidth"), strict=False)
    for position, (centre, width) in enumerate(presets):
        if 1 / _EXTREME < width < _EXTREME and abs(centre) < _EXTREME:
            name = names[position] if position < len(names) else ""
            windows.append(Window(name or f"Window {position + 1}", centre, width, function))
    return tuple(windows)


def _table(
    dataset: Dataset, item: Dataset, *, signed: bool
) -> tuple[int, NDArray[Any], int] | None:
    """The first value mapped, the entries, and the bits that an entry is said to have."""
    descriptor, data = numbers(item, "LUTDescriptor"), items(item, "LUTData")
    if len(descriptor) != 3 or not data:
        return None
    count = _sixteen_bits(descriptor[0], signed=False) or 2**16
    if isinstance(data[0], bytes):
        entries = _words(dataset, data[0])
    else:
        entries = np.array(data).astype("<u2")
    if descriptor[2] <= 8 and len(entries) < count:  # two entries to a word
        entries = entries.view(np.uint8)
    first = _sixteen_bits(descriptor[1], signed=signed)
    return first, entries[:count], int(descriptor[2])


def _table_white(entries: NDArray[Any], bits: int) -> int:
    """Some vendors declare 16 bits for 12-bit entries, or the reverse."""
    needed = max(int(entries.max()).bit_length(), 1)
    return 2 ** (bits if needed <= bits <= needed + 1 else needed) - 1


def colour_raster(dataset: Dataset, stored: NDArray[Any], space: str) -> Raster:
    if stored.ndim == 2:
        return Raster(_through_palette(dataset, stored))
    if space.startswith("YBR") and stored.dtype != np.uint8:
        raise InputError(
            "This DICOM image is in YBR colour, which is read only with 8 unsigned bits a sample. "
            "Export it as RGB."
        )
    if space.startswith("YBR_PARTIAL"):
        luma = (stored[..., :1] - 16.0) * 255 / 219
        chroma = (stored[..., 1:] - 128.0) * 255 / 224 + 128
        stored = np.rint(np.dstack([luma, chroma])).clip(0, 255).astype(np.uint8)
    if space.startswith("YBR"):
        stored = convert_color_space(stored, "YBR_FULL", "RGB")
    return Raster(stored, white=2**32 - 1 if stored.dtype == np.uint32 else None)


def _through_palette(dataset: Dataset, stored: NDArray[Any]) -> NDArray[Any]:
    # Wide, since the first mapped value is subtracted in the array's own type.
    index = stored.astype(np.int32)
    if "RedPaletteColorLookupTableData" not in dataset:  # a segmented table
        return apply_color_lut(index, dataset)[..., :3]
    # pydicom would take any file for little endian, and wrap an index of 8-bit entries at 256.
    count, first, _ = dataset.RedPaletteColorLookupTableDescriptor
    count = count or 2**16
    palette = []
    for colour in ("Red", "Green", "Blue"):
        words = _words(dataset, dataset[f"{colour}PaletteColorLookupTableData"].value)
        palette.append(words.view(np.uint8) if len(words) < count else words)
    return np.stack(palette, axis=-1)[np.clip(index - first, 0, count - 1)]


def _words(dataset: Dataset, data: bytes) -> NDArray[Any]:
    """A table's 16-bit words, in little endian whatever the file's order."""
    word = "<u2" if dataset.original_encoding[1] else ">u2"
    return np.frombuffer(data, word, len(data) // 2).astype("<u2")


def apply_window(values: NDArray[np.float32], window: Window) -> NDArray[np.float32]:
    """The VOI functions of DICOM PS3.3 C.11.2."""
    centre, width = window.centre, window.width
    if window.table:
        entry = np.clip(np.rint(values - (centre - width / 2)), 0, len(window.table) - 1)
        return np.asarray(window.table, np.float32)[entry.astype(np.uint16)]
    if window.function == "SIGMOID":
        # The logistic function, in a form that cannot overflow.
        return (1 + np.tanh((values - np.float32(centre)) * np.float32(2 / width))) / 2
    if window.function == "LINEAR_EXACT":
        return stretch(values, centre - width / 2, centre + width / 2)
    if width <= 1:
        return (values > centre - 0.5).astype(np.float32)
    return stretch(values, centre - width / 2, centre + width / 2 - 1)
