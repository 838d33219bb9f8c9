"""Keep what reviewers are taught, and what became of their findings."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("memories", sa.Column("paths", sa.JSON))
    op.add_column("memories", sa.Column("url", sa.Text))
    op.create_table(
        "lesson_sources",
        sa.Column("lesson_id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("reply_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("lesson_id"),
    )
    op.create_table(
        "outcomes",
        sa.Column("repository_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text, autoincrement=False, nullable=False),
        sa.Column("finding", sa.Text, autoincrement=False, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number", "agent", "finding"),
    )
    op.create_index("ix_outcomes_day", "outcomes", ["day"])
