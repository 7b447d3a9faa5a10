import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from breastfusion.imaging.reading import read_scan


def coded(code):
    return [{"CodeValue": code.value, "CodingSchemeDesignator": code.scheme_designator}]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, ("", "")),
        ({"ImageLaterality": "L", "Laterality": "R", "ViewPosition": "CC"}, ("L", "CC")),
        ({"Laterality": "R", "ViewCodeSequence": coded(codes.SCT.CranioCaudal)}, ("R", "CC")),
        ({"ViewCodeSequence": coded(codes.SCT.MedioLateralObliqueProjection)}, ("", "MLO")),
        ({"ViewCodeSequence": [{"CodeValue": "R-1024A"}], "ViewPosition": "CC"}, ("", "XCCL")),
        ({"ViewCodeSequence": [{"CodeMeaning": "Medio-lateral oblique"}]}, ("", "MLO")),
        (
            {"AnatomicRegionSequence": [{"AnatomicRegionModifierSequence": coded(codes.SCT.Left)}]},
            ("L", ""),
        ),
        ({"ViewPosition": "RMLO"}, ("R", "MLO")),
        ({"SeriesDescription": "L MLO C-View"}, ("L", "MLO")),
        ({"SeriesDescription": "LMLO"}, ("L", "MLO")),
        ({"SeriesDescription": "R CC, R MLO"}, ("", "")),
        ({"SeriesDescription": "ACCESSORY"}, ("", "")),
    ],
)
def test_laterality_and_view(attributes, expected, dicom, grey):
    tags = read_scan(dicom(grey, **attributes)).tags
    assert (tags.laterality, tags.view) == expected


@pytest.mark.parametrize(
    "attributes",
    [
        {"PresentationIntentType": "FOR PROCESSING"},
        {"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing},
    ],
)
def test_raw_mammograms_are_recognised(attributes, dicom, grey):
    scan = read_scan(dicom(grey, **attributes))
    assert scan.tags.for_processing
    assert "for processing" in scan.warnings[0]
    assert not read_scan(dicom(grey)).tags.for_processing


def test_the_patient_key_tells_patients_apart_without_naming_them(dicom, grey):
    def key(**attributes):
        scan = read_scan(dicom(grey, **attributes))
        assert "DOE" not in repr(scan).upper()
        return scan.tags.patient_key

    assert key() == key(PatientID="", PatientName="^^") == ""
    assert key(PatientID="DOE1") == key(PatientID="DOE1", PatientName="Doe^J") != key(PatientID="2")
    assert key(PatientName="Doe^Jane") == key(PatientName="DOE^JANE^^") != key(PatientName="Doe^Jo")
