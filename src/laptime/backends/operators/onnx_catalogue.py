"""The catalogue as ONNX nodes, as exporters write them. Each function takes the graph first."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...inputs import ragged
from .backend import Attrs, Factory, even_windows, pooling_pads, relaid, window_sizes
from .onnx_graph import Graph, element_type

Build = Callable[..., Any]


def _node(kind: str, a: Attrs, g: Graph, *inputs: str) -> str:
    return g(kind, *inputs)


def _any_layout(build: Build) -> Build:
    def relay(a: Attrs, g: Graph, *inputs: str) -> Any:
        def transpose(x: str, perm: list[int]) -> str:
            return g("Transpose", x, perm=perm)

        return relaid(partial(build, a, g), a, "channels_first", transpose)(*inputs)

    return relay


def _ends(padding: Any) -> list[int]:
    """All the starts, then all the ends."""
    return [pads[end] for end in (0, 1) for pads in padding]


def _swapped(g: Graph, x: str, rank: int) -> str:
    return g("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2])


def _matmul(a: Attrs, g: Graph, *inputs: str) -> str:
    sides = zip(inputs, a.inputs, (a.transpose_x, a.transpose_y))
    return g("MatMul", *(_swapped(g, x, len(it.shape)) if swap else x for x, it, swap in sides))


def _linear(a: Attrs, g: Graph, x: str, weight: str, *bias: str) -> str:
    out = g("Add", g("MatMul", x, weight), *bias) if bias else g("MatMul", x, weight)
    return g("Relu", out) if a.activation else out


def _attention(a: Attrs, g: Graph, query: str, key: str, value: str) -> str:
    scores = g("Mul", g("MatMul", query, _swapped(g, key, 4)), g.constant(a.scale, a.dtype))
    if a.causal:
        hidden = g.constant([a.out[2], a.inputs[1].shape[2]])
        hidden = g("Trilu", g("Expand", g.constant(-math.inf, a.dtype), hidden), g.constant(1))
        scores = g("Add", scores, hidden)
    return g("MatMul", g("Softmax", scores), value)


def _convolution(a: Attrs, g: Graph, *inputs: str) -> str:
    pads = _ends(a.padding)
    return g("Conv", *inputs, strides=a.stride, pads=pads, dilations=a.dilation, group=a.groups)


def _max_pool(a: Attrs, g: Graph, x: str) -> str:
    return g("MaxPool", x, kernel_shape=a.kernel, strides=a.stride, pads=_ends(pooling_pads(a)))


def _average_pool(a: Attrs, g: Graph, x: str) -> str:
    pool = partial(
        g, "AveragePool", x, kernel_shape=a.kernel, strides=a.stride, pads=_ends(pooling_pads(a))
    )
    if a.exclusive or not any(a.overhang):
        return pool(count_include_pad=int(not a.exclusive))
    shares = math.prod(a.kernel) / window_sizes(a)
    return g("Mul", pool(count_include_pad=1), g.constant(shares, a.dtype))


def _adaptive(kind: str, a: Attrs, g: Graph, x: str) -> str:
    if a.size == (1, 1):
        return g(f"Global{kind}", x)
    return g(kind, x, kernel_shape=even_windows(a), strides=even_windows(a))


def _resize(a: Attrs, g: Graph, x: str) -> str:
    channels = a.out[1 if a.layout == "channels_first" else 3]
    return g(
        "Resize",
        *(x, "", "", g.constant([a.out[0], channels, *a.size])),
        mode=a.mode,
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric" if a.mode == "nearest" else "half_pixel",
    )


def _batch_norm(a: Attrs, g: Graph, *inputs: str) -> str:
    attrs = {"epsilon": a.epsilon, "training_mode": int(a.training), "momentum": 1.0}
    out = g.node("BatchNormalization", inputs, attrs, 3 if a.training else 1)[0]
    return g("Relu", out) if a.activation else out


def _group_norm(a: Attrs, g: Graph, x: str, *affine: str) -> str:
    grouped = g("Reshape", x, g.constant([a.out[0], a.groups, -1]))
    neutral = (g.constant([value] * a.groups, a.dtype) for value in (1, 0))
    out = g("InstanceNormalization", grouped, *neutral, epsilon=a.epsilon)
    column = g.constant([-1, *[1] * (len(a.out) - 2)])
    weight, bias = (g("Reshape", values, column) for values in affine)
    return g("Add", g("Mul", g("Reshape", out, g.constant(a.out)), weight), bias)


def _reduction(kind: str, a: Attrs, g: Graph, x: str) -> str:
    return g(kind, x, g.constant(a.axis), keepdims=int(a.keepdims))


def _embedding(a: Attrs, g: Graph, weight: str, ids: str) -> str:
    if a.padding_idx is None:
        return g("Gather", weight, ids)
    padded = g("Equal", ids, g.constant(a.padding_idx, a.inputs[1].dtype))
    padded = g("Unsqueeze", padded, g.constant([-1]))
    return g("Where", padded, g.constant(0, a.dtype), g("Gather", weight, ids))


def _int64(g: Graph, index: str) -> str:
    return g("Cast", index, to=element_type("int64"))


def _scatter_add(a: Attrs, g: Graph, x: str, index: str, updates: str) -> str:
    rows = g("Unsqueeze", _int64(g, index), g.constant([1]))
    return g("ScatterND", x, rows, updates, reduction="add")


def _sequence_pool(a: Attrs, g: Graph, x: str) -> str:
    offsets = np.array(a.offsets)
    sizes = ragged.lengths(a.offsets).reshape(-1, *[1] * (len(a.out) - 1))
    if a.mode in ("first", "last"):
        rows = offsets[:-1] if a.mode == "first" else offsets[1:] - 1
        out = g("Gather", x, g.constant(rows.clip(0, offsets[-1] - 1)))
    else:
        start, how = (-math.inf, "max") if a.mode == "max" else (0, "add")
        ids = g.constant(ragged.segment_ids(a.offsets)[:, None])
        out = g("Expand", g.constant(start, a.dtype), g.constant(a.out))
        out = g("ScatterND", out, ids, x, reduction=how)
    if a.mode in ("average", "sqrt"):
        out = g("Div", out, g.constant(sizes.clip(1) ** (0.5 if a.mode == "sqrt" else 1), a.dtype))
    if sizes.all():
        return out
    return g("Where", g.constant(sizes > 0, "bool"), out, g.constant(a.pad_value, a.dtype))


def _sequence_expand(a: Attrs, g: Graph, x: str, _: str) -> str:
    rows = ragged.repeated_rows(a.offsets or range(len(a.repeats) + 1), a.repeats)
    return g("Gather", x, g.constant(rows))


_ONE_NODE = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "where": "Where",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "hardswish": "HardSwish",
    "softplus": "Softplus",
    "tanh": "Tanh",
    "erf": "Erf",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "abs": "Abs",
}
_BUILDS: dict[str, Build] = {
    **{name: partial(_node, kind) for name, kind in _ONE_NODE.items()},
    "silu": lambda a, g, x: g("Mul", x, g("Sigmoid", x)),
    "rsqrt": lambda a, g, x: g("Reciprocal", g("Sqrt", x)),
    "square": lambda a, g, x: g("Mul", x, x),
    "leaky_relu": lambda a, g, x: g("LeakyRelu", x, alpha=a.slope),
    "gelu": lambda a, g, x: g("Gelu", x, approximate="tanh" if a.approximate else "none"),
    "scale": lambda a, g, x: g(
        "Add", g("Mul", x, g.constant(a.scale, a.dtype)), g.constant(a.bias, a.dtype)
    ),
    "clip": lambda a, g, x: g("Clip", x, g.constant(a.min, a.dtype), g.constant(a.max, a.dtype)),
    "cast": lambda a, g, x: g("Cast", x, to=element_type(a.to)),
    "matmul": _matmul,
    "linear": _linear,
    "attention": _attention,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "depthwise_conv2d"), _any_layout(_convolution)),
    "conv2d_transpose": _any_layout(
        lambda a, g, *inputs: g("ConvTranspose", *inputs, strides=a.stride, pads=a.padding * 2)
    ),
    "max_pool2d": _any_layout(_max_pool),
    "avg_pool2d": _any_layout(_average_pool),
    "adaptive_avg_pool2d": _any_layout(partial(_adaptive, "AveragePool")),
    "adaptive_max_pool2d": _any_layout(partial(_adaptive, "MaxPool")),
    "resize": _any_layout(_resize),
    "batch_norm": _any_layout(_batch_norm),
    "layer_norm": lambda a, g, *xs: g("LayerNormalization", *xs, axis=a.axis, epsilon=a.epsilon),
    "rms_norm": lambda a, g, *xs: g(
        "SimplifiedLayerNormalization", *xs, axis=-1, epsilon=a.epsilon
    ),
    "group_norm": _group_norm,
    "instance_norm": lambda a, g, *xs: g("InstanceNormalization", *xs, epsilon=a.epsilon),
    "softmax": lambda a, g, x: g("Softmax", x, axis=a.axis),
    "log_softmax": lambda a, g, x: g("LogSoftmax", x, axis=a.axis),
    "cross_entropy": lambda a, g, *xs: g("SoftmaxCrossEntropyLoss", *xs, reduction="none"),
    "reduce_sum": partial(_reduction, "ReduceSum"),
    "reduce_mean": partial(_reduction, "ReduceMean"),
    "reduce_max": partial(_reduction, "ReduceMax"),
    "reduce_min": partial(_reduction, "ReduceMin"),
    "argmax": lambda a, g, x: g("ArgMax", x, axis=a.axis, keepdims=0),
    "cumsum": lambda a, g, x: g("CumSum", x, g.constant(a.axis)),
    "top_k": lambda a, g, x: g.node("TopK", [x, g.constant([a.k])], {}, 2),
    "sort": lambda a, g, x: g.node("TopK", [x, g.constant(a.out[-1:])], {"largest": 0}, 2)[0],
    "gather": lambda a, g, x, index: g("Gather", x, index, axis=a.axis),
    "embedding": _embedding,
    "scatter_add": _scatter_add,
    "one_hot": lambda a, g, ids: g(
        "OneHot", _int64(g, ids), g.constant(a.depth), g.constant([0, 1], "float32")
    ),
    "transpose": lambda a, g, x: g("Transpose", x, perm=a.perm),
    "concat": lambda a, g, *xs: g("Concat", *xs, axis=a.axis),
    "stack": lambda a, g, *xs: g(
        "Concat", *(g("Unsqueeze", x, g.constant([a.axis])) for x in xs), axis=a.axis
    ),
    "split": lambda a, g, x: g.node(
        "Split", [x, g.constant(a.parts)], {"axis": a.axis}, len(a.parts)
    ),
    "slice": lambda a, g, x: g("Slice", x, g.constant(a.starts), g.constant(a.ends)),
    "pad": lambda a, g, x: g("Pad", x, g.constant(_ends(a.padding)), g.constant(a.value, a.dtype)),
    "tile": lambda a, g, x: g("Tile", x, g.constant(a.repeats)),
    "broadcast_to": lambda a, g, x: g("Expand", x, g.constant(a.shape)),
    "sequence_pool": _sequence_pool,
    "sequence_expand": _sequence_expand,
}
OPERATORS: dict[str, Factory] = {name: partial(partial, build) for name, build in _BUILDS.items()}
