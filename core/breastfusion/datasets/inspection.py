"""What the audit needs to know of one case's files, read once and then remembered."""

from functools import cache
from typing import NamedTuple

from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.features.cache import ArrayCache, digest_of, from_json, to_json
from breastfusion.imaging.fingerprint import fingerprint
from breastfusion.imaging.region import Box
from breastfusion.locations import code_digest, file_digest


class Inspection(NamedTuple):
    fingerprint: str
    shape: tuple[int, int]
    # Around each supplied outline.
    lesions: tuple[Box, ...]
    # Stands for the patient in a DICOM header, where the case names none.
    patient_key: str = ""


def inspect(case: Case) -> Inspection:
    """Raises an InputError for a case whose image, mask or box cannot be used."""
    contents = [file_digest(path) for path in (case.image, *case.masks)]
    settings = case.boxes, case.true_shape, case.problem, _asks_header(case)
    key = digest_of(contents, settings, code_digest("imaging"))
    if entry := _cache().get(key):
        code, shape, lesions = from_json(entry["found"])
        return Inspection(code, (shape[0], shape[1]), tuple(Box(*box) for box in lesions))
    found = _read(case)
    # Nothing derived from a patient's identifier goes to the disk.
    if not found.patient_key:
        _cache().put(key, {"found": to_json(found[:3])})
    return found


def _read(case: Case) -> Inspection:
    scan = load_scan(case)
    mask = load_mask(case, scan)
    boxes = () if case.boxes == "all" else case.boxes
    if any(box.x0 >= scan.shape[1] or box.y0 >= scan.shape[0] for box in boxes):
        raise InputError("Its box lies outside the image. Count pixels from 0 at the top left.")
    lesions = (*boxes, *(region.box for region in mask.regions)) if mask else boxes
    patient_key = scan.tags.patient_key if _asks_header(case) else ""
    return Inspection(fingerprint(scan), scan.shape, lesions, patient_key)


def _asks_header(case: Case) -> bool:
    return not case.patient or case.patient_from_name


@cache
def _cache() -> ArrayCache:
    return ArrayCache("fingerprints", limit_bytes=2**26)
