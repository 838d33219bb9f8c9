"""Counts the deliveries that were refused for their signature. None of their content is stored."""

from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, computed_field

from repocrew.store.database import now, upsert
from repocrew.store.tables import bad_signatures
from repocrew.text.plural import plural

DAYS = 7


class BadSignatures(BaseModel, frozen=True):
    """The deliveries that were refused in the last seven days."""

    count: int
    last_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def explanation(self) -> str:
        refused = plural(self.count, "delivery was", "deliveries were")
        return (
            f"{refused} refused for a bad signature in the last {DAYS} days, most recently on "
            f"{self.last_at:%Y-%m-%d at %H:%M} UTC. The likely cause is that "
            "`GITHUB_WEBHOOK_SECRET` differs from the webhook secret in the App's settings."
        )


def add_one(db: sa.Connection) -> None:
    moment = now()
    insert = upsert(db, bad_signatures).values(day=moment.date(), refused=1, last_at=moment)
    more = {"refused": bad_signatures.c.refused + 1, "last_at": moment}
    db.execute(insert.on_conflict_do_update(index_elements=["day"], set_=more))


def recent(db: sa.Connection) -> BadSignatures | None:
    query = sa.select(sa.func.sum(bad_signatures.c.refused), sa.func.max(bad_signatures.c.last_at))
    first_day = now().date() - timedelta(days=DAYS - 1)
    count, last_at = db.execute(query.where(bad_signatures.c.day >= first_day)).one()
    return BadSignatures(count=count, last_at=last_at) if count else None
