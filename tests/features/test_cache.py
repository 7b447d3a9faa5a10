import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.features.cache import ArrayCache, digest_of


@given(st.integers(0, 999), st.integers(0, 999))
def test_one_pixel_changes_the_digest(row, column):
    mask = np.zeros((1000, 1000), bool)
    before = digest_of(mask)
    mask[row, column] = True
    assert digest_of(mask) != before


def test_the_least_recently_used_entries_go_first():
    cache = ArrayCache("bounded", limit_bytes=3500)
    for age, key in enumerate("abc"):
        cache.put(key, {"x": np.zeros(1000, np.uint8)})
        os.utime(cache.folder / key, (age, age))
    cache.get("a")
    cache.put("d", {"x": np.zeros(1000, np.uint8)})
    assert [key for key in "abcd" if cache.get(key)] == ["a", "c", "d"]


def test_a_damaged_entry_is_a_miss():
    cache = ArrayCache("damaged", limit_bytes=10_000)
    cache.put("a", {"x": np.arange(9)})
    (cache.folder / "a").write_bytes(b"cut short")
    assert cache.get("a") is None
