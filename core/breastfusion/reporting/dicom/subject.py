"""The image that results refer to, and the patient and study that they are filed under.

highdicom builds each object from a blank stand-in, and the source's values go in afterwards. It
would refuse the invalid dates and private classes that real files have, and quote them in errors.
"""

import hashlib
import re
import uuid
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR

from breastfusion.analysis.views import View
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import items, number
from breastfusion.imaging.scan import Scan
from breastfusion.modalities.presentation import presented
from breastfusion.records.result import Result
from breastfusion.reporting.header import UIDS, is_filed, stated
from breastfusion.reporting.patient import PatientSummary
from breastfusion.reporting.summary import Summary

MAKER = "BreastFusion"
UTF_8 = "ISO_IR 192"
# Raised when the objects' layout changes, since an archive keeps the first that it got under a UID.
_LAYOUT = 2

# An archive matches these against the study that it holds, so they are copied as they are.
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")
_ISSUERS = ("IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence")
_ISSUER_PARTS = ("LocalNamespaceEntityID", "UniversalEntityID", "UniversalEntityIDType")


@dataclass(frozen=True, eq=False)
class Subject:
    header: Dataset
    result: Result
    scan: Scan
    # False where the source is a picture file, which no archive holds.
    is_dicom: bool
    # The results refer to a copy that goes with them: of a picture, or of a slide at low power.
    is_copy: bool = False

    def stand_in(self) -> Dataset:
        """The source as one anonymous frame."""
        size = number(self.header, "Rows"), number(self.header, "Columns")
        if self.is_dicom and size != self.scan.shape:
            raise InputError("The result does not belong to this DICOM file: their sizes differ.")
        blank = Dataset()
        for keyword in _REQUIRED:
            setattr(blank, keyword, None)
        for keyword in UIDS:
            setattr(blank, keyword, stated(self.header, keyword))
        blank.SOPClassUID, blank.Modality = uid.SecondaryCaptureImageStorage, "OT"
        blank.Rows, blank.Columns = self.scan.shape
        if stated(self.header, "LossyImageCompression") == "01":
            blank.LossyImageCompression = "01"
        return blank

    @property
    def key(self) -> str:
        """The same in every report on this image."""
        instance = stated(self.header, "SOPInstanceUID") if self.is_dicom else self.scan.digest
        return image_key(instance, self.frames)

    @property
    def study(self) -> str:
        return stated(self.header, "StudyInstanceUID")

    @property
    def frames(self) -> list[int] | None:
        """What a reference to the analysed frame holds."""
        return [self.scan.frame + 1] if self.is_dicom and self.scan.frame_count > 1 else None

    @property
    def orientation(self) -> list[str] | None:
        """Of its rows and columns, by which a viewer hangs a mammogram."""
        directions = stated(self.header, "PatientOrientation")
        return directions.split("\\") if re.fullmatch(r"[APRLHF]+\\[APRLHF]+", directions) else None

    def new_uid(self, *purpose: object) -> str:
        """The same for the same result, so that sending it again makes no second copy."""
        result = self.result
        scores = [(*map(int, f.region.box), f.probability_malignant) for f in result.findings]
        model = result.model and result.model.digest
        said = result.status, result.warnings, result.spacing_mm, model, scores
        places = (stated(self.header, keyword) for keyword in (*UIDS, *_REQUIRED))
        digest = hashlib.sha256(repr((said, self.scan.digest, self.frames, *places)).encode())
        for finding in result.findings:
            digest.update(finding.region.inside.tobytes() + finding.heat_map.values.tobytes())
        for other in result.unscored:
            digest.update(
                f"{other.kind}{other.region.box}".encode() + other.region.inside.tobytes()
            )
        return derived_uid(digest.hexdigest(), version("breastfusion"), _LAYOUT, *purpose)

    def tracking(self, finding: Summary) -> tuple[str, str]:
        """The UID and name that tie a segment to its measurements."""
        return self.new_uid("finding", finding.selected + 1), finding.name

    def series(self, name: str, number: int, *extra: object) -> dict[str, Any]:
        """highdicom's arguments for an object that is alone in its series."""
        forced = "FORCED " if self.result.forced else ""
        return {
            "series_instance_uid": self.new_uid(name, "series", *extra),
            "sop_instance_uid": self.new_uid(name, *extra),
            "series_number": number,
            "instance_number": 1,
            "series_description": f"RESEARCH ONLY: {forced}{MAKER} {name}",
            "content_qualification": "RESEARCH",
            "manufacturer": MAKER,
            "manufacturer_model_name": MAKER,
            "software_versions": version("breastfusion"),
            "device_serial_number": "0",
            "specific_character_set": UTF_8,
        }

    def file_under_patient(self, made: Dataset) -> None:
        _copy(self.header, made, _REQUIRED + _OPTIONAL)
        for keyword in _ISSUERS:
            for issuer in items(self.header, keyword)[:1]:
                setattr(made, keyword, [_copy(issuer, Dataset(), _ISSUER_PARTS)])
        self.name_true_class(made)

    def name_true_class(self, made: Dataset) -> None:
        """Wherever it refers to the source, in place of the stand-in's."""
        instance = stated(self.header, "SOPInstanceUID")

        def correct(item: Dataset, element: DataElement) -> None:
            if element.keyword == "ReferencedSOPInstanceUID" and element.value == instance:
                item.ReferencedSOPClassUID = stated(self.header, "SOPClassUID")

        made.walk(correct)


def subject_of(result: Result, header: Dataset | None) -> Subject:
    assert result.scan is not None
    if is_slide := result.scan.slide is not None:
        result = presented(result.scan).result(result)
    assert result.scan is not None
    if header is not None and is_filed(header):
        header = _of_overview(header, result.scan) if is_slide else header
        return Subject(header, result, result.scan, True, is_slide)
    made = Dataset()
    made.PatientID = f"{MAKER}-{result.reference}"
    for keyword in UIDS:
        setattr(made, keyword, derived_uid(result.scan.digest, keyword))
    made.SOPClassUID = uid.SecondaryCaptureImageStorage
    return Subject(made, result, result.scan, False, True)


def _of_overview(slide: Dataset, overview: Scan) -> Dataset:
    """A new image in the slide's study."""
    made = Dataset()
    made.update(slide)
    made.add_new("Rows", "US", overview.shape[0])
    made.add_new("Columns", "US", overview.shape[1])
    made.add_new("SOPClassUID", "UI", uid.SecondaryCaptureImageStorage)
    for keyword in ("SeriesInstanceUID", "SOPInstanceUID"):
        made.add_new(keyword, "UI", derived_uid(stated(slide, keyword), "low power"))
    return made


def subjects_of(summary: PatientSummary) -> dict[View, Subject]:
    """The latest DICOM file comes first. Picture files join its study, or make up one."""
    subjects = {
        view: subject_of(view.result, summary.headers.get(view))
        for view in dict.fromkeys((*summary.headers, *summary.hanging.views))
        if view.result and not view.refused
    }
    for each in (each for lesion in summary.reported for each in lesion.findings):
        if each.in_frame not in subjects:
            subjects[each.in_frame] = subject_of(each.result, summary.headers.get(each.view))
    subjects = dict(sorted(subjects.items(), key=lambda each: not each[1].is_dicom))
    study = next((s.header.StudyInstanceUID for s in subjects.values() if s.is_dicom), None)
    for subject in subjects.values():
        if not subject.is_dicom:
            header = subject.header
            header.PatientID = f"{MAKER}-{summary.reference}"
            header.StudyInstanceUID = study or derived_uid(summary.reference)
            for keyword in ("SeriesInstanceUID", "SOPInstanceUID"):
                own = derived_uid(stated(header, keyword), header.StudyInstanceUID)
                setattr(header, keyword, own)
    return subjects


def image_key(instance: str, frames: list[int] | None) -> str:
    return derived_uid("image", instance, frames)


def derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr((MAKER, *parts))).int}"


def _copy(source: Dataset, target: Dataset, keywords: tuple[str, ...]) -> Dataset:
    for keyword in keywords:
        if value := stated(source, keyword):
            vr = dictionary_VR(keyword)
            target.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return target
