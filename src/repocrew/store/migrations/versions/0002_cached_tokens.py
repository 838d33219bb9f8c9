"""Count cached tokens, and the tokens of models without a price."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, column in (
        ("sessions", "cached_tokens"),
        ("usage", "cached_tokens"),
        ("usage", "unpriced_tokens"),
    ):
        op.add_column(table, sa.Column(column, sa.BigInteger, nullable=False, server_default="0"))
