import random

from hypothesis import given
from hypothesis import strategies as st

from laptime.results.model import Samples
from laptime.stats.interval import fewest_for_median, median_interval
from laptime.stats.judge import Standard
from laptime.stats.rank import level, rank

STANDARD = Standard(0.05, 0.001, 0.025, rare_costs=False)


def replicates(microseconds, states, generator):
    return [
        Samples(
            parent=number,
            calls=10,
            round_ns=tuple(
                round(1e4 * microseconds * state * generator.gauss(1, 0.01)) for _ in range(9)
            ),
        )
        for number, state in enumerate(states)
    ]


def test_the_interval_holds_the_median_on_a_machine_with_two_speeds():
    generator, misses = random.Random(0), 0
    for count in (8, 9, 12, 30) * 1000:
        values = [generator.random() + 5 * (generator.random() < 0.2) for _ in range(count)]
        _, low, high = median_interval(values, 0.01)
        misses += not low <= 0.625 <= high
    assert 0 < misses <= 40


@given(st.floats(1e-6, 0.5))
def test_the_fewest_values_are_just_enough(rate):
    count = fewest_for_median(rate)
    assert median_interval(range(count), rate * 1.000001).bounded
    assert not median_interval(range(count - 1), rate / 1.000001).bounded


def test_ranks_see_through_drift_and_keep_ties():
    generator = random.Random(0)
    states = [generator.choice((1, 1.5)) for _ in range(10)]
    times = {"a": 100, "b": 101, "c": 112, "d": 300}
    ranking = rank(
        {name: replicates(us, states, generator) for name, us in times.items()}, STANDARD
    )
    assert ranking.ranks == {"a": 1, "b": 1, "c": 3, "d": 4}
    assert ranking.ties == {"a": ("b",), "b": ("a",), "c": (), "d": ()} and not ranking.open


def test_the_p90_shows_slow_rounds_that_the_median_does_not():
    samples = [Samples(parent=n, calls=2, round_ns=(200,) * 8 + (900,) * 2) for n in range(8)]
    assert level(samples, 0.01) == (100, 100, 100, 450)
