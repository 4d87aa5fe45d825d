"""How fast this machine moves so many bytes, from whichever cache or memory holds them."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from ..backends.caches import cache_bytes
from ..measure.worker.stopwatch import Stopwatch
from ..measure.worker.workload import Workload

# Below this, calling NumPy takes as long as moving the bytes.
_LEAST_BYTES = 2**18
_BYTES_IN_A_LAP = 2**24
_LAPS = 3


def best_rate(size: int, threads: int) -> float:
    """Bytes a second, by the best of reading, writing and copying, on so many threads at once."""
    part = max(_LEAST_BYTES, size // threads)
    if part <= cache_bytes()[0]:
        # Each core has this cache to itself, and such short calls would contend for the GIL.
        return threads * max(_rate(move, part) for move in _moves(part))
    moves = [_moves(part) for _ in range(threads)]
    return max(_together(kind, part) for kind in zip(*moves, strict=True))


def _moves(size: int) -> list[Callable[[], object]]:
    data = np.ones(size // 8 * 8, np.uint8)
    source, target = np.split(data, 2)
    return [data.max, partial(data.fill, 1), partial(np.copyto, target, source)]


def _rate(move: Callable[[], object], size: int, ready: Callable[[], object] = bool) -> float:
    calls, laps = max(1, _BYTES_IN_A_LAP // size), []
    for _ in range(_LAPS):
        ready()
        laps.append(Stopwatch().time(Workload(move), calls).ns)
    return calls * size / min(laps) * 1e9


def _together(moves: tuple[Callable[[], object], ...], size: int) -> float:
    barrier, rates = threading.Barrier(len(moves)), []
    threads = [
        threading.Thread(target=lambda move=move: rates.append(_rate(move, size, barrier.wait)))
        for move in moves
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sum(rates)
