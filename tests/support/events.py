"""Valid events and agents, for tests that change one fact."""

from datetime import UTC, datetime

from repocrew.agents.definition import AgentDefinition
from repocrew.triggers.events import Event, Item, Post, Pull, Repository

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
REPOSITORY = Repository(id=1, full_name="owner/calc", installation_id=1, default_branch="main")


def definition(**fields):
    return AgentDefinition.model_validate({"handle": "helper", **fields})


def issue(**facts):
    usual = {"number": 1, "is_pull": False, "title": "Talk", "body": "", "author": "maintainer"}
    return Item(**usual | facts)


def pull(**facts):
    """Build a pull request. `facts` may set fields of the item and of its branches."""
    usual = {"head_ref": "change", "head_sha": "b", "base_ref": "main", "base_sha": "a"}
    return issue(is_pull=True, pull=Pull(**usual | facts), **facts)


def post(**facts):
    return Post(**{"kind": "comment", "id": 1, "body": ""} | facts)


def event(kind, **facts):
    usual = {"actor": "maintainer", "at": NOON, "repository": REPOSITORY, "item": issue()}
    return Event(kind=kind, **usual | facts)
