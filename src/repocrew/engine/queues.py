"""Puts work on DBOS's queues, inside our own transactions."""

from functools import partial

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from repocrew.store.database import Database, after_commit
from repocrew.store.deliveries import Delivery

# Stored workflows carry these names, so none may ever change.
APPLICATION = "repocrew"
VERSION = "1"
DELIVERIES, DISPATCH = "deliveries", "dispatch_delivery"
SESSIONS, RUN_SESSION = "sessions", "run_session"


class Queues:
    """The `Scheduler` of sessions."""

    def __init__(self, db: Database) -> None:
        self._client = DBOSClient(
            system_database_engine=db.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )
        self.listening = False

    def dispatch(self, db: sa.Connection, delivery: Delivery, occasion: str = "") -> None:
        options: EnqueueOptions = {
            "queue_name": DELIVERIES,
            "workflow_name": DISPATCH,
            "workflow_id": f"delivery-{delivery.id}{occasion and '-'}{occasion}",
            "queue_partition_key": delivery.lane,
        }
        self._enqueue(db, options, delivery.id)

    def run_session(self, db: sa.Connection, session_id: int, round_: int) -> None:
        options: EnqueueOptions = {
            "queue_name": SESSIONS,
            "workflow_name": RUN_SESSION,
            "workflow_id": f"session-{session_id}-{round_}",
        }
        self._enqueue(db, options, session_id, round_)

    def _enqueue(self, db: sa.Connection, options: EnqueueOptions, *arguments: object) -> None:
        self._client.enqueue_in_transaction(db, {**options, "app_version": VERSION}, *arguments)
        after_commit(db, partial(self._wake, options["queue_name"]))

    def _wake(self, queue: str) -> None:
        if self.listening:
            DBOS.wake_queue(queue)
