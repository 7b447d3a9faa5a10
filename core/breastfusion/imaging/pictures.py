"""Decoding picture files: everything that is not DICOM."""

import io
from dataclasses import replace
from typing import BinaryIO, cast

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.bounded_reader import rationed
from breastfusion.imaging.netpbm import NETPBM_SIGNATURES, read_netpbm
from breastfusion.imaging.raster import Raster
from breastfusion.imaging.tiff import TIFF_SIGNATURES, read_tiff

# Named, because some of Pillow's other formats start outside programs.
PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
JPEG_FORMATS = ("JPEG", "MPO")
PNG_DEPTH_OFFSET = 24
RECOGNISED = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
NOT_IMAGES = {
    b"%PDF": "This is a PDF document, not an image. Export the image as DICOM or PNG.",
    b"PK\x03\x04": "This is a ZIP archive or an office document, not an image. Unpack it first.",
    b"\x1f\x8b": "This is a gzip archive, not an image. Unpack it first.",
    # Zeiss CZI, Philips iSyntax and Hamamatsu VMS. Other slides are TIFF or DICOM.
    b"ZISRAWFILE": limits.WHOLE_SLIDE,
    b'<DataObject ObjectType="DPUfs': limits.WHOLE_SLIDE,
    b"[Virtual Microscope Specimen]": limits.WHOLE_SLIDE,
}


def read_picture(stream: BinaryIO, frame: int | None = None) -> Raster:
    head = stream.read(32)
    stream.seek(0)
    if head.startswith(TIFF_SIGNATURES):
        return _upright(*read_tiff(stream, frame))
    if head.startswith(NETPBM_SIGNATURES):
        limits.choose_frame(frame, 1)
        return read_netpbm(stream)
    index, count = _checked_frames(stream, head, frame)
    image = Image.open(stream, formats=PILLOW_FORMATS)
    lossy = image.format in JPEG_FORMATS
    image.seek(index)
    # A GIF's later frames may be larger than its header says.
    limits.check_image_size(image.height, image.width)
    image.load()
    if image.format == "PNG" and head[PNG_DEPTH_OFFSET] == 16 and image.mode != "I;16":
        # Pillow keeps only the upper 8 bits of colour.
        stream.seek(0)
        array = imagecodecs.png_decode(stream.read())
    else:
        array = np.asarray(_in_plain_channels(image))
    raster = replace(Raster.from_channels(array, lossy=lossy), frame=index, frame_count=count)
    return _upright(raster, image.getexif().get(ExifTags.Base.Orientation, 1))


def _checked_frames(stream: BinaryIO, head: bytes, frame: int | None) -> tuple[int, int]:
    """The frame to read and the number of frames, if the headers are within the limits."""
    try:
        image = Image.open(rationed(stream), formats=PILLOW_FORMATS)
        limits.check_image_size(image.height, image.width)
        # A camera's second JPEG is a preview, not a frame.
        count = 1 if image.format in JPEG_FORMATS else getattr(image, "n_frames", 1)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"The image has more than {limits.MAX_PIXELS // 1_000_000} million pixels, "
            "which is the limit. Export a region of it."
        ) from error
    except UnidentifiedImageError as error:
        if head.startswith(RECOGNISED):
            raise
        raise InputError(_why_not_an_image(head)) from error
    index = limits.choose_frame(frame, count)
    limits.check_animation_size(image.height, image.width, count)
    return index, count


def _in_plain_channels(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        return cast(Image.Image, ImageCms.profileToProfile(image, *profiles, outputMode="RGB"))
    if image.mode.startswith(("I", "F")):
        return image
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)


def _upright(raster: Raster, orientation: int) -> Raster:
    """Undo one of the eight orientations that EXIF and TIFF share."""

    def turn(array: np.ndarray) -> np.ndarray:
        if orientation in (5, 6, 7, 8):
            array = array.swapaxes(0, 1)
        if orientation in (2, 3, 6, 7):
            array = array[:, ::-1]
        return array[::-1] if orientation in (3, 4, 7, 8) else array

    alpha = None if raster.alpha is None else turn(raster.alpha)
    return replace(raster, samples=turn(raster.samples), alpha=alpha)


def _why_not_an_image(head: bytes) -> str:
    for signature, sentence in NOT_IMAGES.items():
        if head.startswith(signature):
            return sentence
    if head[4:8] == b"ftyp" or head[8:12] == b"AVI ":
        return "This is a video or a HEIC photo, which is not read. Export one image as PNG."
    return (
        "This file is not an image in a form that can be read. "
        "Use DICOM, PNG, JPEG, TIFF, BMP or PGM."
    )
