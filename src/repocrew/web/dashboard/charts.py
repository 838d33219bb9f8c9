"""The geometry of a bar chart, in percentages, so that it fits any width without scaling text."""

import math
from collections.abc import Callable, Mapping
from datetime import date
from typing import NamedTuple

_LABELLED_DAYS = 5


class Bar(NamedTuple):
    day: str
    value: str
    left: float
    height: float
    is_labelled: bool


class Tick(NamedTuple):
    value: str
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    ticks: list[Tick]
    # The width of one day, with its gap.
    width: float


def by_day(
    values: Mapping[date, float],
    label: Callable[[float], str],
    captions: Mapping[date, str] | None = None,
    top: float | None = None,
) -> Chart:
    """`captions` replace the bars' labels. The axis ends at `top`, or else fits the bars."""
    step = top / 4 if top else _round_step(max(values.values()) / 4)
    steps = 4 if top else max(1, math.ceil(max(values.values()) / step))
    width, every = 100 / len(values), math.ceil(len(values) / _LABELLED_DAYS)
    bars = [
        Bar(
            day=f"{day.day} {day:%b}",
            value=captions[day] if captions else label(value),
            left=index * width,
            height=100 * value / (step * steps),
            is_labelled=(len(values) - 1 - index) % every == 0,
        )
        for index, (day, value) in enumerate(values.items())
    ]
    ticks = [Tick(label(step * index), 100 * index / steps) for index in range(steps + 1)]
    return Chart(bars, ticks, width)


def _round_step(minimum: float) -> int:
    """The first of 1, 2, 5, 10, 20, 50 and so on that is large enough."""
    power: int = 10 ** math.floor(math.log10(max(minimum, 1)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= minimum)
