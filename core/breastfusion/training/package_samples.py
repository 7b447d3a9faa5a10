"""Real foreign images: the samples that the installed libraries carry."""

from collections.abc import Iterator
from importlib.resources import files

from breastfusion.imaging.reading import read_scan
from breastfusion.training.domain_augmentation import Picture

PHOTOGRAPH, DOCUMENT, PATTERN = "photograph", "document", "pattern"
BODY_PART, OTHER_STAIN = "another body part", "another stain"

_SKIMAGE, _PYDICOM = "skimage/data", "pydicom/data/test_files"
_SAMPLES = {
    (PHOTOGRAPH, _SKIMAGE): "astronaut.png brick.png camera.png cell.png chelsea.png "
    "clock_motion.png coffee.png coins.png grass.png gravel.png hubble_deep_field.jpg moon.png "
    "motorcycle_left.png rocket.jpg",
    (PHOTOGRAPH, "sklearn/datasets/images"): "china.jpg flower.jpg",
    (PHOTOGRAPH, "matplotlib/mpl-data/sample_data"): "grace_hopper.jpg",
    (DOCUMENT, _SKIMAGE): "page.png text.png",
    (DOCUMENT, _PYDICOM): "GDCMJ2K_TextGBR.dcm",
    (PATTERN, _SKIMAGE): "chessboard_GRAY.png color.png horse.png logo.png phantom.png",
    (PATTERN, _PYDICOM): "image_dfl.dcm",
    (BODY_PART, _SKIMAGE): "microaneurysms.png retina.jpg",
    (BODY_PART, _PYDICOM): "CT_small.dcm MR_small.dcm J2K_pixelrep_mismatch.dcm JPEG2000.dcm "
    "examples_overlay.dcm examples_ybr_color.dcm",
    (OTHER_STAIN, _SKIMAGE): "ihc.png",
}


def package_samples() -> Iterator[tuple[str, str, str, Picture]]:
    """The kind, package, file name and pixels of each."""
    for (kind, place), names in _SAMPLES.items():
        package, folder = place.split("/", 1)
        for name in names.split():
            yield (
                kind,
                package,
                name,
                read_scan((files(package) / folder / name).read_bytes()).pixels,
            )
