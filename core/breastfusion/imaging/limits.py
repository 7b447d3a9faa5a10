"""How large an input may be. Each limit is checked from a header, before anything is decoded."""

import io
from typing import BinaryIO, cast

from breastfusion.errors import InputError

# Uncompressed tomosynthesis reaches about 2 GB; only the frame asked for is read.
MAX_FILE_BYTES = 4_000_000_000
MAX_SLIDE_BYTES = 50_000_000_000
# A whole glass slide at 0.125 µm a pixel.
MAX_SLIDE_PIXELS = 120_000_000_000
# A slide's coarsest level is read whole, for the low-power view.
MAX_COARSEST_PIXELS = 1_000_000_000
# A deflated DICOM file has to be inflated whole.
MAX_INFLATED_BYTES = 256_000_000
# The largest digitised films have about 40 million.
MAX_PIXELS = 80_000_000
# As many pixels in 16-bit colour.
MAX_FRAME_BYTES = 480_000_000
MAX_FRAMES = 10_000
# A frame of a GIF, PNG or WebP animation is drawn over all those before it.
MAX_ANIMATION_PIXELS = 1_000_000_000
# Those of a video are all decoded, to count them. This is a minute of full HD.
MAX_VIDEO_PIXELS = 4_000_000_000
# A slice of a compressed volume is reached by unpacking those before it.
MAX_VOLUME_BYTES = 2_000_000_000
MAX_TEXT_HEADER_BYTES = 1_000_000
# A LabelMe file may hold its image.
MAX_OUTLINE_BYTES = 256_000_000
MAX_OUTLINE_VALUES = 2_000_000
MAX_OUTLINES = 5_000
# In pixels: of all their edges, and of the boxes around them.
MAX_OUTLINE_LENGTH = 5_000_000
MAX_OUTLINE_AREA = 400_000_000
# A step is a parser's read of one field. This many hold several hundred tomosynthesis slices.
MAX_HEADER_STEPS = 200_000
MAX_HEADER_BYTES = 256_000_000

LONG_HEADER = (
    "The file's header is damaged, or is longer than the limit allows. Export one image again."
)
MANY_FRAMES = (
    f"The file has more than {MAX_FRAMES:,} frames, which is the limit. "
    "Export the frame that shows the finding."
)
WHOLE_SLIDE = (
    "This is a whole-slide image, which only Case review, Patient, the Worklist and their commands "
    "open. Export a region from your slide viewer as PNG or TIFF."
)
SLIDE_LABEL = (
    "This is the picture of a slide's label, which may name the patient, and not of its tissue. "
    "Choose the slide's largest file, or its folder."
)
# The UID of DICOM's whole-slide images.
SLIDE_CLASS = b"1.2.840.10008.5.1.4.1.1.77.1.6"

_EMPTY_FIELD = bytes(8)


def check_file_size(size: int, start: bytes = b"") -> None:
    """A file whose `start` may be a slide's can be larger."""
    if size == 0:
        raise InputError("The file is empty. Copy or export it again.")
    may_be_slide = start.startswith((b"II", b"MM", b"ZISRAW")) or SLIDE_CLASS in start
    if size > (limit := MAX_SLIDE_BYTES if may_be_slide else MAX_FILE_BYTES):
        raise InputError(
            f"The file has {size / 1e9:.1f} GB, and the limit is {limit / 1e9:.0f} GB. "
            "Export one frame, or a region."
        )


def check_slide_size(rows: int, columns: int, coarsest: int) -> None:
    if rows * columns > MAX_SLIDE_PIXELS:
        raise InputError(
            f"The slide has {columns} × {rows} pixels, and the limit is "
            f"{MAX_SLIDE_PIXELS // 10**9} billion. Export a part of it."
        )
    if coarsest > MAX_COARSEST_PIXELS:
        raise InputError(
            f"The slide has {columns} × {rows} pixels, and no low-power level. Export it as a "
            "pyramid. If it is several files, take them all to the Patient page or the Worklist."
        )


def check_image_size(rows: int, columns: int) -> None:
    if rows < 1 or columns < 1:
        raise InputError(
            f"The header gives a size of {columns} × {rows} pixels: "
            "the file is damaged or cut short. Export it again."
        )
    if rows * columns > MAX_PIXELS:
        raise InputError(
            f"The image has {columns} × {rows} pixels, and the limit is "
            f"{MAX_PIXELS // 1_000_000} million. Export a region of it."
        )


def check_frame_bytes(size: float) -> None:
    if size > MAX_FRAME_BYTES:
        raise InputError(
            f"The image unpacks to {size / 1e6:,.0f} MB, and the limit is "
            f"{MAX_FRAME_BYTES // 10**6} MB. Export a region of it, or save it in 8 or 16 bits."
        )


def check_inflated_size(size: float) -> None:
    if size > MAX_INFLATED_BYTES:
        raise InputError(
            f"This deflated DICOM file unpacks to over {MAX_INFLATED_BYTES // 10**6} MB, "
            "which is the limit. Export it uncompressed."
        )


def check_volume_bytes(size: int) -> None:
    if size > MAX_VOLUME_BYTES:
        raise InputError(
            f"The volume unpacks to over {MAX_VOLUME_BYTES // 10**9} GB, which is the limit. "
            "Export the slice that shows the finding."
        )


def check_video(rows: int, columns: int, frames: int) -> None:
    """A size of 0 or less is not known yet."""
    if min(rows, columns) > 0:
        check_image_size(rows, columns)
    if frames > MAX_FRAMES:
        raise InputError(MANY_FRAMES)
    if rows * columns * frames > MAX_VIDEO_PIXELS:
        raise InputError(
            f"The video's frames have over {MAX_VIDEO_PIXELS // 10**6:,} million pixels in all, "
            "which is the limit. Export the part that shows the finding."
        )


def check_outline_file(content: bytes) -> None:
    values = content.count(b",")
    if len(content) > MAX_OUTLINE_BYTES or values > MAX_OUTLINE_VALUES:
        raise InputError(
            f"It has over {MAX_OUTLINE_BYTES // 10**6} MB or {MAX_OUTLINE_VALUES:,} values, which "
            "is the limit. Export the lesions' outlines alone."
        )


def check_outlines(count: int, *, length: float, area: int) -> None:
    if count > MAX_OUTLINES or length > MAX_OUTLINE_LENGTH or area > MAX_OUTLINE_AREA:
        raise InputError(
            f"It has over {MAX_OUTLINES:,} outlines, or longer or larger ones than the limit "
            "allows. Export the lesions' outlines alone."
        )


def choose_frame(frame: int | None, count: int) -> int:
    """The frame asked for, or the middle one: the ends of a sweep or a stack show least."""
    if count > MAX_FRAMES:
        raise InputError(MANY_FRAMES)
    if frame is None:
        return (count - 1) // 2
    if not 0 <= frame < count:
        raise InputError(
            f"There is no frame {frame + 1}: the file has {count}. Choose one from 1 to {count}."
        )
    return frame


def bounded(stream: BinaryIO) -> BinaryIO:
    """The stream from where it stands, for as much reading as a header may take. A parser would
    crawl through a gigabyte of zeros and keep it all."""
    return cast(BinaryIO, _BoundedReader(stream))


class _BoundedReader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._start = stream, stream.tell()
        self._end = stream.seek(0, io.SEEK_END)
        stream.seek(self._start)
        self._steps, self._bytes = MAX_HEADER_STEPS, MAX_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size < 2**16:
            left = max(self._end - self._stream.tell(), 0)
            size = left if size < 0 else min(size, left)
        self._spend(1, size)
        data = self._stream.read(size)
        # An interrupted copy leaves zeros, which parse as one empty field after another.
        if data == _EMPTY_FIELD:
            self._spend(10, 0)
        return data

    def readline(self) -> bytes:
        self._spend(1, 0)
        return self._stream.readline(2**16)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # A parser seeks where it opens a nested item, which costs it far more than a field.
        self._spend(4, 0)
        offset += self._start if whence == io.SEEK_SET else 0
        return self._stream.seek(offset, whence) - self._start

    def tell(self) -> int:
        return self._stream.tell() - self._start

    def _spend(self, steps: int, size: int) -> None:
        self._steps -= steps
        self._bytes -= size
        if self._steps < 0 or self._bytes < 0:
            raise InputError(LONG_HEADER)
