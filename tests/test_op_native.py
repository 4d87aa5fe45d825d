"""Operators by their frameworks' own names."""

import json
import sys

import pytest

# Each line's fault, or its outputs, from one process for each framework.
SCRIPT = """if True:
    import json, sys
    from laptime.errors import LaptimeError
    from laptime.ops.configs.line import read_line
    from laptime.ops.registry import BACKENDS
    from laptime.ops.resolve import resolve
    from laptime.ops.worker import Operators

    problems = {line: resolve(read_line(line.split())).problem.to_plain() for line in sys.argv[2:]}
    worker, found = Operators(problems, BACKENDS[sys.argv[1]].home, 1, "cpu"), []
    for line in problems:
        try:
            found.append((worker.misfit(line) or [str(worker.check(line, None)["outputs"])])[0])
        except LaptimeError as error:
            found.append(str(error))
    print(json.dumps([found, len(worker.native_names())]))
"""
CASES = {
    "torch": {
        "aten::addmm 4 3x5 5x4 alpha=2": "[('float32', (3, 4))]",
        "aten::add 3x5 other=2": "(3, 5)",
        "aten::add.Tensor 3:int32 3:int32": "int32",
        "aten::sum 3x5 dim=1 keepdim=true dtype=fp64": "[('float64', (3, 1))]",
        "aten::max_pool2d 1x2x8x8 kernel_size=2": "(1, 2, 4, 4)",
        "aten::cat 2x2 2x3 2x4 dim=1": "(2, 9)",
        "aten::embedding 10x4 700:int64": "(700, 4)",
        "aten::topk 3x9 k=2": "('int64', (3, 2))",
        "aten::zeros size=2,3": "(2, 3)",
        "aten::mm 3x5 5x4 backward=true": "[('float32', (3, 5)), ('float32', (5, 4))]",
        "aten::mm 3x4 5x6": "cannot be multiplied",
        "aten::addmmm 3": "Did you mean aten::addmm?",
        "aten::addmm 4 3x5 5x4 alpah=2": "Did you mean alpha?",
        "aten::addmm 4 3x5": "needs the input mat2",
        "aten::relu 4 4": "1 more input than it takes",
        "aten::cumsum 4 dim=x": "dim must be a whole number",
        "aten::from_file filename=x": "is refused",
        "aten::save 4 filename=x": "is refused",
    },
    "onnxruntime": {
        "onnx::Gemm 5x3 5x4 transA=true": "(3, 4)",
        "onnx::ReduceSum 3x5 axes=1 keepdims=0": "(3,)",
        "onnx::Conv 1x2x8x8 3x2x3x3 strides=2,2": "(1, 3, 3, 3)",
        "onnx::Split 4x6 axis=1 split=2,4": "[('float32', (4, 2)), ('float32', (4, 4))]",
        "onnx::Cast 4 to=int32": "int32",
        "onnx::Reshape 4x6 2:int64:values=8,3": "(8, 3)",
        "onnx::FastGelu 4x6": "(4, 6)",
        "onnx::Gemn 4": "Did you mean onnx::Gemm?",
        "onnx::Gemm 5x3 5x4 alpah=1": "Did you mean alpha?",
        "onnx::MaxPool 1x1x4x4": "needs the attribute kernel_shape",
        "onnx::Loop 1": "is refused",
        "onnx::EPContext 1": "is refused",
    },
    "tensorflow": {
        "tf::MatMul 5x3 5x4 transpose_a=true": "(3, 4)",
        "tf::Sum 3x5 axis=1": "(3,)",
        "tf::Sum 3x5 reduction_indices=0": "(5,)",
        "tf::ConcatV2 2x2 2x3 axis=1": "(2, 5)",
        "tf::Mul 4 y=2": "[('float32', (4,))]",
        "tf::Conv2D 1x8x8x2 3x3x2x4 strides=1,1,1,1 padding=SAME": "(1, 8, 8, 4)",
        "tf::RandomUniform shape=2,3 dtype=fp32": "(2, 3)",
        "tf::Matmul 4": "Did you mean tf::MatMul?",
        **{
            f"tf::{name} 1": "is refused"
            for name in "ReadFile WriteFile PyFunc EagerPyFunc ImmutableConst Abort SaveV2 While "
            "DebugIdentity MatchingFiles TFRecordDataset PrintV2 Send".split()
        },
    },
    "paddle": {
        "paddle::mul 2x3x4 12x5 x_num_col_dims=1": "(2, 5)",
        "paddle::fc 2x3 3x5 5 activation_type=relu": "(2, 5)",
        "paddle::sequence_pool 5x3:lod=0,2,5 pooltype=SUM": "(2, 3)",
        "paddle::lookup_table 9x4 5x1:int64": "(5, 4)",
        "paddle::split 4x6 num=2 axis=1": "[('float32', (4, 3)), ('float32', (4, 3))]",
        "paddle::cast 4 in_dtype=fp32 out_dtype=fp64": "float64",
        "paddle::fcc 4": "Did you mean paddle::fc?",
        "paddle::fc 2x3 3x5 activation=relu": "Did you mean activation_type?",
        **{
            f"paddle::{name} 1": "is refused"
            for name in "save load save_combine read_file py_func send_v2 c_concat".split()
        },
    },
}


@pytest.mark.parametrize("backend", CASES)
def test_schemas_type_and_refuse(project, backend):
    done = project.run(sys.executable, "-c", SCRIPT, backend, *CASES[backend])
    assert done.returncode == 0, done.stderr
    found, names = json.loads(done.stdout.splitlines()[-1])
    expected = zip(CASES[backend].items(), found, strict=True)
    assert {line: got for (line, wanted), got in expected if wanted not in got} == {}
    assert names > 200


def test_a_native_operator_is_checked_only_where_there_is_a_reference(project):
    lines = ("aten::mm 8x4 4x8", "aten::lgamma 8", "aten::mul_ 4096 4096:positive")
    rows = project.operators(*lines)["results"]
    assert [(row["backend"], row["status"]) for row in rows] == [
        ("torch", "ok"),
        ("torch", "unchecked"),
        ("torch", "unchecked"),
    ]
    assert rows[0]["gflops"] and rows[1]["gflops"] is None and rows[1]["gbps"]


def test_a_misfit_is_refused_with_its_line(project):
    project.write("c.toml", '[[case]]\nop = "onnx::Elu"\ninputs = ["4"]\n\nattrs.alpah = 1\n')
    message = project.refusal("c.toml", command=("op",))
    assert "c.toml:5: onnx::Elu has no attribute alpah. Did you mean alpha?" in message


def test_paddles_own_operators_stand_in_for_what_the_catalogue_lacks(project):
    project.write("c.config", "{ op_type: softsign input { name: X; dims: 4x4 } }")
    (row,) = project.operators("c.config")["results"]
    assert (row["op"], row["backend"], row["status"]) == ("softsign", "paddle", "unchecked")


@pytest.mark.parametrize("backend", ["numpy", "paddle"])
def test_a_misspelt_op_type_gets_its_line_and_the_nearest_name(project, backend):
    project.write("c.config", "{\n op_type: sequence_pol input { name: X; dims: 4x4 } }")
    message = project.refusal("c.config", "--backend", backend, command=("op",))
    assert "c.config:2: " in message and "Did you mean sequence_pool?" in message
