import pickle

import cv2
import numpy as np
import pytest

from breastfusion import analyze
from breastfusion.analysis import comparing
from breastfusion.analysis.comparing import Comparison, Run
from breastfusion.cards import shipped_models
from breastfusion.errors import InputError
from breastfusion.records.result import Status
from tests.model_folders import write_model


def test_a_run_gives_what_analyze_gives_and_failures_stay_apart(phantom_files, tmp_path):
    image, mask = phantom_files["ultrasound"]
    comparison, model = Comparison(), shipped_models()["ultrasound"]
    comparison.add([("a", image.read_bytes()), ("m", mask.read_bytes()), ("text", b"Dear all")])
    runs = [Run("a", write_model(tmp_path, [])), Run("text", model)]
    runs.append(Run("a", model, masks=("m",), force=True))

    weightless, unreadable, outcome = (comparison.work(run).result() for run in runs)

    assert weightless.result.status is unreadable.result.status is Status.ERROR
    assert str(tmp_path) in weightless.result.reason
    result = analyze(image, mask=mask, model=model, force=True)
    # Far less than one picture, so that hundreds fit in memory.
    assert len(pickle.dumps(outcome.result)) < 5000
    assert outcome.result.probability_malignant == pytest.approx(result.probability_malignant)
    steps = result.findings[0].model_input.steps
    assert [step.title for step in outcome.steps] == [step.name for step in steps]
    heat = cv2.imdecode(np.frombuffer(outcome.pictures[1].jpeg, np.uint8), cv2.IMREAD_COLOR)
    row, column = np.unravel_index(np.ptp(heat, axis=2).argmax(), heat.shape[:2])
    x0, y0, x1, y1 = np.array(result.findings[0].heat_map.frame) * len(heat) / result.scan.shape[0]
    assert x0 <= column <= x1 and y0 <= row <= y1


def test_a_namesake_is_numbered_and_a_repeat_passed_over():
    comparison = Comparison()
    comparison.add([("a.png", b"1"), ("a.png", b"2")])
    comparison.add([("a.png", b"2"), ("a.png", b"1")])
    assert comparison.files == {"a.png": b"1", "a.png (2)": b"2"}


def test_too_many_files_are_refused_and_the_earlier_ones_kept():
    comparison = Comparison()
    comparison.add([("first", b"1")])
    with pytest.raises(InputError, match="at most 400 files"):
        comparison.add([(str(number), b"") for number in range(comparing.MAX_FILES)])
    assert list(comparison.files) == ["first"]
