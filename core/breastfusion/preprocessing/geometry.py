"""Steps that move pixels, the same way wherever it is done: cropping, resampling, registration."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.preprocessing.step import Step

Grey = NDArray[np.float32]
Padding = Literal["constant", "edge"]
# Of the picture's side. Lesions are not alike enough for a larger move to mean anything.
_FURTHEST = 0.15
_EVEN = 1.5 / 255
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


def square_around(box: Box, factor: float) -> Box:
    side = round(factor * max(box.width, box.height))
    left, top = box.x0 - (side - box.width) // 2, box.y0 - (side - box.height) // 2
    return Box(left, top, left + side, top + side)


def centred_square(box: Box, factor: float) -> Box:
    """With equal margins left and right, so that a mirrored lesion gets the mirrored crop."""
    margin = round((factor * max(box.width, box.height) - box.width) / 2)
    side = box.width + 2 * margin
    top = box.y0 - (side - box.height) // 2
    return Box(box.x0 - margin, top, box.x1 + margin, top + side)


def within_borders(picture: NDArray[np.float32]) -> Box:
    """Without even rows and columns at the edges, so that padding changes nothing after this."""
    grey, box = picture[..., 1] if picture.ndim == 3 else picture, Box.whole(picture.shape)
    while True:
        part = grey[box.slices]
        varied = np.outer(np.ptp(part, axis=1) > _EVEN, np.ptp(part, axis=0) > _EVEN)
        if not varied.any() or (inner := Box.around(varied).moved(box.x0, box.y0)) == box:
            return box
        box = inner


def leans_right(picture: NDArray[Any]) -> bool:
    """Whether its right is the brighter side. A step that mirrors such a picture first, and its
    outcome back, treats a picture and its mirror image alike."""
    columns = picture.sum(axis=0, dtype=float).reshape(picture.shape[1], -1).sum(axis=1)
    return bool((columns - columns[::-1]) @ np.arange(len(columns)) > 0)


def mirrored(picture: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(picture[:, ::-1])


def cut(picture: NDArray[Any], frame: Box, mode: Padding = "constant") -> NDArray[Any]:
    """What lies in `frame`. Beyond the image's edge are zeros, or the edge's own pixels."""
    seen = frame.clipped(picture.shape)
    missing = (seen.y0 - frame.y0, frame.y1 - seen.y1), (seen.x0 - frame.x0, frame.x1 - seen.x1)
    return np.pad(picture[seen.slices], (*missing, (0, 0))[: picture.ndim], mode)


def crop(picture: NDArray[np.float32], frame: Box) -> Step:
    parameters = {"columns": f"{frame.x0} to {frame.x1}", "rows": f"{frame.y0} to {frame.y1}"}
    return Step("Crop", cut(picture, frame), parameters)


def resized(picture: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Averages when shrinking, so that fine texture does not alias."""
    shrinking = shape[0] * shape[1] < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    source = np.ascontiguousarray(picture, np.float32)
    return np.asarray(cv2.resize(source, (shape[1], shape[0]), interpolation=method), np.float32)


def resize(picture: NDArray[np.float32], side: int) -> Step:
    before = f"{picture.shape[1]} × {picture.shape[0]} px"
    parameters = {"from": before, "to": f"{side} × {side} px"}
    return Step("Resize", resized(picture, (side, side)), parameters)


def register(grey: Grey, template: Grey) -> tuple[Step, Grey]:
    """The step, and the matrix from its pixels to `grey`'s. The template may be smaller."""
    still = np.eye(2, 3, dtype=np.float32)
    try:
        _, found = cv2.findTransformECC(
            template, resized(grey, template.shape), still.copy(), cv2.MOTION_AFFINE, _STOP
        )
    # Raised where the two have nothing in common.
    except cv2.error:
        found = still
    side = len(grey)
    change = (np.asarray(found, np.float32) - still) * [1, 1, side / len(template)]
    corners = np.array([[0, 0, 1], [side, 0, 1], [0, side, 1], [side, side, 1]])
    furthest = float(np.linalg.norm(corners @ change.T, axis=1).max()) / side
    # Scaled back rather than dropped, so that a slight change of input is a slight one of output.
    warp = (still + change * min(1, _FURTHEST / max(furthest, 1e-9))).astype(np.float32)
    parameters = {"method": "affine", "corners moved": f"{min(furthest, _FURTHEST):.0%}"}
    return Step("Register to the template", warped(grey, warp), parameters), warp


def warped(picture: Grey, warp: Grey) -> Grey:
    moved = cv2.warpAffine(
        picture,
        warp,
        picture.shape[1::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(moved, np.float32)
