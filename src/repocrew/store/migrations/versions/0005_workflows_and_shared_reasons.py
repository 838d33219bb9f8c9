"""Retire the jobs table, and store equal reasons for not starting only once."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    if op.get_bind().scalar(sa.text("SELECT count(*) FROM jobs")):
        # The engine turns these rows into workflows when it starts, and then drops the table.
        op.rename_table("jobs", "jobs_to_adopt")
    else:
        op.drop_table("jobs")
    op.create_table(
        "reason_sets",
        sa.Column("digest", sa.Text, autoincrement=False, nullable=False),
        sa.Column("reasons", sa.JSON, nullable=False),
        sa.Column("used_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.add_column("deliveries", sa.Column("reason_set", sa.Text))
