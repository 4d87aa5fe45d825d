"""Broadcast arithmetic and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from ...inputs.operands import in_dtype
from .operator import Attr, Attrs, Draft, Operator, Slot, Work, X, broadcast, like_input

# Past this, erf is 1 to the last bit of a float64.
_ERF_END = 6.0


def _plan_broadcast(draft: Draft) -> Work:
    shape = broadcast(*(operand.shape for operand in draft.inputs.values()))
    return Work(shape, math.prod(shape))


def _plan_clip(draft: Draft) -> Work:
    if draft.attrs.min > draft.attrs.max:
        raise BadName("min", "min is above max; swap them")
    return like_input(2)(draft)


def _divide(x: Any, y: Any) -> Any:
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


@cache
def _erfc_series(dtype: Any) -> Any:
    """NumPy has no erf. erfc(x) exp(x²) is smooth in 2 / (2 + x), so a short series fits it."""
    scaled = np.vectorize(lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2))
    degree = 18 if dtype == np.float64 else 8
    series = np.polynomial.Chebyshev.interpolate(scaled, degree, [2 / (2 + _ERF_END), 1])
    return [float(term) for term in series.mapparms()], series.coef.astype(dtype)


def _erf(x: Any) -> Any:
    (shift, stretch), terms = _erfc_series(x.dtype)
    size = np.minimum(np.abs(x), _ERF_END)
    series = np.polynomial.chebyshev.chebval(shift + 2 * stretch / (2 + size), terms)
    return np.sign(x) * (1 - np.exp(-size * size) * series)


def _gelu(a: Attrs, x: Any) -> Any:
    if a.approximate:
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + _erf(x * math.sqrt(0.5)))


def _binary(
    name: str, summary: str, reference: Callable[..., Any], x: str = "uniform", y: str = "uniform"
) -> Operator:
    slots = (Slot("x", x), Slot("y", y))
    return Operator(
        name,
        f"{summary}, with broadcasting",
        "32x64x128 64x1",
        slots,
        _plan_broadcast,
        reference,
        integers=name != "pow",
        rounds_once=True,
    )


def _unary(
    name: str, summary: str, reference: Callable[..., Any], flops: int, fill: str, **more: Any
) -> Operator:
    slots = (Slot("x", fill),)
    return Operator(name, summary, "256x512", slots, like_input(flops), reference, **more)


_EXACT = {"integers": True, "rounds_once": True}

OPERATORS = (
    _binary("add", "x + y", np.add),
    _binary("subtract", "x - y", np.subtract),
    _binary("multiply", "x * y", np.multiply),
    _binary("divide", "x / y (toward zero for integers)", _divide, "wide", "positive"),
    _binary("pow", "x to the power y", np.power, "positive"),
    _binary("maximum", "The greater of x and y", np.maximum),
    _binary("minimum", "The lesser of x and y", np.minimum),
    Operator(
        "where",
        "x where the condition holds, else y, with broadcasting",
        "256x512 256x512 512",
        (Slot("condition", role="mask"), Slot("x"), Slot("y")),
        _plan_broadcast,
        np.where,
        integers=True,
        rounds_once=True,
    ),
    _unary("relu", "max(x, 0)", lambda x: np.maximum(x, 0), 1, "uniform", **_EXACT),
    _unary(
        "leaky_relu",
        "x if positive, else slope * x",
        lambda a, x: np.where(x > 0, x, a.slope * x),
        2,
        "uniform",
        attrs={"slope": Attr("float", 0.01)},
    ),
    _unary(
        "gelu",
        "x times the normal distribution function, or its tanh form",
        _gelu,
        5,
        "wide",
        attrs={"approximate": Attr("bool", False)},
    ),
    _unary("silu", "x * sigmoid(x)", lambda x: x / (1 + np.exp(-x)), 4, "wide"),
    _unary("sigmoid", "1 / (1 + exp(-x))", lambda x: 1 / (1 + np.exp(-x)), 4, "wide"),
    _unary(
        "hardswish", "x * clip(x + 3, 0, 6) / 6", lambda x: x * np.clip(x + 3, 0, 6) / 6, 5, "wide"
    ),
    _unary("softplus", "log(1 + exp(x))", lambda x: np.logaddexp(x, 0), 3, "wide"),
    _unary("tanh", "The hyperbolic tangent", np.tanh, 1, "wide", rounds_once=True),
    _unary("erf", "The error function", _erf, 1, "wide"),
    _unary("exp", "The exponential", np.exp, 1, "uniform", rounds_once=True),
    _unary("log", "The natural logarithm", np.log, 1, "positive", rounds_once=True),
    _unary("sqrt", "The square root", np.sqrt, 1, "positive", rounds_once=True),
    _unary("rsqrt", "1 / sqrt(x)", lambda x: 1 / np.sqrt(x), 2, "positive"),
    _unary("square", "x * x", np.square, 1, "uniform", **_EXACT),
    _unary("abs", "The absolute value", np.abs, 1, "uniform", **_EXACT),
    Operator(
        "scale",
        "scale * x + bias",
        "256x512 scale=2 bias=0.5",
        X,
        like_input(2),
        lambda a, x: a.scale * x + a.bias,
        {"scale": Attr("float", 1.0), "bias": Attr("float", 0.0)},
    ),
    Operator(
        "clip",
        "x held between min and max",
        "256x512 min=-0.5 max=0.5",
        X,
        _plan_clip,
        lambda a, x: np.clip(x, a.min, a.max),
        {"min": Attr("float", -math.inf), "max": Attr("float", math.inf)},
        rounds_once=True,
    ),
    Operator(
        "cast",
        "x in another dtype",
        "256x512 to=fp16",
        (Slot("x", "wide"),),
        lambda draft: Work(draft.shape("x"), 0, draft.attrs.to),
        lambda a, x: np.array(x) if x.dtype == a.to else in_dtype(x, a.to),
        {"to": Attr("dtype")},
        integers=True,
        rounds_once=True,
        backward=False,
    ),
)
