"""Makes torch traces, and reads them with the peers. usage: traces.py WHAT PATH [ARGUMENT...]"""

import gzip
import json
import re
import sys
import time
from pathlib import Path


def capture(path, runs, threads):
    """Profiles a six-layer encoder. Prints `key_averages()`, and the seconds that it took."""
    import torch

    torch.set_num_threads(int(threads))
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    model, tokens = torch.nn.TransformerEncoder(layer, 6), torch.rand(2, 16, 64)
    with torch.profiler.profile(record_shapes=True) as profile:
        for _ in range(int(runs)):
            with torch.profiler.record_function("step"):
                model(tokens).sum().backward()
    profile.export_chrome_trace(path)
    start = time.perf_counter()
    rows = {row.key: (row.count, row.self_cpu_time_total) for row in profile.key_averages()}
    print(json.dumps({"rows": rows, "seconds": time.perf_counter() - start}))


def holistic(path):
    """Prints the seconds that HolisticTraceAnalysis takes to load a folder, once it is imported."""
    from hta.trace_analysis import TraceAnalysis

    start = time.perf_counter()
    TraceAnalysis(trace_dir=path)
    print(json.dumps({"seconds": time.perf_counter() - start}))


def repeat(path, source, times):
    """The same events again and again, each time on another thread."""
    head, _, rest = Path(source).read_bytes().partition(b'"traceEvents": [')
    events, _, tail = rest.rpartition(b"]")
    with gzip.open(path, "wb", 1) if path.endswith(".gz") else open(path, "wb") as file:
        file.write(head + b'"traceEvents": [')
        for number in range(int(times)):
            file.write(
                b"," * bool(number) + re.sub(rb'"tid": (?=\d)', b'"tid": %d' % (number + 1), events)
            )
        file.write(b"]" + tail)


if __name__ == "__main__":
    {"capture": capture, "holistic": holistic, "repeat": repeat}[sys.argv[1]](*sys.argv[2:])
