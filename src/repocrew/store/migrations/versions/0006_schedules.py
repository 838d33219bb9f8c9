"""Keep agents' schedules, and the issue in which a session without an item reports."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "schedules",
        sa.Column("repository_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text, autoincrement=False, nullable=False),
        sa.Column("lines", sa.JSON, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("next_run_at", sa.DateTime, nullable=False),
        sa.Column("last_run_at", sa.DateTime),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("last_session_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "agent"),
    )
    op.create_index("ix_schedules_next_run_at", "schedules", ["next_run_at"])
    op.add_column("sessions", sa.Column("report_issue", sa.Integer))
    op.create_index("ix_sessions_report_issue", "sessions", ["repository_id", "report_issue"])
