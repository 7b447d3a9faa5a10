"""What the commands write, where the disk is full or the stream cannot hold every letter."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from breastfusion import analyze
from breastfusion.cli import train
from breastfusion.cli.main import main
from breastfusion.errors import InputError
from breastfusion.reporting.exports import write_files
from breastfusion.reporting.pdf import report
from tests.full_disk import room_for


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_leaves_none_of_an_images_files_and_spares_earlier_ones(tmp_path):
    earlier = {"image": bytes(200_000)}
    write_files(tmp_path, ("earlier", earlier))
    before = files_in(tmp_path)
    for stem, files in {"earlier": earlier, "new": {"mask": b"small"} | earlier}.items():
        with room_for(100_000), pytest.raises(InputError, match="Cannot write"):
            write_files(tmp_path, (stem, files))
    assert files_in(tmp_path) == before


def test_a_report_that_does_not_fit_leaves_no_picture_either(tmp_path):
    image, out = tmp_path / "blank.png", tmp_path / "out"
    Image.fromarray(np.zeros((64, 64), np.uint8)).save(image)
    with room_for(1000):
        assert main(["analyze", str(image), "--report", "--out", str(out)]) == 1
        with pytest.raises(InputError, match="Cannot write"):
            analyze(image, report=True, out=out)
        assert files_in(out) == {}
        assert list(analyze(image, out=out).files) == ["image"]


def test_a_report_that_cannot_be_made_leaves_no_file_that_is_not_named(tmp_path, monkeypatch):
    image, out = tmp_path / "blank.png", tmp_path / "out"
    Image.fromarray(np.zeros((64, 64), np.uint8)).save(image)
    monkeypatch.setattr(report, "report_pdf", Mock(side_effect=[KeyError(), InputError("Gone.")]))
    with pytest.raises(KeyError):
        analyze(image, report=True, out=out)
    assert files_in(out) == {}

    result = analyze(image, report=True, out=out)
    assert result.warnings[-1].startswith("Not all files were written")
    assert list(map(str, files_in(out))) == list(result.files.values())


def test_a_full_disk_leaves_no_cut_off_table(tmp_path, capsys):
    with room_for(1000):
        status = main(["benchmark", "histology", "--out", str(tmp_path)])
    assert (status, files_in(tmp_path)) == (1, {})
    assert "cannot be written" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "name", "shown"),
    [
        ("cp1252", "Łucja é.png", "\\u0141ucja é.png"),
        ("utf-8", "Łucja.png", "Łucja.png"),
        ("utf-8", os.fsdecode(b"caf\xe9.png"), "caf\\udce9.png"),
    ],
)
def test_any_name_can_be_printed(encoding, name, shown, tmp_path):
    Image.fromarray(np.zeros((64, 64), np.uint8)).save(tmp_path / name)
    run = subprocess.run(
        [sys.executable, "-m", "breastfusion", "analyze", name, "--out", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
        check=True,
    )
    assert run.stdout.decode(encoding).startswith(f"{shown}: refused.")


def test_any_command_removes_the_first_releases_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    (tmp_path / "features").mkdir()
    (tmp_path / "features" / ("0" * 64)).touch()
    main(["analyze", "absent.png"])
    assert not list(tmp_path.iterdir())


def test_a_library_that_cannot_be_imported_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    assert main(["analyze", "scan.png"]) == 1
    assert "tqdm" in capsys.readouterr().err


def test_a_disk_that_fills_during_training_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(train, "run", lambda _: Path("/dev/full").write_bytes(b"weights"))
    assert main(["train", "default", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "The disk is full" in capsys.readouterr().err
