"""Timing on a GPU. What is marked `gpu` needs one; the rest stands in for it."""

import statistics

import pytest
from conftest import by_backend, verdicts

from laptime import LaptimeError
from laptime.backends.throttle import unthrottled
from laptime.measure.worker.stopwatch import Stopwatch
from laptime.measure.worker.workload import Workload

# The lock is a device that has room for one process.
ROOM_FOR_ONE = """
    import fcntl, time

    held = []
    def allocate():
        if not held:
            held.append(open("device", "w"))
            try:
                fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise RuntimeError("CUDA out of memory. Tried to allocate 60.00 GiB") from None
    def quick():
        allocate()
        time.sleep(0.001)
        return 1
    def slow():
        allocate()
        time.sleep(0.01)
        return 1
    def huge(): raise RuntimeError("CUDA out of memory. Tried to allocate 900.00 GiB")
"""


@pytest.mark.parametrize("at_import", ["", "allocate()"])
def test_sides_that_do_not_fit_together_run_one_by_one(project, at_import):
    project.write("m.py", f"{ROOM_FOR_ONE}\n    {at_import}\n")
    case = project.case("m.py:slow", "m.py:quick")
    assert (case["verdict"], case["outputs"]) == ("faster", "equal")
    assert any("one by one" in warning for warning in case["warnings"])


def test_a_side_that_does_not_fit_alone_fails(project):
    project.write("m.py", ROOM_FOR_ONE)
    report = project.report("m.py:quick", "m.py:huge", code=2)
    assert list(verdicts(report).values()) == ["failed"] and "900.00 GiB" in report["stderr"]


def test_a_devices_clock_takes_the_place_of_the_hosts():
    workload = Workload(lambda: None, clock=lambda call, calls: 7000 * calls)
    assert Stopwatch().time(workload, 3).ns == 21_000
    assert Stopwatch().time(workload._replace(prepare=lambda: workload.call), 3).ns == 21_000


def test_throttled_laps_are_taken_again_but_not_for_ever():
    laps, states, pauses = iter([900, 800, 100]), iter([True, True, False]), []
    clock = unthrottled(lambda call, calls: next(laps), lambda: next(states), pauses.append)
    assert (clock(None, 1), pauses) == (100, [0.05, 0.1])
    with pytest.raises(LaptimeError, match="throttled itself"):
        unthrottled(lambda call, calls: 1, lambda: True, pauses.append)(None, 1)


@pytest.mark.gpu
@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_operators_run_on_the_gpu(project, cache):
    lines = ("relu 64", "matmul 4096x4096 4096x4096", "softmax 512x512 backward=true")
    options = ("--device", "cuda:0", "--backend", "torch,jax", "--cache", cache)
    rows = project.operators(*lines, *options)["results"]
    assert {row["status"] for row in rows} == {"ok"}
    assert all(
        large["median_us"] > 10 * small["median_us"] for small, large in (rows[0:3:2], rows[1:4:2])
    )


@pytest.mark.gpu
def test_the_time_is_that_of_the_kernel(project):
    import torch

    x = torch.rand(4096, 4096, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(30):
            x @ x
        torch.cuda.synchronize()
    kernel = statistics.median(e.device_time for e in profile.events() if "gemm" in e.name.lower())
    report = project.operators(
        "matmul 4096x4096 4096x4096", "--device", "cuda:0", "--backend", "torch"
    )
    assert 0.5 < by_backend(report)["torch"]["median_us"] / kernel < 2
    assert report["measurements"][0]["settings"]["cudnn_tf32"] is False
