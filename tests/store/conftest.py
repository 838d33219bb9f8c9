from contextlib import closing

import pytest

from repocrew.store.database import Database
from tests.support.postgres import running_postgres


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
async def db(request, tmp_path):
    if request.param == "sqlite":
        with closing(Database(f"sqlite:///{tmp_path}/db.sqlite")) as db:
            yield db
    else:
        async with running_postgres() as postgres:
            with closing(Database(await postgres.new_database())) as db:
                yield db
