"""What a call costs: by the endpoint's report, the connector's prices or the bundled list."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from repocrew.llm.completion import TokenUsage
from repocrew.llm.connector import Connector

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def has_price(connector: Connector, model: str) -> bool:
    return cost_cents(connector, model, TokenUsage()) is not None


def cost_cents(connector: Connector, model: str, usage: TokenUsage) -> float | None:
    """None if the model has no price."""
    if price := connector.prices.get(model):
        parts = (
            (usage.prompt - usage.cache_read - usage.cache_write, price.input),
            (usage.cache_read, price.input if price.cache_read is None else price.cache_read),
            (usage.cache_write, price.input if price.cache_write is None else price.cache_write),
            (usage.completion, price.output),
        )
        return sum(tokens * dollars for tokens, dollars in parts) / 10_000
    if (listed := _listed(connector.base_url, model)) is None:
        return None
    from genai_prices import Usage

    provider, info = listed
    tokens = Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.completion,
    )
    return float(info.calc_price(tokens, provider).total_price * 100)


def reported_cents(usage: Any) -> float | None:
    """The cost in a response's `usage`, which gateways such as OpenRouter give in dollars."""
    match usage:
        # With the user's own key at the upstream vendor, `cost` is only the gateway's fee.
        case {
            "is_byok": True,
            "cost": int() | float() as fee,
            "cost_details": {"upstream_inference_cost": int() | float() as upstream},
        }:
            dollars = fee + upstream
        case {"cost": int() | float() as dollars}:
            pass
        case _:
            return None
    return dollars * 100 if 0 <= dollars < 1e6 else None


@lru_cache(1024)
def _listed(base_url: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """The host's own price, or else the price of the model's maker. Nothing is downloaded."""
    from genai_prices.data_snapshot import get_snapshot

    # As the provider, `litellm` means any gateway: names like `anthropic/claude-…` are understood.
    for provider, url in ((None, base_url), ("litellm", None)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model, None, provider, url)
    return None
