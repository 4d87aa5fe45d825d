"""The traces of TensorFlow 1 and 2, and of JAX, which shares TensorFlow's profiler."""

import re
from collections.abc import Container

from ...measure.worker.workload import RUN
from ..capture import SKIPPED, Capture, Fault, Kind
from .json_events import arguments
from .trace import Sort, Trace, Vary

_OPERATOR = re.compile(r"([^:\s]*):(\w+)")
_EAGER = re.compile(r"EagerLocalExecute: ([A-Z]\w*)")
# The JSON form of a trace ends here, unless a variable raised the limit.
_VIEWER_LIMIT = 1_000_000


def vary(sort: Sort) -> Vary | None:
    """These name an event by its type, and keep the node among its arguments."""
    key = "name" if sort.cat == "Op" else "long_name"
    if key not in sort.args or "hlo_op" in sort.args:
        return None
    return lambda event: str(arguments(event).get(key, ""))


def read(trace: Trace) -> Capture:
    if any(sort.cat == "Op" for sort in trace.sorts):
        return Capture("TensorFlow 1", trace.spans(lambda sort: _timeline_kind(trace, sort)))
    if not any(
        name.startswith(("/host:", "/device:")) or " /" in name for name in trace.processes.values()
    ):
        raise Fault("it is not a trace of PyTorch, ONNX Runtime, TensorFlow or JAX")
    if len(trace.columns[0]) in (_VIEWER_LIMIT, 5 * _VIEWER_LIMIT):
        raise Fault("its profiler dropped the events past a limit; give the .xplane.pb beside it")
    named = {(sort.pid, sort.tid, sort.variant or sort.name) for sort in trace.sorts}
    compiled = any("hlo_op" in sort.args or sort.name.startswith("Pjit") for sort in trace.sorts)
    return Capture(
        "XLA" if compiled else "TensorFlow", trace.spans(lambda sort: _kind(trace, sort, named))
    )


def _timeline_kind(trace: Trace, sort: Sort) -> Kind:
    """Device work is listed three times over; the tracks of single streams have it once."""
    process, name = trace.processes.get(sort.pid, ""), sort.variant or sort.name
    if sort.cat != "Op" or re.search("stream:all|/memcpy", process):
        return SKIPPED
    if "/stream:" in process:
        return Kind(name, sort.name, "device", process.partition("/stream:")[0])
    # Its lanes are not threads, so nothing in them nests.
    return Kind(name, sort.name, "host", (sort.pid, sort.tid, name))


def _kind(trace: Trace, sort: Sort, named: Container[object]) -> Kind:
    process, track = trace.processes.get(sort.pid, ""), (sort.pid, sort.tid)
    instruction = re.sub(r"(\.(\d+|clone))+$", "", str(sort.args.get("hlo_op", sort.name)))
    if sort.name == RUN:
        return Kind(RUN, RUN, "round")
    if "/device:" in process and "CPU" not in process:
        # The other lines repeat the same work, by operator, module and step.
        line = "XLA Ops" if "TPU" in process else "Stream"
        wanted = trace.threads.get(track, "").startswith(line)
        return Kind(sort.name, instruction, "device", process) if wanted else SKIPPED
    if "hlo_op" in sort.args:
        return Kind(sort.name, instruction, "host", track)
    if match := _OPERATOR.fullmatch(sort.variant or sort.name):
        return Kind(match[1] or match[2], match[2], "host", track)
    # Newer versions give an eager operator no event but that of its dispatch.
    if (match := _EAGER.fullmatch(sort.name)) and (*track, f"{match[1]}:{match[1]}") not in named:
        return Kind(match[1], match[1], "host", track)
    return SKIPPED
