"""Video, a frame at a time, by the FFmpeg inside OpenCV. PyAV's wheels are under the GPL."""

import io
import os
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.loop import shrunk
from breastfusion.imaging.raster import Raster, scan_from_raster
from breastfusion.imaging.scan import Scan

UNREADABLE = (
    "The video is damaged, holds no picture, or uses an unsupported compression. Export it again "
    "as MP4, or export one frame as PNG."
)
# Matroska and WebM; WMV; MPEG program, elementary and transport streams.
OTHER_SIGNATURES = rb"\x1aE\xdf\xa3|0&\xb2u\x8ef|\0\0\x01[\xba\xb3]|(.{4})?(G.{187}(.{4})?){3}"

# A playlist would make FFmpeg open other files and addresses. It gets no protocol to do so with.
_OPTIONS = (
    "protocol_whitelist;none|format_whitelist;mov,avi,matroska,asf,mpeg,mpegts,mpegvideo,h264,hevc"
)
_OPTIONS_VARIABLE = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_opening = threading.Lock()
# Grey comes back from compression with a tint of a few levels.
_MAX_TINT = 8

# Read once for the process, when FFmpeg first starts. -8 is its "quiet".
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Video:
    """It checks the limits. `as_stored` leaves out the turn and the stretch that a player gives."""

    def __init__(self, stream: BinaryIO, *, as_stored: bool = False) -> None:
        self._stream, self._as_stored = stream, as_stored
        _check_is_whole(stream)
        # With no decoder, since FFmpeg decodes a few frames as it opens a file.
        with self._undecoded() as header:
            self._stated_count = max(int(header.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            limits.check_video(*_shape(header), self._stated_count)
            # Frames a second.
            self.rate = header.get(cv2.CAP_PROP_FPS)

    def frames(self, wanted: Sequence[int], factor: int = 1) -> Iterator[Raster]:
        """In the order of playing, shrunk by that factor. Their `frame_count` is not known."""
        for index, capture in islice(enumerate(self._decoded()), max(wanted, default=-1) + 1):
            if index in wanted:
                yield self._picture(capture, index, factor)

    def frame(self, frame: int | None) -> Raster:
        """All frames are decoded and counted: a header counts those that were cut or dropped."""
        likely = max(self._stated_count - 1, 0) // 2 if frame is None else frame
        count, raster = 0, None
        for capture in self._decoded():
            if count == likely:
                raster = self._picture(capture, count)
            count += 1
        if not count:
            raise InputError(UNREADABLE)
        index = limits.choose_frame(frame, count)
        if raster is None or raster.frame != index:
            raster = next(self.frames([index]))
        return replace(raster, frame_count=count, key_frame_bytes=self._most_bytes(count))

    def _most_bytes(self, count: int) -> int | None:
        with self._undecoded() as capture:
            packets = (capture.read()[1] for _ in range(count))
            return max((each.size for each in packets if each is not None), default=None)

    def _undecoded(self) -> AbstractContextManager[cv2.VideoCapture]:
        return self._opened("|codec_whitelist;none", cv2.CAP_PROP_FORMAT, -1)

    def _decoded(self) -> Iterator[cv2.VideoCapture]:
        """Stands at each frame in turn. Seeking goes by time, and may miss by several."""
        with self._opened("", cv2.CAP_PROP_N_THREADS, 2) as capture:
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, float(not self._as_stored))
            count = 0
            while capture.isOpened():
                limits.check_video(*_shape(capture), count)
                if not capture.grab():
                    break
                count += 1
                yield capture
            # A damaged frame looks like the end, until more follow.
            if capture.grab():
                raise InputError(UNREADABLE)

    def _picture(self, capture: cv2.VideoCapture, index: int, factor: int = 1) -> Raster:
        samples: NDArray[Any]
        decoded, samples = capture.retrieve()
        if not decoded:
            raise InputError(UNREADABLE)
        blue, green, red = cv2.split(shrunk(samples, factor))
        # The conversion to colour rounds down, so the brightest channel is the truest.
        grey = np.maximum(np.maximum(blue, green), red)
        tint = grey - np.minimum(np.minimum(blue, green), red)
        samples = grey if tint.max() <= _MAX_TINT else np.dstack([red, green, blue])
        width, height = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
        if not self._as_stored and 0 < height / 3 < width < 3 * height and width != height:
            turned = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
            across, down = (1, width / height) if turned else (width / height, 1)
            limits.check_image_size(round(len(grey) * down), round(len(grey.T) * across))
            samples = cv2.resize(samples, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)
        return Raster(samples, lossy=True, frame=index)

    @contextmanager
    def _opened(self, options: str, *settings: int) -> Iterator[cv2.VideoCapture]:
        stream: Any = _Quiet(self._stream)
        stream.seek(0)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        # OpenCV takes FFmpeg's options from nowhere else.
        with _opening:
            before = os.environ.get(_OPTIONS_VARIABLE, "")
            os.environ[_OPTIONS_VARIABLE] = _OPTIONS + options
            try:
                capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, settings)
            finally:
                os.environ[_OPTIONS_VARIABLE] = before
        try:
            yield capture
        finally:
            capture.release()


def read_video(stream: BinaryIO, frame: int | None) -> Raster:
    return Video(stream).frame(frame)


def video_frames(stream: BinaryIO, frames: Sequence[int], factor: int) -> Iterator[Scan]:
    return map(scan_from_raster, Video(stream).frames(frames, factor))


def video_rate(stream: BinaryIO) -> float:
    return Video(stream).rate


def _shape(capture: cv2.VideoCapture) -> tuple[int, int]:
    return int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))


def _check_is_whole(stream: BinaryIO) -> None:
    """By the lengths of an MP4's or an AVI's parts. FFmpeg would make up the rest of a frame."""
    end, position = stream.seek(0, io.SEEK_END), 0
    for _ in range(limits.MAX_HEADER_STEPS):
        stream.seek(position)
        head = stream.read(16).ljust(16, b"\0")
        if head.startswith(b"RIFF"):
            length = 8 + struct.unpack_from("<I", head, 4)[0]
        elif head[4:8] in (b"ftyp", b"moov", b"moof", b"mdat", b"free", b"wide", b"uuid"):
            short, _, long = struct.unpack(">I4sQ", head)
            length = long if short == 1 else short
        else:
            return
        # A recorder that cannot go back leaves the length at its least or its most.
        if length < 8 or length == 8 + 0xFFFFFFFF:
            return
        if (position := position + length) > end:
            raise InputError("The video is cut short. Copy or export it again.")


class _Quiet(io.BufferedIOBase):
    """A damaged file asks for impossible places, and OpenCV cannot pass the error on."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, size: int | None = -1) -> bytes:
        return self._stream.read(size or 0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1
