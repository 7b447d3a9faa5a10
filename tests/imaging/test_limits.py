"""What is refused from its header, and what an error may say."""

import io
import json
import struct
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid

from benchmarks import refusals
from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.reading import read_scan


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (refusals.tiff(1, claimed_side=60_000), "whole-slide.*Export a region"),
        (b"ZISRAWFILE" + bytes(500), "whole-slide"),
        (
            refusals.dicom(SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage, NumberOfFrames=9),
            "slide",
        ),
        (refusals.dicom(), "has no pixel data"),
        (refusals.dicom(Rows=8000, Columns=8000, SamplesPerPixel=3, BitsAllocated=32), "768 MB"),
        (refusals.dicom(uid.DeflatedExplicitVRLittleEndian, NumberOfFrames=40), "unpacks to over"),
        (b"DICM" + bytes(10**6), "header is damaged"),
        (b"\xff\xd8\xff\xe0\0\2" + bytes(10**6), "header is damaged"),
        (b"P2 8000 8000 255 1 2 3", "ends before the image does"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_is_enough_to_refuse(data, words):
    with pytest.raises(InputError, match=words):
        read_scan(data)


def test_a_slide_is_named_even_where_its_header_is_too_long(monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_STEPS", 1000)
    slide = refusals.dicom(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        NumberOfFrames=9,
        OpticalPathSequence=[],
    )
    with pytest.raises(InputError, match="whole-slide"):
        read_scan(slide + bytes(10**5))


def test_limits_on_pages_and_animations(saved, grey, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 5)
    assert read_scan(refusals.tiff(5)).frame_count == 5
    with pytest.raises(InputError, match="frames, which is the limit"):
        read_scan(refusals.tiff(6))
    animation = saved(grey, "GIF", save_all=True, append_images=[Image.fromarray(255 - grey)])
    monkeypatch.setattr(limits, "MAX_ANIMATION_PIXELS", 2 * grey.size)
    assert read_scan(animation).frame_count == 2
    monkeypatch.setattr(limits, "MAX_ANIMATION_PIXELS", 2 * grey.size - 1)
    with pytest.raises(InputError, match="million pixels in all"):
        read_scan(animation)


def test_a_long_tomosynthesis_header_is_within_the_limit(dicom, grey):
    def sequence(group, element, content):
        start = struct.pack("<HH2sxxI", group, element, b"SQ", 0xFFFFFFFF)
        return start + content + struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)

    def item(content):
        start = struct.pack("<HHI", 0xFFFE, 0xE000, 0xFFFFFFFF)
        return start + content + struct.pack("<HHI", 0xFFFE, 0xE00D, 0)

    fields = b"".join(struct.pack("<HH2sHH", 0x11, 0x1000 + n, b"US", 2, 1) for n in range(5))
    frame = item(b"".join(sequence(0x11, 0x1100 + n, item(fields)) for n in range(20)))
    header, tag, pixels = dicom(np.stack([grey[:8, :8]] * 300)).partition(b"\xe0\x7f\x10\x00")
    scan = read_scan(header + sequence(0x5200, 0x9230, frame * 300) + tag + pixels)
    assert scan.frame_count == 300


def test_a_vendors_large_private_value_is_skipped(dicom, grey, assert_shows, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEADER_BYTES", 10**6)
    private = struct.pack("<HH2sxxI", 0x7E01, 0x1010, b"OB", 40 * 10**6) + bytes(40 * 10**6)
    header, tag, pixels = dicom(grey).partition(b"\xe0\x7f\x10\x00")
    assert_shows(read_scan(header + private + tag + pixels), grey)


def test_absurd_numbers_in_a_header_never_reach_the_pixels(dicom, grey, assert_shows):
    scan = read_scan(dicom(grey, WindowCenter="1e300", WindowWidth="9", PixelSpacing=["1e38"] * 2))
    assert_shows(scan, grey)
    assert scan.spacings == ()
    with pytest.raises(InputError, match="damaged"):
        read_scan(dicom(grey, RescaleSlope="1e38"))
    tifffile.imwrite(buffer := io.BytesIO(), grey * 1e300)
    with pytest.raises(InputError, match="too large"):
        read_scan(buffer.getvalue())


SPEAKING = """
import json, logging, sys, traceback
logging.basicConfig(level=logging.DEBUG)
from breastfusion.cli.main import main
from breastfusion.imaging.reading import read_scan

sound, *unreadable = sys.argv[1:]
read_scan(sound)
for path in unreadable:
    try:
        read_scan(path)
    except Exception:
        traceback.print_exc()
status = main(["analyze", *unreadable, "--json"])
print(json.dumps([status, [name for name in ("tensorflow", "sklearn") if name in sys.modules]]))
"""


def test_the_command_refuses_without_the_models_and_names_no_patient(dicom, grey, tmp_path):
    named = dicom(grey, PatientName="Doe^Jane", SpecificCharacterSet="ISO_IR 100")
    files = {
        "odd.dcm": named.replace(b"ISO_IR 100", b"DOE^JANE  "),
        "bits.dcm": named.replace(b"MONOCHROME2 ", b"DOE^JANE    "),
        "cut.dcm": named[:400] + struct.pack("<HH2sxxI", 9, 9, b"OB", 0xFFFFFFFF) + b"Doe^Jane",
        "cut.tif": refusals.tiff(1)[:150],
    }
    (folder := tmp_path / "Doe Jane").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    paths = [folder / name for name in (*files, "absent.dcm")]
    run = subprocess.run([sys.executable, "-c", SPEAKING, *paths], capture_output=True, text=True)
    *results, ending = map(json.loads, run.stdout.splitlines())
    assert [result["status"] for result in results] == ["error"] * 4
    assert ending == [1, []]
    assert run.stderr.count("InputError:") == 4
    assert "JANE" not in (run.stderr + str([result["reason"] for result in results])).upper()
