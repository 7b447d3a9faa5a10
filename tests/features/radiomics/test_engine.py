import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from breastfusion.errors import InputError, RegionTooSmallError
from breastfusion.features.radiomics.engine import extract, warm_up
from breastfusion.features.radiomics.settings import IMAGE_TYPES, RadiomicsSettings


def noise(shape, top=255, seed=0):
    return np.random.default_rng(seed).integers(0, top + 1, shape)


def disc(shape, radius):
    y, x = np.indices(shape)
    return np.hypot(y - shape[0] // 2, x - shape[1] // 2) <= radius


def grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)


def test_defaults_give_every_image_type_and_class():
    features = extract(noise((30, 40)), disc((30, 40), 9))
    assert len(features) == 9 + 14 * (18 + 24 + 16 + 16 + 14 + 5)
    assert all(type(value) is float and math.isfinite(value) for value in features.values())


@pytest.mark.parametrize("bins", [{"bin_count": 32}, {"bin_width": 25}], ids=str)
class TestRealLesions:
    def test_ultrasound(self, real_data, assert_same_as_pyradiomics, bins):
        stem = real_data / "busi/malignant/malignant (101)"
        image, mask = grey(f"{stem}.jpg"), grey(f"{stem}_mask.png") > 0
        assert_same_as_pyradiomics(image, mask, RadiomicsSettings(**bins), spacing=(0.07, 0.09))

    def test_mammographic_mass(self, real_data, assert_same_as_pyradiomics, bins):
        image = grey(real_data / "cbis-ddsm/mass-crops/P_00433_LEFT_CC_mass3558.png")
        assert_same_as_pyradiomics(
            image.astype(np.float32), disc(image.shape, 45), RadiomicsSettings(**bins)
        )

    def test_nuclei(self, real_data, assert_same_as_pyradiomics, bins):
        folder, name = real_data / "monuseg-breast", "TCGA-A7-A13E-01Z-00-DX1"
        image = grey(folder / f"images/{name}.jpg")[:301, :280]
        mask = grey(folder / f"masks/{name}.png")[:301, :280] > 0
        assert_same_as_pyradiomics(image, mask, RadiomicsSettings(**bins))


def test_digital_mammogram_across_the_skin_line(real_data, assert_same_as_pyradiomics):
    image = grey(real_data / "four-view-exam/0_L-CC.png")
    row = len(image) // 2
    skin = np.flatnonzero(image[row])[-1]
    patch = image[row - 100 : row + 100, skin - 170 : skin + 30]
    assert 0 < (patch[disc(patch.shape, 95)] == 0).mean() < 0.5
    assert_same_as_pyradiomics(patch, disc(patch.shape, 95), spacing=(0.1, 0.1))


def awkward_mask(kind, shape, random):
    mask = np.ones(shape, bool)
    if kind == "holes":
        mask = disc(shape, min(shape) / 2) & (random.random(shape) > 0.2)
    elif kind == "islands":
        mask = random.random(shape) < 0.25
        mask[:2, :3] = True
    elif kind == "border":
        mask[1:-2, 2:-1] = False
    elif kind == "corner":
        mask[: shape[0] // 2] = mask[:, : shape[1] // 2] = False
    return mask


@pytest.mark.parametrize("kind", ["holes", "islands", "border", "corner", "whole"])
@settings(max_examples=15)
@given(
    shape=st.tuples(st.integers(8, 30), st.integers(8, 30)),
    seed=st.integers(0, 2**16),
    content=st.sampled_from(["noise", "one level", "half flat", "signed", "fractions"]),
    pixel_type=st.sampled_from([np.int16, np.float32, np.float64]),
    bins=st.sampled_from([{}, {"bin_count": 5}, {"bin_width": 25}, {"bin_width": 9.3}]),
    image_types=st.lists(st.sampled_from(IMAGE_TYPES), min_size=2, max_size=3, unique=True),
    spacing=st.sampled_from([(1, 1), (0.3, 0.7), (2, 0.5)]),
)
def test_awkward_regions(
    assert_same_as_pyradiomics, kind, shape, seed, content, pixel_type, bins, image_types, spacing
):
    random = np.random.default_rng(seed)
    image = random.integers(2, 256, shape).astype(float)
    if content == "one level":
        image[:] = image[0, 0]
    elif content == "half flat":
        image[: shape[0] // 2] = 0
    elif content == "signed":
        image -= 150
    elif content == "fractions":
        image *= 0.37
    chosen = RadiomicsSettings(image_types=image_types, log_sigmas=(1.5,), **bins)
    mask = awkward_mask(kind, shape, random)
    try:
        assert_same_as_pyradiomics(image.astype(pixel_type), mask, chosen, spacing=spacing)
    except InputError as error:
        # PyRadiomics fails on a flat image whose filtered values differ only by rounding.
        if content == "one level" and "Too many bins" in str(error):
            reject()
        raise


def test_values_that_differ_only_by_rounding_are_one_level():
    image = 7.3 + noise((9, 9), top=3) * np.spacing(7.3)
    features = extract(image, np.ones((9, 9), bool), RadiomicsSettings(image_types=["Original"]))
    assert features["original_firstorder_Range"] > 0
    assert features["original_firstorder_Uniformity"] == 1


@pytest.mark.parametrize("pixel_type", [np.uint8, np.float32])
def test_one_grey_level_in_every_image_type(assert_same_as_pyradiomics, pixel_type):
    assert_same_as_pyradiomics(np.full((21, 24), 77, pixel_type), disc((21, 24), 8))


@pytest.mark.parametrize("mask", [np.eye(9), np.eye(9)[::-1], np.eye(9) + np.eye(9, k=4)])
def test_directions_without_pairs_or_runs(assert_same_as_pyradiomics, mask):
    assert_same_as_pyradiomics(noise((9, 9)), mask > 0, RadiomicsSettings(image_types=["Original"]))


def test_log_is_left_out_where_the_image_is_smaller_than_its_scale(assert_same_as_pyradiomics):
    chosen = RadiomicsSettings(image_types=["LoG"], log_sigmas=(1, 30), feature_classes=["gldm"])
    image, mask = noise((20, 20)), disc((20, 20), 6)
    assert {name.split("_")[0] for name in extract(image, mask, chosen)} == {"log-sigma-1-0-mm-3D"}
    assert_same_as_pyradiomics(image, mask, chosen)


def test_large_region_on_several_threads(assert_same_as_pyradiomics):
    image = cv2.blur(noise((290, 301), 4095).astype(np.uint16), (5, 5))
    assert_same_as_pyradiomics(image, disc(image.shape, 140), spacing=(0.2, 0.3))


def test_shape_of_a_rectangle():
    mask = np.zeros((10, 12), bool)
    mask[2:6, 3:9] = True
    features = extract(noise(mask.shape), mask, spacing=(2, 3))
    assert features["original_shape2D_PixelSurface"] == 8 * 18
    # The outline cuts an eighth of a pixel off each corner.
    assert features["original_shape2D_MeshSurface"] == pytest.approx(8 * 18 - 4 * 6 / 8)
    assert features["original_shape2D_Perimeter"] == pytest.approx(12 + 30 + 2 * math.hypot(2, 3))
    assert features["original_shape2D_MaximumDiameter"] == pytest.approx(math.hypot(6, 18))


def test_black_image_is_measured():
    features = extract(np.zeros((12, 12), np.float32), disc((12, 12), 4))
    assert all(map(math.isfinite, features.values()))
    assert features["square_firstorder_Maximum"] == 0
    assert features["original_glszm_LargeAreaEmphasis"] == 49**2


def test_layout_in_memory_does_not_matter():
    image, mask = noise((40, 30)).astype(np.float32), disc((40, 30), 12)
    strided = np.asfortranarray(image.repeat(2, axis=1))[:, ::2]
    strided.flags.writeable = False
    assert extract(strided, np.asfortranarray(mask)) == extract(image, mask)


def test_concurrent_calls_give_what_single_calls_give():
    cases = [(noise((size, size), seed=size), disc((size, size), 110)) for size in range(196, 208)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda case: extract(*case), cases))
    assert together == [extract(*case) for case in cases]


def test_second_process_compiles_nothing_and_needs_no_heavy_library():
    warm_up()
    script = """
import sys
import numpy as np
from numba.core.event import install_recorder
from breastfusion.features.radiomics.engine import extract
with install_recorder("numba:compile") as compiled:
    extract(np.arange(900, dtype=np.uint8).reshape(30, 30), np.tri(30, dtype=bool))
print(len(compiled.buffer), {"SimpleITK", "radiomics", "tensorflow"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "0 set()\n"


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        ([], "0 pixels"),
        ([(3, 3)], "1 pixel in a box of 1 × 1"),
        ([(3, 3), (4, 4)], "2 pixels in a box of 2 × 2"),
        ([(3, x) for x in range(6)], "6 pixels in a box of 6 × 1"),
        ([(0, 0), (2, 4), (5, 1)], "3 pixels in a box of 5 × 6"),
    ],
)
def test_small_region_is_refused_with_its_size(pixels, message):
    mask = np.zeros((8, 8), bool)
    for pixel in pixels:
        mask[pixel] = True
    with pytest.raises(RegionTooSmallError, match=message):
        extract(noise((8, 8)), mask)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (noise((8, 8, 3)), {}, "one grey plane"),
        (noise((8, 9)), {}, "mask of the image's size"),
        (np.where(np.eye(8), np.nan, 1), {}, "not finite"),
        (np.where(np.eye(8), -np.inf, 1), {}, "not finite"),
        (np.eye(8, dtype=np.float32) * -3e38, {}, "too large"),
        (noise((8, 8)), {"spacing": (0, 1)}, "above zero"),
        (noise((8, 8)), {"settings": RadiomicsSettings(bin_width=1e-6)}, "wider or fewer bins"),
    ],
)
def test_bad_input_names_its_cause(image, options, message):
    with pytest.raises(InputError, match=message):
        extract(image, np.ones((8, 8), bool), **options)
