"""Keeps one worker for each of several variants, all of which take the same cases in turn."""

import contextlib
import random
import sys
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

from ..results.plan import Plan
from .job import Recipe
from .parents import close_all
from .process import Limits, Worker
from .runner import SideFailed
from .workspace import Workspace


class Member(NamedTuple):
    label: str
    recipe: Recipe
    imports: tuple[str, ...]
    """What a parent imports for it. Members with the same imports share a parent."""
    users: bool = False
    """It runs the user's code, whose prints are shown once."""


class Crew:
    """Workers are renewed by forking. One that cannot be forked is kept for the whole run."""

    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace, self._limits = workspace, Limits.of(plan, workspace)
        self._may_fork = plan.fork and sys.platform == "linux"
        self._parents: dict[tuple[str, ...], Worker] = {}
        self._started: list[Worker] = []
        self._workers: dict[str, tuple[Member, Worker]] = {}
        self._seen: set[str] = set()
        self._lean: set[str] = set()
        self.reused: set[str] = set()
        """The members that are kept."""

    def muster(self, members: Iterable[Member], renew: bool) -> dict[str, Worker | SideFailed]:
        """A suspended worker for each member. They start side by side: nothing is being timed."""
        members = list(members)
        for member in members:
            earlier, worker = self._workers.get(member.label, (None, None))
            stale = earlier != member or (renew and member.label not in self.reused)
            if worker and (stale or worker.closed):
                self.dismiss(member.label)
        wanted = [member for member in members if member.label not in self._workers]
        failures = self._load(wanted) if wanted else {}
        return {m.label: failures.get(m.label) or self._workers[m.label][1] for m in members}

    def dismiss(self, label: str) -> None:
        if label in self._workers:
            self._workers.pop(label)[1].close()

    def close(self) -> None:
        close_all(self._started)

    def _load(self, members: list[Member]) -> dict[str, SideFailed]:
        failures: dict[str, SideFailed] = {}
        loading = []
        for member, found in zip(members, self._processes(members), strict=True):
            if isinstance(found, SideFailed):
                failures[member.label] = found
                continue
            found.label = member.label
            found.send(
                "load", asdict(member.recipe), not member.users or member.label in self._seen
            )
            loading.append((member, found))
        for member, worker in loading:
            self._seen.add(member.label)
            try:
                if worker.collect() is not None:
                    self._workers[member.label] = (member, worker)
                    continue
                self._lean.add(member.label)  # The parent has imported part of the user's project.
                failures |= self._load([member])
            except SideFailed as failure:
                failures[member.label] = failure
            worker.close()
        return failures

    def _processes(self, members: list[Member]) -> list[Worker | SideFailed]:
        keys = [() if member.label in self._lean else member.imports for member in members]
        starting = {
            key: self._start(member, key)
            for key, member in dict(zip(keys, members, strict=True)).items()
            if key not in self._parents or self._parents[key].closed
        }
        unforkable: dict[tuple[str, ...], Worker] = {}
        for key, parent in starting.items():
            with contextlib.suppress(SideFailed):  # Its member tries again, and says why.
                forks = parent.receive() and self._may_fork
                (self._parents if forks else unforkable)[key] = parent
        found: list[Worker | SideFailed] = []
        for member, key in zip(members, keys, strict=True):
            try:
                if key in self._parents and not self._parents[key].closed:
                    found.append(self._parents[key].fork())
                    continue
                self.reused.add(member.label)
                if (worker := unforkable.pop(key, None)) is None:
                    (worker := self._start(member, key)).receive()
                found.append(worker)
            except SideFailed as failure:
                found.append(failure)
        return found

    def _start(self, member: Member, imports: tuple[str, ...]) -> Worker:
        recipe, seed = member.recipe, random.SystemRandom().randrange(1, 2**32)
        worker = Worker.start(recipe.python, seed, self._workspace, self._limits)
        self._started.append(worker)
        worker.send("preload", recipe.builder, list(imports), {}, recipe.path_first, True)
        return worker
