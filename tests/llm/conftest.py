import pytest

from repocrew.llm.connector import Connector
from repocrew.llm.models import Models
from repocrew.simulator.model import ScriptedModel, say
from tests.support.model_calls import PROMPT, TOOLS


@pytest.fixture
async def endpoint():
    async with ScriptedModel(lambda _: say("Done."), models=["gpt-4.1", "models/flash"]) as model:
        yield model


@pytest.fixture
async def models():
    async with Models(wait_seconds=1) as made:
        yield made


@pytest.fixture
def ask(models, endpoint):
    async def asking(messages=PROMPT, *, model="m", connector=None, allow_private=True, **options):
        made = Connector(**{"name": "test", "base_url": endpoint.url} | (connector or {}))
        return await models.complete(
            made, model, messages, TOOLS, allow_private=allow_private, **options
        )

    return asking
