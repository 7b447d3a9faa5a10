"""What to measure, and the PyRadiomics parameters that say the same."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from breastfusion.errors import InputError

IMAGE_TYPES = (
    "Original",
    "Wavelet",
    "LoG",
    "Square",
    "SquareRoot",
    "Logarithm",
    "Exponential",
    "Gradient",
    "LBP2D",
)
FEATURE_CLASSES = ("shape2D", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
DEFAULT_BIN_COUNT = 32


@dataclass(frozen=True, kw_only=True)
class RadiomicsSettings:
    # One or the other. With neither, the count is DEFAULT_BIN_COUNT.
    bin_width: float | None = None
    bin_count: int | None = None
    image_types: tuple[str, ...] = IMAGE_TYPES
    # In the units of the spacing: millimetres, or pixels where there is no scale.
    log_sigmas: tuple[float, ...] = (1.0, 2.0, 3.0)
    feature_classes: tuple[str, ...] = FEATURE_CLASSES

    def __post_init__(self) -> None:
        self._check_bins()
        _check_choice("image type", self.image_types, IMAGE_TYPES)
        _check_choice("feature class", self.feature_classes, FEATURE_CLASSES)
        if not all(0 < sigma < math.inf for sigma in self.log_sigmas):
            raise InputError(f"The LoG sigmas are {self.log_sigmas}; each must be above zero.")
        if "LoG" in self.image_types and not self.log_sigmas:
            raise InputError("The image type LoG needs a sigma. Give one, or leave LoG out.")

        # Settings that come back from JSON, with lists and whole numbers, equal the originals.
        if self.bin_width is None:
            object.__setattr__(self, "bin_count", int(self.bin_count or DEFAULT_BIN_COUNT))
        else:
            object.__setattr__(self, "bin_width", float(self.bin_width))
        object.__setattr__(self, "log_sigmas", tuple(map(float, self.log_sigmas)))
        object.__setattr__(self, "image_types", tuple(self.image_types))
        object.__setattr__(self, "feature_classes", tuple(self.feature_classes))

    def parameters(self) -> dict[str, Any]:
        """For `RadiomicsFeatureExtractor`, with a true 2D image and a mask whose label is 1."""
        bins = {"binWidth": self.bin_width} if self.bin_width else {"binCount": self.bin_count}
        return {
            "setting": {**bins, "label": 1, "additionalInfo": False},
            "imageType": {
                name: {"sigma": list(self.log_sigmas)} if name == "LoG" else {}
                for name in self.image_types
            },
            "featureClass": {name: [] for name in self.feature_classes},
        }

    def _check_bins(self) -> None:
        width, count = self.bin_width, self.bin_count
        if width is not None and count is not None:
            raise InputError("Both a bin width and a bin count are set. Give only one of them.")
        if width is not None and not 0 < width < math.inf:
            raise InputError(f"The bin width is {width}; it must be above zero.")
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise InputError(f"The bin count is {count}; it must be a whole number, 1 or more.")


def _check_choice(kind: str, chosen: tuple[str, ...], known: tuple[str, ...]) -> None:
    way_out = f"Choose from {', '.join(known)}."
    if not chosen:
        raise InputError(f"No {kind} is chosen. {way_out}")
    for name in chosen:
        if name not in known:
            raise InputError(f"There is no {kind} named {name!r}. {way_out}")


DEFAULT_SETTINGS = RadiomicsSettings()
