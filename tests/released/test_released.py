import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from breastfusion import analyze, cards
from breastfusion.analysis.editing import Action, Edit
from breastfusion.cli.main import main
from breastfusion.modalities.profile import profile_of
from breastfusion.models.spec import recipe_fields
from breastfusion.worklist import database
from breastfusion.worklist.calls import add_call
from breastfusion.worklist.listing import Filters, Listing, Order
from breastfusion.worklist.migrations import SCHEMA_VERSION
from breastfusion.worklist.session import StoredCaseSession
from breastfusion.worklist.store import Store
from breastfusion.worklist.worker import analyse_waiting

RELEASED = Path(__file__).with_name("d292b5c")
SCORES = json.loads((RELEASED / "scores.json").read_bytes())
STORED = json.loads((RELEASED / "worklist.json").read_bytes())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "worklist", tmp_path / "worklist")


def version_of(folder):
    with closing(sqlite3.connect(folder / "cases.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(store):
    for reader, cases in STORED["listed"].items():
        entries = Listing(store, reader).entries(Filters(order=Order.ADDED))
        for entry, then in zip(entries, cases, strict=True):
            calls = [
                [call.reader, call.assessment, call.note, call.made_at.isoformat(), call.blind]
                for call in entry.calls
            ]
            assert {name: getattr(entry, name) for name in then} | {"calls": calls} == then
    for number, then in STORED["results"].items():
        record = store.record(int(number))
        results = store.results(record, record.scan()) if record.results else []
        assert list(map(described, results)) == then


def described(result):
    return {
        "status": result.status,
        "forced": result.forced,
        "warnings": list(result.warnings),
        "spacing_mm": result.spacing_mm,
        "segmentation": result.segmentation,
        "findings": [
            {
                "box": list(finding.region.box),
                "pixels": finding.region.inside.sum(),
                "probability_malignant": finding.probability_malignant,
                "members": finding.members,
                "heat_map_sum": pytest.approx(finding.heat_map.values.sum()),
                "steps": [step.name for step in finding.model_input.steps],
            }
            for finding in result.findings
        ],
    }


@pytest.mark.parametrize("then", SCORES, ids=lambda then: then["image"])
def test_a_users_model_gives_the_same_scores(then):
    image, mask = (RELEASED / "images" / then[part] for part in ("image", "mask"))
    result = analyze(image, mask=mask, model=RELEASED / "models" / then["model"], force=True)

    assert result.probability_malignant == pytest.approx(then["probability_malignant"], abs=1e-3)
    assert result.members == pytest.approx(then["members"], abs=1e-3)
    assert result.suspicion == then["suspicion"]


def test_the_store_opens_whole(folder):
    store = Store(folder)

    assert_whole(store)
    assert version_of(folder) == SCHEMA_VERSION
    record = store.record(6)
    assert store.results(record, record.scan())[0].overruled.startswith("This ")
    entries = Listing(store, "Reader B").entries(Filters(order=Order.ADDED))
    assert [entry.number for entry in entries if entry.forced] == [6, 7]
    assert [entry.number for entry in entries if entry.trained_on] == [6]


def test_its_findings_get_their_kind_from_the_modality(folder):
    store = Store(folder)
    records = [store.record(int(number)) for number, then in STORED["results"].items() if then]
    results = [store.results(record, record.scan())[-1] for record in records]
    assert {(each.modality, finding.kind) for each in results for finding in each.findings} == {
        ("ultrasound", "lesion"),
        ("mammogram", "mass"),
        ("histology", "tile"),
    }


def test_its_radiomics_are_measured_anew_on_the_source(folder):
    [finding] = STORED["results"]["1"][-1]["findings"]
    area = Store(folder).radiomics(1)["original_shape2D_PixelSurface"]
    assert area == pytest.approx(finding["pixels"] * 0.15**2)


def test_work_goes_on_in_it(folder):
    store = Store(folder)
    listing = Listing(store, "Reader A")
    analyse_waiting(store)
    assert listing.entry(8).has_result

    before, review = listing.entry(6), StoredCaseSession(store, 6).review(listing.entry(6))
    review.edit(Edit(Action.CUT, ((0, 0), (96, 0), (96, 40), (0, 40))))
    review.work.result()
    assert review.problem is None
    assert listing.entry(6).probability != before.probability
    assert listing.entry(6).model_digest == before.model_digest

    add_call(store, 3, "Reader A", "BI-RADS 2", "", earlier=0)
    assert listing.entry(3).calls[0].blind


def test_a_kill_in_the_middle_of_the_migration_loses_nothing(folder):
    script = f"""
import os, pathlib
from breastfusion.worklist import migrations
from breastfusion.worklist.store import Store
migrations.link_copies = lambda _, number: number == 4 and os._exit(9)
Store(pathlib.Path({str(folder)!r}))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert version_of(folder) == 1
    assert_whole(Store(folder))


def test_with_no_room_to_migrate_it_is_still_shown(folder, monkeypatch):
    connect = sqlite3.connect

    def with_no_room(path, *arguments, **options):
        connection = connect(path, *arguments, **options)
        if path != ":memory:":
            connection.execute("PRAGMA max_page_count = 1")
        return connection

    monkeypatch.setattr(database.sqlite3, "connect", with_no_room)
    assert_whole(Store(folder))
    assert version_of(folder) == 1


@pytest.mark.parametrize("modality", ["ultrasound", "mammogram"])
def test_a_folder_scores_the_same_after_the_defaults_change(modality, tmp_path, monkeypatch):
    recipe = profile_of(modality).recipe
    later = recipe.spec | {"crop": recipe.spec["crop"] | {"scale": 2.2}, "fusion_votes": 1}
    module = import_module(profile_of(modality).clean.__module__.replace("profile", "recipe"))
    monkeypatch.setattr(module, "RECIPE", replace(recipe, **recipe_fields(later)))
    then = next(each for each in SCORES if each["model"] == f"own-{modality}")
    # A copy, since a loaded folder is remembered.
    folder = shutil.copytree(RELEASED / "models" / then["model"], tmp_path / "model")

    image, mask = (RELEASED / "images" / then[part] for part in ("image", "mask"))
    result = analyze(image, mask=mask, model=folder, force=True)

    assert result.probability_malignant == pytest.approx(then["probability_malignant"], abs=1e-3)


def test_a_folder_knows_the_detector_that_it_was_calibrated_with(tmp_path):
    folder = shutil.copytree(RELEASED / "models/own-ultrasound", tmp_path / "model")
    card, image = cards.read_card(folder), RELEASED / "images/ultrasound-rough.png"
    assert card.calibrated_with.keys() == {"detector", "input check"}
    cards.write_card(folder, replace(card, calibrated_with={"detector": "an earlier one"}))

    searched, boxed = (analyze(image, model=folder, box=box, force=True) for box in (None, "all"))

    assert ["another detector" in " ".join(r.warnings) for r in (searched, boxed)] == [True, False]


def test_the_command_lists_it_as_each_reader_may_see_it(folder, monkeypatch, capsys):
    monkeypatch.setenv("BREASTFUSION_HOME", str(folder.parent))

    def listed(*options):
        assert main(["worklist", "--json", *options]) == 0
        return list(map(json.loads, capsys.readouterr().out.splitlines()))

    for reader, cases in STORED["listed"].items():
        for now, then in zip(listed("--reader", reader), cases, strict=True):
            assert (now["status"], now["truth"]) == (then["status"], then["truth"])
            assert now["probability_malignant"] == then["probability"]
            assert [call["assessment"] for call in now["calls"]] == [c[1] for c in then["calls"]]
    private = ("oval.dcm", "PHANTOM-1", "parallel")
    assert not any(each in json.dumps(listed()) for each in private)
    assert all(each in json.dumps(listed("--identify")) for each in private)
    assert main(["worklist"]) == 0
    assert "Case 2: hidden" in capsys.readouterr().out
