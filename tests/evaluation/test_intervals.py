import numpy as np
import pandas as pd
import pytest

from breastfusion.evaluation.intervals import Estimate, mean_estimate

VALUES = pd.Series(np.random.default_rng(1).normal(size=200))
PATIENTS = pd.Series(range(200))


def test_the_interval_of_a_mean_is_near_the_normal_one():
    mean = mean_estimate(VALUES, PATIENTS)
    assert mean.value == pytest.approx(VALUES.mean())
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * VALUES.sem(), rel=0.1)


def test_more_images_of_the_same_patients_do_not_narrow_it():
    once, repeated = (
        mean_estimate(VALUES, PATIENTS),
        mean_estimate(VALUES.repeat(5), PATIENTS.repeat(5)),
    )
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_the_order_of_rows_does_not_move_it():
    forward, backward = mean_estimate(VALUES, PATIENTS), mean_estimate(VALUES[::-1], PATIENTS[::-1])
    assert (backward.low, backward.high) == pytest.approx((forward.low, forward.high))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("values", "patients", "shown"), [([], "", "–"), ([1, 0], "aa", "50%"), ([1, 1], "ab", "100%")]
)
def test_too_few_cases_give_no_interval(values, patients, shown):
    assert str(mean_estimate(pd.Series(values), pd.Series(list(patients)), share=True)) == shown


def test_reads_as_a_figure_or_a_percentage():
    assert str(Estimate(0.8562, 0.811, 0.9)) == "0.856 (0.81–0.90)"
    assert str(Estimate(0.8562, 0.811, 0.9, share=True)) == "86% (81–90)"
    assert str(Estimate(0.997, share=True)) == "99.7%"
    assert str(Estimate(-0.2, -0.5, 0.1)) == "-0.200 (-0.50 to 0.10)"
