import re
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from PIL import Image

from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import POSITIVE, EvaluationSet
from breastfusion.reporting.benchmarks import charts
from breastfusion.reporting.benchmarks.printing import printed
from breastfusion.reporting.pdf.fonts import files_for
from tests.model_folders import marked, outlined

# matplotlib warns of a character that no font has.
pytestmark = pytest.mark.filterwarnings("error")
SVG = "{http://www.w3.org/2000/svg}"


def scored(*names):
    truth = np.arange(40) % 2 == 0
    cases = pd.DataFrame({"source": "East", "patient": list(map(str, range(40))), POSITIVE: truth})
    scores = np.random.default_rng(0).random((len(names), 40)) * 0.7 + 0.3 * truth
    return PairedScores(cases, pd.DataFrame(dict(zip(names, scores, strict=True))))


def texts(figure):
    return [each.text for each in ElementTree.fromstring(printed(figure, "svg")).iter(f"{SVG}text")]


@pytest.mark.skipif(not files_for("乳")[1:], reason="needs a Chinese font")
def test_names_print_as_typed_and_a_hidden_legend_is_shown():
    names = ["_mine $x_1$", '<b>"a" & b</b>', "乳腺 ≥50", "نموذج", "Модель"]
    figure = charts.captioned(charts.calibration_chart(scored(*names)), "East, test split")
    assert {*names, "Calibration", "East, test split"} <= set(texts(figure))
    assert printed(figure, "png").startswith(b"\x89PNG")


def test_a_png_is_light_and_has_300_dots_an_inch():
    picture = Image.open(BytesIO(printed(charts.roc_chart(scored("ensemble")), "png")))
    assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert picture.getpixel((0, 0)) == (255, 255, 255, 255)
    assert 3 < picture.width / 300 < 4


def test_every_curve_has_its_own_colour_that_holds_on_white():
    svg = printed(charts.roc_chart(scored(*"abcdefg")), "svg").decode()
    colours = set(re.findall(r"stroke: #(\w{6})", svg)) - {"e8e8e8", "000000", "8c8c8c"}
    assert len(colours) == 7
    for colour in colours:
        # The Web Content Accessibility Guidelines ask 3:1 of a graphic.
        linear = ((np.array(list(bytes.fromhex(colour))) / 255 + 0.055) / 1.055) ** 2.4
        assert 1.05 / (linear @ [0.2126, 0.7152, 0.0722] + 0.05) >= 3


@pytest.mark.parametrize("kind", ["svg", "png"])
def test_the_bytes_are_the_same_in_any_thread_and_under_any_settings(kind):
    figure = charts.roc_chart(scored("ensemble", "deep"))
    first = printed(figure, kind)
    with matplotlib.rc_context({"axes.facecolor": "black"}), ThreadPoolExecutor(3) as threads:
        assert set(threads.map(printed, [figure] * 3, [kind] * 3)) == {first}


def test_a_point_and_its_interval_stand_where_the_axis_says():
    bars = {"array": [0.1, 0.1], "arrayminus": [0.3, 0.1]}
    figure = go.Figure(go.Scatter(x=[0.5, 0.2], y=["top", "low"], error_x=bars, mode="markers"))
    figure.update_xaxes(range=(0, 1), dtick=0.2).update_yaxes(autorange="reversed")
    svg = ElementTree.fromstring(printed(figure, "svg"))
    labels = {each.text: each.attrib for each in svg.iter(f"{SVG}text")}
    bar = svg.find(f".//*[@id='LineCollection_1']/{SVG}path")
    left, height, right, _ = map(float, re.findall(r"[\d.]+", bar.get("d")))
    assert [left, right] == pytest.approx([float(labels[x]["x"]) for x in ("0.2", "0.6")])
    assert height == pytest.approx(float(labels["top"]["y"]), abs=5)
    assert height < float(labels["low"]["y"])


def test_every_kind_of_chart_prints_its_words():
    paired = scored("ensemble")
    outlines = EvaluationSet("East", "test", pd.DataFrame([outlined("a", 0.8), outlined("b", 0.4)]))
    marks = EvaluationSet("East", "test", pd.DataFrame(marked("a", 1, [(0.9, 1), (0.6, 0)])))
    epochs = pd.DataFrame({"epoch": [1, 2], "loss": np.nan, "validation_loss": [0.9, 0.5]})
    missed = str((paired.of("ensemble")[paired.truth] < 0.5).sum())
    expected = [
        (charts.precision_recall_chart(paired), {"ensemble"}),
        (charts.decision_chart(paired), {"ensemble", "Act on none"}),
        (charts.confusion_chart(paired, 0.5), {"Called malignant", missed}),
        (charts.dice_chart(outlines), {"Unaided", "U-Net"}),
        (charts.froc_chart(marks), {"Threshold in use", "100%"}),
        (charts.learning_chart([("East", scored("50%", "100%"))]), {"East", "50%"}),
        (charts.correlation_chart("Features", np.eye(3)), {"Features", "−1.00"}),
        (charts.p_value_chart(np.array([0.01, 0.5])), {"Components"}),
    ]
    for figure, words in expected:
        assert words <= set(texts(figure))
    assert {"Training", "Validation"} & set(texts(charts.epoch_chart(epochs, "Loss"))) == {
        "Validation"
    }


def test_a_trace_that_cannot_be_drawn_is_not_left_out_in_silence():
    with pytest.raises(ValueError, match="pie trace cannot be printed"):
        printed(go.Figure(go.Pie(values=[1, 2])), "svg")
