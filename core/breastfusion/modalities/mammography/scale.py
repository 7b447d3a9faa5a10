"""The size of a mammogram's pixels, for methods that work in millimetres."""

from breastfusion.preprocessing.cleaning import Cleaned

# Between the two usual cassettes, 24 and 30 cm.
ASSUMED_HEIGHT_MM = 267


def pixel_mm(image: Cleaned) -> tuple[float, float, str]:
    """Row and column spacing, and in words where they came from."""
    if spacing := image.scan and image.scan.spacing_at():
        return spacing.row_mm, spacing.column_mm, spacing.source
    assumed = ASSUMED_HEIGHT_MM / image.picture.shape[0]
    return assumed, assumed, f"assumed, for an image {ASSUMED_HEIGHT_MM} mm high"
