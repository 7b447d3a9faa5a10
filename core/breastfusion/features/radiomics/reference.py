"""PyRadiomics as a second engine, and as a check on the built-in one. Needs the extra."""

import copy
import importlib.util
import json
import logging
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError, MissingExtraError
from breastfusion.features.radiomics import engine
from breastfusion.features.radiomics.roi import Roi
from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS, RadiomicsSettings

RELATIVE_TOLERANCE = 1e-6
# A smaller value is compared as if it were this large, so to within 1e-7. Imc2 and MCC are square
# roots, which turn a rounding error of 1e-16 at zero into 1e-8.
NEAR_ZERO = 0.1


@dataclass(frozen=True)
class CrossCheck:
    compared: int
    agreeing: int
    worst_name: str
    # Relative; see `difference`.
    worst_difference: float
    builtin: dict[str, float]
    pyradiomics: dict[str, float]

    @classmethod
    def between(cls, builtin: dict[str, float], pyradiomics: dict[str, float]) -> "CrossCheck":
        """A feature that one engine lacks counts as a disagreement."""
        differences = {
            name: difference(builtin.get(name, math.nan), pyradiomics.get(name, math.nan))
            for name in builtin | pyradiomics
        }
        agreeing = sum(value <= RELATIVE_TOLERANCE for value in differences.values())
        worst, largest = max(differences.items(), key=lambda item: item[1], default=("", 0.0))
        return cls(len(differences), agreeing, worst, largest, builtin, pyradiomics)


def difference(value: float, reference: float) -> float:
    """Relative to the reference, or to NEAR_ZERO if that is larger. Infinite if either is NaN."""
    relative = abs(value - reference) / max(abs(reference), NEAR_ZERO)
    return math.inf if math.isnan(relative) else relative


def is_available() -> bool:
    return all(importlib.util.find_spec(name) for name in ("radiomics", "SimpleITK"))


def cross_check(
    image: NDArray[np.number],
    mask: NDArray[np.bool_],
    settings: RadiomicsSettings = DEFAULT_SETTINGS,
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
) -> CrossCheck:
    """Measure with both engines, and compare."""
    theirs = extract(image, mask, settings, spacing=spacing)
    return CrossCheck.between(engine.extract(image, mask, settings, spacing=spacing), theirs)


def extract(
    image: NDArray[np.number],
    mask: NDArray[np.bool_],
    settings: RadiomicsSettings = DEFAULT_SETTINGS,
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
) -> dict[str, float]:
    """As `engine.extract`, by PyRadiomics."""
    return extract_with_parameters(image, mask, settings.parameters(), spacing=spacing)


def extract_with_parameters(
    image: NDArray[np.number],
    mask: NDArray[np.bool_],
    parameters: dict[str, Any],
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
) -> dict[str, float]:
    """Measure with any PyRadiomics parameters. The region is `mask`, whatever label they name."""
    extractor = _extractor(parameters)
    import SimpleITK as sitk

    row, column = Roi.checked(image, mask, spacing).spacing
    labels, origin = np.asarray(mask, bool).astype(np.uint8), (0.0, 0.0)
    if labels.all():
        # PyRadiomics takes a mask of one value for empty. This one gets a row of background above
        # the image, which PyRadiomics cuts off when it fits the mask to the image.
        labels, origin = np.pad(labels, ((1, 0), (0, 0))), (0.0, -row)
        extractor.settings["correctMask"] = True
    picture, outline = sitk.GetImageFromArray(image), sitk.GetImageFromArray(labels)
    picture.SetSpacing((column, row))
    outline.SetSpacing((column, row))
    outline.SetOrigin(origin)
    try:
        with np.errstate(all="ignore"):
            result = extractor.execute(picture, outline, label=1, label_channel=0)
    except (ValueError, RuntimeError, AssertionError, LookupError, OverflowError) as error:
        raise InputError(
            f"PyRadiomics could not measure this region ({_brief(error)}). "
            "Change the parameters, or use the built-in engine."
        ) from error
    return {
        name: float(value) for name, value in result.items() if not name.startswith("diagnostics_")
    }


def read_parameters(source: Path | bytes) -> dict[str, Any]:
    """A PyRadiomics parameter file, YAML or JSON, as a checked and JSON-able dictionary."""
    load()
    from ruamel.yaml import YAML, YAMLError

    try:
        content = source if isinstance(source, bytes) else source.read_bytes()
        parameters = json.loads(json.dumps(YAML(typ="safe").load(content), allow_nan=False))
    except OSError as error:
        raise InputError(
            f"The parameter file cannot be opened ({error.strerror}). Check its name and folder."
        ) from error
    except (YAMLError, TypeError, ValueError) as error:
        raise InputError(
            f"The parameter file is not plain YAML or JSON ({_brief(error)}). Correct it there."
        ) from error
    if not isinstance(parameters, dict):
        raise InputError(
            "The parameter file has no sections. It needs setting, imageType or featureClass."
        )
    _extractor(parameters)
    for section in (parameters.get("setting"), *(parameters.get("imageType") or {}).values()):
        if section and "binWidth" in section:
            # With a whole number, NumPy 2 works out the bin edges in 8 bits, and they overflow.
            section["binWidth"] = float(section["binWidth"])
    return parameters


def load() -> type:
    """Import PyRadiomics, quieten it, and return its extractor class."""
    if not is_available():
        raise MissingExtraError(
            "PyRadiomics is not installed. It needs Python 3.11 and a C compiler: run "
            "`uv sync --extra pyradiomics` in the project's folder, or use the built-in engine."
        )
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    # It warns of the same things on every call, and its failures arrive as exceptions anyway.
    for name in ("radiomics", "pykwalify"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Applying `local_binary_pattern` to floating-point")
    return RadiomicsFeatureExtractor


def _extractor(parameters: dict[str, Any]) -> Any:
    extractor_class = load()
    from pykwalify.errors import PyKwalifyException

    try:
        return extractor_class(copy.deepcopy(parameters))
    except (PyKwalifyException, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"PyRadiomics does not accept these parameters ({_brief(error)}). Correct them."
        ) from error


def _brief(error: Exception) -> str:
    return " ".join(str(getattr(error, "msg", error)).split()).rstrip(".")[:300]
