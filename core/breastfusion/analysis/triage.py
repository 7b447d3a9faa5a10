"""Deciding which modality an image is, and whether it should be scored at all."""

from dataclasses import dataclass

import numpy as np

from breastfusion.analysis.recogniser import Recogniser
from breastfusion.imaging.scan import Modality, Scan

_TAGGED = {
    "MG": Modality.MAMMOGRAM,
    "US": Modality.ULTRASOUND,
    "SM": Modality.HISTOLOGY,
    "GM": Modality.HISTOLOGY,
}
# Other tags, such as CR and OT, are also found on mammograms, so there the pixels decide.
_OTHER_SCANNERS = {"CT", "MR", "PT", "NM", "XA"}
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
    seen, familiar = recogniser.recognise(scan.pixels)
    tagged = _TAGGED.get(scan.tags.modality)
    modality = stated or tagged or seen
    if scan.tags.modality in _OTHER_SCANNERS:
        objection = f"The file's modality is {scan.tags.modality}, which no model here knows."
        return Triage(modality, objection, known=stated is not None)
    if scan.tags.for_processing:
        return Triage(
            modality,
            'This is a raw "for processing" image, and the model knows processed ones only. '
            'Use the "for presentation" copy.',
        )
    if scan.tags.tomosynthesis:
        return Triage(modality, "This is a tomosynthesis slice, and the model knows 2D views only.")
    if not familiar:
        objection = "This does not look like the breast images that the models learned from."
        return Triage(modality, objection, known=bool(stated or tagged))
    if seen is not modality:
        objection = f"This looks like {_NAMES[seen]}, but was given as {_NAMES[modality]}."
        return Triage(modality, objection)
    return Triage(modality)
