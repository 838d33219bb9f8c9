"""The current database schema. Every change to it needs a migration."""

from typing import Any

import sqlalchemy as sa

from repocrew.store.columns import SafeText, Serial, UtcDateTime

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
    required("full_name", SafeText),
    required("owner", SafeText, index=True),
    required("installation_id", sa.BigInteger),
    required("default_branch", SafeText),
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
    key("id", SafeText),
    required("name", SafeText),
    required("action", SafeText),
    sa.Column("repository_id", sa.BigInteger),
    sa.Column("number", sa.Integer),
    required("actor", SafeText),
    sa.Column("content", sa.JSON(none_as_null=True)),
    # This is null until the delivery has been dispatched.
    sa.Column("outcome", SafeText),
    sa.Column("reason_set", SafeText),
    required("received_at", UtcDateTime),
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
    required("last_at", UtcDateTime),
)

# Why each agent did not start. Most deliveries have the same reasons, and share one row.
reason_sets = sa.Table(
    "reason_sets",
    metadata,
    key("digest", SafeText),
    required("reasons", sa.JSON),
    required("used_at", UtcDateTime),
)

decisions = sa.Table(
    "decisions",
    metadata,
    key("delivery_id", SafeText, sa.ForeignKey("deliveries.id", ondelete="CASCADE")),
    key("agent", SafeText),
    required("reason", SafeText),
    sa.Column("session_id", sa.BigInteger),
    # The decision is made again when this live session ends.
    sa.Column("put_off_by", sa.BigInteger, index=True),
    required("blocked", sa.Boolean),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    required("token", SafeText),
    required("repository_id", sa.BigInteger, sa.ForeignKey("repositories.id")),
    required("agent", SafeText),
    sa.Column("number", sa.Integer),
    sa.Column("opened_pull", sa.Integer),
    required("trigger", SafeText),
    required("person", SafeText),
    required("restricted", sa.Boolean),
    sa.Column("parent_id", sa.BigInteger, index=True),
    required("state", SafeText),
    sa.Column("conclusion", SafeText),
    required("reason", SafeText, default=""),
    sa.Column("verdict", SafeText),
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
    required("created_at", UtcDateTime, index=True),
    sa.Column("ended_at", UtcDateTime),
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
    required("created_at", UtcDateTime),
    required("content", sa.JSON),
)

edits = sa.Table(
    "edits",
    metadata,
    key("session_id", sa.BigInteger, of_session()),
    key("path", SafeText),
    required("mode", SafeText),
    # Null content means that the file is deleted.
    sa.Column("content", sa.LargeBinary),
)

approvals = sa.Table(
    "approvals",
    metadata,
    key("session_id", sa.BigInteger, of_session()),
    key("id", SafeText),
    required("tool", SafeText),
    required("preview", SafeText),
    required("state", SafeText, index=True),
    required("requested_at", UtcDateTime),
    sa.Column("comment", sa.JSON(none_as_null=True)),
    required("decided_by", SafeText, default=""),
    required("note", SafeText, default=""),
    required("for_all", sa.Boolean, default=False),
)

writes = sa.Table(
    "writes",
    metadata,
    key("key", SafeText),
    sa.Column("session_id", sa.BigInteger, of_session(), index=True),
    required("repository_id", sa.BigInteger),
    sa.Column("number", sa.Integer),
    required("kind", SafeText),
    required("subject", SafeText),
    required("details", sa.JSON),
    # This is null until GitHub's response to the write is known.
    sa.Column("result", sa.JSON(none_as_null=True)),
    required("created_at", UtcDateTime),
    sa.Index("ix_writes_subject", "repository_id", "kind", "subject"),
)

usage = sa.Table(
    "usage",
    metadata,
    key("day", sa.Date),
    key("repository_id", sa.BigInteger),
    key("agent", SafeText),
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
    key("id", SafeText),
    required("kind", SafeText),
    required("scope", SafeText),
    required("name", SafeText),
    required("spec", sa.JSON),
    sa.Column("sealed", SafeText),
    required("updated_at", UtcDateTime),
    sa.UniqueConstraint("scope", "kind", "name", name="uq_records_name"),
)

avatars = sa.Table(
    "avatars",
    metadata,
    key("record_id", SafeText, sa.ForeignKey("records.id", ondelete="CASCADE")),
    # The token is the last segment of the avatar's public URL.
    required("token", SafeText, unique=True),
    required("media_type", SafeText),
    required("content", sa.LargeBinary),
)

scope_settings = sa.Table(
    "scope_settings",
    metadata,
    key("scope", SafeText),
    # These are the scope's own settings, by name.
    required("wishes", sa.JSON),
)

# The dashboard forms that were sent lately.
submissions = sa.Table(
    "submissions",
    metadata,
    key("key", SafeText),
    required("created_at", UtcDateTime),
    # Null while the form is being handled.
    sa.Column("result", sa.JSON(none_as_null=True)),
)

memories = sa.Table(
    "memories",
    metadata,
    key("id", SafeText),
    required("repository_id", sa.BigInteger),
    required("agent", SafeText),
    required("scope", SafeText),
    # The person for the scopes `user` and `lesson`, the item's number for `local`.
    required("subject", SafeText),
    required("text", SafeText),
    required("created_at", UtcDateTime),
    # Only a lesson has these: where it applies, and the review thread that taught it.
    sa.Column("paths", sa.JSON),
    sa.Column("url", SafeText),
    sa.Index("ix_memories_reader", "repository_id", "agent", "scope", "subject"),
)

# The newest feedback that has been made into each lesson. It is kept when the lesson is erased.
lesson_sources = sa.Table(
    "lesson_sources",
    metadata,
    key("lesson_id", SafeText),
    required("reply_id", sa.BigInteger),
)

outcomes = sa.Table(
    "outcomes",
    metadata,
    key("repository_id", sa.BigInteger),
    key("number", sa.Integer),
    key("agent", SafeText),
    key("finding", SafeText),
    required("outcome", SafeText),
    # When the pull request closed.
    required("day", sa.Date, index=True),
)

schedules = sa.Table(
    "schedules",
    metadata,
    key("repository_id", sa.BigInteger),
    key("agent", SafeText),
    required("lines", sa.JSON),
    required("timezone", SafeText),
    # A digest of the agent's definition. A change starts a stopped schedule again.
    required("version", SafeText),
    required("next_run_at", UtcDateTime, index=True),
    sa.Column("last_run_at", UtcDateTime),
    # How many runs in a row have failed, and the last session that was counted.
    required("failures", sa.Integer, default=0),
    required("last_session_id", sa.BigInteger, default=0),
)

nodes = sa.Table(
    "nodes",
    metadata,
    key("id", SafeText),
    required("seen_at", UtcDateTime),
)

# These are named timestamps, such as how far the App's delivery log has been checked.
checkpoints = sa.Table(
    "marks",
    metadata,
    key("name", SafeText),
    required("at", UtcDateTime),
)
