"""With a stand-in for the search, which marks what each test says is there."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.analysis.following import MOST_SEARCHES, follow_lesions, spread_frames
from breastfusion.datasets.phantom_loops import swept, write_video
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Region
from breastfusion.modalities.ultrasound.sweep import UltrasoundSweep
from tests.handmade import dicom_source
from tests.loops import drawn, two_lesions, with_flow

OVAL, IRREGULAR, FAT = Box(178, 126, 360, 222), Box(228, 108, 351, 244), Box(60, 40, 130, 90)


def sweep_of(frames):
    return UltrasoundSweep(read_scan(dicom_source(np.asarray(frames))))


def marking(*marks):
    """Each is a box and its frames. In any other frame the search only guesses."""

    def region(box, confidence):
        return Region(
            box, Region.filling(box).inside, confidence=confidence, tentative=confidence < 0.5
        )

    def search(frames):
        own = {
            f: [region(box, 0.9 - 0.1 * at) for at, (box, where) in enumerate(marks) if f in where]
            for f in frames
        }
        return {frame: found or [region(FAT, 0.2)] for frame, found in own.items()}

    return search


@pytest.fixture(scope="module")
def sweep():
    return sweep_of(two_lesions())


def test_two_lesions_in_one_place_are_two_and_each_ends_with_its_frames(sweep):
    followed = follow_lesions(sweep, marking((OVAL, range(6, 24)), (IRREGULAR, range(44, 50))))
    first, second = sorted(followed.lesions, key=lambda each: min(each.sightings))
    assert set(range(8, 22)) <= set(first.sightings) <= set(range(5, 25))
    assert set(range(45, 49)) <= set(second.sightings) <= set(range(44, 50))
    assert len(followed.searched) <= MOST_SEARCHES
    assert sweep.frames == list(range(3, 56))


def test_a_mark_that_other_frames_do_not_bear_out_is_not_believed(sweep):
    [once] = [frame for frame in spread_frames(sweep) if 30 <= frame < 35]
    followed = follow_lesions(sweep, marking((OVAL, range(6, 24)), (FAT.moved(350, 200), [once])))
    assert [min(each.sightings) < 10 for each in followed.lesions] == [True]
    assert [each.clear for each in followed.doubtful if each.clear] == [[once]]


def test_what_hovers_at_the_threshold_is_no_second_lesion(sweep):
    between = sorted(frame for frame in spread_frames(sweep) if not 5 <= frame < 25)
    stray = FAT.moved(350, 200), between[::3] + between[1::3]
    [alone] = follow_lesions(sweep, marking(stray)).lesions
    followed = follow_lesions(sweep, marking((OVAL, range(6, 24)), stray))
    [lesion] = followed.lesions
    assert {each.box for each in lesion.marks.values()} == {OVAL}
    assert alone.clear in [each.clear for each in followed.doubtful]


def test_a_lesion_is_scored_where_it_shows_fully_and_not_as_it_fades(sweep):
    [lesion] = follow_lesions(sweep, marking((OVAL, range(5, 25)))).lesions
    assert len(lesion.clearest) >= 3 and set(lesion.clearest) <= set(range(8, 22))


def test_a_mass_is_followed_as_it_moves():
    frames = [np.roll(drawn()[0], 8 * frame, axis=1) for frame in range(12)]
    seen = sweep_of(frames).follow(0, Region.filling(OVAL))
    assert [each.box.x0 - OVAL.x0 for each in seen.values()] == pytest.approx(
        range(0, 96, 8), abs=4
    )


def test_a_cut_between_two_frozen_lesions_is_not_crossed():
    oval, irregular, _ = drawn()
    search = marking((OVAL, range(17)), (IRREGULAR, range(17, 20)))
    followed = follow_lesions(sweep_of([oval] * 17 + [irregular] * 3), search)
    assert sorted(len(each.sightings) for each in followed.lesions) == [3, 17]
    assert len(followed.searched) == 2


def test_doppler_is_passed_over_with_the_frames_between_its_pulses(tmp_path):
    frames = list(swept(drawn()[0], count=30))
    frames[10:21:5] = map(with_flow, frames[10:21:5])
    sweep = UltrasoundSweep(read_scan(write_video(tmp_path / "loop.avi", frames)))
    assert sweep.frames == [*range(7), *range(24, 30)]


class Unlike:
    def __init__(self, count, best):
        self.frames = list(range(count))
        self.promise = {frame: frame == best % count for frame in self.frames}

    def alike(self, one, other):
        return one == other


@given(st.integers(2, 600), st.integers(0, 600), st.integers(0, 600))
def test_no_tenth_of_a_loop_goes_unsearched(count, best, start):
    length = -(-count // 10)
    start %= count - length + 1
    spread = spread_frames(Unlike(count, best))
    assert len(spread) <= 10 and spread[0] == best % count
    assert any(start <= frame < start + length for frame in spread)
