"""`onnx::` operators, Microsoft's among them, from ONNX Runtime's own schemas."""

from __future__ import annotations

from functools import cache
from typing import Any

from onnxruntime.capi import _pybind_state as registry

from ...inputs.attributes import DTYPE_NAMES
from ...inputs.problem import Problem
from . import schema
from .backend import Function
from .onnx_graph import Graph, element_type

_DOMAINS = ("", "com.microsoft")
_REFUSED = ("EPContext", "Snpe", "StringNormalizer")
_KINDS = {"INT": "int", "FLOAT": "float", "STRING": "str"}
_OLDEST_OPSET = 7


def names() -> list[str]:
    return sorted(_schemas())


def parameters(name: str) -> list[schema.Parameter]:
    found = _schema(name)
    options = [(x.name, x.option.name) for x in found.inputs]
    return [
        *(
            schema.Parameter(n, "tensor" + "s" * (o == "Variadic"), o != "Optional")
            for n, o in options
        ),
        *(
            schema.Parameter(attr.name, _kind(attr.type.name), attr.required)
            for attr in sorted(found.attributes.values(), key=lambda attr: attr.name)
        ),
    ]


def function(name: str, problem: Problem) -> Function:
    found = _schema(name)
    given = {key: _as_number(key, value) for key, value in problem.attrs.items()}
    bound = schema.bind(parameters(name), problem._replace(attrs=given))
    dtypes = {
        x.typeStr: problem.inputs[at if isinstance(at, int) else at[0]].dtype
        for x in found.inputs
        if (at := bound.inputs.get(x.name)) is not None
    }
    outputs = sum(output.option.name != "Optional" for output in found.outputs)
    outputs = bound.attrs.get("num_outputs") or len(bound.constants.get("split", ())) or outputs

    def build(graph: Graph, *names: str) -> list[str]:
        values, inputs = bound.pick(names), []
        for x in found.inputs:
            if x.name in bound.constants:
                numbers = bound.constants[x.name]
                own = "int64" if "tensor(int64)" in (*x.types, x.typeStr) else "float32"
                listed = x.name in ("axes", "K", "shape", "repeats", "starts", "ends", "steps")
                numbers = [numbers] if listed and not isinstance(numbers, tuple) else numbers
                values[x.name] = graph.constant(numbers, dtypes.get(x.typeStr, own))
            value = values.get(x.name, "")
            inputs += value if isinstance(value, list) else [value]
        while inputs and not inputs[-1]:
            inputs.pop()
        graph.opsets[found.domain] = max(found.since_version, _OLDEST_OPSET * (not found.domain))
        return graph.node(name, inputs, bound.attrs, max(1, min(outputs, 10_000)), found.domain)

    return build


@cache
def _schemas() -> dict[str, Any]:
    """Of each operator, the newest version for which there is a kernel, if there is any."""
    newest: dict[str, int] = {}
    for kernel in registry.get_all_opkernel_def():
        newest[kernel.op_name] = max(newest.get(kernel.op_name, 0), kernel.version_range[0])
    ordered = sorted(
        (each for each in registry.get_all_operator_schema() if each.domain in _DOMAINS),
        key=lambda each: (
            not each.domain,
            each.since_version <= newest.get(each.name, 21),
            each.since_version,
        ),
    )
    return {each.name: each for each in ordered}


def _schema(name: str) -> Any:
    if name not in _schemas():
        raise schema.no_such_operator("onnx", name, _schemas())
    found = _schemas()[name]
    if name in _REFUSED or any("GRAPH" in attr.type.name for attr in found.attributes.values()):
        raise schema.refused("onnx", name)
    return found


def _kind(name: str) -> str | None:
    single = _KINDS.get(name.removesuffix("S"))
    return single and single + "s" * name.endswith("S")


def _as_number(name: str, value: Any) -> Any:
    """ONNX spells switches and dtypes as integers."""
    if name in ("to", "dtype") and isinstance(value, str) and value.lower() in DTYPE_NAMES:
        return element_type(DTYPE_NAMES[value.lower()])
    return int(value) if isinstance(value, bool) else value
