"""Live profiles of real models, their replay, and blame."""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import LAPTIME
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from profiling import disagreement

import laptime
from laptime.profiles.blame import match
from laptime.results.profile import Node

QUICK = ("--runs", "5", "--threads", "1")


def profile(project, *arguments):
    done = project.run(LAPTIME, "profile", *arguments, *QUICK, "--json")
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    return document, {node["name"]: node for node in document["nodes"]}


def save_convolutions(path, middle=16, named=True):
    """Three convolutions, each of which a runtime fuses with what follows it."""
    shapes = {"w1": (16, 3, 3, 3), "w2": (middle, 16, 3, 3), "w3": (16, 16, 1, 1)}
    weights = {n: np.random.default_rng(0).random(shape, np.float32) for n, shape in shapes.items()}
    weights |= {"from": np.array([0]), "to": np.array([16]), "along": np.array([1])}
    steps = [
        ("Conv", ["x", "w1"], "stem", {"pads": [1] * 4}),
        ("Relu", ["stem_out"], "relu", {}),
        ("Conv", ["relu_out", "w2"], "body", {"strides": [2, 2]}),
        ("Slice", ["body_out", "from", "to", "along"], "slice", {}),
        ("Conv", ["slice_out", "w3"], "head", {"pads": [2] * 4}),
    ]
    graph = helper.make_graph(
        [helper.make_node(op, xs, [f"{n}_out"], n * named, **attrs) for op, xs, n, attrs in steps],
        "convolutions",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 64, 64])],
        [helper.make_tensor_value_info("head_out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in weights.items()],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


@pytest.mark.parametrize(
    ("backend", "named"), [("onnxruntime", True), ("onnxruntime", False), ("openvino", True)]
)
def test_a_model_is_shown_in_its_own_terms_and_replays(project, backend, named):
    save_convolutions(project.root / "m.onnx", named=named)
    document, nodes = profile(project, "m.onnx", "--backend", backend, "--emit-ops", "hot.toml")
    stem, body, head = (
        nodes[name if named else f"{name}_out"] for name in ("stem", "body", "head")
    )
    assert (stem["padding"], body["padding"], head["padding"]) == ("SAME", "VALID", "[2,2]")
    assert (body["stride"], body["filter_shape"], body["output_shapes"]) == (
        "[2,2]",
        "[16,16,3,3]",
        "[1,16,31,31]",
    )
    assert stem["macs"] == document["rounds"] * 16 * 64 * 64 * 27 and len(stem["sources"]) == 2
    whole = document["total_us"] / document["rounds"] + document["unattributed_us"]
    assert whole == pytest.approx(document["profiles"][0]["profiled"]["mean_us"])
    assert document["latency_us"] == document["profiles"][0]["unprofiled"]["p50_us"]
    assert document["profiles"][0]["unprofiled"]["count"] == 5
    rows = project.operators("hot.toml", "--backend", "numpy")["results"]
    assert {row["status"] for row in rows} == {"ok"}
    assert any(row["name"].startswith("conv2d 1x16x64x64 16x16x3x3 stride=2,2") for row in rows)


def test_torch_has_module_names_and_real_attributes(project):
    project.write(
        "m.py",
        """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.stem = torch.nn.Conv2d(3, 32, 3, padding=2)
                self.head = torch.nn.Linear(34, 7)
            def forward(self, x):
                return self.head(self.stem(x).relu())

        net, x = Net(), torch.rand(2, 3, 32, 32)
        def run(): return net(x)
        """,
    )
    document, nodes = profile(project, "m.py:run", "--emit-ops", "hot.toml")
    (stem,) = (
        node for name, node in nodes.items() if name.startswith("Net.stem/") and "macs" in node
    )
    assert (stem["padding"], stem["macs"]) == ("FULL", 5 * 2 * 32 * 34 * 34 * 27)
    assert nodes["Net/aten::relu"]["calls"] == 5 and document["overhead"] is not None
    cases = {
        case["op"]: case for case in tomllib.loads((project.root / "hot.toml").read_text())["case"]
    }
    assert (
        cases["matmul"]["inputs"] == ["2176x34", "7x34"] and cases["matmul"]["attrs"]["transpose_y"]
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_a_trace_agrees_with_key_averages(project, threads):
    script = Path(__file__).parents[1] / "benchmarks" / "traces.py"
    done = project.run(sys.executable, script, "capture", "t.json", 2, threads)
    rows = json.loads(done.stdout.splitlines()[-1])["rows"]
    counts, error = disagreement(laptime.profile(project.root / "t.json").to_dict(), rows)
    assert len(rows) > 30 and counts == 0 and error < 0.001


@pytest.mark.parametrize(
    ("source", "types"),
    [
        ("import jax\nx = jax.numpy.ones((64, 64))\ndef run(): return jax.numpy.sort(x)", ["sort"]),
        (
            "import tensorflow as tf\nx, f = tf.ones((64, 64)), tf.function(tf.tanh)\n"
            "def run(): return tf.exp(f(x))",
            ["Tanh", "Exp"],
        ),
    ],
    ids=["jax", "tensorflow"],
)
def test_jax_and_tensorflow(project, source, types):
    project.write("m.py", source)
    calls = {kind["type"]: kind["calls"] for kind in profile(project, "m.py:run")[0]["types"]}
    assert all(calls.get(name) in (5, 10) for name in types), calls  # XLA sorts in two steps.


def test_jaxs_files_in_both_forms_agree(project):
    work = "jax.numpy.sort(jax.numpy.ones(9999)).block_until_ready()"
    script = f"import jax\nwith jax.profiler.trace('log'): {work}"
    assert project.run(sys.executable, "-c", script).returncode == 0
    (planes,), (trace,) = (
        list(project.root.rglob(end)) for end in ("*.xplane.pb", "*.trace.json.gz")
    )
    ours, theirs, folder = map(laptime.profile, (planes, trace, project.root / "log"))
    assert ours.total_us == folder.total_us == pytest.approx(theirs.total_us, abs=0.01)
    assert "sort" in {kind.type for kind in ours.types}


PYTHON = """
    import time
    def nap(): time.sleep({seconds})
    def count(): return sum(range(100))
    def run():
        count()
        {call}
"""


def test_other_code_gets_a_table_of_functions(project):
    project.write("m.py", PYTHON.format(seconds=0.005, call="nap()"))
    document, nodes = profile(project, "m.py:run")
    assert "time.sleep" in document["nodes"][0]["name"] and 5000 < document["latency_us"] < 50_000
    assert nodes["m.py:nap"]["calls"] == document["rounds"]
    done = project.run(LAPTIME, "profile", "m.py:run", "--emit-ops", "hot.toml", *QUICK)
    assert done.returncode == 2 and "no operator with known shapes" in done.stderr


def test_python_takes_a_closure_and_seconds_bound_the_runs(project):
    script = """if True:
        import laptime, time
        result = laptime.profile(lambda: time.sleep(0.05), seconds=0.2)
        print(result.whole.unprofiled.count <= 5, "sleep" in result.nodes[0].name)
    """
    assert project.run(sys.executable, "-c", script).stdout == "True True\n"


def test_a_target_that_fails_says_where(project):
    project.write("m.py", "def run(): return 1 / 0\n")
    done = project.run(LAPTIME, "profile", "m.py:run")
    assert (
        done.returncode == 2
        and "ZeroDivisionError" in done.stderr
        and 'm.py", line 1' in done.stderr
    )
    assert "Did you mean run?" in project.refusal("m.py:runn", command=("profile",))


def test_op_shows_the_kernels_beneath(project):
    report = project.operators("linear 8x16 16x4 4 profile=true", "--backend", "torch,onnxruntime")
    torch, runtime = ({node["type"] for node in row["kernels"]} for row in report["results"])
    assert "aten::addmm" in torch and runtime & {"Gemm", "MatMul"}


def test_a_config_is_a_target(project):
    project.write(
        "c.toml", 'op = "linear"\ninputs = ["8x16", "16x4", "4"]\ndtype = ["fp32", "bf16"]\n'
    )
    document, nodes = profile(project, "c.toml", "--backend", "numpy,torch")
    assert [each["name"].split()[0] for each in document["profiles"]] == [
        "numpy:",
        "torch:",
        "torch:",
    ]
    assert nodes["aten::addmm"]["calls"] == 10


def test_blame_names_the_node_that_grew_and_adds_up(project):
    save_convolutions(project.root / "a.onnx")
    save_convolutions(project.root / "b.onnx", middle=512)
    case = project.case("a.onnx", "b.onnx", "--explain", "--threads", "1", code=1)
    worst, changes = case["blame"][0], [row["delta_us"] for row in case["blame"]]
    assert (worst["base"], worst["new"]) == (["body"], ["body"]) and worst["low_us"] > 0
    assert changes == sorted(changes, reverse=True)
    assert sum(changes) + case["unattributed_us"] == pytest.approx(case["new_us"] - case["base_us"])


def test_blame_of_python_functions(project):
    project.write("a.py", PYTHON.format(seconds=0, call="pass"))
    project.write("b.py", PYTHON.format(seconds=0.002, call="nap()"))
    done = project.compare("a.py:run", "b.py:run", "--explain")
    assert (
        done.returncode == 1
        and "time.sleep" in done.stdout.partition("by operator")[2].splitlines()[3]
    )


def test_quantized_products_are_matched_to_the_ones_that_they_replace(project):
    dims = ("--dim", "batch_size=1", "--dim", "sequence_length=8")
    for name in ("model", "model_quantized"):
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx")
        profile(project, path, *dims, "-o", f"{name}.json")
    case = project.case("model.json", "model_quantized.json", code=3)
    quantized = [
        row for row in case["blame"] if row["new"] and row["new"][0].endswith("MatMul_quant")
    ]
    assert case["verdict"] == "inconclusive" and len(quantized) >= 30
    for row in case["blame"]:
        products = {
            name.removesuffix("_quant") for name in row["new"] if name.endswith("MatMul_quant")
        }
        assert len(products) <= 1 and products <= set(row["base"])
    assert sum(row["delta_us"] for row in case["blame"]) == pytest.approx(
        case["new_us"] - case["base_us"]
    )


def test_fused_and_renamed_layers_match_as_groups():
    base, new = (
        [Node(name=name, type=name[:3], calls=1, total_us=1) for name in names]
        for names in (
            ["Conv_1", "Relu_2", "Add_3", "Gone", "Pool_old"],
            ["Conv_1 + PWN(Relu_2)", "Add_3", "Pool_new"],
        )
    )
    groups = [
        tuple(sorted(node.name for node in side) for side in group) for group in match(base, new)
    ]
    assert sorted(groups) == [
        (["Add_3"], ["Add_3"]),
        (["Conv_1", "Relu_2"], ["Conv_1 + PWN(Relu_2)"]),
        (["Gone"], []),
        (["Pool_old"], ["Pool_new"]),
    ]
