"""The store and the lifecycle without a server, for direct tests of their rules."""

from contextlib import asynccontextmanager, closing

from repocrew.catalog import Member
from repocrew.sessions.lifecycle import Lifecycle
from repocrew.sessions.permission import Requester
from repocrew.sessions.start import StartRequest, start
from repocrew.settings import Policy
from repocrew.store import repositories, sessions
from repocrew.store.database import Database
from repocrew.store.migrations import migrate
from repocrew.store.models import Origin, Standing
from tests.support.events import REPOSITORY, definition, event


def request(agent=None, *, happened=None, trigger="mention", role="write", **origin):
    """A valid request to start a session. Further keywords change its origin."""
    agent, happened = agent or definition(), happened or event("manual")
    usual = {"event": happened, "trigger": trigger, "standing": Standing(person=happened.actor)}
    requester = Requester(happened.actor, role, trigger, happened.item)
    return StartRequest(Member(agent, "id", "file"), Origin(**usual | origin), requester)


class Core:
    """Also acts as the scheduler, and records what it is asked to enqueue."""

    def __init__(self, db):
        self.db = db
        self.lifecycle = Lifecycle(self)
        self.rounds, self.deliveries = [], []

    def run_session(self, db, session_id, round_):
        self.rounds.append((session_id, round_))

    def dispatch(self, db, delivery_id, partition):
        self.deliveries.append(delivery_id)

    async def start(self, wanted=None, policy=None, **options):
        wanted, policy = wanted or request(), policy or Policy()
        return await self.db.write(start, self.lifecycle, wanted, policy, **options)

    async def get(self, session_id):
        return await self.db.read(sessions.get, session_id)

    async def states(self):
        return [each.state for each in await self.db.read(sessions.where)]


@asynccontextmanager
async def open_core(folder):
    with closing(Database(f"sqlite:///{folder}/db.sqlite")) as db:
        await db.write(migrate)
        await db.write(repositories.remember, REPOSITORY)
        yield Core(db)
