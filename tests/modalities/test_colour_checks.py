import cv2
import numpy as np
import pytest
import skimage.data

from breastfusion.datasets.phantoms import PHANTOMS, draw_histology
from breastfusion.imaging.reading import read_scan
from breastfusion.modalities.checks import RefusalReason, overlay_in, thumbnail_of
from breastfusion.modalities.histology.checks import is_other_stain


@pytest.fixture(scope="module")
def b_mode():
    return PHANTOMS[0].draw()[0]


@pytest.fixture(params=["grey", "sepia", "bone", "hot"])
def screen(request, b_mode):
    rgb = np.dstack([b_mode] * 3)
    if request.param in ("bone", "hot"):
        colours = getattr(cv2, f"COLORMAP_{request.param.upper()}")
        return cv2.applyColorMap(b_mode, colours)[..., ::-1].copy()
    return (rgb * (1, 0.8, 0.55)).astype(np.uint8) if request.param == "sepia" else rgb


def overlay(screen):
    return overlay_in(screen / np.float32(255))


def test_a_tint_calipers_text_and_a_logo_are_no_overlay(screen):
    for x, ink in ((190, (255, 0, 0)), (280, (255, 255, 0)), (370, (0, 90, 255))):
        cv2.drawMarker(screen, (x, 175), ink, markerSize=18, thickness=2)
    cv2.putText(screen, "LEFT 2:00", (200, 330), 0, 0.8, (255, 60, 0), 2)
    screen[10:70, 10:110] = (0, 70, 200)
    assert overlay(screen) is None


def test_flow_is_doppler_whatever_the_tint(screen):
    cv2.ellipse(screen, ((250, 150), (40, 14), 30), (220, 20, 10), -1)
    cv2.ellipse(screen, ((330, 210), (40, 14), 100), (10, 60, 230), -1)
    assert overlay(screen) is RefusalReason.DOPPLER


def test_a_translucent_map_is_not_taken_for_flow(screen):
    box = screen[80:300, 130:450]
    box[:] = 0.6 * box + 0.4 * np.linspace((0, 0, 255), (0, 255, 0), 320)
    assert overlay(screen) is RefusalReason.COLOUR_MAP


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("dicom/US1_J2KR.dcm", RefusalReason.DOPPLER),
        ("busi/benign/benign (240).jpg", RefusalReason.DOPPLER),
        ("busi/benign/benign (69).jpg", None),
    ],
)
def test_real_colour(real_data, path, expected):
    assert overlay_in(thumbnail_of(read_scan(real_data / path).pixels).colour) is expected


def test_stains():
    section = draw_histology()[0] / np.float32(255)
    assert not is_other_stain(section)
    assert not is_other_stain(section * np.float32((1, 0.95, 0.75))), "a yellow lamp"
    assert is_other_stain(skimage.data.immunohistochemistry() / np.float32(255))
    assert is_other_stain(section[..., [1, 0, 2]]), "green"
    assert is_other_stain(section[..., [1, 1, 1]]), "grey"
