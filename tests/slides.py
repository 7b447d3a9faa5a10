"""One picture as the slides of several scanners. Each that has a label has the green `LABEL`."""

import io
from functools import cache

import cv2
import numpy as np
import tifffile
from PIL import Image, ImageCms
from pydicom import Dataset, uid

from breastfusion.datasets.phantom_slides import GLASS
from breastfusion.datasets.phantoms import draw_histology

LABEL = np.full((96, 128, 3), (0, 255, 0), np.uint8)
MICRONS = 0.42


@cache
def field():
    """The size of one tile."""
    return cv2.resize(draw_histology()[0], (1024, 768), interpolation=cv2.INTER_CUBIC)


def section():
    """Two tiles by two, of which the top left one is tissue."""
    picture = np.full((1536, 2048, 3), GLASS, np.uint8)
    picture[:768, :1024] = field()
    return picture


def quartered(picture):
    return cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)


def aperio(folder, picture):
    about = {"photometric": "rgb", "metadata": None}
    with tifffile.TiffWriter(folder / "Jane Roe.svs") as tiff:
        described = f"Aperio Image Library|AppMag = 20|MPP = {MICRONS}|Filename = Jane Roe"
        tiff.write(picture, tile=(256, 256), description=described, **about)
        tiff.write(quartered(picture), description="Aperio", **about)
        tiff.write(quartered(picture), tile=(256, 256), description="Aperio", **about)
        tiff.write(LABEL, description="Aperio\nlabel 128x96", subfiletype=1, **about)
    return folder / "Jane Roe.svs"


def ome(folder, picture, **options):
    """As QuPath and Bio-Formats write it."""
    options |= {"tile": (256, 256), "photometric": "rgb", "compression": "zlib"}
    levels = [picture, quartered(picture)]
    if options.get("planarconfig"):
        levels = [np.moveaxis(each, -1, 0) for each in levels]
    scale = {"PhysicalSizeX": MICRONS, "PhysicalSizeY": MICRONS}
    with tifffile.TiffWriter(folder / "slide.ome.tif") as tiff:
        tiff.write(levels[0], subifds=1, metadata=scale, **options)
        tiff.write(levels[1], subfiletype=1, **options)
    return folder / "slide.ome.tif"


def hamamatsu(folder, picture):
    for name, own in {
        "a.jpg": picture,
        "a_map.jpg": quartered(picture),
        "a_macro.jpg": LABEL,
    }.items():
        Image.fromarray(own).save(folder / name, quality=98, subsampling=0, restart_marker_rows=1)
    rows, columns = (round(1000 * MICRONS * side) for side in picture.shape[:2])
    (folder / "a.vms").write_text(
        "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\n"
        "ImageFile=a.jpg\nMapFile=a_map.jpg\nMacroImage=a_macro.jpg\n"
        f"PhysicalWidth={columns}\nPhysicalHeight={rows}\n"
    )
    return folder / "a.vms"


def dicom(folder, picture):
    """A file for each of two levels, and one for the label. Gives the finest."""
    series = uid.generate_uid()
    levels = {"c": (picture, "VOLUME"), "b": (quartered(picture), "VOLUME"), "a": (LABEL, "LABEL")}
    for name, (own, kind) in levels.items():
        microns = MICRONS * len(picture) / len(own)
        (folder / f"{name}.dcm").write_bytes(_instance(own, kind, series, microns))
    return folder / "c.dcm"


def _instance(picture, kind, series, microns):
    rows, columns = (128, 128) if kind == "VOLUME" else picture.shape[:2]
    frames = picture.reshape(-1, rows, picture.shape[1] // columns, columns, 3).swapaxes(1, 2)
    made, measures, shared, path = Dataset(), Dataset(), Dataset(), Dataset()
    made.SOPClassUID, made.Modality = uid.VLWholeSlideMicroscopyImageStorage, "SM"
    made.set_pixel_data(np.ascontiguousarray(frames).reshape(-1, rows, columns, 3), "RGB", 8)
    made.NumberOfFrames = frames.shape[0] * frames.shape[1]
    made.PatientName, made.PatientID = "Roe^Jane", "JR-1"
    made.StudyInstanceUID, made.SeriesInstanceUID = "1.2.3", series
    made.ImageType = ["ORIGINAL", "PRIMARY", kind, "NONE"]
    made.TotalPixelMatrixRows, made.TotalPixelMatrixColumns = picture.shape[:2]
    made.DimensionOrganizationType, made.TotalPixelMatrixFocalPlanes = "TILED_FULL", 1
    measures.PixelSpacing = [round(microns / 1000, 8)] * 2
    shared.PixelMeasuresSequence = [measures]
    path.ICCProfile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    made.SharedFunctionalGroupsSequence, made.OpticalPathSequence = [shared], [path]
    made.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
