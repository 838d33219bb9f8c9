"""The current database schema. Every change to it needs a migration."""

from typing import Any

import sqlalchemy as sa

from repocrew.store.columns import Moment, Serial, Text

metadata = sa.MetaData()


def required(name: str, kind: Any, *rules: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rules, nullable=False, **options)


def key(name: str, kind: Any, *rules: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rules, primary_key=True, autoincrement=False)


def of_session() -> sa.ForeignKey:
    return sa.ForeignKey("sessions.id", ondelete="CASCADE")


repositories = sa.Table(
    "repositories",
    metadata,
    key("id", sa.BigInteger),
    required("full_name", Text),
    required("owner", Text, index=True),
    required("installation_id", sa.BigInteger),
    required("default_branch", Text),
    required("private", sa.Boolean),
    # A repository keeps its row, and so its history, after the App is removed from it.
    required("installed", sa.Boolean, server_default=sa.true()),
)

items = sa.Table(
    "items",
    metadata,
    key("repository_id", sa.BigInteger),
    key("number", sa.Integer),
    required("paused", sa.Boolean, default=False),
    required("bot_streak", sa.Integer, default=0),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    key("id", Text),
    required("name", Text),
    required("action", Text),
    sa.Column("repository_id", sa.BigInteger),
    sa.Column("number", sa.Integer),
    required("actor", Text),
    sa.Column("content", sa.JSON(none_as_null=True)),
    # This is null until the delivery has been dispatched.
    sa.Column("outcome", Text),
    sa.Column("reason_set", Text),
    required("received_at", Moment),
    sa.Index("ix_deliveries_listed", "received_at", "id", "repository_id", "number"),
    sa.Index("ix_deliveries_item", "repository_id", "number", "received_at"),
    sa.Index("ix_deliveries_recent", "repository_id", "received_at"),
    sa.Index(
        "ix_deliveries_undispatched",
        "id",
        sqlite_where=sa.text("outcome IS NULL"),
        postgresql_where=sa.text("outcome IS NULL"),
    ),
)

# How many deliveries were refused for their signature.
bad_signatures = sa.Table(
    "bad_signatures",
    metadata,
    key("day", sa.Date),
    required("refused", sa.BigInteger),
    required("last_at", Moment),
)

# Why each agent did not start. Most deliveries have the same reasons, and share one row.
reason_sets = sa.Table(
    "reason_sets",
    metadata,
    key("digest", Text),
    required("reasons", sa.JSON),
    required("used_at", Moment),
)

decisions = sa.Table(
    "decisions",
    metadata,
    key("delivery_id", Text, sa.ForeignKey("deliveries.id", ondelete="CASCADE")),
    key("agent", Text),
    required("reason", Text),
    sa.Column("session_id", sa.BigInteger),
    # The decision is made again when this live session ends.
    sa.Column("put_off_by", sa.BigInteger, index=True),
    required("blocked", sa.Boolean),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("token", Text),
    required("repository_id", sa.BigInteger, sa.ForeignKey("repositories.id")),
    required("agent", Text),
    sa.Column("number", sa.Integer),
    sa.Column("opened_pull", sa.Integer),
    required("trigger", Text),
    required("person", Text),
    required("restricted", sa.Boolean),
    sa.Column("parent_id", sa.BigInteger, index=True),
    required("state", Text),
    sa.Column("conclusion", Text),
    required("reason", Text, default=""),
    sa.Column("verdict", Text),
    required("reported", sa.Boolean, default=False),
    # This counts how often the session was queued. Work for an earlier round is dropped.
    required("round", sa.Integer, default=0),
    # This rises on each takeover or cancellation, which locks out the previous holder.
    required("lease", sa.Integer, default=0),
    required("repository_limit", sa.Integer),
    required("agent_limit", sa.Integer),
    sa.Column("waits_for", sa.BigInteger),
    required("tokens", sa.BigInteger, default=0),
    required("cost_cents", sa.Float, default=0),
    required("cost_known", sa.Boolean, default=True),
    # A continued session gets a fresh budget, which counts from these totals.
    required("tokens_before", sa.BigInteger, default=0),
    required("cost_cents_before", sa.Float, default=0),
    required("created_at", Moment, index=True),
    sa.Column("ended_at", Moment),
    required("progress", sa.JSON),
    required("origin", sa.JSON),
    required("definition", sa.JSON),
    # The part of `tokens` that the model read from its prompt cache.
    sa.Column("cached_tokens", sa.BigInteger, nullable=False, server_default="0"),
    # A session without an item asks for approval, and reports, in this issue.
    sa.Column("report_issue", sa.Integer),
    sa.Index("ix_sessions_report_issue", "repository_id", "report_issue"),
    sa.Index("ix_sessions_state", "state", "repository_id"),
    sa.Index("ix_sessions_item", "repository_id", "number"),
    sa.Index("ix_sessions_opened_pull", "repository_id", "opened_pull"),
    sa.Index("ix_sessions_recent", "repository_id", "created_at"),
    sa.Index("ix_sessions_person", "person", "created_at"),
    sa.Index("ix_sessions_ending", "state", "reported", "conclusion"),
    # This covers every column that lists filter by, so that no list has to read the wide rows.
    sa.Index("ix_sessions_listed", "id", "repository_id", "agent", "state", "conclusion", "number"),
    sqlite_autoincrement=True,
)

steps = sa.Table(
    "steps",
    metadata,
    key("session_id", sa.BigInteger, of_session()),
    key("sequence", sa.Integer),
    required("created_at", Moment),
    required("content", sa.JSON),
)

edits = sa.Table(
    "edits",
    metadata,
    key("session_id", sa.BigInteger, of_session()),
    key("path", Text),
    required("mode", Text),
    # Null content means that the file is deleted.
    sa.Column("content", sa.LargeBinary),
)

approvals = sa.Table(
    "approvals",
    metadata,
    key("session_id", sa.BigInteger, of_session()),
    key("id", Text),
    required("tool", Text),
    required("preview", Text),
    required("state", Text, index=True),
    required("requested_at", Moment),
    sa.Column("comment", sa.JSON(none_as_null=True)),
    required("decided_by", Text, default=""),
    required("note", Text, default=""),
    required("for_all", sa.Boolean, default=False),
)

writes = sa.Table(
    "writes",
    metadata,
    key("key", Text),
    sa.Column("session_id", sa.BigInteger, of_session(), index=True),
    required("repository_id", sa.BigInteger),
    sa.Column("number", sa.Integer),
    required("kind", Text),
    required("subject", Text),
    required("details", sa.JSON),
    # This is null until GitHub's response to the write is known.
    sa.Column("result", sa.JSON(none_as_null=True)),
    required("created_at", Moment),
    sa.Index("ix_writes_subject", "repository_id", "kind", "subject"),
)

usage = sa.Table(
    "usage",
    metadata,
    key("day", sa.Date),
    key("repository_id", sa.BigInteger),
    key("agent", Text),
    required("sessions", sa.Integer),
    required("tokens", sa.BigInteger),
    required("cost_cents", sa.Float),
    # Parts of `tokens`: those read from a prompt cache, and those of models without a price.
    sa.Column("cached_tokens", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("unpriced_tokens", sa.BigInteger, nullable=False, server_default="0"),
)

# A record is a stored agent, connector or secret: a named spec at a scope.
records = sa.Table(
    "records",
    metadata,
    key("id", Text),
    required("kind", Text),
    required("scope", Text),
    required("name", Text),
    required("spec", sa.JSON),
    sa.Column("sealed", Text),
    required("updated_at", Moment),
    sa.UniqueConstraint("scope", "kind", "name", name="uq_records_name"),
)

avatars = sa.Table(
    "avatars",
    metadata,
    key("record_id", Text, sa.ForeignKey("records.id", ondelete="CASCADE")),
    # The token is the last segment of the avatar's public URL.
    required("token", Text, unique=True),
    required("media_type", Text),
    required("content", sa.LargeBinary),
)

scope_settings = sa.Table(
    "scope_settings",
    metadata,
    key("scope", Text),
    required("wishes", sa.JSON),
)

# The dashboard forms that were sent lately.
submissions = sa.Table(
    "submissions",
    metadata,
    key("key", Text),
    required("created_at", Moment),
    # Null while the form is being handled.
    sa.Column("result", sa.JSON(none_as_null=True)),
)

memories = sa.Table(
    "memories",
    metadata,
    key("id", Text),
    required("repository_id", sa.BigInteger),
    required("agent", Text),
    required("scope", Text),
    # The person for the scopes `user` and `lesson`, the item's number for `local`.
    required("subject", Text),
    required("text", Text),
    required("created_at", Moment),
    # Only a lesson has these: where it applies, and the review thread that taught it.
    sa.Column("paths", sa.JSON),
    sa.Column("url", Text),
    sa.Index("ix_memories_reader", "repository_id", "agent", "scope", "subject"),
)

# The newest feedback that has been made into each lesson. It is kept when the lesson is erased.
lesson_sources = sa.Table(
    "lesson_sources",
    metadata,
    key("lesson_id", Text),
    required("reply_id", sa.BigInteger),
)

outcomes = sa.Table(
    "outcomes",
    metadata,
    key("repository_id", sa.BigInteger),
    key("number", sa.Integer),
    key("agent", Text),
    key("finding", Text),
    required("outcome", Text),
    # When the pull request closed.
    required("day", sa.Date, index=True),
)

schedules = sa.Table(
    "schedules",
    metadata,
    key("repository_id", sa.BigInteger),
    key("agent", Text),
    required("lines", sa.JSON),
    required("timezone", Text),
    # A digest of the agent's definition. A change starts a stopped schedule again.
    required("version", Text),
    required("next_run_at", Moment, index=True),
    sa.Column("last_run_at", Moment),
    # How many runs in a row have failed, and the last session that was counted.
    required("failures", sa.Integer, default=0),
    required("last_session_id", sa.BigInteger, default=0),
)

nodes = sa.Table(
    "nodes",
    metadata,
    key("id", Text),
    required("seen_at", Moment),
)

# These are named timestamps, such as how far the App's delivery log has been checked.
checkpoints = sa.Table(
    "marks",
    metadata,
    key("name", Text),
    required("at", Moment),
)
