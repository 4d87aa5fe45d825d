"""Measures `laptime profile` and `compare --explain` against their targets. `run.py` runs these."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tools
from tools import HERE, header, row

MINILM = ("--dim", "batch_size=1", "--dim", "sequence_length=128")


def traces(*arguments):
    printed, _ = tools.run(HERE, None, "python", "traces.py", *map(str, arguments))
    return json.loads(printed.splitlines()[-1]) if printed.strip() else None


def profiled(path):
    """The JSON document, the whole command's seconds, and its peak memory in MB."""
    command = [Path(sys.executable).with_name("laptime"), "profile", path, "--json"]
    start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.PIPE)
    document = json.load(process.stdout)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6
    return document, time.perf_counter() - start, peak


def disagreement(document, rows):
    """How many counts differ from `key_averages()`, and the largest error in a self time."""
    ours = {node["name"]: (node["calls"], node["total_us"]) for node in document["nodes"]}
    counts = sum(ours.get(name, (0,))[0] != count for name, (count, _) in rows.items())
    error = max(abs(ours[name][1] / time - 1) for name, (_, time) in rows.items() if time)
    return counts + len(ours.keys() - rows.keys()), error


def large_trace(trials):
    """Target: 8x HolisticTraceAnalysis, 20x `key_averages()`; 2 GB in linear time and 1.5 GB."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "one", "trace.json")
        trace.parent.mkdir()
        header("Against `key_averages()`", "Threads", "Rows", "Counts that differ", "Largest error")
        for threads, runs in ((2, 10), (1, 168)):
            peer = traces("capture", trace, runs, threads)
            counts, error = disagreement(profiled(trace)[0], peer["rows"])
            row(threads, len(peer["rows"]), counts, f"{error:.4%}")
        header("Large traces", "File", "Tool", "Time", "Times laptime's", "Peak memory")
        runs = [profiled(trace) for _ in range(trials(5))]
        ours, size = (
            statistics.median(run[1] for run in runs),
            f"{trace.stat().st_size / 1e6:.0f} MB",
        )
        row(size, "laptime", f"{ours:.2f} s", 1, f"{max(run[2] for run in runs):.0f} MB")
        loaded = traces("holistic", trace.parent)
        for name, found in (("HolisticTraceAnalysis", loaded), ("`key_averages()`", peer)):
            row(size, name, f"{found['seconds']:.1f} s", f"{found['seconds'] / ours:.1f}", "")
        for name in ("large.json", "large.json.gz"):
            traces("repeat", large := Path(folder, name), trace, 10)
            _, seconds, peak = profiled(large)
            large.unlink()
            shown = f"Ten times that{', gzipped' * name.endswith('gz')}"
            row(shown, "laptime", f"{seconds:.1f} s", "", f"{peak:.0f} MB")


def small_file(trials):
    """Target: 0.7 s for the whole command."""
    header("A small file", "File", "Whole command")
    for name in ("nvprof-text/babelstream.txt", "kineto/alexnet-cuda-sync.json.gz"):
        path = Path(os.environ["LAPTIME_CORPUS"], name)
        row(f"`{name}`", f"{statistics.median(profiled(path)[1] for _ in range(trials(10))):.2f} s")


def costlier(source, name, target):
    """Gives a matrix product a fifth more columns, which a slice then drops."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    model = onnx.load(source)
    graph = model.graph
    place, node = next((i, node) for i, node in enumerate(graph.node) if node.name == name)
    weight = next(tensor for tensor in graph.initializer if tensor.name == node.input[1])
    values = numpy_helper.to_array(weight)
    wider = np.hstack([values, values[:, : values.shape[1] // 5]])
    weight.CopyFrom(numpy_helper.from_array(wider, weight.name))
    bounds = {"from": [0], "to": [values.shape[1]], "along": [-1]}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in bounds.items())
    output, node.output[0] = node.output[0], "wider"
    graph.node.insert(place + 1, helper.make_node("Slice", ["wider", *bounds], [output], "drop"))
    onnx.save(model, target)


def blame(trials):
    """Target: a node among MiniLM's ten largest, made 20% costlier, is first 9 times of 10."""
    from huggingface_hub import hf_hub_download

    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    printed, _ = tools.run(HERE, None, "laptime", "profile", model, *MINILM, "--json")
    largest = [node["name"] for node in json.loads(printed)["nodes"][:10]]
    random.Random(0).shuffle(largest)
    header("Blame", "Trials", "Ranked first", "Its interval is above 0", "Median time")
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for name in largest[: trials(10)]:
            costlier(model, name, changed := Path(folder, "changed.onnx"))
            command = (
                "laptime",
                "compare",
                model,
                changed,
                *MINILM,
                "--explain",
                "--budget",
                "10s",
            )
            printed, seconds = tools.run(HERE, None, *command, "--json", codes=(0, 1, 3))
            first = json.loads(printed)["comparisons"][0]["blame"][0]
            found.append(
                (name in first["new"], name in first["new"] and first["low_us"] > 0, seconds)
            )
    hits, sure, seconds = zip(*found, strict=True)
    row(len(found), sum(hits), sum(sure), f"{statistics.median(seconds):.0f} s")


SECTIONS = (small_file, large_trace, blame)
