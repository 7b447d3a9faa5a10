"""Made-up results in a real store, so that its tests need no model."""

from dataclasses import replace

import numpy as np

from breastfusion.cards import folder_digest
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.learning.thresholds import Thresholds
from breastfusion.preprocessing.step import Step
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Finding, ModelIdentity, Result, Status
from breastfusion.worklist.cases import NewCase

THRESHOLDS = Thresholds(0.3, 0.7)


def picture(seed=0):
    return png_bytes(np.random.default_rng(seed).integers(256, size=(40, 40), dtype=np.uint8))


def new_case(name="a.png", seed=0, **more):
    return NewCase(name=name, image=picture(seed), **more)


def model_in(folder, weights=b"old"):
    folder.mkdir(exist_ok=True)
    (folder / "weights").write_bytes(weights)
    return ModelIdentity("made-up", folder_digest(folder), THRESHOLDS, folder)


def result_of(model, probability, gap=0.1, *, seed=None, **changes):
    seed = int(1e6 * probability) if seed is None else seed
    scan, box = read_scan(picture(seed)), Box(5, 5, 25, 25)
    steps = (Step("Crop", scan.pixels, {"side": 40.0}),)
    finding = Finding(
        region=Region(box, np.tri(20, dtype=bool)),
        model_input=ModelInput(box, steps, np.ones((40, 40), np.float32)),
        probability_malignant=probability,
        suspicion=THRESHOLDS.suspicion(probability),
        members={"deep": probability - gap / 2, "radiomics": probability + gap / 2},
        crop_radiomics={"original_firstorder_Mean": -100 * probability},
        heat_map=HeatMap(box, np.eye(4, dtype=np.float32)),
        kind=FindingKind.LESION,
    )
    empty = Result("", Status.NO_FINDING, model=model, modality=Modality.ULTRASOUND, scan=scan)
    return replace(empty.with_findings([finding]), **changes)


def scored(store, model, probability, *, gap=0.1, blind=False, name="a.png", result=None, **more):
    seed = int(1e6 * probability)
    number = store.add(new_case(name, seed, **more), blind=blind)
    store.finish(number, result_of(model, probability, gap, **result or {}))
    return number
