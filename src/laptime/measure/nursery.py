"""Supplies pairs of fresh processes cheaply.

A parent imports the libraries once. Each worker is forked from it and then runs the user's set-up,
so that its data lands somewhere new. In a suite, a worker whose set-up was costly is kept, and
forked again for each case. Where forking is unsafe, every worker is a new interpreter.
"""

import itertools
import random
import sys
import time
from dataclasses import asdict, dataclass, field
from typing import Any

import psutil

from ..results.plan import Plan
from .process import Limits, Worker
from .runner import Pair, SideFailed
from .workspace import Workspace

LABELS = ("base", "new")
Library = tuple[str, dict[str, str]]
"""A module's name, and the variables that the user's code had set when it was imported."""

_MOST_FAMILIES = 12
_MOST_KEPT_PAIRS = 16
_COSTLY_SETUP_SECONDS = 0.02
# Parents are renewed with at most one part of the time to this many spent on their pairs.
_USE_PER_RENEWAL = 4


@dataclass(frozen=True)
class Recipe:
    """How a worker comes by one side's cases."""

    builder: str
    """`module:Class` under this package; the class is called with `source`."""
    source: dict[str, Any]
    cwd: str
    python: str = sys.executable
    path_first: list[str] = field(default_factory=list)
    path_last: list[str] = field(default_factory=list)
    redirect: tuple[str, str] | None = None


@dataclass(eq=False)
class Job:
    """The two sides of one source. A side that lacks it has no recipe."""

    recipes: tuple[Recipe | None, Recipe | None]
    libraries: list[Library]
    """What parents may import ahead: at first a guess, then what both sides were seen to need."""
    learns_libraries: bool = True


class _Family:
    """The parents of a pair, one for each interpreter. They share a hash seed."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.hash_seed = random.SystemRandom().randrange(1, 2**32)
        self.parents: dict[str, Worker] = {}
        self.libraries: list[Library] = []
        self.preloading = False
        self.forkable = False


@dataclass
class _Loaded:
    workers: list[Worker]
    parent: int
    worth_keeping: bool


class Nursery:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        memory = psutil.virtual_memory().available
        self._workspace = workspace
        self._limits = Limits(plan.timeout, plan.max_memory or int(0.9 * memory), workspace.scratch)
        self._spare_memory = memory // 2
        self._may_fork = plan.fork and sys.platform == "linux"
        self._numbers = itertools.count()
        self._started: list[Worker] = []
        self._families: list[_Family] = []
        self._job: Job | None = None
        self._kept: dict[int, _Loaded] = {}
        self._renew_at = 0.0

    def discover(self, job: Job) -> list[dict[str, dict[str, Any]] | SideFailed]:
        """Each side's cases with their parameters, or why it could not be loaded."""
        found: list[dict[str, dict[str, Any]] | SideFailed] = [{}, {}]
        self._turn_to(job)
        try:
            loaded = self._load(job, set(), quiet=False, found=found)
        except SideFailed as failure:
            return [failure, failure]
        self._kept[0] = loaded
        if len(loaded.workers) == 2:
            self.learn_libraries(job, Pair(loaded.workers[0], loaded.workers[1], loaded.parent))
        return found

    def pair(self, job: Job, case: str, replicate: int, avoid: set[int], more_cases: bool) -> Pair:
        """Two suspended workers that have built the case, from no parent in `avoid`."""
        self._turn_to(job)
        loaded = self._kept.pop(replicate, None)
        if loaded and loaded.parent in avoid:
            _close(loaded.workers)
            loaded = None
        loaded = loaded or self._load(job, avoid, quiet=True)
        workers = loaded.workers
        try:
            if more_cases and self._can_keep(loaded, replicate):
                workers = [worker.fork() for worker in workers]
                self._kept[replicate] = loaded
            for worker in workers:
                worker.ask("build", case, replicate > 0)
        except BaseException:
            _close(workers)
            raise
        return Pair(workers[0], workers[1], loaded.parent)

    def learn_libraries(self, job: Job, pair: Pair) -> None:
        """Lets parents import what both sides imported under the same variables."""
        if job.learns_libraries:
            base, new = (dict(runner.ask("libraries")) for runner in (pair.base, pair.new))
            known = {name for name, _ in job.libraries}
            job.libraries = job.libraries + [
                (name, variables)
                for name, variables in base.items()
                if new.get(name) == variables and name not in known
            ]

    def close(self) -> None:
        _close(self._started)

    def _turn_to(self, job: Job) -> None:
        if job is not self._job:
            for loaded in self._kept.values():
                _close(loaded.workers)
            self._job, self._kept = job, {}

    def _can_keep(self, loaded: _Loaded, replicate: int) -> bool:
        loaded.worth_keeping = (
            loaded.worth_keeping
            and replicate < _MOST_KEPT_PAIRS
            and self._has_room()
            and all(worker.ask("can_fork") for worker in loaded.workers)
        )
        return loaded.worth_keeping

    def _has_room(self) -> bool:
        return psutil.virtual_memory().available > self._spare_memory

    def _load(
        self, job: Job, avoid: set[int], quiet: bool, found: list[Any] | None = None
    ) -> _Loaded:
        """With `found`, each side's cases or failure go there, and a failure is not raised."""
        recipes = {side: recipe for side, recipe in enumerate(job.recipes) if recipe}
        family = self._family(job, avoid)
        workers = self._workers(family, job)
        started, shareable = time.monotonic(), self._may_fork
        # One after the other: set-up may write a file and read it back.
        for (side, recipe), worker in zip(recipes.items(), list(workers), strict=True):
            worker.label = LABELS[side]
            try:
                reply = worker.ask("load", asdict(recipe), quiet)
            except SideFailed as failure:
                if found is None:
                    _close(workers)
                    raise
                found[side] = failure
                workers.remove(worker)
                worker.close()
                continue
            if reply is None:
                _close(workers)
                job.libraries, job.learns_libraries = [], False
                return self._load(job, avoid, quiet, found)
            shareable = shareable and reply["shareable"]
            if found is not None:
                found[side] = reply["cases"]
        costly = time.monotonic() - started > _COSTLY_SETUP_SECONDS or not family.forkable
        return _Loaded(workers, family.number, shareable and costly)

    def _family(self, job: Job, avoid: set[int]) -> _Family:
        """The family that has rested longest, or a new one when it is due."""
        pythons = {recipe.python for recipe in job.recipes if recipe}
        usable = [
            family
            for family in self._families
            if family.number not in avoid
            and family.parents.keys() == pythons
            and family.libraries == job.libraries[: len(family.libraries)]
        ]
        due = time.monotonic() > self._renew_at and len(usable) < _MOST_FAMILIES
        if usable and not (due and self._has_room()):
            family = usable[0]
            self._families.remove(family)
            self._preload(family, job)
        else:
            started = time.monotonic()
            self._retire()
            family = self._found(job, pythons)
            if self._may_fork and len(pythons) == 1 and not self._families and not avoid:
                # A second parent costs no waiting, and shows whether the parent matters.
                self._families.append(self._found(job, pythons))
            for waiting in (family, *self._families):
                self._await(waiting)
            self._renew_at = time.monotonic() + _USE_PER_RENEWAL * (time.monotonic() - started)
        self._await(family)
        if family.forkable:
            self._families.append(family)
        return family

    def _found(self, job: Job, pythons: set[str]) -> _Family:
        family = _Family(next(self._numbers))
        family.parents = {python: self._start(python, family) for python in pythons}
        self._preload(family, job, force=True)
        return family

    def _retire(self) -> None:
        for family in list(self._families):
            crowded = len(self._families) >= _MOST_FAMILIES or not self._has_room()
            if crowded and not any(parent.forks for parent in family.parents.values()):
                _close(list(family.parents.values()))
                self._families.remove(family)

    def _start(self, python: str, family: _Family) -> Worker:
        worker = Worker.start(python, family.hash_seed, self._workspace, self._limits)
        self._started.append(worker)
        return worker

    def _preload(self, family: _Family, job: Job, force: bool = False) -> None:
        if force or family.libraries != job.libraries:
            for parent in family.parents.values():
                parent.send("preload", job.libraries[len(family.libraries) :], _own_folders(job))
            family.libraries, family.preloading = job.libraries, True

    def _await(self, family: _Family) -> None:
        if family.preloading:
            family.preloading = family.forkable = False
            replies = [parent.receive() for parent in family.parents.values()]
            family.forkable = self._may_fork and all(replies)

    def _workers(self, family: _Family, job: Job) -> list[Worker]:
        pythons = [recipe.python for recipe in job.recipes if recipe]
        if family.forkable:
            return [family.parents[python].fork() for python in pythons]
        workers = []
        for python in pythons:
            parent = family.parents.pop(python, None)
            if parent is None or parent.forks:
                parent = self._start(python, family)
                parent.ask("preload", job.libraries, _own_folders(job))
            workers.append(parent)
        return workers


def _own_folders(job: Job) -> list[str]:
    return [folder for recipe in job.recipes if recipe for folder in recipe.path_first]


def _close(workers: list[Worker]) -> None:
    for worker in workers:
        worker.close()
