"""Cine loops made from still images: the probe drifts, the gain wavers, and tissue fades from one
image into the next. They are no stand-in for a real sweep."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box

Picture = NDArray[np.uint8]


def swept(
    background: Picture,
    lesions: Sequence[tuple[Picture, int, int]] = (),
    *,
    count: int,
    seed: int = 0,
) -> Picture:
    """Frames of 8 bits. Each lesion is an image, with the first frame that shows it and the one
    after the last. It fades in and out within those.

    A frame is a window that moves by whole pixels over the first lesion's image, since resampling
    or noise would change its score. The other images are fitted to that one.
    """
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, 3)
    rows, columns = (lesions[0][0] if lesions else background).shape
    reach_x, reach_y = round(0.02 * columns), round(0.005 * rows)
    # Even, as video needs it.
    window = Box(0, 0, (columns // 2 - reach_x) * 2, (rows // 2 - reach_y) * 2)
    tissue, *images = (
        cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
        for each in (background, *(image for image, _, _ in lesions))
    )
    frames = []
    for frame in range(count):
        across, down, gain = np.sin(2 * np.pi * frame / count * np.r_[1, 2, 3] + phases)
        seen = window.moved(round(reach_x * (1 + across)), round(reach_y * (1 + down))).slices
        picture = tissue[seen]
        for image, (_, first, end) in zip(images, lesions, strict=True):
            ends = frame - first + 1 if first else count, end - frame if end < count else count
            if share := float(np.clip(min(ends) / (0.2 * (end - first)), 0, 1)):
                picture = picture + share * (image[seen] - picture)
        frames.append(cv2.convertScaleAbs(picture, alpha=1 + 0.04 * gain))
    return np.stack(frames)


def without_mass(image: Picture, mask: NDArray[np.bool_]) -> Picture:
    """A phantom's layers, with the tissue beside its mass mirrored over it."""
    beside = image[:, : np.flatnonzero(mask.any(axis=0))[0] - 25]
    return np.pad(beside, ((0, 0), (0, image.shape[1] - beside.shape[1])), "reflect")


def write_video(path: Path, frames: Sequence[Picture]) -> Path:
    """Motion JPEG, in an AVI file."""
    size = frames[0].shape[1], frames[0].shape[0]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, size)
    for frame in frames:
        writer.write(np.dstack([frame] * 3) if frame.ndim == 2 else frame[..., ::-1].copy())
    writer.release()
    return path
