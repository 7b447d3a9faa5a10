import pytest

from breastfusion.features.radiomics import reference


@pytest.fixture(scope="session")
def pyradiomics():
    if not reference.is_available():
        pytest.skip("PyRadiomics is not installed")


@pytest.fixture(scope="session")
def assert_same_as_pyradiomics(pyradiomics):
    def check(*arguments, **options):
        result = reference.cross_check(*arguments, **options)
        assert list(result.builtin) == list(result.pyradiomics)
        assert result.builtin == pytest.approx(result.pyradiomics, rel=1e-6, abs=1e-7)

    return check
