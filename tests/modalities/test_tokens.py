import errno

import numpy as np
import pytest

from breastfusion.modalities import tokens
from breastfusion.modalities.tokens import store_tokens, stored_tokens


def no_room(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("full", [False, True])
def test_tokens_come_back_and_leave_no_file(full, tmp_path, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    monkeypatch.setattr(tokens, "encode", lambda picture, _: np.float16(picture))
    if full:
        monkeypatch.setattr(np, "save", no_room)
    pictures = np.random.default_rng(int(full)).random((3, 8, 8), np.float32)
    keys = [store_tokens(picture, (1,)) for picture in pictures]
    np.testing.assert_array_equal(list(map(stored_tokens, keys)), np.float16(pictures))
    assert list(tmp_path.iterdir()) == []
