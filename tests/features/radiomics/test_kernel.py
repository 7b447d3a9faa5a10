import runpy

import numba
import pytest

from tests.full_disk import room_for

SOURCE = """
from breastfusion.features.radiomics.kernel import kernel

@kernel
def doubled(value):
    return 2 * value
"""


@pytest.fixture
def doubled(tmp_path, monkeypatch):
    (tmp_path / "loops.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return lambda: runpy.run_path(str(tmp_path / "loops.py"), run_name="loops")["doubled"]


def test_compiled_code_is_kept(doubled, tmp_path):
    assert doubled()(2) == 4
    assert list(tmp_path.glob("__pycache__/*.nbc"))


def test_a_kernel_runs_where_no_folder_can_be_written(doubled, tmp_path, monkeypatch):
    # Nothing can be made under a file, even by root.
    (blocked := tmp_path / "__pycache__").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked))
    assert doubled()(2) == 4


def test_a_kernel_runs_on_a_full_disk(doubled):
    function = doubled()
    with room_for(10):
        result = function(2)
    assert result == 4
