"""The ways in which a finding is placed. Each has its own calibration and test figures."""

from enum import StrEnum

from breastfusion.imaging.region import Box, Origin, Region


class RoiSource(StrEnum):
    # The product found it. An image scores as its most suspicious finding.
    AUTOMATIC = "automatic"
    # The data set's own mask or box.
    SUPPLIED = "supplied"
    # The image was already a crop of the lesion.
    CROP = "crop"
    # The method reads the whole breast, and takes no outline.
    WHOLE = "whole"
    # One automatic finding that lies on no known lesion.
    FALSE_MARK = "false mark"


def roi_source_of(region: Region, shape: tuple[int, ...]) -> RoiSource:
    """Of a finding in an image of that shape."""
    if region.origin is Origin.AUTOMATIC:
        return RoiSource.AUTOMATIC
    return RoiSource.CROP if region.box == Box.whole(shape) else RoiSource.SUPPLIED
