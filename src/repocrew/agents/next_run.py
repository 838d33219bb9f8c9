"""When an agent's schedule fires next, as lists show it."""

from datetime import UTC, datetime

from repocrew.agents.cron import is_spread
from repocrew.agents.definition import AgentDefinition


def next_run(
    agent: AgentDefinition, repository: str, min_minutes: int, last_run: datetime | None = None
) -> datetime | None:
    is_off = not agent.enabled or (agent.trigger and agent.trigger.on in {"off", "label"})
    if is_off or not agent.triggers.schedule:
        return None
    timetable = agent.triggers.timetable(repository, agent.handle)
    return timetable.next_run(datetime.now(UTC), last_run, min_minutes)


def depends_on_repository(agent: AgentDefinition) -> bool:
    return any(map(is_spread, agent.triggers.schedule))


def interval_warning(agent: AgentDefinition, min_minutes: int) -> str | None:
    if not agent.triggers.timetable("", agent.handle).is_more_often_than(min_minutes):
        return None
    return (
        f"Its schedule has times closer than `min_schedule_minutes` ({min_minutes}), "
        "so some will be skipped."
    )
