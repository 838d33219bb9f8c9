import pytest
from pydantic import ValidationError

from repocrew.llm.completion import TokenUsage
from repocrew.llm.connector import Connector
from repocrew.llm.prices import cost_cents

AZURE = "https://a.example/openai/deployments/gpt/chat/completions?api-version="


def connector(**fields):
    return Connector(**{"name": "test", "base_url": "https://a.example/v1"} | fields)


@pytest.mark.parametrize(
    ("base_url", "chat_url", "header"),
    [
        (" https://a.example/v1/\n", "https://a.example/v1/chat/completions", "authorization"),
        ("http://a.example", "http://a.example/chat/completions", "authorization"),
        (AZURE + "1", AZURE + "1", "api-key"),
        ("https://a.example/openai/deployments/gpt", AZURE + "2024-10-21", "api-key"),
        ("https://a.example/?api-version=1", AZURE + "1", "api-key"),
    ],
)
def test_the_url_decides_the_form_of_a_request(base_url, chat_url, header):
    made = connector(base_url=base_url, api_key="key")
    assert (made.completion_url("chat", "gpt"), list(made.request_headers("chat"))) == (
        chat_url,
        [header],
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"base_url": "a.example/v1"},
        {"base_url": "ftp://a.example"},
        {"base_url": "https://user:hunter2@a.example"},
        {"base_url": "https://a.example:port"},
        {"api_key": "hunter2\nX: y"},
        {"headers": {"X": "hunter2\r\nY: z"}},
        {"headers": {"X Y": "hunter2"}},
        {"headers": {"Host": "hunter2"}},
        {"apikey": "hunter2"},
        {"prices": {"m": {"input": -1, "output": 1}}},
        {"context_window": 0},
    ],
)
def test_a_bad_connector_is_refused_without_showing_its_secrets(fields):
    with pytest.raises(ValidationError) as refusal:
        connector(**fields)
    assert "hunter2" not in str(refusal.value)


def test_secrets_are_masked_but_known_for_redaction():
    plain = {"X-Title": "repocrew", "anthropic-version": "2023-06-01"}
    made = connector(api_key="first-key\n", headers={"X-Auth": "Bearer second-key", **plain})
    assert "-key" not in repr(made) + made.model_dump_json()
    assert made.secrets() == ["first-key", "Bearer second-key", "second-key"]


@pytest.mark.parametrize("price", [{"input": 2, "output": 8}, {"prompt": 2, "completion": 8}])
def test_cost_is_in_cents_or_unknown(price):
    made = connector(prices={"m": price})
    assert cost_cents(made, "m", TokenUsage(1_000_000, 500_000)) == 600
    assert cost_cents(made, "other", TokenUsage(1, 1)) is None


@pytest.mark.parametrize(
    ("base_url", "protocol", "url"),
    [
        ("https://api.openai.com/v1", None, "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1", None, "https://eu.api.openai.com/v1/responses"),
        ("https://api.openai.com/v1", "chat", "https://api.openai.com/v1/chat/completions"),
        (
            "https://api.openai.com.example/v1",
            None,
            "https://api.openai.com.example/v1/chat/completions",
        ),
        ("https://api.anthropic.com", None, "https://api.anthropic.com/v1/messages"),
        ("https://api.anthropic.com/v1/", None, "https://api.anthropic.com/v1/messages"),
        (
            "https://a.example/anthropic/v1/messages",
            "anthropic",
            "https://a.example/anthropic/v1/messages",
        ),
        (AZURE + "1", "responses", "https://a.example/openai/v1/responses"),
    ],
)
def test_the_protocol_follows_the_host_unless_it_is_set(base_url, protocol, url):
    made = connector(base_url=base_url, protocol=protocol)
    assert made.completion_url(made.spoken_protocol, "gpt") == url
