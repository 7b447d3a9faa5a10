"""Deciding which modality an image is, and whether it should be scored at all."""

from dataclasses import dataclass

import numpy as np

from breastfusion.analysis.recogniser import Recogniser
from breastfusion.imaging.scan import Modality, Scan, Tags

_TAGGED = {
    "MG": Modality.MAMMOGRAM,
    "US": Modality.ULTRASOUND,
    "SM": Modality.HISTOLOGY,
    "GM": Modality.HISTOLOGY,
}
# These tags are also found on mammograms.
_RADIOGRAPHS = {"CR", "DX", "RG"}
_OTHER_SCANNERS = {"CT", "MR", "PT", "NM", "XA"}
_IMPLAUSIBLE = 0.02
_NAMES = {
    Modality.MAMMOGRAM: "a mammogram",
    Modality.ULTRASOUND: "an ultrasound image",
    Modality.HISTOLOGY: "an H&E image",
}


@dataclass(frozen=True)
class Triage:
    modality: Modality
    # Why no model should score it, if there is a reason.
    objection: str | None = None
    # False where the modality is only the least unlikely one.
    known: bool = True


def is_blank(scan: Scan) -> bool:
    return float(np.ptp(scan.grey)) == 0


def triage(scan: Scan, stated: Modality | None, recogniser: Recogniser) -> Triage:
    chances, familiar = recogniser.recognise(scan.pixels)
    seen = max(chances, key=chances.__getitem__)
    tagged = _TAGGED.get(scan.tags.modality)
    modality, said = stated or tagged or seen, bool(stated or tagged)
    if objection := _foreign_by_tags(scan.tags):
        return Triage(modality, objection, known=said)
    if objection := _untrained_by_tags(scan.tags):
        return Triage(modality, objection)
    if not familiar or (modality is Modality.HISTOLOGY and scan.pixels.ndim == 2):
        objection = "This does not look like the breast images that the models learned from."
        return Triage(modality, objection, known=said)
    # The scanner knows best. Without its word, only a plain mismatch overrules the user's.
    other = tagged or (seen if chances[modality] < _IMPLAUSIBLE else modality)
    if other is not modality:
        objection = f"This looks like {_NAMES[other]}, but was given as {_NAMES[modality]}."
        return Triage(modality, objection)
    return Triage(modality)


def _foreign_by_tags(tags: Tags) -> str | None:
    if tags.modality in _OTHER_SCANNERS:
        return f"The file's modality is {tags.modality}, which no model here knows."
    # Ultrasound machines often tag the body part by their preset, so only X-rays are judged by it.
    if tags.modality in _RADIOGRAPHS and tags.body_part and "BREAST" not in tags.body_part.upper():
        return "The file says that this is a radiograph of another part of the body."
    return None


def _untrained_by_tags(tags: Tags) -> str | None:
    if tags.for_processing:
        return (
            'This is a raw "for processing" image, and the model knows processed ones only. '
            'Use the "for presentation" copy.'
        )
    if tags.tomosynthesis:
        return "This is a tomosynthesis slice, and the model knows 2D views only."
    return None
