"""`tf::` operators, from TensorFlow's own registry."""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from ...inputs.problem import Problem
from ...measure.worker.workload import Call
from . import schema
from .backend import Function

_REFUSED = re.compile(
    "File|Debug|Abort|PyFunc|Print|ImmutableConst|Remap|Save|Restore|Checkpoint|Rpc|Dataset|"
    "Collective|Nccl|TPU|Send|Recv|Reader|Summary"
)
_KINDS = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "string": "str",
    "type": "dtype",
    "shape": "ints",
    "list(int)": "ints",
    "list(float)": "floats",
    "list(string)": "strs",
    "list(type)": "dtypes",
}


def names() -> list[str]:
    return [name for name in dir(tf.raw_ops) if op_def_registry.get(name)]


def parameters(name: str) -> list[schema.Parameter]:
    definition = _definition(name)
    inputs = definition.input_arg
    inferred = {attr for x in inputs for attr in (x.type_attr, x.number_attr, x.type_list_attr)}
    return [
        *(
            schema.Parameter(
                x.name, "tensors" if x.number_attr or x.type_list_attr else "tensor", True
            )
            for x in inputs
        ),
        *(
            schema.Parameter(attr.name, _KINDS.get(attr.type), not attr.HasField("default_value"))
            for attr in definition.attr
            if attr.name not in inferred
        ),
    ]


def function(name: str, problem: Problem) -> Function:
    inputs, operator = _definition(name).input_arg, getattr(tf.raw_ops, name)
    keywords = _keywords(operator, [parameter.name for parameter in parameters(name)])
    registered = {keyword: own for own, keyword in keywords.items()}
    attrs = {registered.get(key, key): value for key, value in problem.attrs.items()}
    bound = schema.bind(parameters(name), problem._replace(attrs=attrs))

    def make(*tensors: Any) -> Call:
        given = bound.pick(tensors)
        dtypes = {
            x.type_attr: tf.nest.flatten(given[x.name])[0].dtype for x in inputs if x.name in given
        }
        for x in (x for x in inputs if x.name in bound.constants):
            given[x.name] = tf.constant(bound.constants[x.name], x.type or dtypes.get(x.type_attr))
        return partial(
            operator, **{keywords.get(k, k): v for k, v in {**given, **bound.attrs}.items()}
        )

    return schema.bound_once(make)


def _definition(name: str) -> Any:
    definition = op_def_registry.get(name) if name.isidentifier() else None
    if definition is None or not hasattr(tf.raw_ops, name):
        raise schema.no_such_operator("tf", name, names())
    # Paths and addresses come as strings, and handles as resources and variants.
    opaque = {dtype.as_datatype_enum for dtype in (tf.string, tf.resource, tf.variant)}
    if (
        _REFUSED.search(name)
        or (definition.is_stateful and not any(attr.name == "seed" for attr in definition.attr))
        or any("func" in attr.type for attr in definition.attr)
        or any(
            x.type in opaque or x.is_ref for x in (*definition.input_arg, *definition.output_arg)
        )
    ):
        raise schema.refused("tf", name)
    return definition


def _keywords(operator: Any, registered: list[str]) -> dict[str, str]:
    """Python's own names for some parameters, such as `axis` for `reduction_indices`."""
    known = [name for name in inspect.signature(operator).parameters if name != "name"]
    renamed = [name for name in registered if name not in known]
    return dict(zip(renamed, (name for name in known if name not in registered)))
