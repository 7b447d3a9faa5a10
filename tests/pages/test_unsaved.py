import time
from unittest.mock import Mock

import pytest

from pages.components import unsaved


@pytest.mark.parametrize(("demo", "kept"), [("", [0.5, 71]), ("1", [0.5])])
def test_work_expires_though_nobody_asks_for_any(demo, kept, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_DEMO", demo)
    held = {
        Mock(nbytes=1, hours=hours): Mock(used=time.monotonic() - 3600 * hours)
        for hours in (0.5, 71, 73)
    }
    monkeypatch.setattr(unsaved, "_held", held)
    assert unsaved.drop_expired() and not unsaved.drop_expired()
    assert [work.hours for work in held] == kept
