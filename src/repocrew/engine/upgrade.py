"""Turns the unfinished work of schema 0001, which had a `jobs` table, into workflows."""

import sqlalchemy as sa
from dbos import DBOSClient

from repocrew.engine.queues import Queues
from repocrew.store.database import lock_across_nodes

OLD_QUEUE, OLD_WORKFLOW = "jobs", "run_jobs"
# The migration renames `jobs` to this if it has rows.
_JOBS = sa.table(
    "jobs_to_adopt", *map(sa.column, ["id", "delivery_id", "lane", "session_id", "round"])
)


def adopt_jobs(db: sa.Connection, queues: Queues) -> None:
    """The table is dropped in the same transaction, so each job is enqueued once."""
    lock_across_nodes(db, "repocrew jobs")
    if not sa.inspect(db).has_table(_JOBS.name):
        return
    for job in db.execute(_JOBS.select().order_by(_JOBS.c.id)).all():
        if job.delivery_id:
            queues.dispatch(db, job.delivery_id, job.lane)
        else:
            queues.run_session(db, job.session_id, job.round)
    db.execute(sa.text(f"DROP TABLE {_JOBS.name}"))


def remove_job_workflows(client: DBOSClient) -> None:
    """The old workflows only pointed to rows of `jobs`, so nothing is lost with them."""
    if client.retrieve_queue(OLD_QUEUE):
        old = client.list_workflows(name=OLD_WORKFLOW, status=["ENQUEUED", "PENDING"])
        client.delete_workflows([each.workflow_id for each in old])
        client.delete_queue(OLD_QUEUE)
