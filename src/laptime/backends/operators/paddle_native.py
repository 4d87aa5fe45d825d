"""`paddle::` operators, from Paddle's own protos."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import paddle
from paddle import _legacy_C_ops as legacy

from ...inputs.attributes import DTYPE_NAMES
from ...inputs.problem import Problem
from ...measure.worker.workload import Call
from . import schema
from .backend import Function

_REFUSED = re.compile(
    r"^(save|load|read_file|py_|print|ap_|c_|p_(send|recv)|partial_(send|recv|allgather)|all_|mp_|"
    r"send|recv|global_|comm_|dist_|distributed_|dgc|fetch|feed|data$|barrier|broadcast$|reduce$|"
    r"reduce_scatter|fusion_group|check_numerics|run_)"
)
_REFUSED_ATTRS = re.compile(
    r"file|path|_dir|endpoint|epmap|ring_id|remote|table_|lambda$|func|fn_name|callable|block$"
)
# By the numbers of Paddle's AttrType.
_KINDS = {
    0: "int",
    1: "float",
    2: "str",
    3: "ints",
    4: "floats",
    5: "strs",
    6: "bool",
    7: "bools",
    9: "int",
    11: "ints",
    12: "floats",
    15: "float",
    16: "number",
}
_DTYPE_NUMBERS = {
    "bool": 0,
    "int32": 2,
    "int64": 3,
    "float16": 4,
    "float32": 5,
    "float64": 6,
    "bfloat16": 22,
}


def names() -> list[str]:
    return sorted(_protos().keys() & legacy.get_core_ops_args_info().keys())


def parameters(name: str) -> list[schema.Parameter]:
    if _REFUSED.match(name):
        raise schema.refused("paddle", name)
    if name not in names():
        raise schema.no_such_operator("paddle", name, names())
    proto, passed = _protos()[name], legacy.get_core_ops_args_info()[name]
    defaults = paddle.base.core.get_op_attrs_default_value(name.encode())
    attrs = [attr for attr in proto.attrs if not attr.extra]
    if any(_REFUSED_ATTRS.search(attr.name) and attr.name not in defaults for attr in attrs):
        raise schema.refused("paddle", name)
    return [
        *(
            schema.Parameter(x.name, "tensors" if x.duplicable else "tensor", not x.dispensable)
            for x in proto.inputs
            if x.name in passed
        ),
        *(
            schema.Parameter(
                attr.name,
                None if _REFUSED_ATTRS.search(attr.name) else _KINDS.get(attr.type),
                attr.name not in defaults,
            )
            for attr in attrs
        ),
    ]


def function(name: str, problem: Problem) -> Function:
    given = {key: _as_number(key, value) for key, value in problem.attrs.items()}
    bound = schema.bind(parameters(name), problem._replace(attrs=given))
    attrs = [
        part
        for key, value in bound.attrs.items()
        for part in (key, list(value) if isinstance(value, tuple) else value)
    ]
    outputs = {output.name: output.duplicable for output in _protos()[name].outputs}
    parts = min(bound.attrs.get("num") or len(bound.attrs.get("sections", ())) or 1, 10_000)

    def make(*tensors: Any) -> Call:
        inputs = {
            **bound.pick(tensors),
            **{k: paddle.to_tensor(v) for k, v in bound.constants.items()},
        }
        arguments = []
        for argument in legacy.get_core_ops_args_info()[name]:
            if argument in outputs:  # Some are passed in, to be filled.
                fresh = [paddle.base.framework._create_tensor() for _ in range(parts)]
                arguments.append(fresh if outputs[argument] else fresh[0])
            else:
                arguments.append(parts if argument.endswith("Num") else inputs.get(argument))
        return partial(getattr(legacy, name), *arguments, *attrs)

    return schema.bound_once(make)


def _protos() -> dict[str, Any]:
    protos: dict[str, Any] = paddle.base.framework.OpProtoHolder.instance().op_proto_map
    return protos


def _as_number(name: str, value: Any) -> Any:
    if name.endswith("dtype") and isinstance(value, str) and value.lower() in DTYPE_NAMES:
        return _DTYPE_NUMBERS[DTYPE_NAMES[value.lower()]]
    return value
