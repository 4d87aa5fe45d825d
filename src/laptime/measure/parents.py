"""Parents import the libraries once, and workers are forked from them.

Where forking is unsafe, a parent becomes a worker itself, and is never used again.
"""

import itertools
import random
import sys
import time
from collections.abc import Iterable

import psutil

from ..results.plan import Plan
from .job import Job
from .process import Limits, Worker
from .runner import SideFailed
from .workspace import Workspace

_MOST_FAMILIES = 12
# A ratio can depend on the hash seed, so the fewest pairs that give a verdict get a parent each,
# unless a parent takes as long to start as one that imports torch.
_ENOUGH_FAMILIES = 5
_CHEAP_START_SECONDS = 0.6
# Parents are renewed with about one part of the time to this many spent on their pairs.
_USE_PER_RENEWAL = 25


class _Family:
    """The parents of a pair, one for each interpreter. They share a hash seed."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.hash_seed = random.SystemRandom().randrange(1, 2**32)
        self.parents: list[Worker] = []
        self.pythons: list[str] = []
        self.packages: dict[str, dict[str, str]] = {}
        self.loaded_for: tuple[Job, int] | None = None
        self.forkable = self.used = False

    def suits(self, job: Job) -> bool:
        wanted = job.packages()
        return (
            set(self.pythons) == set(job.pythons)
            and (job.preloads or (self.loaded_for or [None])[0] is job)
            and all(wanted.get(name) == variables for name, variables in self.packages.items())
        )


class Parents:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self.may_fork = plan.fork and sys.platform == "linux"
        self._workspace = workspace
        self._limits = Limits.of(plan, workspace)
        self._spare_memory = psutil.virtual_memory().available // 2
        self._numbers = itertools.count()
        self._started: list[Worker] = []
        self._families: list[_Family] = []
        """Those that can be forked, the one that has rested longest first."""
        self._unforkable: Job | None = None
        self._start_seconds = self._renew_at = 0.0

    def workers(self, job: Job, avoid: set[int]) -> tuple[list[Worker], int]:
        """A new worker for each recipe, and the number of their family, which is not in `avoid`."""
        try:
            family = self._choose(job, avoid)
            if family.forkable:
                parents = dict(zip(family.pythons, family.parents, strict=True))
                return [parents[python].fork() for python in job.pythons], family.number
        except SideFailed:
            self.disband()  # One may be dead or in mid-command; the next case starts afresh.
            raise
        self._unforkable = job
        if len(family.parents) < len(job.pythons):
            self._add_parents(family, job.pythons[1:])
            self._preload([family], job)
        return family.parents, family.number

    def has_room(self) -> bool:
        return psutil.virtual_memory().available > self._spare_memory

    def disband(self) -> None:
        """No more workers come from the present parents."""
        self._families.clear()

    def close(self) -> None:
        close_all(self._started)

    def _choose(self, job: Job, avoid: set[int]) -> _Family:
        suited = [family for family in self._families if family.suits(job)]
        usable = [family for family in suited if family.number not in avoid]
        if wanted := self._families_wanted(job, suited, usable):
            started = time.monotonic()
            usable = self._found(job, wanted)
            self._start_seconds = time.monotonic() - started
            self._renew_at = time.monotonic() + _USE_PER_RENEWAL * self._start_seconds
            self._families = usable + self._families
        elif usable[0].loaded_for != (job, len(job.learned)):
            self._preload(usable[:2], job)
        family = usable[0]
        family.used = True
        self._families.remove(family)
        if family.forkable:
            self._families.append(family)
        elif any(parent.forks for parent in family.parents):
            return self._choose(job, avoid)  # It has forks to reap, so it cannot be a worker.
        return family

    def _families_wanted(self, job: Job, suited: list[_Family], usable: list[_Family]) -> int:
        if not self._forks(job) or len(set(job.pythons)) > 1:
            return int(not usable)
        if not self._started:
            return len(job.pythons)  # The second starts beside the first, so it costs no waiting.
        if not usable:
            return 1
        if not usable[0].used or len(suited) >= _MOST_FAMILIES or not self.has_room():
            return 0
        if len(suited) < _ENOUGH_FAMILIES and self._start_seconds < _CHEAP_START_SECONDS:
            return _ENOUGH_FAMILIES - len(suited)
        return int(time.monotonic() > self._renew_at)

    def _forks(self, job: Job) -> bool:
        return self.may_fork and job is not self._unforkable

    def _found(self, job: Job, count: int) -> list[_Family]:
        self._retire()
        families = [_Family(next(self._numbers)) for _ in range(count)]
        pythons = list(dict.fromkeys(job.pythons)) if self._forks(job) else job.pythons
        for family in families:
            self._add_parents(family, pythons)
        self._preload(families, job)
        return families

    def _add_parents(self, family: _Family, pythons: list[str]) -> None:
        for python in pythons:
            family.parents.append(
                Worker.start(python, family.hash_seed, self._workspace, self._limits)
            )
            family.pythons.append(python)
            self._started.append(family.parents[-1])

    def _preload(self, families: list[_Family], job: Job) -> None:
        """All at once: nothing is being timed, and none of the user's code runs."""
        for family in families:
            for parent in family.parents:
                parent.send("preload", *job.preload_arguments())
        for family in families:
            forkable = [parent.receive() for parent in family.parents]
            one_each = len(set(family.pythons)) == len(family.pythons)
            family.forkable = self.may_fork and one_each and all(forkable)
            family.packages, family.loaded_for = job.packages(), (job, len(job.learned))

    def _retire(self) -> None:
        for family in list(self._families):
            crowded = len(self._families) >= _MOST_FAMILIES or not self.has_room()
            if crowded and not any(parent.forks for parent in family.parents):
                close_all(family.parents)
                self._families.remove(family)


def close_all(workers: Iterable[Worker]) -> None:
    for worker in workers:
        worker.close()
