"""An image and a region of interest in it, checked once for either engine."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError, RegionTooSmallError
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.geometry import Padding, cut

# With two, no value lies between the 10th and 90th percentiles.
FEWEST_PIXELS = 3


@dataclass(frozen=True, eq=False)
class Roi:
    # float32 wherever that loses nothing.
    image: NDArray[np.floating]
    # What PyRadiomics would calculate in: float32 if the image came so, otherwise float64.
    precision: type[np.floating]
    # The image's largest magnitude.
    peak: float
    box: Box
    # The mask, within the box.
    inside: NDArray[np.bool_]
    spacing: tuple[float, float]

    @classmethod
    def checked(
        cls, image: NDArray[np.number], mask: NDArray[np.bool_], spacing: tuple[float, float]
    ) -> Self:
        mask = np.asarray(mask, bool)
        if image.ndim != 2:
            raise InputError(
                f"The image has the shape {image.shape}, and radiomics need one grey plane. "
                "Convert it to grey, or pick one frame."
            )
        if mask.shape != image.shape:
            raise InputError(
                f"The mask has the shape {mask.shape} and the image {image.shape}. "
                "Give a mask of the image's size."
            )
        if not all(0 < step < math.inf for step in spacing):
            raise InputError(f"The pixel spacing is {spacing}; both values must be above zero.")
        peak = max(float(image.max(initial=0)), -float(image.min(initial=0)))
        if not math.isfinite(peak):
            raise InputError(
                "The image has pixels that are not finite numbers. Replace them before measuring."
            )
        box = Box.around(mask) if mask.any() else Box(0, 0, 0, 0)
        inside = mask[box.slices].copy()
        _check_size(inside)
        storage = np.float32 if np.can_cast(image.dtype, np.float32) else np.float64
        precision = np.float32 if image.dtype == np.float32 else np.float64
        # Writable too, or numba would compile the kernels again for a read-only array.
        stored = np.require(image, storage, ["C", "W"])
        return cls(stored, precision, peak, box, inside, (float(spacing[0]), float(spacing[1])))

    def values(self) -> NDArray[np.floating]:
        """The region's pixels, row by row."""
        return self.image[self.box.slices][self.inside].astype(self.precision, copy=False)

    def surroundings(self, mode: Padding) -> NDArray[np.float64]:
        """The box and one pixel more on each side."""
        return np.ascontiguousarray(cut(self.image, self.box.grown(1, 1), mode), np.float64)


def _check_size(inside: NDArray[np.bool_]) -> None:
    count = np.count_nonzero(inside)
    height, width = inside.shape
    if count < FEWEST_PIXELS or min(height, width) < 2 or not _has_neighbours(inside):
        raise RegionTooSmallError(
            f"The region has {count} pixel{'' if count == 1 else 's'} in a box of "
            f"{width} × {height}. Radiomics need at least {FEWEST_PIXELS}, over two rows and two "
            "columns, and some that touch. Outline a larger region."
        )


def _has_neighbours(inside: NDArray[np.bool_]) -> bool:
    return bool(
        (inside[:, 1:] & inside[:, :-1]).any()
        or (inside[1:] & inside[:-1]).any()
        or (inside[1:, 1:] & inside[:-1, :-1]).any()
        or (inside[1:, :-1] & inside[:-1, 1:]).any()
    )
