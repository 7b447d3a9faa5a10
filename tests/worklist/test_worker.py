"""With the real models: what is stored is what a direct analysis gives."""

import dataclasses
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest

from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review
from breastfusion.cards import models_root
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.errors import ModelError
from breastfusion.imaging.masks import read_masks
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality, Spacing
from breastfusion.imaging.writing import png_bytes
from breastfusion.worklist.cases import NewCase, Settings
from breastfusion.worklist.listing import Filters, Listing, Order
from breastfusion.worklist.session import StoredCaseSession
from breastfusion.worklist.worker import WorklistWorker, analyse_waiting
from tests.stored_cases import new_case, result_of

IMAGE, MASK = map(png_bytes, PHANTOMS[0].draw())
CASE = NewCase(
    name="a.png",
    image=IMAGE,
    masks=(MASK,),
    settings=Settings(modality=Modality.ULTRASOUND, force=True),
)
REQUEST = Request(modality=Modality.ULTRASOUND, force=True)
DRAWN = Edit(Action.OUTLINE, ((20, 20), (70, 20), (70, 60), (20, 60)))


def opened(store, number):
    session = StoredCaseSession(store, number)
    return session, session.review(Listing(store, None).entry(number))


def after(review, edit):
    review.edit(edit)
    review.work.result()
    return review.state.result


def test_a_bad_file_stops_nothing_and_a_stored_result_is_the_analysis(store):
    store.add(NewCase(name="SURNAME.png", image=IMAGE[:900]))
    number = store.add(CASE)
    analyse_waiting(store)
    bad, good = Listing(store, None).entries(Filters(order=Order.ADDED))
    assert (bad.status, "cut short" in bad.reason, "SURNAME" in bad.reason) == (
        "error",
        True,
        False,
    )

    scan = read_scan(IMAGE)
    direct = Analyzer(scan, replace(REQUEST, mask=read_masks([MASK], scan.shape))).analyze()
    stored = opened(store, number)[1].state.result
    assert stored.to_dict() | {"seconds": 0} == direct.to_dict() | {"seconds": 0}
    assert good.probability == direct.probability_malignant
    [ours], [theirs] = stored.findings, direct.findings
    for part in ("region", "heat_map"):
        np.testing.assert_equal(*(dataclasses.asdict(getattr(f, part)) for f in (ours, theirs)))
    np.testing.assert_array_equal(ours.model_input.picture, theirs.model_input.picture)


def test_edits_are_saved_use_the_stored_model_and_never_overwrite_another_tabs(store, tmp_path):
    folder = shutil.copytree(models_root() / "ultrasound", tmp_path / "own")
    original = Review(read_scan(IMAGE), replace(REQUEST, model=folder), masks=[MASK])
    original.work.result()
    first = original.state.result
    number = store.add_analysed(CASE, first, first)
    (folder / "retrained").write_text("")
    assert after(original, DRAWN) is first
    assert "model has changed" in str(original.problem)
    shutil.rmtree(folder)

    (one, review), (two, stale) = opened(store, number), opened(store, number)
    edited = after(review, DRAWN)
    assert (len(edited.findings), edited.model.digest) == (2, first.model.digest)
    assert len(after(stale, Edit(Action.REMOVE)).findings) == 1
    assert "another tab" in str(stale.problem)
    assert (one.is_outdated(), two.is_outdated()) == (False, True)

    one.rescale((Spacing(0.1, 0.2, "typed in"),))
    _, again = opened(store, number)
    rescaled = {"spacing_mm": [0.1, 0.2], "radiomics": store.radiomics(number)}
    assert again.state.result.to_dict() == edited.to_dict() | rescaled
    assert after(again, Edit(Action.UNDO)).model_inputs == first.model_inputs
    assert not Listing(store, None).entry(number).edited


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("fault", [ModelError("No weights."), KeyError("a bug")])
def test_missing_weights_pause_the_list_and_a_bug_fails_one_case(store, model, monkeypatch, fault):
    outcomes = [fault, result_of(model, 0.9), result_of(model, 0.9)]

    def analyse(*_):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    monkeypatch.setattr(Analyzer, "analyze", analyse)
    store.add(new_case(seed=1)), store.add(new_case(seed=2))
    worker, listing, paused = (
        WorklistWorker(store),
        Listing(store, None),
        isinstance(fault, ModelError),
    )
    worker.wake()
    if paused:
        until(lambda: worker.problem)
        assert (worker.problem, listing.waiting()) == ("No weights.", [1, 2])
        worker.retry()
    until(lambda: not listing.waiting())
    statuses = [entry.status for entry in listing.entries(Filters(order=Order.ADDED))]
    assert statuses == ["ok" if paused else "error", "ok"]
