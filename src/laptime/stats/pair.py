"""What one pair of processes says. Ratios are natural logarithms of new over base."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from ..results.model import Samples

# A round is calm when threads waited for a core for less than this share of it.
_CALM = 0.05
FEWEST_ROUNDS = 6


class Centre(NamedTuple):
    value: float
    deviation: float
    error: float
    """The standard error."""


class PairSummary(NamedTuple):
    typical: float
    """The ratio in a typical round: steady under noise, but blind to rare costs."""
    typical_error: float
    mean: float
    """The ratio of mean times, rare costs included."""
    typical_level: float
    """The logarithm of nanoseconds a call, midway between the sides."""
    mean_level: float
    calm_rounds: int
    parent: int
    long_lived: bool


def summarise(base: Samples, new: Samples) -> PairSummary:
    shares = [max(both) for both in zip(_contention(base), _contention(new), strict=True)]
    rounds = _calmest(shares)
    base_logs, new_logs = log_times(base), log_times(new)
    typical = centre([new_logs[index] - base_logs[index] for index in rounds])
    base_mean, new_mean = math.log(_mean_ns(base, rounds)), math.log(_mean_ns(new, rounds))
    return PairSummary(
        typical=typical.value,
        typical_error=typical.error,
        mean=new_mean - base_mean,
        typical_level=median((new_logs[index] + base_logs[index]) / 2 for index in rounds),
        mean_level=(new_mean + base_mean) / 2,
        calm_rounds=sum(share < _CALM for share in shares),
        parent=base.parent,
        long_lived=base.long_lived,
    )


def calm_call_ns(samples: Samples) -> list[float]:
    """Nanoseconds a call, in each round that other programs left alone."""
    return [max(samples.round_ns[at], 1) / samples.calls for at in _calmest(_contention(samples))]


def centre(values: Sequence[float]) -> Centre:
    middle = median(values)
    if len(values) < 3:
        return Centre(middle, math.inf, math.inf)
    # 1.483 turns a median absolute deviation into a deviation; 1.253 is the median's inefficiency.
    deviation = 1.483 * median(abs(value - middle) for value in values)
    return Centre(middle, deviation, 1.253 * deviation / math.sqrt(len(values)))


def log_times(samples: Samples) -> list[float]:
    """The logarithm of each round's nanoseconds a call."""
    return [math.log(max(time, 1) / samples.calls) for time in samples.round_ns]


def unsettled_rounds(base: Samples, new: Samples, tolerance: float, final_rounds: int) -> int:
    """How many rounds pass before the ratio reaches its final level, as a cache or a JIT warms."""
    ratios = [b - a for a, b in zip(log_times(base), log_times(new), strict=True)]
    block = max(FEWEST_ROUNDS, len(ratios) // 40)
    final = centre(ratios[-final_rounds:])
    start = 0
    while start + block <= len(ratios) - final_rounds:
        early = centre(ratios[start : start + block])
        if abs(early.value - final.value) < tolerance + 3 * math.hypot(early.error, final.error):
            break
        start += block
    # The block that passed may still begin with a few unsettled rounds.
    return min(start + block, len(ratios) - final_rounds) if start else 0


def lost_share(samples: Sequence[Samples]) -> float:
    """The share of these processes' time that went to waiting for a core."""
    lost = total = 0
    for process in samples:
        turns = _turn_ns(process)
        lost += process.removed_ns + sum(map(min, process.contended_ns, turns))
        total += process.removed_ns + sum(turns)
    return lost / max(total, 1)


def calls_made(samples: Samples) -> int:
    return (samples.lead_calls + samples.calls) * len(samples.round_ns)


def _calmest(shares: Sequence[float]) -> list[int]:
    # Work that has more threads than cores is never calm, and that is part of its cost.
    limit = max(_CALM, 2 * min(shares))
    return [index for index, share in enumerate(shares) if share < limit]


def _turn_ns(samples: Samples) -> Sequence[int]:
    if not samples.lead_ns:
        return samples.round_ns
    return [lead + time for lead, time in zip(samples.lead_ns, samples.round_ns, strict=True)]


def _contention(samples: Samples) -> list[float]:
    if not samples.contended_ns:
        return [0.0] * len(samples.round_ns)
    turns = zip(samples.contended_ns, _turn_ns(samples), strict=True)
    return [waited / max(time, 1) for waited, time in turns]


def _mean_ns(samples: Samples, usual_rounds: Sequence[int]) -> float:
    """Every call counts, leads too, less the delays that waiting for a core explains."""
    turns = _turn_ns(samples)
    usual = median(turns[index] for index in usual_rounds)
    explained = sum(
        min(waited, max(0, time - usual))
        for waited, time in zip(samples.contended_ns, turns, strict=False)
    )
    return max(sum(turns) - explained, 1) / calls_made(samples)
