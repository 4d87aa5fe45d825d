"""Reads what an `.onnx` model takes and gives, and which integers are valid for it."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import LaptimeError, MissingExtra
from ..inputs.tensors import TensorSpec

# Operators whose output holds only values of their first input.
_CARRIERS = frozenset(
    "Cast CastLike Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Expand Tile Split "
    "Gather GatherElements Pad Compress".split()
)
# Operators whose output has the shape of their first input.
_SHAPE_KEEPERS = frozenset({"Cast", "Identity", "DequantizeLinear", "QuantizeLinear"})
_LOOKUPS = frozenset({"Gather", "GatherElements", "GatherBlockQuantized"})
_FUSED_EMBEDDINGS = frozenset({"EmbedLayerNormalization", "QEmbedLayerNormalization"})


class Signature(NamedTuple):
    inputs: list[TensorSpec]
    outputs: list[str]


def read_signature(path: Path, shown: str) -> Signature:
    try:
        import onnx
        from google.protobuf.message import DecodeError
    except ModuleNotFoundError:
        raise MissingExtra("onnx onnxruntime", "comparing models", sys.executable) from None
    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except OSError as error:
        raise LaptimeError(f"{shown}: {error.strerror}") from None
    except DecodeError:
        graph = onnx.GraphProto()
    if not graph.output:
        raise LaptimeError(
            f"{shown}: not a whole ONNX model; export or download it again "
            "(a Git LFS pointer needs `git lfs pull`)"
        )
    index = _GraphIndex(graph)
    weights = {tensor.name for tensor in graph.initializer}
    inputs = []
    for value in graph.input:
        if value.name in weights:
            continue
        tensor = value.type.tensor_type
        if not tensor.elem_type:
            raise LaptimeError(
                f"{shown}: input {value.name} is not a tensor; "
                "compare Python functions that call the model instead"
            )
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        shape = _dimensions(value) if tensor.HasField("shape") else None
        inputs.append(TensorSpec(value.name, dtype, shape, index.table_sizes(value.name)))
    return Signature(inputs, [value.name for value in graph.output])


def _dimensions(value: Any) -> tuple[int | str, ...]:
    """A dynamic dimension with no name is called `input:axis`."""
    return tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param
        if dim.dim_param not in ("", "?", "None")
        else f"{value.name}:{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    )


class _GraphIndex:
    def __init__(self, top: Any) -> None:
        self._shapes: dict[str, tuple[int | str, ...]] = {}
        self._readers: dict[str, list[tuple[Any, int]]] = defaultdict(list)
        for graph in _graphs(top):
            self._shapes |= {v.name: _dimensions(v) for v in (*graph.input, *graph.value_info)}
            self._shapes |= {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
            for node in graph.node:
                self._add(node)

    def table_sizes(self, name: str) -> tuple[int | str, ...]:
        """The size of each table that this input's values index."""
        sizes: list[int | str] = []
        waiting, seen = [name], {name}
        while waiting:
            for node, position in self._readers[waiting.pop()]:
                sizes += self._table_size(node, position)
                if node.op_type == "Concat" or (node.op_type in _CARRIERS and position == 0):
                    waiting += set(node.output) - seen
                    seen.update(node.output)
        return tuple(sizes)

    def _add(self, node: Any) -> None:
        for position, name in enumerate(node.input):
            self._readers[name].append((node, position))
        if node.op_type == "Constant" and node.attribute:
            self._shapes[node.output[0]] = tuple(node.attribute[0].t.dims)
        elif node.op_type in _SHAPE_KEEPERS and node.input and node.input[0] in self._shapes:
            self._shapes[node.output[0]] = self._shapes[node.input[0]]

    def _table_size(self, node: Any, position: int) -> tuple[int | str, ...]:
        if node.op_type in _LOOKUPS and position == 1:
            axes = [a.i for a in node.attribute if a.name in ("axis", "gather_axis")]
            table, axis = node.input[0], axes[0] if axes else 0
        elif node.op_type in _FUSED_EMBEDDINGS and position < 2:
            table, axis = node.input[4 if position else 2], 0
        else:
            return ()
        return self._shapes.get(table, ())[axis:][:1]


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


class GraphNode(NamedTuple):
    name: str
    type: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any]


class Graph(NamedTuple):
    nodes: list[GraphNode]
    weights: dict[str, tuple[int, ...]]
    """The shape of each initializer, and of what dequantizes one."""


def read_graph(path: str) -> Graph:
    import onnx

    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    plain = {onnx.AttributeProto.INT, onnx.AttributeProto.INTS, onnx.AttributeProto.STRING}
    weights, nodes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}, []
    for node in graph.node:
        attrs = {
            a.name: onnx.helper.get_attribute_value(a) for a in node.attribute if a.type in plain
        }
        nodes.append(GraphNode(node.name, node.op_type, list(node.input), list(node.output), attrs))
        if node.op_type in _SHAPE_KEEPERS and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return Graph(nodes, weights)


def with_named_nodes(path: Path, copy: Path) -> Path:
    """The model, or a copy in which a node that had no name has that of its output."""
    import onnx

    if all(node.name for node in read_graph(str(path)).nodes):
        return path
    model = onnx.load(path, format="protobuf")
    names = {node.name for node in model.graph.node}
    for node in (node for node in model.graph.node if not node.name):
        node.name = node.output[0] + "'" * (node.output[0] in names)
    onnx.save(model, copy, save_as_external_data=True, location=f"{copy.name}.weights")
    return copy
