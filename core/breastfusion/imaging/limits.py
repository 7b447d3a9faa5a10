"""How large an input may be. Each limit is checked from a header, before anything is decoded."""

from breastfusion.errors import InputError

# Uncompressed tomosynthesis reaches about 2 GB; only the frame asked for is read.
MAX_FILE_BYTES = 4_000_000_000
# A deflated DICOM file has to be inflated whole.
MAX_INFLATED_BYTES = 256_000_000
# The largest digitised films have about 40 million.
MAX_PIXELS = 80_000_000
MAX_FRAMES = 10_000

WHOLE_SLIDE = (
    "This is a whole-slide image, and slides are not read whole. "
    "Export a region from your slide viewer as PNG or TIFF."
)


def check_file_size(size: int) -> None:
    if size == 0:
        raise InputError("The file is empty. Copy or export it again.")
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The file has {size / 1e9:.1f} GB, and the limit is {MAX_FILE_BYTES / 1e9:.0f} GB. "
            "Export one frame, or a region if it is a whole slide."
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


def choose_frame(frame: int | None, count: int) -> int:
    """The frame asked for, or the middle one: the ends of a sweep or a stack show least."""
    if count > MAX_FRAMES:
        raise InputError(
            f"The file has more than {MAX_FRAMES:,} frames, which is the limit. "
            "Export the frame that shows the finding."
        )
    if frame is None:
        return (count - 1) // 2
    if not 0 <= frame < count:
        raise InputError(
            f"There is no frame {frame + 1}: the file has {count}. Choose one from 1 to {count}."
        )
    return frame
