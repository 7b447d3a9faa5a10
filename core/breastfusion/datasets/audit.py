"""What is wrong with a list of cases, and the list that is safe to train on."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from tqdm import tqdm

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import is_for_training, patient_of
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.features.cache import ArrayCache, digest_of, from_json, to_json
from breastfusion.imaging.dicom.tags import patients_of
from breastfusion.imaging.fingerprint import fingerprint, matches, matching_pairs
from breastfusion.imaging.reading import tags_in
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Correction, Scan
from breastfusion.imaging.source import content_digest
from breastfusion.locations import code_digest
from breastfusion.modalities.presentation import presented
from breastfusion.preprocessing.morphology import largest_piece, reduced, square
from breastfusion.words import first_few

_NAMED = 10
_WORKING_SIDE, _BLACK = 512, 0.1

Pair = tuple[Case, Case]


@dataclass(frozen=True)
class Audit:
    # Sentences on what was found. They name files, and give no patient's id.
    lines: tuple[str, ...]
    # Those of the lines that would flatter the figures of a model trained on the cases as given.
    leaks: tuple[str, ...]
    mended: list[Case]
    # Of every readable case, both as given and as mended.
    fingerprints: Mapping[Case, str]
    # Each readable case under its patient, once copies and DICOM headers have had their say.
    joined: Mapping[Case, Case]
    # The pairs that show one picture, and those of them that do not mark two lesions in it.
    same_picture: list[Pair]
    same_lesion: list[Pair]


class Inspection(NamedTuple):
    """What is needed of one case's files, read once and then remembered."""

    # Of the image as it is analysed, like the shape and the lesions.
    fingerprint: str
    shape: tuple[int, int]
    # Around each supplied outline.
    lesions: tuple[Box, ...]
    # The file's own.
    pixel_mm: float | None = None
    # As the file's `Tags` have it.
    patient_key: str = ""
    # A screenshot is known by these too: it may be all of a scanner's screen that a DICOM file
    # holds, or have lost the black around a breast. Only a screenshot has the first.
    screen_fingerprint: str = ""
    tissue_fingerprint: str = ""


# For a case that cannot be used, the reason.
Inspections = Mapping[Case, Inspection | str]


def audit(cases: Sequence[Case], inspections: Inspections | None = None) -> Audit:
    """Cases that are not curated stay out of training anyway, so they only have to be readable."""
    found, unreadable = _sorted_out(cases, inspections)
    used = [case for case in found if case.curated]
    copies = [(used[a], used[b]) for a, b in _copies([found[case] for case in used])]
    same_lesion = [(a, b) for a, b in copies if not _two_lesions(found[a], found[b])]
    conflicts = [(a, b) for a, b in same_lesion if a.label and b.label and a.label != b.label]
    shared = [(a, b) for a, b in copies if patient_of(a) != patient_of(b)]
    repeated = [(a, b) for a, b in copies if patient_of(a) == patient_of(b)]
    by_header = _same_header(used, found)

    joined = _joined(list(found), shared + by_header)
    doubtful = {case for pair in conflicts for case in pair}
    sound = [case for case in used if case not in doubtful]
    tested = {patient_of(joined[case]) for case in sound if not is_for_training(case)}
    crossing = [c for c in sound if is_for_training(c) and patient_of(joined[c]) in tested]
    dropped = doubtful | set(crossing)

    leaks = [
        *_line("The same picture under two patients", "They count as one.", _pairs(shared)),
        *_line("One patient, by the DICOM header", "They count as one.", _pairs(by_header)),
        *_line(
            "Training images of patients who are also in the test split",
            "They are left out.",
            [case.name for case in crossing],
        ),
    ]
    patients = set(map(patient_of, joined.values()))
    lines = [
        f"Checked {len(cases):,} images. The readable ones are of {len(patients):,} patients.",
        *(
            line
            for cause, names in unreadable.items()
            for line in _line("Missing or unreadable", f"They are left out. {cause}", names)
        ),
        *_line("The same picture with two labels", "Both are left out.", _pairs(conflicts)),
        *leaks,
        *_line(
            "The same picture twice for one patient", "Both stay in one fold.", _pairs(repeated)
        ),
        *_cautions(used, found),
    ]
    codes = {each: found[case].fingerprint for case in found for each in (case, joined[case])}
    known = {patient_of(joined[c]) for c in found if c.patient or found[c].patient_key}
    joined = {c: replace(own, identified=patient_of(own) in known) for c, own in joined.items()}
    mended = [joined[case] for case in found if case not in dropped]
    return Audit(tuple(lines), tuple(leaks), mended, codes, joined, copies, same_lesion)


def inspect(case: Case) -> Inspection | str:
    """Whatever its label, patient and modality."""
    try:
        return _inspected(case)._replace(patient_key=tags_in(case.image).patient_key)
    except InputError as error:
        return str(error)


def _sorted_out(
    cases: Sequence[Case], inspections: Inspections | None
) -> tuple[dict[Case, Inspection], dict[str, list[str]]]:
    """What was read, and the names of the others by cause."""
    if inspections is None:
        inspections = {c: inspect(c) for c in tqdm(cases, desc="Checking", unit="image", delay=1)}
    found, unreadable = {}, defaultdict(list)
    for case in cases:
        if isinstance(own := inspections[case], str):
            unreadable[own].append(case.name)
        else:
            asks_header = not case.patient or case.patient_from_name
            found[case] = own if asks_header else own._replace(patient_key="")
    return found, unreadable


def _inspected(case: Case) -> Inspection:
    """Without the patient, since nothing derived from her identifier goes to the cache."""
    contents = [content_digest(path) for path in (case.image, *case.masks)]
    settings = case.boxes, case.true_shape, case.problem, Inspection._fields
    key = digest_of(contents, settings, code_digest("imaging", "preprocessing", "modalities"))
    if entry := _cache().get(key):
        return msgspec.convert(from_json(entry["found"]), Inspection)
    scan = load_scan(replace(case, spacing=None, spacing_mm=None))
    mask = load_mask(case, scan)
    boxes = () if case.boxes == "all" else case.boxes
    if any(box.x0 >= scan.shape[1] or box.y0 >= scan.shape[0] for box in boxes):
        raise InputError("Its box lies outside the image. Count pixels from 0 at the top left.")
    lesions = (*boxes, *(region.box for region in mask.regions)) if mask else boxes
    scale = scan.spacing_at(lesions[0] if lesions else None)
    shown = presented(scan)
    is_screenshot = Correction.SCREENSHOT in shown.scan.corrections
    found = Inspection(
        fingerprint(shown.scan),
        shown.scan.shape,
        tuple(map(shown.transform.box, lesions)),
        scale.row_mm if scale else None,
        screen_fingerprint=fingerprint(scan) if is_screenshot else "",
        tissue_fingerprint=fingerprint(shown.scan, _tissue_box(shown.scan)),
    )
    _cache().put(key, {"found": to_json(found)})
    return found


def _tissue_box(scan: Scan) -> Box | None:
    """Around the largest thing that is not black."""
    lit = (reduced(scan.grey, _WORKING_SIDE) > _BLACK).astype(np.uint8)
    tissue = largest_piece(cv2.morphologyEx(lit, cv2.MORPH_OPEN, square(7)) > 0)
    if not tissue.any():
        return None
    scale = max(scan.shape) / max(tissue.shape)
    return Box(*(round(scale * edge) for edge in Box.around(tissue)))


def _copies(found: Sequence[Inspection]) -> list[tuple[int, int]]:
    """The indices of every two that show the same picture, the lower one first."""
    wholes = [each.fingerprint for each in found]
    tissues = [each.tissue_fingerprint or each.fingerprint for each in found]
    pairs = set(matching_pairs(wholes))
    for index, own in enumerate(found):
        if own.screen_fingerprint:
            alike = {*matches(own.screen_fingerprint, wholes), *matches(tissues[index], tissues)}
            pairs |= {(min(index, other), max(index, other)) for other in alike - {index}}
    return sorted(pairs)


@cache
def _cache() -> ArrayCache:
    return ArrayCache("fingerprints", limit_bytes=2**26)


def _two_lesions(a: Inspection, b: Inspection) -> bool:
    """One image may be listed once for each of its lesions."""
    outlined = a.lesions and b.lesions and (a.fingerprint, a.shape) == (b.fingerprint, b.shape)
    return bool(outlined) and not any(x.same_place(y) for x in a.lesions for y in b.lesions)


def _same_header(cases: Iterable[Case], found: Mapping[Case, Inspection]) -> list[Pair]:
    first_with: dict[str, Case] = {}
    keys = {case: found[case].patient_key for case in cases if found[case].patient_key}
    patients = patients_of(keys.values())
    pairs = [(first_with.setdefault(patients[key], case), case) for case, key in keys.items()]
    return [(a, b) for a, b in pairs if patient_of(a) != patient_of(b)]


def _joined(cases: Sequence[Case], links: Iterable[Pair]) -> dict[Case, Case]:
    """Each case under the first of the patients that its own is linked to."""
    patients = DisjointSet(map(patient_of, cases))
    for a, b in links:
        patients.merge(patient_of(a), patient_of(b))
    firsts: dict[str, Case] = {}
    joined = {}
    for case in cases:
        first = firsts.setdefault(patients[patient_of(case)], case)
        if patient_of(first) == patient_of(case):
            joined[case] = case
        elif first.source == case.source:
            joined[case] = replace(case, patient=first.patient or first.name)
        else:
            joined[case] = replace(case, joined_to=patient_of(first))
    return joined


def _cautions(cases: Sequence[Case], found: Mapping[Case, Inspection]) -> list[str]:
    unlabelled = [case.name for case in cases if case.label is None]
    lines = _line("No label", "No classifier learns from them.", unlabelled)
    if unknown := sum(not case.patient and not found[case].patient_key for case in cases):
        lines.append(
            f"No patient is given ({unknown:,}), so each image counts as one. If a patient has "
            "several images, the figures will be too high: name the patients in a manifest, or "
            "give each a folder."
        )
    return lines


def _pairs(pairs: Iterable[Pair]) -> list[str]:
    return [f"{first.name} and {second.name}" for first, second in pairs]


def _line(finding: str, remedy: str, names: Sequence[str]) -> list[str]:
    """No line where there is nothing to name."""
    listed = first_few(names, _NAMED, "; ")
    return [f"{finding} ({len(names):,}): {listed}. {remedy}"] if names else []
