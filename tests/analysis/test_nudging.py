import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import breastfusion
from breastfusion.analysis.editing import nudged, nudged_scores
from breastfusion.imaging.region import Box, Region

DISC = np.hypot(*np.mgrid[-25:25, -25:25]) < 24


@given(st.integers(0, 50), st.integers(0, 30), st.sampled_from([(1.08, 0), (0.92, 0), (1, 0.04)]))
def test_a_nudged_outline_stays_on_the_image_and_near_its_size(x, y, nudge):
    moved = nudged(Region(Box(x, y, x + 50, y + 50), DISC), *nudge, (80, 100))
    assert Box.whole((80, 100)).holds(moved.box)
    assert moved.inside.shape == (moved.box.height, moved.box.width)
    assert moved.inside.sum() == pytest.approx(DISC.sum() * nudge[0] ** 2, rel=0.05)


def test_a_crop_stays_a_crop():
    assert nudged(Region(Box(0, 0, 50, 50), DISC), 0.92, 0, (50, 50)).box == Box(0, 0, 50, 50)


def test_each_nudge_is_scored_anew(phantom_files):
    image, mask = phantom_files["ultrasound"]
    result = breastfusion.analyze(image, modality="ultrasound", mask=mask, force=True)
    scores = nudged_scores(result, result.findings[0])
    assert len({*scores.values(), result.probability_malignant}) == 5
