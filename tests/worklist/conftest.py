import pytest

from breastfusion.worklist.store import Store
from tests.stored_cases import model_in


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def model(tmp_path):
    return model_in(tmp_path / "model")
