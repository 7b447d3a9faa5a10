import pytest
from pydicom import uid
from pydicom.sr.codedict import codes

from breastfusion.analysis.input_check import refusal_in_tags
from breastfusion.imaging.dicom.tags import one_patient, patients_of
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
    assert key(PatientID="DOE1") == key(PatientID="doe1 ") != key(PatientID="2")
    assert one_patient(key(PatientID="DOE1"), key(PatientID="DOE1", PatientName="Doe^J"))
    assert key(PatientID="Anonymous", PatientName="ANON") == ""
    assert key(PatientName="Doe^Jane") == key(PatientName="DOE^JANE^^") != key(PatientName="Doe^Jo")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Doe^Jane//", "Roe^Mary//", False),
        ("Doe^Jane//", "Roe^Jane//", False),
        ("Doe^Jane/19700101/", "Doe^Mary/19700101/", False),
        ("Doe^Jane/19700101/", "Doe^Jane/19810203/", False),
        ("Patient^1//", "Patient^12//", False),
        ("//North", "//South", False),
        ("Doe^Jane//", "DOE^JANE^^^ //", True),
        ("Doe^Jane//", "Mrs Jane M. Doe/19700101/North", True),
        ("Doe^Jane//", "Doe^J//", True),
        ("Doe^Jane//", "Anonymous//", True),
        ("Müller^Zoë//", "MUELLER^ZOE//", True),
        ("O'Neil^Catherine//", "ONeill^Kathryn//", True),
        ("Doe^Jane/19700101/", "Roe^Jane/19700101/", True),
        ("Doe^Jane//North", "Doe^Jane//NORTH-PACS", True),
    ],
)
def test_one_id_may_be_two_patients(first, second, same, dicom, grey):
    keywords = ("PatientName", "PatientBirthDate", "IssuerOfPatientID")
    shared = {"PatientID": "7", "SpecificCharacterSet": "ISO_IR 192"}
    headers = (dict(zip(keywords, each.split("/"), strict=True)) for each in (first, second))
    keys = [read_scan(dicom(grey, **shared, **header)).tags.patient_key for header in headers]
    assert one_patient(*keys) == one_patient(*keys[::-1]) == same
    assert len(set(patients_of(keys).values())) == 2 - same


def region(kind=1, left=0, right=60):
    box = {"RegionLocationMinX0": left, "RegionLocationMaxX1": right}
    return {"RegionSpatialFormat": 1, "RegionDataType": kind, **box}


def ultrasound(*image_type, regions=None, **more):
    kinds = ["ORIGINAL", "PRIMARY", *image_type]
    return {"Modality": "US", "ImageType": kinds, "SequenceOfUltrasoundRegions": regions, **more}


def stained(*stains):
    using = {"ConceptNameCodeSequence": coded(codes.SCT.UsingSubstance)}
    named = [
        using
        | ({"TextValue": each} if isinstance(each, str) else {"ConceptCodeSequence": coded(each)})
        for each in stains
    ]
    steps = [{"SpecimenPreparationStepContentItemSequence": named}]
    return {
        "Modality": "SM",
        "SpecimenDescriptionSequence": [{"SpecimenPreparationSequence": steps}],
    }


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, None),
        ({"Modality": "OT"}, None),
        ({"Modality": "MR", "BodyPartExamined": "BREAST"}, "OTHER_SCANNER"),
        ({"Modality": "DX", "BodyPartExamined": "CHEST"}, "OTHER_BODY_PART"),
        ({"Modality": "CR", "BodyPartExamined": "MAMMA"}, None),
        ({"BreastImplantPresent": "YES"}, "IMPLANT"),
        ({"BreastImplantPresent": "NO"}, None),
        ({"PresentationIntentType": "FOR PROCESSING"}, "RAW"),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "TOMOSYNTHESIS"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS"]}, "TOMOSYNTHESIS"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, None),
        (ultrasound("SMALL PARTS", "0001", UltrasoundColorDataPresent=1), None),
        (ultrasound("BREAST", "0011"), "DOPPLER"),
        (ultrasound("BREAST", "0101"), "DOPPLER"),
        (ultrasound(regions=[region(), region(kind=2, left=20, right=40)]), "DOPPLER"),
        (ultrasound(SeriesDescription="Color Doppler"), "DOPPLER"),
        (ultrasound(SeriesDescription="US breast with Doppler and elastography"), None),
        (ultrasound(SeriesDescription="Shear wave elastography"), "COLOUR_MAP"),
        (ultrasound(regions=[region(), region(left=61, right=120)]), "SPLIT_SCREEN"),
        (ultrasound(regions=[region(), region()]), None),
        (ultrasound("OBSTETRICAL"), "OTHER_BODY_PART"),
        (ultrasound(BodyPartExamined="THYROID"), "OTHER_BODY_PART"),
        (ultrasound(BodyPartExamined="THYROID", StudyDescription="US Breast left"), None),
        (stained(codes.SCT.HematoxylinStain, codes.SCT.WaterSolubleEosinStain), None),
        (stained("H&E"), None),
        (stained(codes.SCT.HematoxylinStain, "HER2"), "OTHER_STAIN"),
    ],
)
def test_what_the_tags_say_against_scoring(attributes, expected, dicom, grey):
    refusal = refusal_in_tags(read_scan(dicom(grey, **attributes)).tags)
    assert (refusal and refusal.name) == expected
