"""The file formats. Images, masks, folders and messages all follow this table."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import BinaryIO, NoReturn

from breastfusion.errors import InputError
from breastfusion.imaging import limits, outlines, video
from breastfusion.imaging.dicom import header
from breastfusion.imaging.dicom.reading import read_dicom
from breastfusion.imaging.pictures import read_avif, read_heic, read_netpbm, read_with_pillow
from breastfusion.imaging.raster import Raster
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.tiff import read_tiff
from breastfusion.imaging.volumes import metaimage, nifti, nrrd
from breastfusion.imaging.volumes.volume import GZIP, Volume, read_slice


@dataclass(frozen=True)
class Format:
    name: str
    # A regular expression for the start of a file. Its content says what it is, not its name.
    signature: bytes
    # Reads the frame asked for, within `limits`: as a Scan if the format has windows or a scale.
    read: Callable[[BinaryIO, int | None], Raster | Scan]
    # With none, it is read but neither looked for in folders nor suggested in messages.
    suffixes: tuple[str, ...] = ()
    # For a format with a geometry, by which a mask is placed.
    volume: Callable[[BinaryIO], Volume] | None = None
    # It may come in gzip, which its reader undoes.
    gzipped: bool = False

    def recognises(self, stream: BinaryIO) -> bool:
        return _starts_with(stream, self.signature, gzipped=self.gzipped)


def _of_volumes(
    name: str, signature: bytes, read: Callable[[BinaryIO], Volume], *suffixes: str
) -> Format:
    gzipped = any(suffix.endswith(".gz") for suffix in suffixes)
    return Format(name, signature, partial(read_slice, read), suffixes, read, gzipped)


def _refuse_slide(stream: BinaryIO, frame: int | None) -> NoReturn:
    raise InputError(limits.WHOLE_SLIDE)


DICOM = Format("DICOM", header.SIGNATURE, read_dicom, (".dcm", ".dicom"))
OUTLINES = Format("outlines", outlines.SIGNATURE, outlines.refuse_as_image, gzipped=True)
TIFF = Format("TIFF", rb"II[*+]\0|MM\0[*+]", read_tiff, (".tif", ".tiff"))
# Zeiss's and Hamamatsu's own. Most other slides are TIFF or DICOM. See `slides.reading`.
SLIDE = Format(
    "a whole slide",
    rb"ZISRAWFILE|\[(Uncompressed )?Virtual Microscope Specimen]",
    _refuse_slide,
    (".svs", ".ndpi", ".vms", ".vmu", ".scn", ".bif", ".mrxs", ".czi", ".svslide"),
)

# The first that fits is taken. A DICOM file's preamble may pass for another format's start.
FORMATS = (
    DICOM,
    Format("PNG", rb"\x89PNG", partial(read_with_pillow, "PNG"), (".png",)),
    Format("JPEG", rb"\xff\xd8\xff", partial(read_with_pillow, "JPEG"), (".jpg", ".jpeg")),
    TIFF,
    Format("BMP", rb"BM.{16}", partial(read_with_pillow, "BMP"), (".bmp",)),
    Format("PGM", rb"P[25][\s#]", read_netpbm, (".pgm",)),
    Format("PPM", rb"P[36][\s#]", read_netpbm),
    Format("PBM and PFM", rb"P[14f]\s", partial(read_with_pillow, "PPM")),
    Format("GIF", rb"GIF8", partial(read_with_pillow, "GIF")),
    Format("WebP", rb"RIFF.{4}WEBPVP8", partial(read_with_pillow, "WEBP")),
    Format("JPEG 2000", rb"\xffO\xffQ|\0\0\0\x0cjP  ", partial(read_with_pillow, "JPEG2000")),
    # These three share a container, and a list of brands tells them apart.
    Format("AVIF", rb".{4}ftyp(.{4}){0,12}avi[fs]", read_avif, (".avif",)),
    Format("HEIC", rb".{4}ftyp(.{4}){0,12}(hei[cxms]|mif1)", read_heic, (".heic", ".heif", ".hif")),
    Format("MP4", rb".{4}(ftyp|moov|mdat|wide)", video.read_video, (".mp4", ".m4v", ".mov")),
    Format("AVI", rb"RIFF.{4}AVI ", video.read_video, (".avi",)),
    _of_volumes("NRRD", nrrd.SIGNATURE, nrrd.read_nrrd, ".nrrd", ".nhdr"),
    _of_volumes("NIfTI", nifti.SIGNATURE, nifti.read_nifti, ".nii", ".nii.gz", ".hdr"),
    _of_volumes("MetaImage", metaimage.SIGNATURE, metaimage.read_metaimage, ".mha", ".mhd"),
    SLIDE,
    OUTLINES,
    Format("other video", video.OTHER_SIGNATURES, video.read_video),
)
# What is said of a file that is none of those, by its signature.
_REFUSALS = {
    rb"%PDF": "This is a PDF document, not an image. Export the image as DICOM or PNG.",
    rb"PK\x03\x04": "This is a ZIP archive or an office document, not an image. Unpack it first, "
    "or take a ZIP to the Patient page or the Worklist, which open all its images.",
    rb"\x1f\x8b": "This is a gzip archive, not an image. Unpack it first.",
    rb'<DataObject ObjectType="DPUfs': "This is a Philips iSyntax slide, which OpenSlide does not "
    "read. Export it as a TIFF.",
}
_SIGNATURE_BYTES = 4096
_DOUBLE_SUFFIX = re.compile(r"(?<=.)\.(nii\.gz|seg\.(nrrd|nhdr)|geojson\.gz)$", re.IGNORECASE)

# Such a file is a mask whatever its name.
MASK_SUFFIXES = {".seg.nrrd", ".seg.nhdr", ".geojson", ".geojson.gz"}
VOLUME_SUFFIXES = {suffix for each in FORMATS if each.volume for suffix in each.suffixes}
SUFFIXES = {suffix for each in FORMATS for suffix in each.suffixes} | MASK_SUFFIXES
_names = [each.name for each in FORMATS if each.suffixes]
FORMAT_NAMES = f"{', '.join(_names[:-1])} or {_names[-1]}"


def stem_of(path: PurePath) -> str:
    """Its name without the ending, which may be a double one such as `.nii.gz`."""
    double = _DOUBLE_SUFFIX.search(path.name)
    return path.name[: double.start()] if double else path.stem


def suffix_of(path: PurePath) -> str:
    """The rest of its name, in small letters."""
    return path.name.removeprefix(stem_of(path)).lower()


def detect_format(stream: BinaryIO) -> Format:
    for each in FORMATS:
        if each.recognises(stream):
            return each
    for signature, sentence in _REFUSALS.items():
        if _starts_with(stream, signature):
            raise InputError(sentence)
    raise InputError(f"This file is not an image in a supported format. Use {FORMAT_NAMES}.")


def _starts_with(stream: BinaryIO, signature: bytes, *, gzipped: bool = False) -> bool:
    head = stream.read(_SIGNATURE_BYTES)
    stream.seek(0)
    if gzipped and head.startswith(GZIP):
        with suppress(zlib.error):
            head = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _SIGNATURE_BYTES)
    return bool(re.match(signature, head, re.DOTALL))
