"""FFmpeg made the files from `clean`. A patch at the top right holds 20 + 25 × the frame."""

import io
import os
import struct

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.video import Video


def number_on(picture):
    return round((picture[4:12, -12:-4].mean() - 20) / 25)


def assert_close(picture, expected):
    assert picture.shape == expected.shape
    error = picture[16:].astype(int) - expected[16:]
    assert abs(error.mean()) < 1.2 and np.abs(error).mean() < 2.5


def test_a_grey_loop_is_grey(forms, clean):
    scan = read_scan(forms / "loop.mp4")
    assert (scan.frame, scan.frame_count, scan.spacings) == (4, 9, ())
    assert_close(scan.display, clean)


def test_its_largest_frame_has_the_size_that_ffprobe_gives(forms):
    assert read_scan(forms / "loop.avi").key_frame_bytes == 1539
    # With the stream's headers, which the file keeps apart.
    assert 0 <= read_scan(forms / "loop.mp4", frame=1).key_frame_bytes - 670 < 64


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("loop.avi", 0),  # Motion JPEG, in full range
        ("loop.ts", 0),
        ("loop.m2v", 0),
        ("phone.mov", 0),  # 10-bit HEVC, on its side
        ("narrow.mkv", 0),  # with pixels that are not square
        ("trimmed.mp4", 2),  # seven frames, of which an edit list hides two
    ],
)
def test_each_frame_is_the_one_that_a_player_shows(name, first, forms, clean):
    content = (forms / name).read_bytes()
    scan = read_scan(content)
    assert (scan.frame, scan.frame_count, number_on(scan.display)) == (2, 5, first + 2)
    assert_close(scan.display, clean)
    assert number_on(read_scan(forms / name, frame=4).display) == first + 4
    frames = Video(io.BytesIO(content)).frames(range(1, 9))
    played = [number_on(each.samples) - first for each in frames]
    assert played == [1, 2, 3, 4]
    with pytest.raises(InputError, match="from 1 to 5"):
        read_scan(content, frame=5)


def test_colour_at_an_odd_size(forms):
    expected = np.asarray(Image.open(forms / "clean-colour.png"))[:95, :127]
    assert_close(read_scan(forms / "odd-colour.mp4").display, expected)


@pytest.mark.parametrize(
    ("name", "syntax"),
    [("loop.m2v", uid.MPEG2MPML), ("loop.ts", uid.MPEG4HP41), ("trimmed.mp4", uid.MPEG4HP41F)],
)
def test_mpeg_dicom_keeps_its_tags_and_scale(name, syntax, forms, clean, dicom):
    # The header leaves out the encoder's padding, and miscounts the frames.
    data = dicom(
        np.zeros((90, 128, 3), "u1"),
        syntax,
        encoded=[(forms / name).read_bytes()],
        PhotometricInterpretation="YBR_PARTIAL_420",
        NumberOfFrames=6,
        Modality="US",
        PixelSpacing=[0.1, 0.1],
    )
    scan = read_scan(data, frame=1)
    assert (scan.frame_count, scan.tags.modality, scan.spacing_at().row_mm) == (5, "US", 0.1)
    assert_close(scan.display, clean[:90])


def test_a_video_that_is_cut_short_says_so(forms):
    with pytest.raises(InputError, match="cut short"):
        read_scan((forms / "loop.avi").read_bytes()[:-900])


def test_limits_are_checked_before_a_frame_is_decoded(forms, monkeypatch):
    content = (forms / "loop.avi").read_bytes()
    monkeypatch.setattr(Video, "_decoded", None)
    claims = content.replace(struct.pack("<II", 128, 96), struct.pack("<II", 12_000, 9_000))
    with pytest.raises(InputError, match="12000 × 9000 pixels, and the limit"):
        read_scan(claims)
    monkeypatch.setattr(limits, "MAX_VIDEO_PIXELS", 128 * 96 * 4)
    with pytest.raises(InputError, match="pixels in all"):
        read_scan(content)
    monkeypatch.setattr(limits, "MAX_FRAMES", 4)
    with pytest.raises(InputError, match="frames, which is the limit"):
        read_scan(content)


def test_a_stream_that_states_no_length_stops_at_the_limit(forms, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 3)
    with pytest.raises(InputError, match="frames, which is the limit"):
        read_scan(forms / "loop.m2v")


def test_a_playlist_leads_to_no_other_file(forms, clean, dicom, monkeypatch):
    monkeypatch.chdir(forms)
    playlist = b"ffconcat version 1.0\nfile loop.mp4\n"
    with pytest.raises(InputError, match="video is damaged"):
        read_scan(dicom(clean, uid.MPEG4HP41, encoded=[playlist + b"\n" * 9]))
    assert not os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"]
