"""One patient as she might come to a meeting, put together from several patients' real images."""

import io
import zipfile

import numpy as np
from pydicom import uid

from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.public import breakhis, breast_usg, cbis_ddsm
from tests.handmade import dicom_source


def meeting_files(real_data, *, priors=False):
    """By name: four mammograms and two ultrasound views as DICOM, and three H&E fields."""
    files, study = {}, uid.generate_uid()
    for case in cbis_ddsm.read(real_data / "cbis-ddsm"):
        if case.patient == "P_00820" and case.boxes != "all":
            view = {
                "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
                "Modality": "MG",
                "ImageLaterality": case.side,
                "ViewPosition": case.name.rpartition("_")[2],
            }
            pixels = load_scan(case).display
            files[f"IM{len(files)}"] = dicom_source(pixels, StudyInstanceUID=study, **view)
            if priors:
                # Finer pixels, so that everything was a third smaller.
                then = {"StudyDate": "20220228", "PixelSpacing": [0.13, 0.13]}
                files[f"IM{len(files)}"] = dicom_source(pixels[:-2], **view, **then)
    case = list(breast_usg.read(real_data / "breast-lesions-usg"))[6]
    grey = np.rint(255 * load_scan(case).grey).astype(np.uint8)
    for pixels in (grey, grey[:-20, ::-1].copy()):
        files[f"IM{len(files)}"] = dicom_source(pixels, PixelSpacing=[0.08, 0.08])
    cancers = [case for case in breakhis.read(real_data / "breakhis") if case.label == "malignant"]
    fields = [case for case in cancers if case.patient == cancers[0].patient][:3]
    return files | {f"core left {n}.jpg": case.image.read_bytes() for n, case in enumerate(fields)}


def as_zip(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
