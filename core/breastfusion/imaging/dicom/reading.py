"""A DICOM file to a Scan."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from pydicom import Dataset, uid

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.dicom.decoding import decode_frame, video_in
from breastfusion.imaging.dicom.display import colour_raster, grey_scan
from breastfusion.imaging.dicom.header import frame_bytes, is_slide_label, number, read_header, text
from breastfusion.imaging.dicom.position import read_grid
from breastfusion.imaging.dicom.scale import read_spacings
from breastfusion.imaging.dicom.stream_size import trimmed
from breastfusion.imaging.dicom.tags import read_tags
from breastfusion.imaging.loop import shrunk
from breastfusion.imaging.raster import scan_from_raster
from breastfusion.imaging.scan import Scan

FOR_PROCESSING = (
    'This is a raw "for processing" image, not the one made for reading. '
    'Use the "for presentation" image of the same view.'
)
PLACEHOLDER_SPACING = (
    "The file gives a pixel size of exactly 1 mm, which converters write when the size is unknown. "
    "Check it before relying on sizes."
)


def read_dicom(stream: BinaryIO, frame: int | None) -> Scan:
    dataset, pixel_stream = read_header(stream)
    check_is_readable_image(dataset)
    scan = _frame_of(dataset, pixel_stream, frame)
    index, count = scan.frame, scan.frame_count
    tags, spacings = read_tags(dataset, index, count), read_spacings(dataset, index)
    warnings = list(scan.warnings)
    if tags.for_processing:
        warnings.append(FOR_PROCESSING)
    if any(spacing.row_mm == spacing.column_mm == 1 for spacing in spacings):
        warnings.append(PLACEHOLDER_SPACING)
    grid = read_grid(dataset, count)
    return replace(scan, spacings=spacings, tags=tags, warnings=tuple(warnings), grid=grid)


def _frame_of(dataset: Dataset, stream: BinaryIO, frame: int | None) -> Scan:
    count = max(int(number(dataset, "NumberOfFrames")), 1)
    if dataset.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
        shape = dataset.Rows, dataset.Columns
        limits.check_video(*shape, count)
        raster = video_in(stream).frame(frame)
        return scan_from_raster(replace(raster, samples=trimmed(raster.samples, shape)))
    return _decoded(dataset, stream, limits.choose_frame(frame, count), count)


def dicom_frames(stream: BinaryIO, frames: Sequence[int], factor: int) -> Iterator[Scan]:
    dataset, stream = read_header(stream)
    shape, start = (dataset.Rows, dataset.Columns), stream.tell()
    limits.check_video(*shape, len(frames))
    if dataset.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
        for each in video_in(stream).frames(frames):
            samples = shrunk(trimmed(each.samples, shape), factor)
            yield scan_from_raster(replace(each, samples=samples))
        return
    for frame in frames:
        stream.seek(start)
        yield _decoded(dataset, stream, frame, int(number(dataset, "NumberOfFrames")), factor)


def dicom_rate(stream: BinaryIO) -> float | None:
    """Frames a second, or 0 if it does not say. None for the slices of a volume."""
    dataset, _ = read_header(stream)
    if text(dataset, "SOPClassUID") == uid.EnhancedUSVolumeStorage:
        return None
    milliseconds = number(dataset, "FrameTime")
    stated = number(dataset, "RecommendedDisplayFrameRate") or number(dataset, "CineRate")
    return 1000 / milliseconds if milliseconds else stated


def _decoded(dataset: Dataset, stream: BinaryIO, index: int, count: int, factor: int = 1) -> Scan:
    stored, space = decode_frame(dataset, stream, index, count)
    if space == "PALETTE COLOR":
        raster = colour_raster(dataset, stored, space)
        scan = scan_from_raster(replace(raster, samples=shrunk(raster.samples, factor)))
    elif stored.ndim == 3:
        scan = scan_from_raster(colour_raster(dataset, shrunk(stored, factor), space))
    else:
        scan = grey_scan(dataset, shrunk(stored, factor), space, index)
    return replace(scan, frame=index, frame_count=count)


def check_is_readable_image(dataset: Dataset) -> None:
    if "DirectoryRecordSequence" in dataset:
        raise InputError(
            "This is a DICOMDIR, which lists a disc's images and holds none. Take the whole disc, "
            "as a folder or a ZIP, to the Patient page or the Worklist."
        )
    sop_class = uid.UID(
        text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
    )
    if "Rows" not in dataset or "Columns" not in dataset:
        if sop_class.type != "SOP Class" or "Image Storage" in sop_class.name:
            raise InputError(
                "This DICOM file has no pixel data: it is cut short, or is not an image. "
                "Export the image again."
            )
        raise InputError(
            f"This DICOM file has no pixel data: its type is {sop_class.name}. "
            "Choose an image from the same study."
        )
    if is_slide_label(dataset):
        raise InputError(limits.SLIDE_LABEL)
    if (
        sop_class == uid.VLWholeSlideMicroscopyImageStorage
        and number(dataset, "NumberOfFrames") > 1
    ):
        raise InputError(limits.WHOLE_SLIDE)
    limits.check_image_size(int(number(dataset, "Rows")), int(number(dataset, "Columns")))
    limits.check_frame_bytes(frame_bytes(dataset))
