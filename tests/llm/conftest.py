import pytest

from repocrew.llm.models import Models
from repocrew.simulator.model import ScriptedModel, say


@pytest.fixture
async def endpoint():
    async with ScriptedModel(lambda _: say("Done."), models=["gpt-4.1", "models/flash"]) as model:
        yield model


@pytest.fixture
async def models():
    async with Models(wait_seconds=0.5) as made:
        yield made
