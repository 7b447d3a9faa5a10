"""What surrounds the findings. No score depends on it, so it is computed only to be shown."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.scan import Modality, Scan
from breastfusion.preprocessing.annotations import find_annotations
from breastfusion.preprocessing.cleaning import clean
from breastfusion.preprocessing.scan_area import find_scan_area
from breastfusion.segmentation.breast import find_breast
from breastfusion.segmentation.density import find_dense_tissue
from breastfusion.segmentation.nuclei import find_nuclei
from breastfusion.segmentation.tissue import find_tissue


@dataclass(frozen=True, eq=False)
class Anatomy:
    # Masks of the source's size, named for the reader.
    layers: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    percent_density: float | None = None
    # A number for each nucleus, and 0 elsewhere.
    nuclei: NDArray[np.int32] | None = None


def anatomy_of(scan: Scan, modality: Modality) -> Anatomy:
    picture = clean(scan, modality).picture
    if modality is Modality.HISTOLOGY:
        nuclei = find_nuclei(picture)
        return Anatomy({"Tissue": find_tissue(picture), "Nuclei": nuclei > 0}, nuclei=nuclei)
    if modality is Modality.ULTRASOUND:
        area = np.zeros(scan.shape, bool)
        area[find_scan_area(picture).slices] = True
        return Anatomy({"Scan area": area, "Calipers and text": find_annotations(scan.pixels)})
    breast = find_breast(picture)
    density = find_dense_tissue(picture, breast)
    layers = {
        "Non-dense tissue": breast.mask & ~density.dense,
        "Dense tissue": density.dense,
        "Pectoral muscle": breast.pectoral,
    }
    # A crop has no skin line, and its density would not be the breast's.
    return Anatomy(layers, None if breast.mask.all() else density.percent)
