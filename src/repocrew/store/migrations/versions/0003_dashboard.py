"""Remember sent forms, bad signatures and uninstalled repositories."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("key", sa.Text, autoincrement=False, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "bad_signatures",
        sa.Column("day", sa.Date, autoincrement=False, nullable=False),
        sa.Column("refused", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("day"),
    )
    op.add_column(
        "repositories", sa.Column("installed", sa.Boolean, nullable=False, server_default=sa.true())
    )
    # Earlier totals do not say which tokens had no price. Tokens that cost nothing had none,
    # unless the agent's sessions show that its model is priced at zero.
    op.execute(
        "UPDATE usage SET unpriced_tokens = tokens WHERE cost_cents = 0 AND NOT EXISTS ("
        " SELECT 1 FROM sessions WHERE sessions.repository_id = usage.repository_id"
        " AND sessions.agent = usage.agent AND sessions.cost_known"
        " AND sessions.tokens > 0 AND sessions.cost_cents = 0)"
    )
