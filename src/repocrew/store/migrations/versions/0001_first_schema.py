"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("repository_id", sa.BigInteger),
        sa.Column("number", sa.Integer),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("content", sa.JSON),
        sa.Column("outcome", sa.Text),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_deliveries_item", "deliveries", ["repository_id", "number", "received_at"])
    op.create_index(
        "ix_deliveries_listed", "deliveries", ["received_at", "id", "repository_id", "number"]
    )
    op.create_index("ix_deliveries_recent", "deliveries", ["repository_id", "received_at"])
    op.create_index(
        "ix_deliveries_undispatched",
        "deliveries",
        ["id"],
        sqlite_where=sa.text("outcome IS NULL"),
        postgresql_where=sa.text("outcome IS NULL"),
    )
    op.create_table(
        "items",
        sa.Column("repository_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("bot_streak", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("repository_id", "number"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("delivery_id", sa.Text),
        sa.Column("lane", sa.Text),
        sa.Column("session_id", sa.BigInteger),
        sa.Column("round", sa.Integer),
        sa.Column("workflow", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_workflow", "jobs", ["workflow"])
    op.create_table(
        "marks",
        sa.Column("name", sa.Text, autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "memories",
        sa.Column("id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "ix_memories_reader", "memories", ["repository_id", "agent", "scope", "subject"]
    )
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("seen_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "records",
        sa.Column("id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.Column("sealed", sa.Text),
        sa.Column("updated_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("scope", "kind", "name", name="uq_records_name"),
    )
    op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("full_name", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("installation_id", sa.BigInteger, nullable=False),
        sa.Column("default_branch", sa.Text, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_repositories_owner", "repositories", ["owner"])
    op.create_table(
        "scope_settings",
        sa.Column("scope", sa.Text, autoincrement=False, nullable=False),
        sa.Column("wishes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("scope"),
    )
    op.create_table(
        "usage",
        sa.Column("day", sa.Date, autoincrement=False, nullable=False),
        sa.Column("repository_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text, autoincrement=False, nullable=False),
        sa.Column("sessions", sa.Integer, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("cost_cents", sa.Float, nullable=False),
        sa.PrimaryKeyConstraint("day", "repository_id", "agent"),
    )
    op.create_table(
        "avatars",
        sa.Column("record_id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("media_type", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["record_id"], ["records.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("record_id"),
        sa.UniqueConstraint("token"),
    )
    op.create_table(
        "decisions",
        sa.Column("delivery_id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("agent", sa.Text, autoincrement=False, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("session_id", sa.BigInteger),
        sa.Column("put_off_by", sa.BigInteger),
        sa.Column("blocked", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["delivery_id"], ["deliveries.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("delivery_id", "agent"),
    )
    op.create_index("ix_decisions_put_off_by", "decisions", ["put_off_by"])
    op.create_table(
        "sessions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("repository_id", sa.BigInteger, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("number", sa.Integer),
        sa.Column("opened_pull", sa.Integer),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("restricted", sa.Boolean, nullable=False),
        sa.Column("parent_id", sa.BigInteger),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("conclusion", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("verdict", sa.Text),
        sa.Column("reported", sa.Boolean, nullable=False),
        sa.Column("round", sa.Integer, nullable=False),
        sa.Column("lease", sa.Integer, nullable=False),
        sa.Column("repository_limit", sa.Integer, nullable=False),
        sa.Column("agent_limit", sa.Integer, nullable=False),
        sa.Column("waits_for", sa.BigInteger),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("cost_cents", sa.Float, nullable=False),
        sa.Column("cost_known", sa.Boolean, nullable=False),
        sa.Column("tokens_before", sa.BigInteger, nullable=False),
        sa.Column("cost_cents_before", sa.Float, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("ended_at", sa.DateTime),
        sa.Column("progress", sa.JSON, nullable=False),
        sa.Column("origin", sa.JSON, nullable=False),
        sa.Column("definition", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"],
            ["repositories.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sessions_created_at", "sessions", ["created_at"])
    op.create_index("ix_sessions_ending", "sessions", ["state", "reported", "conclusion"])
    op.create_index("ix_sessions_item", "sessions", ["repository_id", "number"])
    op.create_index(
        "ix_sessions_listed",
        "sessions",
        ["id", "repository_id", "agent", "state", "conclusion", "number"],
    )
    op.create_index("ix_sessions_opened_pull", "sessions", ["repository_id", "opened_pull"])
    op.create_index("ix_sessions_parent_id", "sessions", ["parent_id"])
    op.create_index("ix_sessions_person", "sessions", ["person", "created_at"])
    op.create_index("ix_sessions_recent", "sessions", ["repository_id", "created_at"])
    op.create_index("ix_sessions_state", "sessions", ["state", "repository_id"])
    op.create_table(
        "approvals",
        sa.Column("session_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("id", sa.Text, autoincrement=False, nullable=False),
        sa.Column("tool", sa.Text, nullable=False),
        sa.Column("preview", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("requested_at", sa.DateTime, nullable=False),
        sa.Column("comment", sa.JSON),
        sa.Column("decided_by", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("for_all", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "id"),
    )
    op.create_index("ix_approvals_state", "approvals", ["state"])
    op.create_table(
        "edits",
        sa.Column("session_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("path", sa.Text, autoincrement=False, nullable=False),
        sa.Column("mode", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "path"),
    )
    op.create_table(
        "steps",
        sa.Column("session_id", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("sequence", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("session_id", "sequence"),
    )
    op.create_table(
        "writes",
        sa.Column("key", sa.Text, autoincrement=False, nullable=False),
        sa.Column("session_id", sa.BigInteger),
        sa.Column("repository_id", sa.BigInteger, nullable=False),
        sa.Column("number", sa.Integer),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("result", sa.JSON),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.ForeignKeyConstraint(["session_id"], ["sessions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_writes_session_id", "writes", ["session_id"])
    op.create_index("ix_writes_subject", "writes", ["repository_id", "kind", "subject"])
