import pytest

from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box

IMAGER = {"ImagerPixelSpacing": [0.1, 0.2]}
MAGNIFIED = IMAGER | {"EstimatedRadiographicMagnificationFactor": 2}
DISTANCES = {"DistanceSourceToDetector": 660, "DistanceSourceToPatient": 330}


@pytest.mark.parametrize(
    ("attributes", "sizes", "source"),
    [
        ({"PixelSpacing": [0.1, 0.2]}, (0.1, 0.2), "pixel spacing"),
        (IMAGER, (0.1, 0.2), "not corrected for magnification"),
        (MAGNIFIED, (0.05, 0.1), "magnification 2"),
        (IMAGER | DISTANCES, (0.05, 0.1), "magnification 2"),
        (MAGNIFIED | {"PixelSpacing": [0.06, 0.12]}, (0.06, 0.12), "pixel spacing"),
        (MAGNIFIED | {"PixelSpacing": [0.1, 0.2]}, (0.05, 0.1), "magnification 2"),
        (MAGNIFIED | {"PixelSpacing": [0, 0]}, (0.05, 0.1), "magnification 2"),
        ({"NominalScannedPixelSpacing": [0.05, 0.05]}, (0.05, 0.05), "film"),
    ],
)
def test_whole_image(attributes, sizes, source, dicom, grey):
    (spacing,) = read_scan(dicom(grey, **attributes)).spacings
    assert (spacing.row_mm, spacing.column_mm) == pytest.approx(sizes)
    assert source in spacing.source


def test_a_converters_default_is_flagged(dicom, grey):
    assert "exactly 1 mm" in read_scan(dicom(grey, PixelSpacing=[1, 1])).warnings[0]


def region(x0, x1, centimetres, *, spatial_format=1, data_type=1, x_units=3):
    return {
        "RegionSpatialFormat": spatial_format,
        "RegionDataType": data_type,
        "RegionLocationMinX0": x0,
        "RegionLocationMinY0": 10,
        "RegionLocationMaxX1": x1,
        "RegionLocationMaxY1": 95,
        "PhysicalUnitsXDirection": x_units,
        "PhysicalUnitsYDirection": 3,
        "PhysicalDeltaX": centimetres,
        "PhysicalDeltaY": centimetres * 2,
    }


def test_the_ultrasound_region_that_holds_the_lesion_gives_the_scale(dicom, grey):
    regions = [
        region(0, 127, 0.5, spatial_format=2, x_units=4),
        region(0, 63, 0.01),
        region(10, 30, 0.01, data_type=2),
        region(64, 127, 0.02),
    ]
    scan = read_scan(dicom(grey, Modality="US", SequenceOfUltrasoundRegions=regions))
    assert [spacing.area for spacing in scan.spacings] == [(0, 10, 64, 96), (64, 10, 128, 96)]
    right = scan.spacing_at(Box(80, 30, 100, 50))
    assert (right.row_mm, right.column_mm) == (0.4, 0.2)
    assert scan.spacing_at(Box(0, 0, 8, 8)) is None
    assert scan.spacing_at() is None


def test_a_region_without_lengths_gives_no_scale(dicom, grey):
    regions = [region(0, 127, 0.01, x_units=0), region(0, 127, 0.0)]
    assert read_scan(dicom(grey, SequenceOfUltrasoundRegions=regions)).spacings == ()
