from dataclasses import replace

import pytest

from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality, Tags
from breastfusion.imaging.writing import png_bytes
from pages.components.viewer.component import projection_of
from tests.handmade import speckle


@pytest.mark.parametrize(
    ("modality", "tags", "said"),
    [
        (Modality.MAMMOGRAM, Tags(), "Side and view not stated"),
        (Modality.MAMMOGRAM, Tags(laterality="L"), "Left, view not stated"),
        (Modality.MAMMOGRAM, Tags(view="CC"), "CC, side not stated"),
        (Modality.MAMMOGRAM, Tags(laterality="R", view="MLO"), "Right MLO"),
        (Modality.ULTRASOUND, Tags(), "Side not stated"),
        (Modality.ULTRASOUND, Tags(laterality="L"), "Left"),
        (Modality.HISTOLOGY, Tags(), ""),
        (Modality.HISTOLOGY, Tags(laterality="R"), "Right"),
        (None, Tags(), ""),
        (None, Tags(modality="MG"), "Side and view not stated"),
        (Modality.MAMMOGRAM, Tags(modality="US", laterality="L"), "Left"),
    ],
)
def test_a_side_or_view_is_missed_only_where_the_modality_has_one(modality, tags, said):
    scan = replace(read_scan(png_bytes(speckle(0))), tags=tags)
    assert projection_of(scan, modality) == said
