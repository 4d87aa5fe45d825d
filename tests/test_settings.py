import pytest
from hypothesis import given
from hypothesis import strategies as st

from laptime import LaptimeError, units
from laptime.results.plan import make_plan


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("threshold", "5%", 0.05),
        ("threshold", " 0.5 % ", 0.005),
        ("threshold", 0.02, 0.02),
        ("threshold", 1e-5, 1e-5),
        ("threshold", "200%", 2),
        ("budget", "500ms", 0.5),
        ("budget", "2M", 120),
        ("timeout", 3, 3),
        ("max_memory", "4GB", 4e9),
        ("max_memory", "1.5 GiB", 1.5 * 2**30),
        ("max_memory", 1000, 1000),
    ],
)
def test_amounts_are_read_as_people_type_them(name, typed, value):
    assert getattr(make_plan({name: typed}), name) == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("threshold", "5", "write it with a sign, as 5%"),
        ("threshold", "0", "positive"),
        ("threshold", "nan", "positive"),
        ("threshold", "2,5%", "such as 5%"),
        ("confidence", "100%", "below 100%"),
        ("budget", "-1", "positive"),
        ("budget", "1e999", "positive"),
        ("max_memory", "4", "such as 4GB"),
        ("threads", 0, "at least 1"),
        ("rtol", float("nan"), "at least 0"),
        ("treshold", 0.1, "Did you mean threshold"),
    ],
)
def test_a_bad_setting_is_refused_with_a_remedy(name, typed, message):
    with pytest.raises(LaptimeError, match=message):
        make_plan({name: typed})


@given(st.text("0123456789.e-+% smhé٣", max_size=8))
def test_any_text_is_a_positive_amount_or_a_clear_error(text):
    try:
        assert 0 < units.parse_seconds(text, "budget") < float("inf")
    except LaptimeError as error:
        assert repr(text) in str(error)


@pytest.mark.parametrize(
    ("microseconds", "shown"),
    [(0.0312, "31.2 ns"), (1, "1.00 µs"), (999.7, "1.00 ms"), (45_600, "45.6 ms"), (2e8, "200 s")],
)
def test_times_show_three_digits(microseconds, shown):
    assert units.format_time(microseconds) == shown
