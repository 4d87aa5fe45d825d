import collections
import dataclasses
import datetime
import decimal
import enum
import marshal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from laptime.backends import framework
from laptime.inputs.agree import OutputCheck, Tolerance
from laptime.inputs.portable import Portable, make_portable


def agreement(base, new, later_base=(), **tolerance):
    check = OutputCheck(Tolerance(**tolerance))
    for side, value in [(0, base), (1, new), *((0, later) for later in later_base)]:
        sent = marshal.dumps(tuple(make_portable(value, framework.unwrap)))
        check.add(side, Portable(*marshal.loads(sent)))
    return check.agreement()


@dataclasses.dataclass
class Fit:
    weights: object
    seconds: float = dataclasses.field(default=0, compare=False)


Colour = enum.Enum("Colour", "RED BLUE")
Point = collections.namedtuple("Point", "x y")
X = np.random.default_rng(0).normal(size=(20, 30))
X32 = X.astype(np.float32)


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (0.1 + 0.2, 0.3),
        (3, 3.0),
        (float("nan"), float("nan")),
        (np.array([np.inf, np.nan, 1]), np.array([np.inf, np.nan, 1 + 1e-12])),
        (X, X.tolist()),
        (X, list(X)),
        (X, np.asfortranarray(X)),
        (X, X32),
        (X32, X32 + 1e-5),
        (X32, X32.astype(np.float16)),
        (float(X32.sum()), float(X32.ravel().cumsum()[-1])),
        (np.int64(7), 7),
        ({np.int64(1): "a", np.float64(0.5): "b"}, {0.5: "b", 1: "a"}),
        ({"a": [X, {"b": (1, "x")}]}, {"a": (X * (1 + 1e-12), {"b": [1, "x"]})}),
        ({1, 2, 3}, frozenset({3, 2, 1})),
        (Fit(X, 1.0), Fit(X, 2.0)),
        (Point(1, 2), (1, 2)),
        (decimal.Decimal("1.0"), decimal.Decimal("1.00")),
        (np.array(["a", "b"]), ["a", "b"]),
        (np.zeros((0, 3)), np.zeros((0, 3), np.float32)),
        (sparse.csr_array(np.eye(3)), sparse.coo_array(np.eye(3))),
        (np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 9], mask=[0, 1])),
        (pd.DataFrame({"a": [0.3], "b": ["x"]}), pd.DataFrame({"a": [0.1 + 0.2], "b": ["x"]})),
    ],
)
def test_these_agree(base, new):
    assert agreement(base, new).equal is True
    assert agreement(new, base).equal is True


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (1, 2),
        (10**30, 10**30 + 1),
        (10**5000, 1),
        (1_000_000.0, 1_000_001.0),
        (np.array([2**62]), np.array([2**62 + 1])),
        ([2**70], np.array([1])),
        (X, X + 1e-5),
        (X32, X32 + 1e-2),
        (X * 1e-12, X * 2e-12),
        (np.append(X32, -1e9), np.append(X32 + 1, -1e9)),
        (np.zeros(3), np.full(3, 1e-3)),
        (X, X.T),
        (np.ones(3), 1.0),
        (np.array([1.0]), np.array([np.nan])),
        (np.array([np.inf]), np.array([-np.inf])),
        (np.array([np.inf]), np.array([1.0])),
        (np.array([1j]), np.array([-1j])),
        ([1, 2], [1, 2, 3]),
        ([1, 2], [2, 1]),
        ({"a": 1}, {"b": 1}),
        ("1", 1),
        (None, 0),
        (None, object()),
        ([object(), 1], [object(), 2]),
        (Colour.RED, Colour.BLUE),
        (datetime.date(2000, 1, 1), datetime.date(2000, 1, 2)),
        (Fit(X), Fit(-X)),
        (sparse.csr_array(np.eye(3)), sparse.csr_array(np.eye(3)[::-1])),
        (pd.Series([1, 2], index=[0, 1]), pd.Series([1, 2], index=[1, 0])),
    ],
    ids=lambda value: type(value).__name__,
)
def test_these_differ(base, new):
    assert agreement(base, new).equal is False
    assert agreement(new, base).equal is False


def test_the_largest_difference_is_located():
    changed = X.copy()
    changed[3, 4] += 0.5
    changed[0, 0] += 0.1
    found = agreement({"logits": X}, {"logits": changed})
    assert found.largest_difference == pytest.approx(0.5)
    assert found.reason.startswith("result['logits']: 2 of 600 values") and "[3, 4]" in found.reason


def test_tolerances_can_be_widened_and_narrowed():
    assert agreement(X, X + 0.1, atol=0.2).equal
    assert agreement(X, X * 1.01, rtol=0.02).equal
    assert agreement(100, 101, atol=1).equal
    assert agreement(0.1 + 0.2, 0.3, rtol=0, atol=0).equal is False


def test_what_varies_on_one_side_is_unchecked_but_hides_nothing_else():
    base, later = {"time": 1.0, "answer": 42}, {"time": 2.0, "answer": 42}
    varying = agreement(base, {"time": 3.0, "answer": 42}, [later])
    assert varying.equal is None and "result['time'] varies" in varying.reason
    assert agreement(base, {"time": 3.0, "answer": 41}, [later]).equal is False


def test_variation_within_the_tolerance_is_still_checked():
    assert agreement(X, -X, [X * (1 + 1e-12)]).equal is False


def test_what_cannot_be_compared_is_unchecked():
    class Hostile:
        def __array__(self):
            raise RuntimeError("no")

    looped = []
    looped.append(looped)
    for value, reason in [
        (object(), "cannot be compared"),
        (looped, "nested"),
        (range(10**12), "limit"),
        (Hostile(), "RuntimeError"),
    ]:
        found = agreement(value, value)
        assert found.equal is None and reason in found.reason
    assert agreement(None, None).equal is None


LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
TREES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(TREES, TREES)
def test_any_result_agrees_with_itself_and_a_changed_one_does_not(tree, other):
    assert agreement([tree], [tree]).equal is True
    assert agreement([tree, other, "x"], [other, tree, "y"]).equal is False
