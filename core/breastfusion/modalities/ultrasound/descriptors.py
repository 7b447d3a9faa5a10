"""The BI-RADS lexicon for a mass in ultrasound, and what its outline says of those terms."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Region
from breastfusion.modalities.profile import Lexicon

_PARALLEL, _NOT_PARALLEL = "parallel", "not parallel"


def orientation(region: Region) -> str:
    return _PARALLEL if _width_to_height(region.inside) > 1 else _NOT_PARALLEL


def geometry(model_input: ModelInput) -> NDArray[np.float32]:
    """Proportions, and the echoes inside and behind the lesion against those beside it."""
    picture, inside = model_input.picture, model_input.cover >= model_input.cover.max() / 2
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(inside.astype(np.uint8))))
    rows, columns = inside.any(axis=1)[:, None], inside.any(axis=0)
    below = np.arange(len(inside))[:, None] > np.flatnonzero(rows)[-1]
    core = cv2.erode(inside.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0

    def echo(zone: NDArray[np.bool_]) -> float:
        return float(picture[zone].mean() if zone.any() else picture.mean())

    values = (
        np.log(_width_to_height(inside)),
        inside.sum() / max(hull, inside.sum()),
        echo(core),
        echo(core) - echo(rows & ~inside),
        picture[core if core.any() else inside].std(),
        echo(below & columns) - echo(below & ~columns),
    )
    return np.array(values, np.float32)


def _width_to_height(inside: NDArray[np.bool_]) -> float:
    rows, columns = np.nonzero(inside)
    return float((columns.std() + 0.5) / (rows.std() + 0.5))


LEXICON = Lexicon(
    finding={
        "shape": ("oval", "round", "irregular"),
        "orientation": (_PARALLEL, _NOT_PARALLEL),
        "margin": ("circumscribed", "indistinct", "microlobulated", "angular", "spiculated"),
        "echo pattern": (
            *("anechoic", "hyperechoic", "isoechoic", "hypoechoic", "heterogeneous"),
            "complex cystic and solid",
        ),
        "posterior features": ("none", "enhancement", "combined", "shadowing"),
    },
    geometry=geometry,
    from_outline={"orientation": orientation},
)
