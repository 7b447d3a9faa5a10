import pytest
from streamlit.testing.v1 import AppTest

from breastfusion.archive.client import Archive
from breastfusion.archive.settings import PREFIX, archive_settings
from breastfusion.imaging.writing import png_bytes
from tests.handmade import dicom_source, result_of, speckle
from tests.orthanc import PASSWORD, USER, Orthanc
from tests.reporting.test_dicom import read
from tests.reporting.test_versions import EDITED, predecessors
from tests.stand_ins import SERVICES, StandIn, bare, screening_study


def exporting(result, source):
    from breastfusion.reporting.versions import History
    from pages.components.exports import offer_exports

    offer_exports(result, source=source, calls=list, history=History(), key="case")


def search():
    import streamlit as st

    from pages.components.archive import show_archive

    received, told = (st.session_state.setdefault(name, {}) for name in ("received", "told"))
    show_archive(received.__setitem__, told.update)


def shown(script, *arguments):
    app = AppTest.from_function(script, args=arguments, default_timeout=60).run()
    assert not app.exception
    return app


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def words(app):
    return " ".join(element.proto.body for element in app.get("html"))


@pytest.fixture(scope="module")
def source():
    return dicom_source(BurnedInAnnotation="YES")


@pytest.fixture(scope="module")
def server(tmp_path_factory, source):
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as orthanc:
        orthanc.rest("instances", source)
        yield orthanc


@pytest.fixture
def orthanc(server, monkeypatch):
    for name, value in {"URL": server.url, "USER": USER, "PASSWORD": PASSWORD}.items():
        monkeypatch.setenv(PREFIX + name, value)
    return server


def test_with_no_archive_there_are_downloads_after_the_warning(source, monkeypatch):
    monkeypatch.delenv(PREFIX + "URL", raising=False)
    app = shown(exporting, result_of(source), source)
    assert [each.proto.label for each in app.get("download_button")] == [
        "PDF report",
        "DICOM results",
        "Outlines for 3D Slicer",
        "Outlines for QuPath",
    ]
    assert "burned-in text, which may name" in words(app)
    assert not app.checkbox[0].value
    assert not app.button
    assert not shown(search).main.children


def test_results_are_sent_on_request_and_never_for_a_picture_file(orthanc, source):
    app = shown(exporting, result_of(source), source)
    assert orthanc.rest("statistics")["CountInstances"] == 1
    press(app, "Send to the archive")
    assert "has stored" in app.success[0].value
    assert orthanc.rest("statistics")["CountInstances"] == 4

    # Each run here knows of no earlier export, as after a restart, so the archive has to tell.
    for masks, count, number in ((None, 4, 0), ([EDITED], 7, 2), ([EDITED], 7, 2), (None, 9, 3)):
        app = shown(exporting, result_of(source, masks), source)
        press(app, "Send to the archive")
        assert orthanc.rest("statistics")["CountInstances"] == count
        said = f"This is version {number}. It replaces version {number - 1} of"
        assert (said if number else "output.") in app.success[0].value
    reports = Archive(archive_settings()).reports(read({0: source})[0].StudyInstanceUID)
    *earlier, last = sorted(reports, key=lambda report: report.InstanceNumber)
    assert predecessors(last) == [each.SOPInstanceUID for each in reversed(earlier)]
    assert len({each.SeriesInstanceUID for each in reports}) == 1

    picture = png_bytes(speckle())
    assert not shown(exporting, result_of(picture), picture).button


def test_search_and_open_then_a_wrong_password(orthanc, source, monkeypatch):
    app = shown(search)
    app.text_input[0].set_value("Nobody")
    press(app, "Search")
    assert "No study matches" in words(app)
    app.text_input[0].set_value("Müller")
    press(app, "Search")
    assert list(app.dataframe[0].value["Patient"]) == ["Müller Zoë"]
    press(app, "Open the study")
    [(name, content)] = app.session_state["received"].items()
    assert name.startswith(app.dataframe[0].value["Opens as"][0])
    assert content.endswith(source[-50_000:])

    monkeypatch.setenv(PREFIX + "PASSWORD", "wrong")
    press(app, "Search")
    assert "did not accept" in words(app)
    assert not app.dataframe


def test_what_a_study_holds_besides_is_named_and_one_lost_image_stops_no_other(monkeypatch):
    files = screening_study(speckle()[:8, :8])
    with StandIn(SERVICES["Azure"]).add(*files.values()).running() as azure:
        azure.interfere = lambda request, _: request.path.endswith("2.25.3.2") and bare(404)
        monkeypatch.setenv(PREFIX + "URL", azure.url)
        monkeypatch.setenv(PREFIX + "TOKEN", azure.token)
        app = shown(search)
        press(app, "Search")
        press(app, "Open the study")
        assert [*app.session_state["received"].values()] == [files["synthetic 2D"], files["loop"]]
        said = words(app.run())
        assert "Opened 2 of 3" in said and "image 1 was not opened" in said
        assert "tomosynthesis images (3). The model reads 2D views only" in said
        assert sum(app.session_state["told"].values()) == len(files) - 2

        app.checkbox[0].check()
        press(app, "Open the study")
        assert "Opened 7 of 8" in words(app) and "tomosynthesis" not in words(app)
