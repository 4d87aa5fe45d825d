"""A made-up noisy machine, where the real sampler, schedule and judge meet a known truth."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from laptime.measure.runner import Pair
from laptime.measure.schedule import Schedule
from laptime.results.plan import Plan
from laptime.stats.judge import Standard


@dataclass(frozen=True)
class Noise:
    drift: float = 0.03
    """Each turn's step in the machine's speed, which wanders by about 25% in all."""
    jitter: float = 0.01
    """The scale of each turn's own noise, from a t distribution with two degrees of freedom."""
    hiccups: float = 0.002
    """The share of turns that take five times as long."""
    process: float = 0.005
    """The scale of a process's steady bias, from a t distribution with three degrees of freedom."""
    bad_layouts: float = 0.03
    """The share of processes that are 50% slower throughout."""
    parent: float = 0.0
    """The deviation of the bias that a parent hands down to one side."""


def steady(microseconds):
    """A cost: it takes the number of calls made so far, and the number to make."""
    return lambda made, calls: calls * microseconds * 1000


class Machine:
    """Stands in for the workers of one case."""

    parents_differ = False

    def __init__(self, base: Callable, new: Callable, noise: Noise, seed: int):
        self.now = 0.0
        self.noise = noise
        self.random = random.Random(seed)
        self._costs = (base, new)
        self._speed = 0.0
        self._parents = {}

    def pair(self, replicate, avoid):
        self.now += 0.015
        parent = max(avoid) + 1 if avoid else replicate % 5
        inherited = self._parents.setdefault(parent, self.random.gauss(0, self.noise.parent))
        base, new = self._costs
        return Pair(_Process(self, base, 0), _Process(self, new, inherited), parent)

    def inspect(self, pair, replicate):
        pass

    def student(self, freedom):
        spread = math.sqrt(self.random.gammavariate(freedom / 2, 2) / freedom)
        return self.random.gauss() / spread

    def slowdown(self):
        self._speed = 0.993 * self._speed + self.random.gauss(0, self.noise.drift)
        jitter = max(-1, min(1, self.noise.jitter * self.student(2)))
        hiccup = 5 if self.random.random() < self.noise.hiccups else 1
        return math.exp(self._speed + jitter) * hiccup


class _Process:
    label, has_children, threaded = "simulated", False, False

    def __init__(self, machine, cost, inherited):
        bad = machine.random.random() < machine.noise.bad_layouts
        self._bias = math.exp(inherited + machine.noise.process * machine.student(3) + 0.4 * bad)
        self._machine, self._cost, self._made = machine, cost, 0

    def ask(self, command, *arguments):
        if command != "turn":
            return {"threaded": False, "cores": [], "has_children": False}
        calls, lead = arguments
        slowdown = self._bias * self._machine.slowdown()
        first, rest = (round(self._call(count) * slowdown) for count in (lead, calls))
        self._machine.now += (first + rest) / 1e9
        return first, rest, 0, 0, first + rest

    def close(self):
        pass

    def _call(self, count):
        cost = self._cost(self._made, count)
        self._made += count
        return cost


def simulate(base, new, seed, noise=None, cases=1, **settings):
    """The finished schedule of one case in a suite of `cases`."""
    plan, machine = Plan(**settings), Machine(base, new, noise or Noise(), seed)
    standard = Standard(plan.threshold, (1 - plan.confidence) / cases)
    schedule = Schedule(machine, plan, standard, clock=lambda: machine.now, seed=seed)
    while not schedule.done:
        schedule.add_pair()
    return schedule
