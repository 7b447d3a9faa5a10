"""A result's pictures, at the source's size."""

import numpy as np

from breastfusion.imaging.region import painted
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.heat_map import rendered
from breastfusion.records.result import Result


def pictures_of(result: Result) -> dict[str, bytes]:
    """PNGs: `image` as displayed and, unless refused, the `mask` and `gradcam` of all findings."""
    if result.scan is None:
        return {}
    pictures = {"image": result.scan.display}
    if result.segmentation is not None:
        heat = rendered((finding.heat_map for finding in result.findings), result.scan.shape)
        mask = painted((finding.region for finding in result.findings), result.scan.shape)
        pictures |= {"mask": mask * np.uint8(255), "gradcam": np.rint(255 * heat).astype(np.uint8)}
    warning = "Forced result: the image would have been refused." if result.forced else ""
    return {
        kind: png_bytes(picture, warning="" if kind == "image" else warning)
        for kind, picture in pictures.items()
    }
