import asyncio
import socket
import subprocess
import sys
import time

import pytest
from aiohttp import web

from repocrew.llm.connector import Connector
from repocrew.llm.errors import ContextTooLong, ModelError
from repocrew.simulator.model import Call, Raw, call, completion, http_error, in_turns, say
from tests.support.model_calls import PROMPT, TOOLS, in_order

UPSTREAM = '{"error": {"message": "prompt is too long: 250000 tokens > 200000 maximum"}}'


async def test_a_conversation_goes_on_after_broken_arguments(ask, endpoint):
    calls = [call("read_file", path="a"), Call("read_file", '{"path": "b')]
    endpoint.respond = in_turns(calls, say("Fine."))
    first = await ask()
    results = [
        {"role": "tool", "tool_call_id": made.id, "content": made.problem or "text"}
        for made in first.calls
    ]
    assert (await ask([*PROMPT, first.to_message(), *results])).text == "Fine."
    assert endpoint.requests[0].body == {
        "model": "m",
        "messages": PROMPT,
        "tools": TOOLS,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    assert "not valid JSON" in endpoint.requests[1].last_result


@pytest.mark.parametrize(
    ("arguments", "answered", "fault"),
    [("{}", [], "no message with role"), ("{}", ["a", "b"], "must answer"), ("{", ["a"], "JSON")],
)
async def test_the_scripted_model_refuses_a_broken_history(ask, arguments, answered, fault):
    calls = [{"id": "a", "function": {"name": "read_file", "arguments": arguments}}]
    results = [{"role": "tool", "tool_call_id": i, "content": ""} for i in answered]
    with pytest.raises(ModelError, match=f"400.*{fault}"):
        await ask([*PROMPT, {"role": "assistant", "tool_calls": calls}, *results])


async def test_nothing_comes_from_the_environment_or_another_connector(ask, endpoint, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "leaked")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: leaked\nAuthorization: leaked")
    endpoint.respond = lambda _: Raw(
        completion({"content": "a"}).body, 200, {"Set-Cookie": "leaked=1"}
    )
    await ask(connector={"api_key": "key", "headers": {"x-team": "a"}})
    await ask(connector={"api_key": "key", "headers": {"AUTHORIZATION": "Basic b"}})
    await ask()
    sent = [request.headers for request in endpoint.requests]
    assert [h.getall("Authorization", []) for h in sent] == [["Bearer key"], ["Basic b"], []]
    assert [h.get("X-Team") for h in sent] == ["a", None, None]
    assert "leaked" not in str(sent)


async def test_azure_works_from_its_url_alone(models, aiohttp_server):
    async def answer(request):
        seen = [
            request.query_string,
            request.headers["api-key"],
            "Authorization" in request.headers,
        ]
        return web.json_response(completion({"content": str(seen)}).body)

    app = web.Application()
    app.router.add_post("/openai/deployments/gpt/chat/completions", answer)
    url = (await aiohttp_server(app)).make_url("/openai/deployments/gpt?api-version=1")
    connector = Connector(name="azure", base_url=str(url), api_key="key")
    [model] = await models.resolve_chain(connector, [], hint=False, allow_private=True)
    answered = await models.complete(connector, model, PROMPT, allow_private=True)
    assert (model, answered.text) == ("gpt", "['api-version=1', 'key', False]")


async def test_a_private_address_is_refused_even_after_a_trusted_call(ask, endpoint):
    await ask()
    with pytest.raises(ModelError, match=r"may not be used.*allow_private_networks"):
        await ask(allow_private=False)
    assert len(endpoint.requests) == 1


async def test_refused_parameters_are_adapted_and_remembered_for_that_model(ask, endpoint):
    def picky(request):
        for name in ("temperature", "reasoning_effort", "response_format"):
            if name in request.body:
                return http_error(400, "Unsupported value.", param=name)
        if "max_tokens" in request.body:
            return http_error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if "max_completion_tokens" not in request.body:
            return http_error(400, "max_tokens: Field required")
        if request.body["max_completion_tokens"] > 4096:
            return http_error(400, "max_completion_tokens is too large")
        return say("Done.")

    endpoint.respond = picky
    options = {"temperature": 0, "reasoning_effort": "low", "output_schema": {"type": "object"}}
    await asyncio.gather(*(ask(**options) for _ in range(5)))
    endpoint.requests.clear()
    await ask(**options)
    assert len(endpoint.requests) == 1
    await ask(model="other", **options)
    assert endpoint.requests[1].body["temperature"] == 0


@pytest.mark.parametrize(
    ("reply", "window"),
    [
        (
            http_error(400, "This model's maximum context length is 8192 tokens. You sent 9000."),
            8192,
        ),
        (http_error(400, "prompt is too long: 250000 tokens > 200000 maximum"), 200_000),
        (http_error(400, "the request exceeds the available context size", n_ctx=4096), 4096),
        (http_error(400, "No.", code="context_length_exceeded"), None),
        (http_error(400, "Provider returned error", metadata={"raw": UPSTREAM}), 200_000),
        (
            http_error(400, "Your request exceeded model token limit: 262144 (requested: 3)"),
            262_144,
        ),
        (http_error(429, "Request too large for m on tokens per min (TPM): Limit 30000"), 30_000),
        (Raw("<html>Too large</html>", 413), None),
    ],
)
async def test_a_prompt_that_is_too_long_is_left_to_the_caller(ask, endpoint, reply, window):
    endpoint.respond = lambda _: reply
    with pytest.raises(ContextTooLong) as error:
        await ask()
    assert (error.value.window, len(endpoint.requests)) == (window, 1)


@pytest.mark.parametrize(
    ("reply", "message", "attempts"),
    [
        (http_error(400, "Your credit balance is too low."), "Add credit.*api_key", 1),
        (http_error(402, "Payment required"), "Add credit.*api_key", 1),
        (http_error(429, "Quota", type="insufficient_quota"), "Add credit.*api_key", 1),
        (http_error(429, "No.", code="project_spend_limit_exceeded"), "spending limit", 1),
        (http_error(429, "No.", code="credit_balance_exhausted"), "Add credit", 1),
        (
            http_error(429, "No.", details={"error_code": "enforced_spend_limit_reached"}),
            "spending limit",
            1,
        ),
        (http_error(400, "You have reached your specified API usage limits."), "api_key", 1),
        (http_error(400, "API key not valid."), "Check the connector's api_key", 1),
        (http_error(404, "The model `m` does not exist"), "default_model", 1),
        (http_error(400, "m is not a valid model ID"), "default_model", 1),
        (Raw({"content": [{"type": "text", "text": "Hi"}], "id": "1"}), "Check its protocol", 1),
        (Raw({"choices": 5}), "Check its protocol", 1),
        (http_error(429, "No credit", code="insufficient_quota"), "No credit", 1),
        (http_error(429, "Tomorrow", headers={"Retry-After": "86400"}), "Tomorrow", 1),
        (http_error(401, "Bad key: hunter2"), r"Bad key: \[redacted\].*api_key", 1),
        (http_error(400, "temperature was never sent"), "never sent", 1),
        (Raw("", 307, {"Location": "/v1/chat/completions"}), "Redirects are not followed", 1),
        (Raw("<html>Sign in</html>"), "JSON object", 1),
        (Raw({"error": "No such model"}), "No such model", 1),
        (Raw("a" * 17 * 2**20), "more than 16 MB", 1),
        (Raw("a" * 17 * 2**20, 500), "more than 16 MB", 1),
    ],
)
async def test_failures_are_readable(ask, endpoint, reply, message, attempts):
    endpoint.respond = lambda _: reply
    with pytest.raises(ModelError, match=message):
        await ask(connector={"api_key": "hunter2"})
    assert len(endpoint.requests) == attempts


async def test_retry_after_is_obeyed(ask, endpoint):
    await ask()
    endpoint.respond = in_order(
        http_error(429, "Wait", headers={"Retry-After": "0.2"}), say("Now.")
    )
    started = time.monotonic()
    assert (await ask()).text == "Now."
    assert time.monotonic() - started >= 0.19


async def test_a_hanging_call_times_out_and_is_tried_again(ask, endpoint):
    await ask()
    endpoint.respond = in_order(asyncio.Future(), say("Now."))
    assert (await ask(connector={"timeout_seconds": 0.5})).text == "Now."
    endpoint.respond = lambda _: asyncio.Future()
    with pytest.raises(ModelError, match=r"within 0\.01 seconds"):
        await ask(connector={"timeout_seconds": 0.01})


async def test_a_refused_connection_names_the_cause(ask):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match="could not be reached: Connection refused"):
            await ask(connector={"base_url": f"http://127.0.0.1:{unheard.getsockname()[1]}"})


@pytest.mark.parametrize(
    "sent", [b"", b"not HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"]
)
async def test_a_connection_that_breaks_is_a_model_error(ask, sent):
    async def hang_up(reader, writer):
        await reader.read(65_536)
        writer.write(sent)
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        with pytest.raises(ModelError, match="could not be reached"):
            await ask(connector={"base_url": url})


async def test_requests_are_paced(ask):
    await ask()
    started = time.monotonic()
    await asyncio.gather(*(ask(connector={"requests_per_minute": 600}) for _ in range(3)))
    assert time.monotonic() - started >= 0.19


async def test_no_call_waits_for_another_to_free_a_connection(ask, endpoint):
    everyone = asyncio.Barrier(150)

    async def together(_):
        await everyone.wait()
        return say("Done.")

    endpoint.respond = together
    async with asyncio.timeout(60):
        answers = await asyncio.gather(*(ask() for _ in range(150)))
    assert {answer.text for answer in answers} == {"Done."}


def test_the_sdk_is_not_loaded_before_the_first_call():
    script = "import sys, repocrew.llm.models as m; m.Models(); "
    script += "sys.exit(bool({'openai', 'anthropic', 'genai_prices'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
