"""Normalisations, softmax and its loss. Weights and statistics that are left out are made."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from . import windows
from .operator import ACTIVATION, LAYOUT, Attr, Attrs, Draft, Operator, Slot, Work


def softmax(x: Any, axis: int) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    powers /= powers.sum(axis, keepdims=True)
    return powers


def _log_softmax(x: Any, axis: int) -> Any:
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _plan_softmax(draft: Draft) -> Work:
    draft.axis(len(draft.shape("x", 1)))
    return Work(draft.shape("x"), 5 * draft.size("x"))


def _plan_cross_entropy(draft: Draft) -> Work:
    rows, classes = draft.shape("logits", 2, 2)
    draft.expect("labels", (rows,))
    draft.indexes("labels", classes)
    return Work((rows,), 4 * rows * classes)


def _standardised(x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    centred = x - x.mean(axes, keepdims=True)
    centred /= np.sqrt(np.square(centred).mean(axes, keepdims=True) + epsilon)
    return centred


def _by_channel(values: Any, x: Any) -> Any:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _plan_batch_norm(draft: Draft) -> Work:
    channels = windows.channels_first(draft, 2, 5)[1]
    if draft.attrs.training and draft.size("x") == channels:
        raise BadName("x", "training needs more than one value in each channel; use a larger batch")
    for name in ("weight", "bias", "mean", "variance"):
        draft.expect(name, (channels,))
    each = (7 if draft.attrs.training else 2) + bool(draft.attrs.activation)
    return Work(draft.shape("x"), each * draft.size("x"))


@windows.any_layout
def _batch_norm(a: Attrs, x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
    if a.training:
        out = _standardised(x, (0, *range(2, x.ndim)), a.epsilon)
    else:
        out, weight = x - _by_channel(mean, x), weight / np.sqrt(variance + a.epsilon)
    out *= _by_channel(weight, x)
    out += _by_channel(bias, x)
    return np.maximum(out, 0, out=out) if a.activation else out


def _plan_layer_norm(draft: Draft) -> Work:
    shape = draft.shape("x", 1)
    normalised = shape[draft.axis(len(shape)) :]
    draft.expect("weight", normalised)
    draft.expect("bias", normalised)
    return Work(shape, 7 * draft.size("x"))


def _layer_norm(a: Attrs, x: Any, weight: Any, bias: Any) -> Any:
    return _standardised(x, tuple(range(a.axis, x.ndim)), a.epsilon) * weight + bias


def _plan_rms_norm(draft: Draft) -> Work:
    draft.expect("weight", draft.shape("x", 1)[-1:])
    return Work(draft.shape("x"), 4 * draft.size("x"))


def _rms_norm(a: Attrs, x: Any, weight: Any) -> Any:
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + a.epsilon) * weight


def _plan_group_norm(draft: Draft) -> Work:
    a, shape = draft.attrs, draft.shape("x", 3, 5)
    a.groups = getattr(a, "groups", shape[1])
    if a.groups < 1 or shape[1] % a.groups:
        raise BadName("groups", f"groups must divide the {shape[1]} channels")
    draft.expect("weight", shape[1:2])
    draft.expect("bias", shape[1:2])
    return Work(shape, 7 * draft.size("x"))


def _group_norm(a: Attrs, x: Any, weight: Any, bias: Any) -> Any:
    out = _standardised(x.reshape(len(x), a.groups, -1), (2,), a.epsilon).reshape(x.shape)
    return out * _by_channel(weight, x) + _by_channel(bias, x)


_LOGITS = (Slot("x", "wide"),)
_SCALED = (Slot("x"), Slot("weight", optional=True))
_AFFINE = (*_SCALED, Slot("bias", optional=True))
_EPSILON = {"epsilon": Attr("float", 1e-5)}
_AXIS = {"axis": Attr("int", -1)}

OPERATORS = (
    Operator(
        "batch_norm",
        "Normalises each channel by given statistics, or in training by the batch's own",
        "8x32x28x28",
        (
            *_AFFINE,
            Slot("mean", role="fixed", optional=True),
            Slot("variance", "positive", "fixed", optional=True),
        ),
        _plan_batch_norm,
        _batch_norm,
        {**_EPSILON, "training": Attr("bool", False), "activation": ACTIVATION, "layout": LAYOUT},
    ),
    Operator(
        "layer_norm",
        "Normalises over the dimensions from axis on",
        "4x64x768",
        _AFFINE,
        _plan_layer_norm,
        _layer_norm,
        {**_AXIS, **_EPSILON},
    ),
    Operator(
        "rms_norm",
        "Divides by the root mean square of the last dimension",
        "4x64x768",
        _SCALED,
        _plan_rms_norm,
        _rms_norm,
        _EPSILON,
    ),
    Operator(
        "group_norm",
        "Normalises each sample's groups of channels, channels first",
        "4x32x28x28 groups=8",
        _AFFINE,
        _plan_group_norm,
        _group_norm,
        {"groups": Attr("int"), **_EPSILON},
    ),
    Operator(
        "instance_norm",
        "group_norm with a group for each channel",
        "4x32x28x28",
        _AFFINE,
        _plan_group_norm,
        _group_norm,
        _EPSILON,
    ),
    Operator(
        "softmax",
        "Exponentials that sum to 1 along an axis",
        "256x512",
        _LOGITS,
        _plan_softmax,
        lambda a, x: softmax(x, a.axis),
        _AXIS,
    ),
    Operator(
        "log_softmax",
        "The logarithm of softmax",
        "256x512",
        _LOGITS,
        _plan_softmax,
        lambda a, x: _log_softmax(x, a.axis),
        _AXIS,
    ),
    Operator(
        "cross_entropy",
        "Each row's loss, from logits and the index of its class",
        "128x1000",
        (Slot("logits", "wide"), Slot("labels", role="index", optional=True)),
        _plan_cross_entropy,
        lambda logits, labels: -_log_softmax(logits, 1)[np.arange(len(labels)), labels],
    ),
)
