"""Precision, recall and F1, pooled over cases, and how far chance could have moved them."""

import math
import random
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

METRICS = ("precision", "recall", "f1")
RESAMPLES = 2_000
PERMUTATIONS = 8_192
# The normal quantile of a 95% interval.
Z = 1.959964

Interval = tuple[float, float]


class Counts(NamedTuple):
    """A figure whose denominator is zero is 0, so that posting nothing earns no credit."""

    matched: int
    missed: int
    extra: int

    @property
    def precision(self) -> float:
        return _share(self.matched, self.matched + self.extra)

    @property
    def recall(self) -> float:
        return _share(self.matched, self.matched + self.missed)

    @property
    def f1(self) -> float:
        return _share(2 * self.matched, 2 * self.matched + self.missed + self.extra)


def pooled(cases: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip((0, 0, 0), *cases, strict=True)))


def intervals(cases: Sequence[Counts]) -> dict[str, Interval]:
    """95% intervals, each wide enough to hold both a bootstrap over cases and Wilson's interval.

    Wilson's alone is too narrow when the findings of a case succeed or fail together. The
    bootstrap alone has no width when there is one case, or when all cases are alike.
    """
    chance = random.Random(0)
    samples = [pooled(chance.choices(cases, k=len(cases))) for _ in range(RESAMPLES)]
    tail = RESAMPLES // 40
    widened = {}
    for metric, (low, high) in _wilson_intervals(pooled(cases)).items():
        values = sorted(getattr(sample, metric) for sample in samples)
        widened[metric] = min(low, values[tail]), max(high, values[-tail - 1])
    return widened


def p_value(pairs: Sequence[tuple[Counts, Counts]]) -> float:
    """How often F1 would differ this much if the two runs were equally good.

    This is a paired permutation test, which swaps the two results of a case. It tries every way
    to swap where few cases differ, and a seeded sample otherwise.
    """
    same = pooled(first for first, second in pairs if first == second)
    differing = [pair for pair in pairs if pair[0] != pair[1]]

    def distance(swaps: Sequence[int]) -> float:
        chosen = list(zip(differing, swaps, strict=True))
        first = pooled([same, *(pair[swap] for pair, swap in chosen)])
        second = pooled([same, *(pair[1 - swap] for pair, swap in chosen)])
        return abs(first.f1 - second.f1)

    as_observed = (0,) * len(differing)
    trials: list[Sequence[int]]
    if 2 ** len(differing) <= PERMUTATIONS:
        trials = list(product((0, 1), repeat=len(differing)))
    else:
        chance = random.Random(0)
        sampled = (chance.choices((0, 1), k=len(differing)) for _ in range(PERMUTATIONS - 1))
        trials = [as_observed, *sampled]
    observed = distance(as_observed) - 1e-12  # Rounding must not turn a tie into a smaller value.
    return sum(distance(swaps) >= observed for swaps in trials) / len(trials)


def _wilson_intervals(total: Counts) -> dict[str, Interval]:
    # F1 is no proportion, but it is 2J / (1 + J) for the proportion J of all findings that match.
    low, high = _wilson(total.matched, sum(total))
    return {
        "precision": _wilson(total.matched, total.matched + total.extra),
        "recall": _wilson(total.matched, total.matched + total.missed),
        "f1": (2 * low / (1 + low), 2 * high / (1 + high)),
    }


def _wilson(hits: int, trials: int) -> Interval:
    if not trials:
        return 0.0, 1.0
    centre = hits + Z**2 / 2
    spread = Z * math.sqrt(hits * (trials - hits) / trials + Z**2 / 4)
    scale = trials + Z**2
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
