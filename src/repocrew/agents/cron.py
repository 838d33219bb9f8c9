"""Cron lines: which are valid, and when they fire."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from repocrew.agents.spelling import quoted
from repocrew.text.digest import digest

DEFAULT_MIN_MINUTES = 60
# `H` stands for a minute, hour or weekday that is picked for each repository.
SHORTHANDS = {"hourly": "H * * * *", "daily": "H H * * *", "weekly": "H H * * H"}
_SPREAD_OVER = {0: 60, 1: 24, 4: 7}

_VALUE = r"(?:[0-9]{1,2}|[a-z]{3})"
_RANGE = rf"(?:\*|{_VALUE}(?:-{_VALUE})?)(?:/[0-9]{{1,2}})?"
# croniter's other syntax is refused, since its random values would differ from node to node.
_FIELD = re.compile(rf"{_RANGE}(?:,{_RANGE}){{0,59}}", re.IGNORECASE | re.ASCII)
_FIELD_NAMES = ("minute", "hour", "day of the month", "month", "day of the week")
_SAMPLE_START = datetime(2024, 1, 1, tzinfo=UTC)


def valid_line(written: str) -> str:
    """Returns the line as it is stored, or raises `ValueError`."""
    line = " ".join(written.split())
    if (word := line.lower().removeprefix("@")) in SHORTHANDS:
        return word
    if len(line.split()) != len(_FIELD_NAMES):
        raise ValueError(
            f"{quoted(written)} is not a cron line. Give five fields, as in `0 9 * * 1`, "
            "or hourly, daily or weekly."
        )
    if problem := _problem(_spread(line, "")):
        raise ValueError(f"{quoted(written)} is not a usable cron line: {problem}.")
    return line


@lru_cache(1024)
def _problem(line: str) -> str | None:
    for index, field in enumerate(line.split()):
        alone = " ".join(field if place == index else "*" for place in range(len(_FIELD_NAMES)))
        if not (_FIELD.fullmatch(field) and _ever_fires(alone)):
            return f"{quoted(field)} is no {_FIELD_NAMES[index]}"
    return None if _ever_fires(line) else "that date never comes"


def _ever_fires(line: str) -> bool:
    try:
        return bool(next(_times(line, _SAMPLE_START)))
    except ValueError:
        return False


def valid_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"{quoted(name)} is not a time zone. Give a name such as Europe/Berlin."
        ) from None


def is_spread(line: str) -> bool:
    """Whether the line has an `H`, so that its time differs between repositories."""
    return "H" in SHORTHANDS.get(line, line).split()


def _spread(line: str, seed: str) -> str:
    """Replaces each `H` with a value that the seed picks."""
    fields = SHORTHANDS.get(line, line).split()
    for index, choices in _SPREAD_OVER.items():
        if fields[index] == "H":
            fields[index] = str(int(digest(seed, index), 16) % choices)
    return " ".join(fields)


def _times(line: str, after: datetime) -> Iterator[datetime]:
    """Yields the line's times in UTC. The line is read in the time zone of `after`."""
    # This import is slow, and most files have no schedule.
    from croniter import croniter  # type: ignore[import-untyped]

    times = croniter(line, after)
    is_every_hour = line.split()[1] == "*"
    while True:
        moment = times.get_next(datetime).astimezone(UTC)
        # When the clocks go back, a time of day comes twice. Only the first counts.
        if is_every_hour or not moment.astimezone(after.tzinfo).fold:
            yield moment


@lru_cache(256)
def runs_a_day(line: str) -> float:
    """How often the line fires in a day, averaged over 52 weeks."""
    minute, hour, *date = _spread(line, "").split()
    times_of_day = _count(f"{minute} {hour} * * *", days=1)
    return times_of_day * max(_count(" ".join(["0", "0", *date]), days=364), 1) / 364


def _count(line: str, days: int) -> int:
    start = _SAMPLE_START - timedelta(seconds=1)
    end = start + timedelta(days=days)
    return sum(1 for _ in takewhile(lambda moment: moment < end, _times(line, start)))


@dataclass(frozen=True)
class Timetable:
    """The times of one agent in one repository. Each `H` in its lines has been resolved."""

    lines: tuple[str, ...]
    timezone: str

    @classmethod
    def of(
        cls, lines: Sequence[str], timezone: str | None, repository: str, handle: str
    ) -> "Timetable":
        seed = f"{repository.lower()} {handle}"
        return cls(tuple(_spread(line, seed) for line in lines), timezone or "UTC")

    def next_after(self, moment: datetime) -> datetime:
        local = moment.astimezone(ZoneInfo(self.timezone))
        return min(next(_times(line, local)) for line in self.lines)

    def next_run(self, now: datetime, last_run: datetime | None, min_minutes: int) -> datetime:
        """Skips the times that come too soon after the last run."""
        if last_run:
            now = max(now, last_run + timedelta(minutes=min_minutes, seconds=-1))
        return self.next_after(now)

    def is_more_often_than(self, minutes: int) -> bool:
        """Whether two runs are closer than this, among the first 60 of each line."""
        times = {each for line in self.lines for each in islice(_times(line, _SAMPLE_START), 60)}
        return any(b - a < timedelta(minutes=minutes) for a, b in pairwise(sorted(times)))
