"""Sides that do not fit in a device's memory together: only one of them exists at a time."""

import re
from collections.abc import Callable
from typing import Any

from .job import LABELS
from .runner import Pair, Runner, SideFailed

_DEVICE_FULL = re.compile(
    r"(CUDA|HIP|MPS|XPU)( error:| backend)? out of memory|RESOURCE_EXHAUSTED|OOM when allocating|"
    r"CUBLAS_STATUS_ALLOC_FAILED|Out of memory error on GPU"
)


def filled_device(failure: object) -> bool:
    return isinstance(failure, SideFailed) and bool(_DEVICE_FULL.search(str(failure)))


def exclusive_pair(start: Callable[[int], Runner], parent: int) -> Pair:
    """`start` gives a side's new worker, with the case built."""
    living: dict[int, Runner] = {}
    return Pair(_Lodger(0, start, living), _Lodger(1, start, living), parent, exclusive=True)


class _Lodger:
    def __init__(
        self, side: int, start: Callable[[int], Runner], living: dict[int, Runner]
    ) -> None:
        self.label = LABELS[side]
        self.has_children, self.threaded = False, True
        self._side, self._start, self._living = side, start, living

    def ask(self, command: str, *arguments: Any) -> Any:
        if self._side not in self._living:
            self.close()
            self._living[self._side] = self._start(self._side)
        worker = self._living[self._side]
        worker.has_children, worker.threaded = self.has_children, self.threaded
        return worker.ask(command, *arguments)

    def close(self) -> None:
        while self._living:
            self._living.popitem()[1].close()
