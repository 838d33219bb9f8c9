import asyncio

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from dbos import DBOS

from repocrew.engine.queues import Queues
from repocrew.engine.upgrade import adopt_jobs
from repocrew.store import migrations


def first_schema_with_jobs(db):
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", migrations.__path__[0])
    command.upgrade(config, "0001")
    db.exec_driver_sql(
        "INSERT INTO jobs (queued_at, delivery_id, lane, session_id, round, workflow) VALUES"
        " ('2026-01-01', 'z', '1#2', NULL, NULL, 'running'),"
        " ('2026-01-01', 'a', '1#2', NULL, NULL, NULL),"
        " ('2026-01-01', NULL, NULL, 7, 3, 'running')"
    )


async def test_old_jobs_become_workflows_once_and_in_order_though_nodes_start_together(db):
    await db.write(first_schema_with_jobs)
    await db.write(migrations.migrate)
    await asyncio.to_thread(DBOS.migrate, db.engine.url.render_as_string(hide_password=False))
    queues = Queues(db)

    await asyncio.gather(*(db.write(adopt_jobs, queues) for _ in range(3)))

    found = sorted(await queues.workflows(status="ENQUEUED"), key=lambda each: each.workflow_id)
    assert [(each.workflow_id.split("-")[-1], each.queue_partition_key) for each in found] == [
        ("z", "1#2"),
        ("a", "1#2"),
        ("3", None),
    ]
    names = await db.read(lambda connection: sa.inspect(connection).get_table_names())
    assert not any(name.startswith("jobs") for name in names)
