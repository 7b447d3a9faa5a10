import os

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from breastfusion.features.cache import ArrayCache, digest_of
from tests.full_disk import room_for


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


def test_a_full_disk_stops_nothing_and_is_mentioned_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    caches = [ArrayCache(name, limit_bytes=3_000_000) for name in ("one", "other")]
    with room_for(100_000):
        for cache in caches:
            for key in "ab":
                cache.put(key, {"x": np.ones(200_000, np.uint8)})
    assert len(caplog.messages) == 1
    assert "BREASTFUSION_CACHE" in caplog.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert caches[0].get("a") is None


def test_a_read_only_cache_is_still_read(monkeypatch):
    def refuse(*_):
        raise PermissionError

    cache = ArrayCache("read-only", limit_bytes=10_000)
    cache.put("a", {"x": np.arange(3)})
    monkeypatch.setattr(os, "utime", refuse)
    assert cache.get("a")["x"].tolist() == [0, 1, 2]


def test_the_first_releases_entries_are_removed_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    key, own = digest_of("picture"), tmp_path / "features" / "notes.txt"
    for name in ("features", "tokens"):
        (tmp_path / name).mkdir()
        save_file({"x": np.arange(3)}, tmp_path / name / key)
    own.touch()
    assert ArrayCache("tokens", limit_bytes=10_000).get(key) is None
    assert sorted(tmp_path.rglob("*")) == [own.parent, own]
