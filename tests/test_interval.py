import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from laptime.stats.interval import Interval, fewest_values, sequential_interval
from laptime.stats.judge import classify

SHAPES = {
    "normal": lambda rng: rng.gauss(),
    "uniform": lambda rng: rng.uniform(-1, 1),
    "cauchy": lambda rng: rng.gauss() / rng.gauss(),
    "two layouts": lambda rng: rng.gauss() + 20 * ((rng.random() < 0.2) - (rng.random() < 0.2)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("error_rate", [0.01, 0.1])
def test_looking_after_every_value_keeps_the_error_rate(shape, error_rate):
    rng, runs, missed = random.Random(0), 1000, 0
    for _ in range(runs):
        values = [SHAPES[shape](rng) for _ in range(40)]
        looks = (sequential_interval(values[:n], error_rate) for n in range(5, 41))
        missed += any(not look.low <= 0 <= look.high for look in looks)
    assert missed <= error_rate * runs


def test_it_is_not_needlessly_wide():
    values = [random.Random(seed).gauss() for seed in range(100)]
    interval = sequential_interval(values, 0.01)
    one_look = 2 * 2.63 / math.sqrt(100)
    assert one_look < interval.high - interval.low < 2.2 * one_look


def test_too_few_values_bound_nothing_even_when_equal():
    assert not sequential_interval([0.3] * 3, 0.01).bounded


def test_a_larger_suite_needs_more_pairs():
    assert fewest_values(0.01) == 5 < fewest_values(0.01 / 50) < fewest_values(0.01 / 10_000)


@given(st.lists(st.floats(-5, 5), min_size=5, max_size=40), st.floats(-1, 1))
def test_shifting_the_values_shifts_the_interval(values, shift):
    before = sequential_interval(values, 0.01)
    after = sequential_interval([value + shift for value in values], 0.01)
    assert [end + shift for end in before] == pytest.approx(list(after), abs=1e-6)


@pytest.mark.parametrize(
    ("ratios", "verdict"),
    [
        ((1.03, 1.001, 1.06), "slower"),
        ((1.02, 1.01, 1.03), "same"),
        ((1.0, 0.96, 1.04), "same"),
        ((1.02, 0.98, 1.06), "inconclusive"),
        ((1.5, 0.99, 2.3), "inconclusive"),
        ((0.9, 0.85, 0.95), "faster"),
    ],
)
def test_the_verdict_rule(ratios, verdict):
    assert classify(Interval(*map(math.log, ratios)), 0.05) == verdict


@given(st.floats(-0.2, 0.2), st.floats(0, 0.2))
def test_swapping_the_sides_mirrors_the_verdict(estimate, radius):
    verdict, swapped = (
        classify(Interval(value, value - radius, value + radius), 0.05)
        for value in (estimate, -estimate)
    )
    assert swapped == {"slower": "faster", "faster": "slower"}.get(verdict, verdict)
