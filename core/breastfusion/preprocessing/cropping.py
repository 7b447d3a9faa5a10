"""Cutting a finding out of its image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.preprocessing.step import Step


def square_around(box: Box, factor: float) -> Box:
    side = round(factor * max(box.width, box.height))
    left, top = box.x0 - (side - box.width) // 2, box.y0 - (side - box.height) // 2
    return Box(left, top, left + side, top + side)


def cut(picture: NDArray[Any], frame: Box) -> NDArray[Any]:
    """What lies in `frame`, with zeros beyond the image's edge."""
    seen = frame.clipped(picture.shape)
    part = np.zeros((frame.height, frame.width, *picture.shape[2:]), picture.dtype)
    part[seen.relative_to(frame).slices] = picture[seen.slices]
    return part


def crop(picture: NDArray[np.float32], frame: Box) -> Step:
    parameters = {"columns": f"{frame.x0} to {frame.x1}", "rows": f"{frame.y0} to {frame.y1}"}
    return Step("Crop", cut(picture, frame), parameters)
