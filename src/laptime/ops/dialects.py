"""Paddle's names and meanings, and other common spellings, as the catalogue has them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import LaptimeError
from ..inputs.attributes import BadName, one_of, typed
from ..inputs.problem import Shape, format_shape
from .configs.spec import InputSpec


@dataclass
class Request:
    """A case on its way to the catalogue. Its inputs have the catalogue's names."""

    operator: str
    inputs: dict[str, InputSpec]
    attrs: dict[str, Any]
    dialect: str
    notes: list[str] = field(default_factory=list)

    def take(self, name: str, kind: str, default: Any) -> Any:
        value = self.attrs.pop(name, None)
        return default if value is None else typed(name, value, kind)

    def shape(self, name: str) -> Shape:
        return self.inputs[name].shape or ()


Rewrite = Callable[[Request], None]


def _align(request: Request) -> None:
    """The smaller input starts at dimension `axis` of the larger; its trailing 1s do not count."""
    small, large = sorted("yx", key=lambda name: len(request.shape(name)))
    shape, rank = request.shape(small), len(request.shape(large))
    axis = request.take("axis", "int", -1)
    if axis == -1:
        return
    while shape and shape[-1] == 1:
        shape = shape[:-1]
    if not 0 <= axis <= rank - len(shape):
        shapes = format_shape(request.shape(small)), format_shape(request.shape(large))
        raise BadName("axis", "at axis {}, {} does not fit inside {}".format(axis, *shapes))
    request.inputs[small].shape = (*shape, *[1] * (rank - axis - len(shape)))


def _family(request: Request) -> None:
    request.notes.append("elementwise names a family of operators, and runs as add")
    _align(request)


def _flatten(request: Request, name: str, attribute: str) -> Shape:
    """Makes the input a matrix, and gives the sizes that its rows stand for."""
    shape, at = request.shape(name), request.take(attribute, "int", 1)
    if not 1 <= at < len(shape):
        raise BadName(attribute, f"{attribute} must be at least 1, and below the rank of {name}")
    request.inputs[name].shape = (math.prod(shape[:at]), math.prod(shape[at:]))
    return shape[:at]


def _mul(request: Request) -> None:
    if request.dialect == "laptime":
        request.notes.append("mul is Paddle's matrix product; the elementwise one is multiply")
    rows = _flatten(request, "x", "x_num_col_dims")
    request.inputs["x"].shape = (*rows, request.shape("x")[1])
    _flatten(request, "y", "y_num_col_dims")


def _fc(request: Request) -> None:
    rows = _flatten(request, "x", "in_num_col_dims")
    request.inputs["x"].shape = (*rows, request.shape("x")[1])
    _only(request, "padding_weights", False)


def _lookup_table(request: Request) -> None:
    shape = request.shape("ids")
    if len(shape) < 2 or shape[-1] != 1:
        raise BadName(
            "ids", f"the last dimension of Ids must be 1, as in {format_shape((*shape, 1))}"
        )
    request.inputs["ids"].shape = shape[:-1]
    _embedding(request)


def _embedding(request: Request) -> None:
    if request.attrs.get("padding_idx") == -1:
        del request.attrs["padding_idx"]


def _gather(request: Request) -> None:
    if request.dialect != "laptime" and request.shape("index")[1:] == (1,):
        request.inputs["index"].shape = request.shape("index")[:1]


def _padding(request: Request) -> None:
    algorithm = request.take("padding_algorithm", "str", "explicit")
    if one_of("padding_algorithm", algorithm, ("explicit", "same", "valid")) != "explicit":
        request.attrs["padding"] = algorithm


def _pool2d(request: Request) -> None:
    _padding(request)
    attrs = request.attrs
    kind = one_of("pooling_type", request.take("pooling_type", "str", "max"), ("max", "avg"))
    whole, adaptive = (request.take(name, "bool", False) for name in ("global_pooling", "adaptive"))
    request.operator = f"{'adaptive_' * (whole or adaptive)}{kind}_pool2d"
    if kind == "max" or whole or adaptive:
        attrs.pop("exclusive", None)
    if whole or adaptive:
        attrs["size"] = 1 if whole else attrs.get("kernel", 1)
        for name in ("kernel", "stride", "padding", "ceil_mode"):
            attrs.pop(name, None)
    else:
        attrs.setdefault("stride", 1)


def _batch_norm(request: Request) -> None:
    paddles = request.dialect != "laptime" or bool(
        {"is_test", "use_global_stats"} & request.attrs.keys()
    )
    fixed = [request.take(name, "bool", False) for name in ("is_test", "use_global_stats")]
    if paddles:
        request.attrs.setdefault("training", not any(fixed))


def _reduce(request: Request) -> None:
    if request.take("reduce_all", "bool", False):
        request.attrs.pop("axis", None)
    elif request.dialect == "operators":
        request.attrs.setdefault("axis", 0)


def _layer_norm(request: Request) -> None:
    if "normalized_shape" in request.attrs:
        request.attrs["axis"] = -len(request.take("normalized_shape", "ints", ()))
    elif request.dialect != "laptime":
        request.attrs.setdefault("axis", 1)


def _scale(request: Request) -> None:
    if not request.take("bias_after_scale", "bool", True):
        scale = typed("scale", request.attrs.get("scale", 1), "float")
        request.attrs["bias"] = scale * request.take("bias", "float", 0)


def _split(request: Request) -> None:
    if parts := request.take("sections", "ints", ()) or request.take("num", "int", 0):
        request.attrs["parts"] = parts
    request.attrs.pop("num", None)


def _leaky_relu(request: Request) -> None:
    if request.dialect == "operators":
        request.attrs.setdefault("slope", 0.02)


def _only(request: Request, name: str, value: Any) -> None:
    if request.attrs.pop(name, value) != value:
        raise BadName(name, f"the catalogue has only {name}={value}; for others use paddle::NAME")


def _same(_: Request) -> None:
    pass


_BINARY = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "pow": "pow",
    "max": "maximum",
    "min": "minimum",
}
SPELLINGS: dict[str, tuple[str, Rewrite]] = {
    **{f"elementwise_{short}": (name, _align) for short, name in _BINARY.items()},
    **{name: (name, _align) for name in _BINARY.values()},
    **{f"reduce_{name}": (f"reduce_{name}", _reduce) for name in ("sum", "mean", "max", "min")},
    **{name: (name, _padding) for name in ("conv2d", "conv3d", "depthwise_conv2d")},
    "elementwise": ("add", _family),
    "mul": ("matmul", _mul),
    "matmul": ("matmul", lambda request: _only(request, "alpha", 1)),
    "fc": ("linear", _fc),
    "lookup_table": ("embedding", _lookup_table),
    "lookup_table_v2": ("embedding", _embedding),
    "embedding": ("embedding", _embedding),
    "gather": ("gather", _gather),
    "pool2d": ("max_pool2d", _pool2d),
    "batch_norm": ("batch_norm", _batch_norm),
    "layer_norm": ("layer_norm", _layer_norm),
    "scale": ("scale", _scale),
    "split": ("split", _split),
    "leaky_relu": ("leaky_relu", _leaky_relu),
    **{
        spelling: (name, _same)
        for name, spellings in {
            "subtract": "sub",
            "divide": "div",
            "matmul": "matmul_v2 bmm mm",
            "attention": "scaled_dot_product_attention sdpa",
            "silu": "swish",
            "hardswish": "hard_swish",
            "reduce_mean": "mean",
            "argmax": "arg_max",
            "top_k": "topk top_k_v2",
            "transpose": "transpose2",
            "broadcast_to": "expand_v2",
            "one_hot": "one_hot_v2",
        }.items()
        for spelling in spellings.split()
    },
}

# Each is tried only where the operator lacks the name as it was written.
INPUT_NAMES = {
    "input": ("x", "ids"),
    "x": ("logits", "ids", "query"),
    "other": ("y",),
    "y": ("weight",),
    **dict.fromkeys(("w", "filter", "scale"), ("weight",)),
    "label": ("labels",),
    "ids": ("index",),
    "q": ("query",),
    "k": ("key",),
    "v": ("value",),
    "running_mean": ("mean",),
    "running_var": ("variance",),
}
ATTRIBUTE_NAMES = {
    spelling: name
    for name, spellings in {
        "axis": "dim dims begin_norm_axis",
        "perm": "axis",
        "keepdims": "keep_dim keepdim",
        "kernel": "ksize kernel_size pool_size",
        "stride": "strides pool_stride",
        "padding": "paddings pool_padding",
        "dilation": "dilations",
        "groups": "num_groups",
        "layout": "data_format data_layout",
        "activation": "act activation_type",
        "epsilon": "eps",
        "mode": "pooltype pool_type",
        "size": "output_size",
        "slope": "alpha negative_slope",
        "transpose_x": "trans_x",
        "transpose_y": "trans_y",
        "causal": "is_causal",
        "to": "out_dtype dtype",
        "repeats": "repeat_times",
        "value": "pad_value",
        "parts": "num_or_sections",
        "depth": "num_classes",
    }.items()
    for spelling in spellings.split()
}
# What the rewrites above read, for naming the nearest attribute.
OWN_ATTRIBUTES = {
    **{name: ("axis",) for name, (_, rewrite) in SPELLINGS.items() if rewrite in (_align, _family)},
    "mul": ("x_num_col_dims", "y_num_col_dims"),
    "fc": ("in_num_col_dims",),
    "pool2d": ("pooling_type", "global_pooling", "adaptive", "exclusive", "padding_algorithm"),
    "batch_norm": ("is_test", "use_global_stats", "momentum"),
}
# These choose a library, or how state is kept between steps. They change no result.
IGNORED_ATTRIBUTES = frozenset(
    "name use_cudnn use_mkldnn in_place momentum do_model_average_for_mean_and_var is_sparse "
    "sparse is_distributed is_test overwrite trainable_statistics".split()
)


def layout_name(value: Any) -> Any:
    spelled = str(value).upper()
    if spelled in ("NCHW", "NCL", "NCW", "NCDHW", "NC", "ANYLAYOUT"):
        return "channels_first"
    return "channels_last" if spelled in ("NHWC", "NLC", "NWC", "NDHWC") else value


_SAME_EVERYWHERE = "relu sigmoid tanh exp log sqrt erf abs".split()
_NATIVE = {
    "aten": "add sub=subtract mul=multiply div=divide maximum minimum matmul mm=matmul bmm=matmul "
    "gelu silu hardswish softplus rsqrt square conv1d conv2d conv3d",
    "onnx": "Add Sub=subtract Mul=multiply Div=divide Max=maximum Min=minimum MatMul Gelu "
    "HardSwish Softplus Softmax LogSoftmax=log_softmax",
    "tf": "Add AddV2=add Sub=subtract Mul=multiply RealDiv=divide Maximum Minimum MatMul "
    "BatchMatMulV2=matmul Softplus Rsqrt Square Softmax LogSoftmax=log_softmax",
    "paddle": "elementwise_add=add elementwise_sub=subtract elementwise_mul=multiply "
    "elementwise_div=divide matmul_v2=matmul gelu silu rsqrt square softmax",
}


def native_twin(operator: str) -> str | None:
    """The catalogue operator that a native one equals, as long as it is given no attribute."""
    prefix, _, name = operator.partition("::")
    if prefix not in _NATIVE:
        raise LaptimeError(
            f"no backend has the prefix {prefix[:60]}::; use {', '.join(f'{p}::' for p in _NATIVE)}"
        )
    pairs = (entry.partition("=") for entry in (*_NATIVE[prefix].split(), *_SAME_EVERYWHERE))
    return {own.lower(): twin or own.lower() for own, _, twin in pairs}.get(
        name.lower().partition(".")[0]
    )
