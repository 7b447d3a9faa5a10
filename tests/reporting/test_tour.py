"""The stored predictions are read again here, with the standard library alone."""

import csv
import statistics

import pytest

from breastfusion.cards import PREDICTIONS, models_root
from breastfusion.datasets.public import breast_usg, cbis_ddsm, cdd_cesm
from breastfusion.locations import file_digest
from breastfusion.reporting.tour import MISSED, find_tours


@pytest.fixture(scope="module")
def cases(real_data):
    return list(breast_usg.read(real_data / "breast-lesions-usg"))


def test_each_stop_is_a_middling_case_with_its_left_out_answer(cases):
    with (models_root() / "ultrasound" / PREDICTIONS).open(encoding="utf-8") as file:
        wanted = ("BrEaST", "left-out source", "automatic")
        rows = [
            r for r in csv.DictReader(file) if (r["source"], r["split"], r["outline"]) == wanted
        ]
    [tour] = find_tours(cases)
    for stop in tour.stops:
        [own] = [row for row in rows if row["case"] == stop.case.name]
        assert stop.probability == float(own["ensemble"])
        labelled = [row for row in rows if row["label"] == stop.case.label]
        alike = [float(r["ensemble"]) for r in labelled if r["answer"] in stop.outcome.answers]
        assert stop.probability == statistics.median_high(alike)
        assert f"{len(alike)} of the {len(labelled)} " in stop.how_often
    miss = tour.stops[-1]
    assert (miss.case.label, miss.headline) == ("malignant", "Lower suspicion")
    assert not {stop.case for stop in tour.stops} & set(tour.samples)


def test_no_tour_flatters_the_model_or_tells_of_a_blind_case(cases, real_data):
    [tour] = find_tours(cases)
    assert find_tours([stop.case for stop in tour.stops if not stop.outcome.wrong]) == []
    assert find_tours(list(cdd_cesm.read(real_data / "cdd-cesm"))) == []
    blind = tour.stops[0].case
    [other] = find_tours(cases, withheld={file_digest(blind.image)})
    assert blind not in [*(stop.case for stop in other.stops), *other.samples]


def test_mammograms_come_from_the_official_test_set(cases, real_data):
    first, second = find_tours([*cbis_ddsm.read(real_data / "cbis-ddsm"), *cases])
    assert (first.source, second.source) == ("BrEaST", "CBIS-DDSM")
    assert {stop.case.split for stop in second.stops} == {"test"}
    assert second.stops[-1].outcome is MISSED
