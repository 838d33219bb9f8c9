import pytest

from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelError


@pytest.fixture
def resolve(models, endpoint):
    async def resolving(*candidates, hint=True, **fields):
        defaults = {"name": "test", "base_url": endpoint.url, "default_model": "usual"}
        connector = Connector(**defaults | fields)
        chain = await models.resolve_chain(connector, candidates, hint=hint, allow_private=True)
        return chain[0]

    return resolving


@pytest.mark.parametrize(
    ("candidates", "fields", "chosen"),
    [
        ([], {}, "usual"),
        (["inherit"], {}, "usual"),
        (["sonnet"], {}, "usual"),
        (["Sonnet"], {"aliases": {"sonnet": "big"}}, "big"),
        (["sonnet", "GPT-4.1"], {}, "gpt-4.1"),
        (["flash"], {}, "flash"),
        (["BIG"], {"models": ["usual", "big"]}, "big"),
        (["gpt-4.1"], {"models": ["usual"]}, "usual"),
        ([], {"default_model": None, "models": ["first", "second"]}, "first"),
        (["unlisted"], {"hint": False}, "unlisted"),
    ],
)
async def test_the_model_that_is_chosen(resolve, candidates, fields, chosen):
    assert await resolve(*candidates, **fields) == chosen


async def test_a_strict_model_outside_the_allowlist_is_an_error(resolve):
    with pytest.raises(ModelError, match=r"does not allow the model big\. It allows: usual"):
        await resolve("big", hint=False, models=["usual"])


async def test_without_a_default_only_a_lone_model_is_used(resolve, endpoint):
    with pytest.raises(ModelError, match="default_model"):
        await resolve(default_model=None)
    endpoint.models = ["only"]
    assert await resolve(name="another", default_model=None) == "only"


async def test_the_list_is_fetched_only_when_needed_and_then_kept(resolve, endpoint):
    await resolve("usual")
    await resolve("inherit")
    await resolve("strict", hint=False)
    endpoint.models = ["new"]
    assert await resolve("new") == "new"
    endpoint.models = ["newer"]
    assert await resolve("newer") == "usual"


async def test_an_endpoint_without_a_list_gets_the_default(resolve, endpoint):
    assert await resolve("gpt-4.1", base_url=f"{endpoint.url}/other") == "usual"


async def test_the_chain_holds_every_candidate_that_the_connector_allows(models, endpoint):
    connector = Connector(name="t", base_url=endpoint.url, models=["a", "b"], aliases={"best": "b"})
    chain = await models.resolve_chain(
        connector, ["best", "c", "A", "b"], hint=False, allow_private=True
    )
    assert chain == ["b", "a"]
