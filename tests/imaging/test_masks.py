import io

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

from breastfusion.errors import InputError
from breastfusion.imaging.masks import mask_from_pixels, parse_box, read_masks
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Origin

SHAPE = (120, 160)


def disc(x, y, radius):
    rows, columns = np.indices(SHAPE)
    return np.hypot(columns - x, rows - y) <= radius


LARGE, SMALL = disc(100, 70, 25), disc(30, 30, 9)
BOTH = LARGE | SMALL


def painted(background, large, small=None, dtype=np.uint8):
    picture = np.full((*SHAPE, *np.shape(background)), background, dtype)
    picture[LARGE], picture[SMALL] = large, large if small is None else small
    return picture


def outlines(mask):
    return [region.within(Box.whole(SHAPE)) for region in mask.regions]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


FORMS = {
    "boolean": BOTH,
    "0/1": painted(0, 1),
    "0/255": painted(0, 255),
    "16-bit 0/1": painted(0, 1, dtype=np.uint16),
    "16-bit": painted(0, 65535, dtype=np.uint16),
    "labels": painted(0, 2, 1),
    "labels from 1": painted(1, 2, 3),
    "labels far apart": painted(0, 255, 1),
    "16-bit labels": painted(0, 300, 40_000, dtype=np.uint16),
    "dark blue": painted((0, 0, 0), (0, 0, 1)),
    "two colours": painted((0, 0, 0), (128, 0, 0), (0, 255, 0)),
    "colour map": painted((68, 1, 84), (253, 231, 37)),
    "palette": Image.fromarray(painted((0, 0, 0), (128, 0, 0), (0, 128, 0))).quantize(3),
    "opaque RGBA": painted((0, 0, 0, 255), (255, 255, 255, 255)),
    "transparent RGBA": painted((0, 0, 0, 0), (255, 0, 0, 100)),
    "only in alpha, black": painted((0, 0, 0, 0), (0, 0, 0, 255)),
    "only in alpha, white": painted((255, 255, 255, 0), (255, 255, 255, 255)),
    "grey and alpha": painted((7, 0), (7, 1)),
}


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_lesions_largest_first(form, kind, saved):
    mask = read_masks([saved(FORMS[form], kind)], SHAPE)
    assert np.array_equal(mask.pixels, BOTH)
    assert np.array_equal(outlines(mask), [LARGE, SMALL])
    assert {region.origin for region in mask.regions} == {Origin.MASK}
    assert mask.warnings == ()


def test_masks_from_arrays_and_dicom(dicom):
    files = [dicom(painted(0, 1), WindowCenter=500, WindowWidth=100), dicom(painted(0, 255))]
    for array in (BOTH, BOTH.astype(np.float32), BOTH.astype(np.int64)):
        tifffile.imwrite(buffer := io.BytesIO(), array)
        files.append(buffer.getvalue())
    for data in files:
        mask = read_masks([data], SHAPE)
        assert np.array_equal(mask.pixels, BOTH)
        assert mask.warnings == ()


def test_dark_marks_on_white_are_the_lesion_and_it_says_so(saved):
    mask = read_masks([saved(painted(255, 0))], SHAPE)
    assert np.array_equal(mask.pixels, BOTH)
    assert "light background" in mask.warnings[0]


def test_a_lesion_that_fills_its_crop_is_not_taken_for_background(saved):
    for marked in (disc(80, 60, 90), disc(80, 60, 98), np.ones(SHAPE, bool)):
        assert np.array_equal(read_masks([saved(marked)], SHAPE).pixels, marked)


@pytest.mark.parametrize("quality", [20, 75, 95])
@pytest.mark.parametrize("form", ["0/255", "colour map", "two colours"])
def test_jpeg_ringing_is_not_lesion(form, quality, saved):
    jpeg = saved(FORMS[form], "JPEG", quality=quality)
    for data in (jpeg, saved(Image.open(io.BytesIO(jpeg)))):
        large, small = outlines(read_masks([data], SHAPE))
        assert dice(large, LARGE) > 0.97
        assert dice(small, SMALL) > 0.9


def test_a_jpeg_of_zeros_and_ones_is_refused(saved):
    with pytest.raises(InputError, match="as PNG"):
        read_masks([saved(FORMS["0/1"], "JPEG", quality=95)], SHAPE)


@pytest.mark.parametrize("sigma", [0.5, 1, 2])
def test_a_soft_edge_is_cut_half_way(sigma, saved):
    soft = cv2.GaussianBlur(FORMS["0/255"], (0, 0), sigma)
    for picture in (soft, np.dstack([soft * 0, soft]), np.dstack([soft, soft])):
        mask = read_masks([saved(picture)], SHAPE)
        assert len(mask.regions) == 2
        assert dice(mask.pixels, BOTH) > 0.99


def test_touching_lesions_stay_apart_by_label_or_by_file(saved):
    beside = disc(65, 70, 15) & ~LARGE
    for files in ([(LARGE * 1 + beside * 2).astype(np.uint8)], [beside, LARGE]):
        mask = read_masks([saved(file) for file in files], SHAPE)
        assert np.array_equal(outlines(mask), [LARGE, beside])


def test_one_lesion_outlined_twice_is_one_lesion(saved):
    again = disc(104, 70, 25)
    mask = read_masks([saved(BOTH), saved(again)], SHAPE)
    assert np.array_equal(outlines(mask), [LARGE | again, SMALL])


def test_a_speck_is_a_lesion_only_when_alone():
    speck = disc(5, 100, 1)
    mask = mask_from_pixels(BOTH | speck)
    assert np.array_equal(outlines(mask), [LARGE, SMALL])
    assert "Stray marks" in mask.warnings[0]
    assert np.array_equal(outlines(mask_from_pixels(speck)), [speck])


@given(arrays(bool, (9, 12)))
def test_regions_are_disjoint_parts_of_the_pixels(saved, pixels):
    pixels = np.pad(pixels, 1)
    mask = read_masks([saved(pixels)], pixels.shape)
    assert np.array_equal(mask.pixels, pixels)
    covered = sum(region.within(Box.whole(pixels.shape)).astype(int) for region in mask.regions)
    assert np.all(covered <= pixels)
    assert bool(mask.regions) == pixels.any()


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_an_empty_mask_has_no_regions(kind, saved):
    mask = read_masks([saved(np.zeros(SHAPE, np.uint8), kind)], SHAPE)
    assert mask.regions == ()
    assert not mask.pixels.any()


@pytest.mark.parametrize("size", [(80, 60), (320, 240), (107, 80), (106, 80)])
@pytest.mark.parametrize("form", ["0/1", "labels"])
def test_equal_aspect_is_rescaled_and_it_says_so(form, size, saved):
    resized = Image.fromarray(FORMS[form]).resize(size, Image.Resampling.NEAREST)
    mask = read_masks([saved(resized)], SHAPE)
    assert dice(mask.pixels, BOTH) > 0.95
    assert (
        f"rescaled from {size[0]} × {size[1]} pixels to the image's 160 × 120" in mask.warnings[0]
    )


@pytest.mark.parametrize("size", [(120, 160), (160, 160), (160, 119), (84, 60)])
def test_another_aspect_is_refused_with_both_sizes(size, saved):
    with pytest.raises(InputError, match=f"{size[0]} × {size[1]} pixels and the image 160 × 120"):
        read_masks([saved(Image.fromarray(BOTH).resize(size))], SHAPE)


def test_an_image_is_not_a_mask(grey, colour, saved):
    noise = np.random.default_rng(0).integers(256, size=grey.shape, dtype=np.uint8)
    for data in (saved(grey), saved(grey, "JPEG"), saved(colour), saved(noise)):
        with pytest.raises(InputError, match="ordinary image"):
            read_masks([data], grey.shape)


def test_an_unreadable_mask_is_said_to_be_the_mask(tmp_path):
    with pytest.raises(InputError, match=r"mask cannot be read.*does not exist"):
        read_masks([tmp_path / "gone.png"], SHAPE)


def test_real_masks_are_read_and_real_images_refused(real_data):
    for path in sorted(real_data.glob("breast-lesions-usg/*/*_tumor.png"))[:10]:
        expected = np.asarray(Image.open(path).getchannel("A")) > 127
        assert np.array_equal(read_masks([path], expected.shape).pixels, expected)
    for pattern in ("busi/benign/*).jpg", "mini-mias/*.jpg", "breakhis/**/*.jpg", "four-*/*.png"):
        path = min(real_data.glob(pattern))
        with pytest.raises(InputError, match="ordinary image"):
            read_masks([path], read_scan(path).shape)


@pytest.mark.parametrize(
    "text",
    ["1,2,30,40", " 1, 2, 30, 40 ", "[1, 2, 30, 40]", "1 2 30 40", "1;2;30;40", "1.0,2,29.8,40"],
)
def test_boxes_as_typed(text):
    assert parse_box(text) == Box(1, 2, 30, 40)


def test_box_all():
    assert parse_box(" All ") == "all"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "four numbers"),
        ("1,2,3", "four numbers"),
        ("1,2,nan,4", "four numbers"),
        ("-1,2,3,4", "negative"),
        ("100,100,20,20", "not a width and height"),
    ],
)
def test_bad_boxes(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_box(text)
