"""Results and DICOM sources made by hand, for testing what is done with them without a network."""

import io
from dataclasses import replace

import numpy as np
from pydicom import Dataset, config, uid
from pydicom.dataset import FileMetaDataset

from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import load_model
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.result import Finding, ModelIdentity, Result, Status

PATIENT = {
    "PatientName": "Müller^Zoë",
    "PatientID": "PID-48151",
    "PatientBirthDate": "19630417",
    "AccessionNumber": "ACC-62342",
    "StudyDate": "20240229",
}
SECRETS = ("Müller", "Zoë", "48151", "19630417", "1963-04-17", "62342", "20240229", "2024-02-29")
# Sides that are no multiple of 8, so that one-bit frames do not end on a byte.
SHAPE = (203, 301)


def speckle(seed=0):
    from scipy.ndimage import gaussian_filter

    noise = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), (1, 2))
    return (110 + 20 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def rectangle(x0, y0, x1, y1, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def dicom_source(pixels=None, **attributes):
    """A new ultrasound study of PATIENT's, in Latin-1, with pixels of 0.2 mm."""
    pixels = speckle() if pixels is None else pixels
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    cine = pixels.ndim == 3
    usual = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.UltrasoundMultiFrameImageStorage if cine else uid.UltrasoundImageStorage,
        **{f"{level}InstanceUID": uid.generate_uid() for level in ("SOP", "Series", "Study")},
        "Modality": "US",
        "PatientSex": "F",
        "ImageLaterality": "L",
        "PixelSpacing": [0.2, 0.2],
    }
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    buffer = io.BytesIO()
    with config.disable_value_validation():
        dataset.update(usual | PATIENT | attributes)
        dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def result_of(source, masks=None, *, modality="ultrasound", frame=None, **changes):
    """The shipped model's identity, with scores that fall from 0.9 over the masks."""
    scan, model = read_scan(source, frame=frame), load_model(modality)
    thresholds = model.ensemble.thresholds_
    result = Result(
        "Müller_Zoë_19630417.dcm",
        Status.NO_FINDING,
        "No lesion was found.",
        model=ModelIdentity(modality, model.digest, thresholds, model.folder),
        modality=Modality(modality),
        segmentation="U-Net",
        scan=scan,
    )
    findings = []
    for index, mask in enumerate([rectangle(60, 50, 140, 110)] if masks is None else masks):
        region, score = Region.from_mask(mask), 0.9 * 0.7**index
        evidence = np.outer(np.hanning(16), np.hanning(16))
        findings.append(
            Finding(
                region=region,
                model_input=None,
                probability_malignant=score,
                suspicion=thresholds.suspicion(score),
                members={"radiomics": score, "deep": score / 2},
                crop_radiomics=dict.fromkeys(model.radiomics_names, 1.0),
                heat_map=HeatMap.from_evidence(region.box.grown(30, 40), evidence),
                kind=profile_of(modality).finding_kind,
            )
        )
    return replace(result.with_findings(findings) if findings else result, **changes)


def bare_finding(score, kind, suspicion=None, **fields):
    """With nothing that is not named."""
    empty = dict.fromkeys(("region", "model_input", "heat_map")) | {
        "members": {},
        "crop_radiomics": {},
    }
    return Finding(kind=kind, probability_malignant=score, suspicion=suspicion, **empty | fields)
