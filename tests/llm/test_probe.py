import pytest

from repocrew.llm.connector import Connector
from repocrew.llm.probe import probe
from repocrew.simulator.model import call, completion, http_error, say
from tests.support.model_calls import PROTOCOLS


def ollama(window):
    def respond(request):
        report = {"id": "a", "function": {"name": "report", "arguments": "{}"}}
        usage = {"prompt_tokens": min(request.size // 4, window)}
        return completion({"tool_calls": [report]}, usage=usage)

    return respond


async def probed(endpoint, respond, **fields):
    endpoint.respond = respond
    connector = Connector(name="t", base_url=endpoint.url, default_model="m", **fields)
    return await probe(connector, allow_private=True)


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_model_that_calls_tools_passes(endpoint, protocol):
    result = await probed(endpoint, lambda _: call("report"), protocol=protocol)
    assert (result.ok, result.message) == (True, "m at 't' calls tools.")


@pytest.mark.parametrize(
    ("respond", "message", "field"),
    [
        (ollama(4096), "read only 4,096 tokens", "context_window"),
        (ollama(8192), "read only 8,192 tokens", "context_window"),
        (lambda _: say("Ready."), "called no tool", "default_model"),
        (lambda _: http_error(401, "No."), "401", "api_key"),
    ],
)
async def test_a_fault_names_the_field_to_check(endpoint, respond, message, field):
    result = await probed(endpoint, respond)
    assert (result.ok, message in result.message, result.fields) == (False, True, (field,))


async def test_a_small_window_is_no_fault_once_it_is_declared(endpoint):
    assert (await probed(endpoint, ollama(4096), context_window=4096)).ok
