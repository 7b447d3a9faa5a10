import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public images."""
    folder = os.environ.get("BREASTFUSION_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("BREASTFUSION_TEST_DATA does not name the folder of real images")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def chromium():
    """One for the process, which cannot run Playwright twice at once."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `-n`, a file's tests share a worker and its fixtures, and the browser's one server."""
    for item in items:
        group = "browser" if item.path.parent.name == "browser" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there would hide a check that did not run."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache or data folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BREASTFUSION_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BREASTFUSION_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def examples(real_data):
    """One real image of each modality, as a case."""
    from breastfusion.datasets.public import breakhis, breast_usg, cbis_ddsm

    mammograms = cbis_ddsm.read(real_data / "cbis-ddsm")
    return {
        "ultrasound": list(breast_usg.read(real_data / "breast-lesions-usg"))[6],
        "mammogram": next(case for case in mammograms if case.name == "P_00016_LEFT_CC"),
        "histology": next(breakhis.read(real_data / "breakhis")),
    }


@pytest.fixture(scope="session")
def phantom_files(tmp_path_factory):
    """The first synthetic sample of each modality, as (image, mask or None)."""
    from breastfusion.datasets.phantoms import PHANTOMS
    from breastfusion.imaging.writing import png_bytes

    folder, files = tmp_path_factory.mktemp("phantoms"), {}
    for phantom in reversed(PHANTOMS):
        paths = [folder / f"{phantom.modality}{suffix}.png" for suffix in ("", "_mask")]
        image, mask = phantom.draw()
        paths[0].write_bytes(png_bytes(image))
        if mask is not None:
            paths[1].write_bytes(png_bytes(mask))
        files[phantom.modality.value] = (paths[0], None if mask is None else paths[1])
    return files
