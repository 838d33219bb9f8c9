"""What Prometheus is shown. No label names a repository, a person or an agent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

import sqlalchemy as sa
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from repocrew.github import GitHub
from repocrew.store.database import Database, DatabaseUnavailable, within
from repocrew.store.models import LIVE, Conclusion
from repocrew.store.tables import deliveries, sessions, usage

QUERY_SECONDS = 3
WAITS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self, db: Database, github: GitHub) -> None:
        self._db = db
        self._github = github
        self._highest: dict[str, float] = {}
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.deliveries = Counter(
            "repocrew_deliveries", "Signed deliveries to this node.", ["result"], registry=registry
        )
        for result in ("stored", "duplicate", "unavailable"):
            self.deliveries.labels(result)
        self.queue_latency = Histogram(
            "repocrew_queue_latency_seconds",
            "From enqueueing until this node took the work up.",
            ["queue"],
            buckets=WAITS,
            registry=registry,
        )

    async def render(self) -> bytes:
        try:
            stored = await within(QUERY_SECONDS, self._db.read(_stored))
        except DatabaseUnavailable:
            stored = []
        self._keep_counters_rising(stored)
        up = GaugeMetricFamily("repocrew_database_up", "Whether it answered.", int(bool(stored)))
        return generate_latest(
            _Snapshot([*self._registry.collect(), self._github_requests(), up, *stored])
        )

    def _keep_counters_rising(self, families: list[Metric]) -> None:
        """Usage falls when a call's estimate is corrected, which would read as a reset."""
        for family in families:
            if family.type == "counter":
                [sample] = family.samples
                highest = max(sample.value, self._highest.get(family.name, 0))
                self._highest[family.name] = highest
                family.samples = [sample._replace(value=highest)]

    def _github_requests(self) -> Metric:
        family = CounterMetricFamily(
            "repocrew_github_requests",
            "This node's requests to GitHub's API. Status 0 is no answer.",
            labels=["method", "status"],
        )
        for (method, status), count in self._github.requests.items():
            family.add_metric([method, str(status)], count)
        return family


@dataclass(frozen=True)
class _Snapshot:
    families: Iterable[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.families)


def _stored(db: sa.Connection) -> list[Metric]:
    """These values cover the whole installation, and are the same on every node."""
    sums = (sa.func.coalesce(sa.func.sum(column), 0) for column in usage.c["tokens", "cost_cents"])
    tokens, cents = db.execute(sa.select(*sums)).one()
    waiting = db.scalar(sa.select(sa.func.count()).where(deliveries.c.outcome.is_(None)))
    return [
        _sessions(db),
        GaugeMetricFamily("repocrew_deliveries_waiting", "Stored, not yet dispatched.", waiting),
        CounterMetricFamily("repocrew_tokens", "Billed model tokens.", float(tokens)),
        CounterMetricFamily("repocrew_cost_cents", "Model cost, where prices are known.", cents),
    ]


def _sessions(db: sa.Connection) -> Metric:
    counts: dict[tuple[str, str], int] = {(state, ""): 0 for state in LIVE}
    counts |= {("completed", conclusion): 0 for conclusion in get_args(Conclusion)}
    groups = sessions.c.state, sessions.c.conclusion
    for row in db.execute(sa.select(*groups, sa.func.count().label("number")).group_by(*groups)):
        counts[row.state, row.conclusion or ""] = row.number
    family = GaugeMetricFamily(
        "repocrew_sessions", "Stored sessions.", labels=["state", "conclusion"]
    )
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family
