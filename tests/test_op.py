"""`laptime op` as a user runs it, on real frameworks."""

import csv
import json
import signal
import sys
import time

import pytest
from conftest import LAPTIME, by_backend

import laptime

FRAMEWORKS = ["numpy", "torch", "onnxruntime", "jax", "tensorflow", "paddle"]
KERNELS = """
    import os, time
    import numpy as np

    def right(x, y): return x + y
    def twin(x, y): return x + y
    def slow(x, y):
        time.sleep(0.004)
        return x + y
    def off_at_one_place(x, y):
        out = x + y
        out[3, 5] += 0.01
        return out
    def half_precision(x, y): return (x.astype(np.float16) + y.astype(np.float16)).astype(x.dtype)
    def flat(x, y): return (x + y).ravel()
    def nothing(x, y): np.add(x, y)
    def in_place(x, y): return np.add(x, y, out=x)
    kept = []
    def remembers(x, y):
        kept.append(kept[0] if kept else np.add(x, y))
        return kept.pop() if len(kept) > 1 else kept[0]
    def declines(x, y): raise NotImplementedError("only for powers of two")
    def raises(x, y): return {}["oops"]
    def crashes(x, y): os.abort()
    calls = [0]
    def crashes_later(x, y):
        calls[0] += 1
        return os.abort() if calls[0] > 20 else x + y
"""


def own(*names):
    return ",".join(f"k.py:{name}" for name in names)


def test_with_no_config_it_adds_on_every_installed_backend(project):
    rows = by_backend(project.operators())
    assert list(rows) == FRAMEWORKS
    for row in rows.values():
        assert (row["op"], row["name"]) == ("elementwise_add", "elementwise_add 64x64 64x1")
        assert row["status"] == "ok" and row["rank"] >= 1 and row["floor_us"] > 0
        assert row["low_us"] <= row["median_us"] <= min(row["high_us"], row["p90_us"])
        assert row["gflops"] == pytest.approx(4096 / row["median_us"] / 1000)
        assert row["gbps"] == pytest.approx((2 * 4096 + 64) * 4 / row["median_us"] / 1000)
        assert 0 < row["roofline_share"] < 1
    assert [name for name, row in rows.items() if row["compile_us"]] == ["jax"]


def test_wrong_results_exit_1_and_are_never_ranked(project):
    project.write("k.py", KERNELS)
    faults = {
        "off_at_one_place": "1 of 1024 values",
        "half_precision": "differs from the reference",
        "flat": "its output is 1024 and should be 32x32",
        "nothing": "must return its result",
        "in_place": "changed its input x",
        "remembers": "differs from the reference",
    }
    rows = by_backend(project.operators("add 32x32 32", "--backend", own("right", *faults), code=1))
    assert rows.pop("k.py:right")["status"] == "ok"
    for (name, reason), row in zip(faults.items(), rows.values(), strict=True):
        assert (row["status"], row["rank"], row["median_us"]) == ("wrong", None, None), name
        assert reason in row["reason"]


def test_a_tolerance_can_be_widened(project):
    project.write("k.py", KERNELS)
    report = project.operators("add 32x32 32", "--backend", own("half_precision"), "--atol", "0.01")
    assert 0 < report["results"][0]["largest_difference"] < 0.01


def test_the_ranking_parts_what_differs_and_ties_what_does_not(project):
    project.write("k.py", KERNELS)
    backends = own("slow", "right", "twin")
    report = project.operators("add 64x64 64", "--backend", backends, "--threshold", "100%")
    slow, right, twin = report["results"]
    assert (slow["rank"], right["rank"], twin["rank"]) == (3, 1, 1)
    assert (slow["tied_with"], right["tied_with"]) == ([], ["k.py:twin"])
    assert 4000 < slow["median_us"] < 40_000 and "tie for fastest" in report["headline"]


def test_a_failure_is_one_backends_and_the_run_goes_on(project):
    project.write("k.py", KERNELS)
    backends = f"{own('raises', 'crashes', 'crashes_later')},numpy"
    report = project.operators("add 8x8 8", "add 9x9 9", "--backend", backends, code=2)
    assert [row["status"] for row in report["results"]] == [*["failed"] * 3, "ok"] * 2
    raised, crashed, later, _ = (row["reason"] for row in report["results"][:4])
    assert 'k.py", line' in raised and "KeyError" in raised
    assert "SIGABRT" in crashed and "SIGABRT" in later


def test_unsupported_fails_the_run_only_if_no_backend_ran(project):
    project.write("k.py", KERNELS)
    row, _ = project.operators("add 8 8", "--backend", f"{own('declines')},numpy")["results"]
    assert (row["status"], row["reason"]) == ("unsupported", "only for powers of two")
    report = project.operators("add 8:bf16 8", "--backend", "numpy", code=2)
    assert report["results"][0]["reason"] == "it has no bfloat16"
    assert report["headline"].endswith("no backend ran it")


def test_a_torch_kernel_is_checked_forward_and_backward(project):
    project.write(
        "k.py",
        """
        import torch

        def composed(x, axis): return (x - x.logsumexp(axis, keepdim=True)).exp()
        def detached(x, axis): return (x - x.logsumexp(axis, keepdim=True).detach()).exp()
        """,
    )
    lines = ("softmax 16x32 axis=0", "softmax 16x32 axis=0 backward=true")
    report = project.operators(*lines, "--backend", own("composed", "detached"), code=1)
    assert [row["status"] for row in report["results"]] == ["ok", "ok", "ok", "wrong"]
    assert "gradient for x" in report["results"][3]["reason"]


def test_compiled_variants_show_compile_time_apart(project):
    rows = by_backend(project.operators("silu 64x64", "--backend", "torch.compile,tensorflow.xla"))
    for row in rows.values():
        assert row["status"] == "ok" and row["compile_us"] > 10 * row["median_us"]


def test_work_is_waited_for_and_threads_are_set(project):
    lines = ("matmul 8x8 8x8", "matmul 1024x1024 1024x1024")
    report = project.operators(*lines, "--backend", "jax,numpy", "--threads", "1")
    small, _, large, _ = report["results"]
    assert large["median_us"] > 20 * small["median_us"] and large["gflops"] < 1000
    assert {size for m in report["measurements"] for size in m["threads"]["pools"].values()} == {1}


def test_a_rate_above_the_roofline_is_flagged(project):
    project.write("k.py", "def view(x): return x.T\n")
    view, copy = project.operators("transpose 2000x2000", "--backend", "k.py:view,numpy")["results"]
    assert view["above_roofline"] and "above the roofline" in view["warnings"][0]
    assert not copy["above_roofline"]


def test_cold_caches_are_slower_and_the_flush_is_not_timed(project):
    hot, cold = project.operators("add 64x64 64", "--backend", "numpy", "--cache", "hot,cold")[
        "results"
    ]
    assert cold["name"].endswith("cache=cold")
    assert 1.5 * hot["median_us"] < cold["median_us"] < 1000


def test_repeat_is_honoured_or_said_to_be_cut(project):
    lines = ("relu 8 repeat=400000", "relu 9 repeat=4000000000")
    kept, cut = project.operators(*lines, "--backend", "numpy", "--budget", "4s")["results"]
    assert kept["calls"] >= 400_000 and not kept["warnings"]
    assert f"repeat was cut from 4000000000 to {cut['calls']} calls" in cut["warnings"][0]


def test_a_sweep_over_threads_and_dtypes_is_saved_and_loaded(project):
    project.write(
        "s.toml",
        """
        [[case]]
        name = "=<b>a|b"
        op = "matmul"
        inputs = ["{n}x16", "16x{n}"]
        dtype = ["fp32", "int32"]
        threads = [1, 2]
        sweep.n = [8]
        """,
    )
    files = ("-o", "r.json", "-o", "r.csv", "-o", "r.md")
    report = project.operators("s.toml", "--backend", "numpy", "--no-fork", *files)
    assert [m["threads"]["pools"]["numpy"] for m in report["measurements"]] == [1, 2, 1, 2]
    loaded = laptime.load(project.root / "r.json")
    assert json.loads(json.dumps(loaded.to_dict()))["results"] == report["results"]
    assert "&lt;b&gt;" in loaded._repr_html_()
    rows = list(csv.DictReader((project.root / "r.csv").read_text().splitlines()))
    assert rows[3]["name"] == "'=<b>a|b dtype=int32 threads=2 n=8"
    assert float(rows[3]["median_us"]) == report["results"][3]["median_us"]
    assert r"\<b\>a\|b" in (project.root / "r.md").read_text()


def test_python_takes_a_closure_as_a_backend(project):
    script = """if True:
        import laptime, numpy as np
        zero = np.float32(0)
        backends = ["numpy", lambda x: np.maximum(x, zero), lambda x: x]
        result = laptime.op("relu 64x64", backend=backends)
        print([(row.backend, row.status) for row in result.results], result.exit_code)
    """
    done = project.run(sys.executable, "-c", script)
    assert done.stdout == "[('numpy', 'ok'), ('<lambda>', 'ok'), ('<lambda> #2', 'wrong')] 1\n", (
        done.stderr
    )


def test_a_package_can_add_a_backend(project):
    project.write(
        "site/mine.py",
        """
        import numpy as np
        from laptime.backends.operators.backend import Backend

        class Mine(Backend):
            operators = {"relu": lambda attrs: lambda x: x * (x > 0)}
        """,
    )
    project.write(
        "site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n"
    )
    project.write(
        "site/mine-1.dist-info/entry_points.txt", "[laptime.backends]\nmine = mine:Mine\n"
    )
    project.variables["PYTHONPATH"] = str(project.root / "site")
    report = project.operators("relu 8", "exp 8", "--backend", "mine,numpy")
    assert [row["status"] for row in report["results"]] == ["ok", "ok", "unsupported", "ok"]


def test_an_interrupted_run_keeps_what_it_measured(project):
    command = (LAPTIME, "op", "relu 8", "relu 9 repeat=4000000000", "--backend", "numpy")
    process, deadline = project.start(*command, "-o", "r.json"), time.monotonic() + 60
    while not (project.root / "r.json").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0].startswith("partial run") and process.returncode == 2
    saved = laptime.load(project.root / "r.json")
    assert saved.partial and saved.results[0].median_us > 0
    assert list(project.temporary.iterdir()) == []


def test_the_operator_testers_public_configs_run(project, corpus):
    files = sorted((corpus / "paddle-op-tester").iterdir())
    report = project.operators(*files, "--device", "cpu", "--backend", "numpy,paddle")
    assert [row["op"] for row in report["results"][::2]] == [
        "elementwise_add",
        "gather",
        "sequence_expand",
    ]
    assert {row["status"] for row in report["results"]} == {"ok"}
    assert "input index: int32 64, zeros" in report["results"][2]["debug"]
    assert "output 0: float32 64x128" in report["results"][4]["debug"]


def test_case_picks_one_of_the_api_configs(project, corpus):
    file = corpus / "paddle-api-config" / "conv2d.json"
    (row,) = project.operators(file, "--case", "10", "--backend", "numpy")["results"]
    assert (row["name"], row["status"]) == ("conv2d 1x1x80x1008 1x1x3x32 dtype=float16", "ok")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["matmull", "4x4", "4x4"], "Did you mean matmul?"),
        (["relu", "4", "--case", "1"], "--case 1 is out of range: there is only case 0"),
        (["relu", "4", "--case", "-1"], "out of range"),
        (["relu", "4", "--device", "cuda:63"], "run it with --device cpu"),
        (["relu", "4", "--device", "tpu"], "--device: there is no device 'tpu'"),
        (["relu", "4", "--dtype", "fp33"], "--dtype: dtype cannot be 'fp33'. Did you mean fp32?"),
        (["relu", "4", "--backend", "torhc"], "Did you mean torch?"),
        (["relu", "4", "--backend", "none.py:f"], "no such file"),
        (["relu", "4", "--backend", "k.py:rihgt"], "Did you mean right?"),
        (["relu", "9999999x9999999"], "use smaller shapes"),
        (["add", "9999999x1", "1x9999999"], "use smaller shapes"),
        (["relu", "9999x9999", "--max-memory", "100MB"], "use smaller shapes"),
        (["none.toml"], "none.toml: No such file"),
        (["--describe", "convv2d"], "Did you mean conv2d?"),
    ],
)
def test_bad_input_gets_one_line(project, arguments, message):
    project.write("k.py", KERNELS)
    assert message in project.refusal(*arguments, command=("op",))


def test_a_case_too_large_does_not_stop_the_others(project):
    report = project.operators("relu 9999999x9999999", "relu 4", "--backend", "numpy", code=2)
    assert [row["status"] for row in report["results"]] == ["failed", "ok"]


def test_list_and_describe(project):
    assert "sequence_pool" in project.run(LAPTIME, "op", "--list").stdout
    assert "onnx::ConvTranspose\n" in project.run(LAPTIME, "op", "--list", "onnx::conv").stdout
    described = project.run(LAPTIME, "op", "--describe", "fc").stdout
    assert "inputs: x, weight, [bias]" in described and "in_num_col_dims" in described


def test_configs_are_targets_of_compare(project):
    for name, size in (("small", 64), ("large", 512)):
        project.write(f"{name}.toml", f'op = "matmul"\ninputs = ["{size}x{size}", "{size}x64"]\n')
    case = project.case("small.toml", "large.toml", "--backend", "numpy", "--threads", "1", code=1)
    assert (case["verdict"], case["outputs"]) == ("slower", "unchecked")
    assert case["name"] == "numpy: matmul 64x64 64x64 threads=1 vs matmul 512x512 512x64 threads=1"


def test_a_config_compares_a_kernel_with_its_last_commit(repository):
    repository.write("c.toml", '[[case]]\nop = "relu"\ninputs = ["8"]\ndtype = ["fp32", "bf16"]\n')
    repository.write(
        "k.py", "import time\ndef relu(x):\n    time.sleep(0.002)\n    return x.clip(0)\n"
    )
    repository.commit()
    repository.write("k.py", "def relu(x):\n    return x.clip(0)\n")
    report = repository.report("--base-rev", "HEAD", "c.toml", "--backend", "k.py:relu")
    ran, lacking = report["comparisons"]
    assert (ran["verdict"], ran["outputs"]) == ("faster", "equal")
    assert lacking["reason"] == "base cannot run it: it has no bfloat16"
