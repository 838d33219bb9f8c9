import pytest

from repocrew.llm.completion import TokenUsage
from repocrew.llm.connector import Connector
from repocrew.llm.prices import cost_cents
from repocrew.simulator.model import Raw, completion

# Under the size at which some models cost more.
USED = TokenUsage(prompt=100_000, completion=1000, cache_read=80_000, cache_write=10_000)
OWN = {"input": 1, "output": 10}


@pytest.mark.parametrize(
    ("base_url", "model", "prices", "cents"),
    [
        # $3 input, $0.30 read, $3.75 written, $15 output.
        ("https://api.anthropic.com", "claude-sonnet-4-5", None, 3 + 2.4 + 3.75 + 1.5),
        ("http://127.0.0.1", "anthropic/claude-sonnet-4-5", None, 3 + 2.4 + 3.75 + 1.5),
        # $2 input, $0.50 read, $8 output. Writing costs as input does.
        ("http://127.0.0.1", "gpt-4.1", None, 4 + 4 + 0.8),
        ("http://127.0.0.1", "gpt-4.1", OWN, 10 + 1),
        ("http://127.0.0.1", "gpt-4.1", OWN | {"cache_read": 0, "cache_write": 2}, 1 + 2 + 1),
        ("https://api.openai.com/v1", "in-house", None, None),
    ],
)
def test_the_connectors_price_comes_before_the_list(base_url, model, prices, cents):
    connector = Connector(name="t", base_url=base_url, prices={model: prices} if prices else {})
    assert cost_cents(connector, model, USED) == pytest.approx(cents)


@pytest.mark.parametrize(
    ("reported", "cents"),
    [
        ({"cost": 0.5}, 50),
        ({"cost": 0}, 0),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 210),
        ({"cost": -1}, 1.1),
        ({"cost": "free"}, 1.1),
    ],
)
async def test_a_cost_that_the_endpoint_reports_wins(ask, endpoint, reported, cents):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 100, **reported}
    endpoint.respond = lambda _: completion({"content": "a"}, usage=usage)
    assert (await ask(connector={"prices": {"m": OWN}})).cost_cents == pytest.approx(cents)


async def test_anthropic_counts_cached_tokens_apart_from_its_input(ask, endpoint):
    usage = {"input_tokens": 10_000, "output_tokens": 1000}
    usage |= {"cache_read_input_tokens": 80_000, "cache_creation_input_tokens": 10_000}
    endpoint.respond = lambda _: Raw({"content": [{"type": "text", "text": "a"}], "usage": usage})
    answer = await ask(model="claude-sonnet-4-5", connector={"protocol": "anthropic"})
    assert (answer.usage, answer.cost_cents) == (USED, pytest.approx(10.65))
