"""Deciding which modality an image is, and whether its header and pixels allow scoring it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from breastfusion.imaging.dicom.kinds import OTHER_SCANNERS
from breastfusion.imaging.scan import Correction, Modality, Modifier, Scan, Tags, special
from breastfusion.modalities.checks import RefusalReason, Thumbnail, thumbnail_of
from breastfusion.modalities.histology.eyepiece import filled
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of

# It loads the networks, which sorting files by their headers must not wait for.
if TYPE_CHECKING:
    from breastfusion.analysis.recogniser import Recogniser, Recognition

# A modality that was given is overruled below this chance.
_IMPLAUSIBLE = 0.2
# The out-of-distribution (OOD) score allowed to an image whose tags say that it shows a breast.
_VOUCHED_FOR = 1.1
# Beyond this OOD score, a rule that fires has found something else: a sunset is not Doppler.
_NO_BREAST_IMAGE = 1.2
# From this share of its frame, a picture may be within a scanner's own screen. The recogniser
# learned other organs from such screens, so it is asked about the whole as well.
_OWN_SCREEN = 0.45
# These leave the modality a guess, unless the user or the file has named it.
_FOREIGN = (RefusalReason.UNFAMILIAR, RefusalReason.OTHER_SCANNER, RefusalReason.OTHER_BODY_PART)
# These show no breast as the models know it. Other special views are scored, with a caution.
_NO_PLAIN_VIEWS = {Modifier.SPECIMEN, Modifier.STEREOTACTIC, Modifier.RECOMBINED}
_TAGGED = {tag: each for each in Modality for tag in profile_of(each).dicom_modalities}
# These are also found on mammograms.
_RADIOGRAPHS = {"CR", "DX", "RG"}
_BREAST = re.compile("BREAST|MAMM|MAMA|BRUST|BORST|SEIN")
# Ultrasound machines fill the body part from their preset. These presets need another probe or
# name another organ; "small parts", "chest" and "abdomen", a common default, say too little.
_OTHER_ORGANS = re.compile(
    "HEART|CARDI|OBSTETRIC|FETAL|FETUS|UTERUS|OVARY|GYN|VAGINA|RECTAL|PROSTATE|SCROT|TESTI"
    "|THYROID|CAROTID|LIVER|KIDNEY|BLADDER|PANCREAS|SPLEEN|CRANIAL|EYE|KNEE|SHOULDER"
)


@dataclass(frozen=True)
class InputCheck:
    modality: Modality
    # Why no model should score it, if there is a reason.
    refusal: str | None = None
    # False where the modality is only the least unlikely one.
    known: bool = True


def check_input(scan: Scan, stated: Modality | None, recogniser: "Recogniser") -> InputCheck:
    stored, scan = scan, presented(scan).scan
    thumbnail = replace(
        thumbnail_of(filled(scan)), from_screenshot=Correction.SCREENSHOT in scan.corrections
    )
    recognition = recogniser.recognise(recogniser.embed(thumbnail.grey))
    tagged, seen = tagged_modality(scan.tags), recognition.modality
    modality = stated or tagged or seen
    refusal = refusal_in_tags(scan.tags)
    if not refusal and tagged and tagged is not modality:
        refusal, seen = RefusalReason.WRONG_MODALITY, tagged
    if not refusal and Correction.SEVERAL in scan.corrections:
        refusal = RefusalReason.SEVERAL_IMAGES
    if not refusal:
        vouched = _says_breast(scan.tags)
        found = list(refusals_in_pixels(thumbnail, recognition, modality, vouched=vouched))
        # The front of an implant may still show.
        if Modifier.IMPLANT_DISPLACED in scan.tags.modifiers:
            found = [each for each in found if each is not RefusalReason.IMPLANT]
        several = RefusalReason.SEVERAL_IMAGES
        refusal = several if several in found else next(iter(found), None)
        could_be_screen = thumbnail.from_screenshot and not (refusal or vouched)
        if could_be_screen and scan.grey.size > _OWN_SCREEN * stored.grey.size:
            whole = recogniser.recognise(recogniser.embed(thumbnail_of(stored.pixels).grey))
            if modality in whole.other_organ and whole.ood_score[modality] <= 1:
                refusal = RefusalReason.OTHER_ORGAN
    if not refusal:
        return InputCheck(modality)
    words = {
        "tagged": scan.tags.modality,
        "special": special(scan.tags.modifiers),
        "seen": profile_of(seen).name,
        "given": profile_of(modality).name,
    }
    known = bool(stated or tagged) or refusal not in _FOREIGN
    return InputCheck(modality, refusal.value.format(**words), known)


def refusals_in_pixels(
    thumbnail: Thumbnail, recognition: "Recognition", modality: Modality, *, vouched: bool = False
) -> Iterator[RefusalReason]:
    """All that speaks against scoring it as this modality, the best explanation first. It is
    `vouched` for if its tags say that it shows a breast."""
    ood_score = dict(recognition.ood_score)
    if thumbnail.colour is None:
        # In grey, any fine texture resembles a section.
        ood_score |= {each: np.inf for each in Modality if profile_of(each).tiled}
    if recognition.chances[modality] < _IMPLAUSIBLE:
        like_another = ood_score[recognition.modality] <= 1
        yield RefusalReason.WRONG_MODALITY if like_another else RefusalReason.UNFAMILIAR
    if ood_score[modality] > _NO_BREAST_IMAGE:
        yield RefusalReason.UNFAMILIAR
    yield from profile_of(modality).refusals(thumbnail)
    if modality in recognition.other_organ and not vouched:
        yield RefusalReason.OTHER_ORGAN
    if ood_score[modality] > (_VOUCHED_FOR if vouched else 1):
        yield RefusalReason.UNFAMILIAR


def tagged_modality(tags: Tags) -> Modality | None:
    return _TAGGED.get(tags.modality)


def refusal_in_tags(tags: Tags) -> RefusalReason | None:
    found = {
        RefusalReason.OTHER_SCANNER: tags.modality in OTHER_SCANNERS,
        RefusalReason.OTHER_BODY_PART: _shows_another_part(tags),
        RefusalReason.RAW: tags.for_processing,
        RefusalReason.TOMOSYNTHESIS: tags.tomosynthesis,
        RefusalReason.SPECIAL_VIEW: not _NO_PLAIN_VIEWS.isdisjoint(tags.modifiers),
        RefusalReason.IMPLANT: tags.implant,
        RefusalReason.DOPPLER: tags.doppler,
        RefusalReason.COLOUR_MAP: tags.elastography,
        RefusalReason.SPLIT_SCREEN: tags.split_screen,
        RefusalReason.OTHER_STAIN: tags.other_stain,
    }
    return next((refusal for refusal, holds in found.items() if holds), None)


def _says_breast(tags: Tags) -> bool:
    return tags.modality == "MG" or bool(_BREAST.search(tags.body_part))


def _shows_another_part(tags: Tags) -> bool:
    if not tags.body_part or _says_breast(tags):
        return False
    return tags.modality in _RADIOGRAPHS or bool(_OTHER_ORGANS.search(tags.body_part))
