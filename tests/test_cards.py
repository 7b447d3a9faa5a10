import os
from pathlib import Path

from breastfusion import cards


def test_a_settled_folder_is_read_once_and_again_after_a_change(tmp_path, monkeypatch):
    weights, reads, read = tmp_path / "weights", [], Path.read_bytes
    weights.write_bytes(b"old")
    monkeypatch.setattr(cards, "_SETTLED_NS", -(10**12))
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.append(path) or read(path))
    before = cards.folder_digest(tmp_path)
    assert (cards.folder_digest(tmp_path), reads) == (before, [weights])
    weights.write_bytes(b"new")
    os.utime(weights, (0, 0))
    assert cards.folder_digest(tmp_path) != before


def test_a_change_within_one_tick_of_the_file_clock_is_noticed(tmp_path, monkeypatch):
    weights, stat = tmp_path / "weights", Path.stat
    weights.write_bytes(b"old")
    frozen = weights.stat()
    monkeypatch.setattr(Path, "stat", lambda p, **k: frozen if p == weights else stat(p, **k))
    before = cards.folder_digest(tmp_path)
    weights.write_bytes(b"new")
    assert cards.folder_digest(tmp_path) != before


def test_a_home_that_cannot_be_written_does_not_fail_a_finished_run(tmp_path, monkeypatch, caplog):
    (tmp_path / "home").touch()
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    cards.remember_model(tmp_path)
    assert "not be listed by name" in caplog.text
    assert cards.known_models() == cards.shipped_models()
