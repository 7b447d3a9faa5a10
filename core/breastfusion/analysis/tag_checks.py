"""What a DICOM header says against scoring an image."""

import re

from breastfusion.imaging.scan import Modality, Tags
from breastfusion.modalities.checks import RefusalReason
from breastfusion.modalities.profile import profile_of

TAGGED = {tag: each for each in Modality for tag in profile_of(each).dicom_modalities}
# These are also found on mammograms.
_RADIOGRAPHS = {"CR", "DX", "RG"}
# Converters write OT, SC and XC (a photograph) for any picture, so those are left to the pixels.
_OTHER_SCANNERS = {
    *("CT", "MR", "PT", "NM", "XA", "RF", "BMD", "RTIMAGE", "RTDOSE", "IO", "PX"),
    *("ES", "OP", "OPT", "OCT", "IVOCT", "IVUS", "DMS", "TG", "ECG", "SEG"),
}
_BREAST = re.compile("BREAST|MAMM|MAMA|BRUST|BORST|SEIN")
# Ultrasound machines fill the body part from their preset. These presets need another probe or
# name another organ; "small parts", "chest" and "abdomen", a common default, say too little.
_OTHER_ORGANS = re.compile(
    "HEART|CARDI|OBSTETRIC|FETAL|FETUS|UTERUS|OVARY|GYN|VAGINA|RECTAL|PROSTATE|SCROT|TESTI"
    "|THYROID|CAROTID|LIVER|KIDNEY|BLADDER|PANCREAS|SPLEEN|CRANIAL|EYE|KNEE|SHOULDER"
)


def refusal_in_tags(tags: Tags) -> RefusalReason | None:
    found = {
        RefusalReason.OTHER_SCANNER: tags.modality in _OTHER_SCANNERS,
        RefusalReason.OTHER_BODY_PART: _shows_another_part(tags),
        RefusalReason.RAW: tags.for_processing,
        RefusalReason.TOMOSYNTHESIS: tags.tomosynthesis,
        RefusalReason.IMPLANT: tags.implant,
        RefusalReason.DOPPLER: tags.doppler,
        RefusalReason.COLOUR_MAP: tags.elastography,
        RefusalReason.SPLIT_SCREEN: tags.split_screen,
        RefusalReason.OTHER_STAIN: tags.other_stain,
    }
    return next((refusal for refusal, holds in found.items() if holds), None)


def says_breast(tags: Tags) -> bool:
    return tags.modality == "MG" or bool(_BREAST.search(tags.body_part))


def _shows_another_part(tags: Tags) -> bool:
    if not tags.body_part or says_breast(tags):
        return False
    return tags.modality in _RADIOGRAPHS or bool(_OTHER_ORGANS.search(tags.body_part))
