"""H&E sections."""

import numpy as np

from breastfusion.imaging.scan import Correction, Modality, Scan
from breastfusion.modalities.histology.checks import refusals, tissue_check
from breastfusion.modalities.histology.eyepiece import filled
from breastfusion.modalities.histology.nuclei import find_nuclei
from breastfusion.modalities.histology.slides import RULES
from breastfusion.modalities.histology.tissue import find_tissue
from breastfusion.modalities.profile import Anatomy, Profile
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.kinds import FindingKind


def clean(scan: Scan) -> Cleaned:
    if Correction.EYEPIECE in scan.corrections:
        return Cleaned(filled(scan), scan.valid, scan=scan)
    rgb = scan.pixels if scan.pixels.ndim == 3 else np.dstack([scan.pixels] * 3)
    if scan.valid is not None:
        # What was not scanned is glass, not black tissue.
        rgb = np.where(scan.valid[..., None], rgb, np.float32(1))
    return Cleaned(rgb, None, scan=scan)


def anatomy(scan: Scan) -> Anatomy:
    # Imported here, since reading a stored result needs no network.
    from breastfusion.modalities.histology.nuclei_network import NucleiNetwork

    image = clean(scan)
    nuclei = image.where_valid(find_nuclei(image.picture, NucleiNetwork.shipped()))
    tissue = image.where_valid(find_tissue(image.picture))
    return Anatomy({"Tissue": tissue, "Nuclei": nuclei > 0}, nuclei=nuclei)


PROFILE = Profile(
    modality=Modality.HISTOLOGY,
    finding_kind=FindingKind.TILE,
    name="an H&E image",
    title="Histology",
    sites="laboratories",
    nothing_found="No stained tissue was found, so nothing was assessed.",
    no_tissue="It lies on bare glass or outside the section. Mark stained tissue.",
    synonyms=("h&e", "he", "histopathology", "pathology"),
    dicom_modalities=("SM", "GM"),
    procedure="LightMicroscopy",
    pixel_mm=(0.00005, 0.005),
    tiled=True,
    clean=clean,
    refusals=refusals,
    tissue_check=tissue_check,
    anatomy=anatomy,
    slides=RULES,
)
