import json
import os
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from breastfusion import cards, locations
from breastfusion.errors import ModelError
from tests.model_folders import write_model


def test_a_settled_folder_is_read_once_and_again_after_a_change(tmp_path, monkeypatch):
    weights, opened, read = tmp_path / "weights", [], Path.open
    weights.write_bytes(b"old")
    monkeypatch.setattr(locations, "_SETTLED_NS", 0)
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened.append(path) or read(path, *a, **k)
    )
    before = cards.folder_digest(tmp_path)
    assert (cards.folder_digest(tmp_path), opened) == (before, [weights])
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


@pytest.mark.parametrize("name", cards.shipped_models())
def test_a_shipped_card_lists_every_weight_file(name):
    folder = cards.shipped_models()[name]
    listed = json.loads((folder / cards.CARD).read_bytes())["sha256"]
    assert set(listed) == {p.name for p in folder.iterdir() if p.suffix not in (".json", ".csv")}
    cards.check_weights(folder)


@pytest.fixture
def trained(tmp_path):
    save_file({"w": np.random.default_rng(0).random(40_000)}, tmp_path / "deep.safetensors")
    return write_model(tmp_path, [])


def test_a_new_folder_refuses_a_weight_file_with_one_other_byte_or_none(trained):
    cards.check_weights(trained)
    content = bytearray((trained / "deep.safetensors").read_bytes())
    content[-1] ^= 1
    for change in (lambda path: path.write_bytes(content), Path.unlink):
        change(trained / "deep.safetensors")
        with pytest.raises(ModelError, match=r"deep.safetensors is missing or damaged"):
            cards.check_weights(trained)


@pytest.mark.parametrize("gap", [slice(-5000, None), slice(1000, 150_000)])
def test_a_folder_with_no_checksums_opens_unless_part_of_a_file_is_zeros(trained, gap):
    fields = json.loads((trained / cards.CARD).read_bytes())
    del fields["sha256"]
    (trained / cards.CARD).write_text(json.dumps(fields))
    cards.check_weights(trained)
    np.memmap(trained / "deep.safetensors")[gap] = 0
    with pytest.raises(ModelError, match=r"deep.safetensors is missing or damaged"):
        cards.check_weights(trained)


@pytest.mark.parametrize("change", [{"seed": "one"}, {"sources": [{}]}, {"unheard of": 1}])
def test_a_card_with_a_wrong_field_is_damaged(trained, change):
    fields = json.loads((trained / cards.CARD).read_bytes())
    (trained / cards.CARD).write_text(json.dumps(fields | change))
    with pytest.raises(ModelError, match=r"card.json is missing or damaged"):
        cards.read_card(trained)
