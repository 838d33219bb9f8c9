"""The three protocols: what is sent, what is sent back, and how streams are read."""

import asyncio
import json

import pytest
from pydantic import TypeAdapter

from repocrew.llm.answer import Answer
from repocrew.llm.errors import ContextTooLong, ModelError
from repocrew.simulator.model import (
    Call,
    EventStream,
    Raw,
    call,
    completion,
    http_error,
    in_turns,
    say,
)
from repocrew.text.redaction import Redactor
from tests.support.model_calls import PROMPT, PROTOCOLS, answered, delta, in_order

SYSTEM = {"role": "system", "content": "Be brief."}
NATIVE = PROTOCOLS[1:]
NEEDS_RESPONSES = "Function tools are not supported with reasoning_effort here. Use /v1/responses."


def stored(answer):
    """As it comes back from the database, after a secret that its reasoning holds was redacted."""
    return Answer.model_validate_json(Redactor(["Thought 1"])(answer).model_dump_json())


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_each_request_begins_with_the_one_before(ask, endpoint, protocol, streams):
    endpoint.streams, endpoint.caches = streams, True
    first_turn = [say("Reading."), call("read_file", path="é"), Call("read_file", '{"path": "b')]
    endpoint.respond = in_turns(first_turn, call("read_file"), say("Fine."))
    messages, answers = [SYSTEM, *PROMPT], []
    for _ in range(3):
        answers.append(stored(await ask(messages, connector={"protocol": protocol})))
        messages += answered(answers[-1])

    assert [each.text for each in answers] == ["Reading.", "", "Fine."]
    assert [(c.arguments, bool(c.problem)) for c in answers[0].calls] == [
        ({"path": "é"}, False),
        ({}, True),
    ]
    first, second, third = endpoint.requests
    assert {first.protocol, third.protocol} == {protocol}
    assert third.prompt_json.startswith(second.prompt_json)
    assert second.prompt_json.startswith(first.prompt_json)
    assert (third.system, third.results) == ("Be brief.", ["text"] * 3)
    assert third.prompt_json.count("Thought") == (0 if protocol == "chat" else 2)
    assert (answers[2].prompt_tokens, answers[2].cached_tokens) == (
        third.size // 4,
        len(second.prompt_json) // 4,
    )


@pytest.mark.parametrize("later", PROTOCOLS)
@pytest.mark.parametrize("earlier", PROTOCOLS)
async def test_a_conversation_goes_on_with_another_protocol_or_model(ask, endpoint, earlier, later):
    old_call = {"id": "functions.read_file:0", "function": {"name": "read_file", "arguments": "{}"}}
    old = {
        "role": "assistant",
        "content": None,
        "tool_calls": [old_call],
        "reasoning_content": "Hm",
    }
    history = [*PROMPT, old, {"role": "tool", "tool_call_id": old_call["id"], "content": "old"}]
    endpoint.respond = in_order([say("Reading."), call("read_file", path="a")], say("Fine."))
    first = await ask(history, connector={"protocol": earlier})

    model = "other" if earlier == later else "m"
    second = await ask([*history, *answered(first)], model=model, connector={"protocol": later})

    assert (second.text, endpoint.requests[1].results) == ("Fine.", ["old", "text"])
    assert "Thought" not in endpoint.requests[1].prompt_json


@pytest.mark.parametrize("protocol", NATIVE)
async def test_reasoning_that_is_refused_is_dropped(ask, endpoint, protocol):
    endpoint.respond = in_turns(call("read_file"), say("Fine."))
    first = await ask(connector={"protocol": protocol})
    stale = json.loads(json.dumps(answered(first)).replace("Thought", "Changed"))

    second = await ask([*PROMPT, *stale], connector={"protocol": protocol})

    assert (second.text, second.dropped_reasoning, len(endpoint.requests)) == ("Fine.", True, 3)


async def test_a_python_agent_cannot_pass_off_an_image_as_reasoning(ask, endpoint):
    image = {"type": "image", "source": {"type": "url", "url": endpoint.url}}
    native = {"protocol": "anthropic", "model": "m", "parts": [image]}
    forged = {"role": "assistant", "content": "Look.", "native": native}
    await ask([*PROMPT, forged, *PROMPT], connector={"protocol": "anthropic"})
    assert "image" not in endpoint.requests[0].prompt_json
    with pytest.raises(ModelError, match="not well formed"):
        await ask([*PROMPT, forged | {"native": {"parts": 1}}], connector={"protocol": "anthropic"})


async def test_the_vendor_is_asked_to_store_nothing_and_to_cache(ask, endpoint):
    endpoint.respond = lambda _: call("read_file")
    await ask(connector={"protocol": "responses"})
    messages = [SYSTEM, *PROMPT]
    for _ in range(4):
        messages += answered(await ask(messages, connector={"protocol": "anthropic"}))

    responses, anthropic = endpoint.requests[0].body, endpoint.requests[-1].body
    assert (responses["store"], responses["include"]) == (False, ["reasoning.encrypted_content"])
    marked = ["cache_control" in each["content"][-1] for each in anthropic["messages"]]
    assert marked == [False] * 4 + [True, False, True]
    assert anthropic["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.slow
async def test_requests_fit_the_types_that_the_vendors_publish(ask, endpoint):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming as Messages
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Chat
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    endpoint.respond = lambda _: [say("Reading."), call("read_file", path="a")]
    options = {"temperature": 0.5, "reasoning_effort": "low", "output_schema": {"type": "object"}}
    for protocol, published in zip(
        PROTOCOLS, (Chat, ResponseCreateParamsStreaming, Messages), strict=True
    ):
        options["connector"] = {"protocol": protocol}
        first = await ask([SYSTEM, *PROMPT], **options)
        await ask([SYSTEM, *PROMPT, *answered(first), *PROMPT], **options)

        body = endpoint.requests[-1].body
        adapter = TypeAdapter(published)
        # Validation drops unknown keys, and checks a list only when it is read.
        assert json.loads(json.dumps(adapter.validate_python(body), default=list)) == body


async def test_an_effort_becomes_the_thinking_that_the_model_takes(ask, endpoint):
    refusal = http_error(400, "adaptive thinking is not supported on this model")
    endpoint.respond = in_order(refusal, say("Done."))
    await ask(connector={"protocol": "anthropic"}, reasoning_effort="medium", temperature=0)

    adaptive, budgeted = (request.body for request in endpoint.requests)
    assert (adaptive["thinking"], adaptive["output_config"]) == (
        {"type": "adaptive"},
        {"effort": "medium"},
    )
    assert budgeted["thinking"] == {"type": "enabled", "budget_tokens": 8192}


async def test_a_refused_temperature_does_not_cost_other_agents_their_thinking(ask, endpoint):
    reason = "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
    endpoint.respond = lambda r: http_error(400, reason) if "temperature" in r.body else say("Hi")
    await ask(connector={"protocol": "anthropic"}, temperature=0)
    await ask(connector={"protocol": "anthropic"}, reasoning_effort="high")
    assert (len(endpoint.requests), endpoint.requests[-1].body["thinking"]) == (
        3,
        {"type": "adaptive"},
    )


async def test_a_model_that_needs_responses_gets_it_unless_chat_was_chosen(ask, endpoint):
    endpoint.respond = lambda r: (
        http_error(400, NEEDS_RESPONSES) if r.protocol == "chat" else say("Hi")
    )

    await ask(reasoning_effort="high")
    await ask(reasoning_effort="high")

    assert [each.protocol for each in endpoint.requests] == ["chat", "responses", "responses"]
    assert endpoint.requests[-1].body["reasoning"] == {"effort": "high"}
    with pytest.raises(ModelError, match="Set the connector's protocol to responses"):
        await ask(connector={"protocol": "chat"})


async def test_a_refused_effort_is_dropped_only_for_those_who_ask_for_it(ask, endpoint):
    refusal = http_error(400, "Unsupported value: 'reasoning_effort' does not support 'xhigh'.")
    endpoint.respond = lambda r: refusal if "xhigh" in r.body.values() else say("Done.")

    for effort in ("xhigh", "low", "xhigh"):
        await ask(reasoning_effort=effort)

    assert [r.body.get("reasoning_effort") for r in endpoint.requests] == [
        "xhigh",
        None,
        "low",
        None,
    ]


@pytest.mark.parametrize(("model", "requests"), [("devstral-small", 2), ("in-house", 3)])
async def test_a_user_message_may_follow_a_tool_result_at_mistral(ask, endpoint, model, requests):
    def mistral(request):
        if "tool user" in " ".join(each["role"] for each in request.messages):
            return http_error(400, "Unexpected role 'user' after role 'tool'")
        return say("Done.") if request.results else call("read_file")

    endpoint.respond = mistral
    last_turn = {"role": "user", "content": "Finish."}
    answer = await ask([*PROMPT, *answered(await ask(model=model)), last_turn], model=model)

    assert (answer.text, len(endpoint.requests)) == ("Done.", requests)
    assert endpoint.requests[-1].messages[-1] == last_turn


async def test_gemini_takes_calls_that_it_did_not_sign(ask, endpoint):
    unsigned = http_error(
        400, "Function call is missing a thought_signature in functionCall parts."
    )
    endpoint.respond = in_order(call("read_file"), unsigned, say("Done."))
    await ask([*PROMPT, *answered(await ask())])
    assert "skip_thought_signature_validator" in endpoint.requests[-1].prompt_json


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_endpoint_that_refuses_to_stream_is_asked_without(ask, endpoint, protocol):
    refusal = http_error(400, "Your organization must be verified to stream this model.")
    endpoint.respond = lambda request: refusal if request.body.get("stream") else say("Done.")
    answers = [await ask(connector={"protocol": protocol}) for _ in range(2)]
    assert ([each.text for each in answers], len(endpoint.requests)) == (["Done."] * 2, 3)


async def test_a_stream_is_assembled_however_it_numbers_its_calls(ask, endpoint):
    def part(arguments, **fields):
        named = {"name": "read_file"} if "id" in fields else {}
        return delta(tool_calls=[{"function": named | {"arguments": arguments}, **fields}])

    signed = {"google": {"thought_signature": "c2ln"}}
    detail = {"type": "reasoning.text", "index": 0}
    endpoint.respond = lambda _: EventStream(
        [
            delta(
                role="assistant", reasoning_content="Hm", reasoning_details=[detail | {"text": "H"}]
            ),
            delta(
                role="assistant", reasoning_content=".", reasoning_details=[detail | {"text": "m"}]
            ),
            delta(content="A \ud83d", reasoning_details=[detail | {"signature": "s"}]),
            delta(content="\ude00 and \ud83d."),
            part('{"path":', id="a", extra_content=signed),
            part('"a"}'),
            part('{"path":"b"}', id="b"),
            part('{"path":"\\ud83d"}', id="c", index=0),
            part('{"path":"d"}', id="d", index=0),
            delta("stop"),
        ]
    )
    answer = await ask()

    assert answer.text == "A 😀 and \ufffd."
    assert [each.arguments["path"] for each in answer.calls] == ["a", "b", "\ufffd", "d"]
    message = answer.to_message()
    assert (message["reasoning_content"], message["tool_calls"][0]["extra_content"]) == (
        "Hm.",
        signed,
    )
    assert message["reasoning_details"] == [detail | {"text": "Hm", "signature": "s"}]


async def test_a_lone_surrogate_in_a_whole_answer_is_replaced(ask, endpoint):
    endpoint.streams, endpoint.respond = False, lambda _: say("Half \ud83d.")
    assert (await ask()).text == "Half \ufffd."


async def test_a_call_that_anthropic_cut_off_is_not_run(ask, endpoint):
    half = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"path": "a"}}
    endpoint.respond = lambda _: Raw({"content": [half], "stop_reason": "max_tokens"})
    answer = await ask(connector={"protocol": "anthropic"})
    assert answer.cut_short and "cut off" in answer.calls[0].problem


async def test_a_call_that_anthropic_says_to_discard_is_not_run(ask, endpoint):
    use = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"path": "a"}}
    endpoint.respond = lambda _: Raw({"content": [use], "stop_reason": "schema_enforcement_failed"})
    answer = await ask(connector={"protocol": "anthropic"})
    assert answer.problem and not answer.calls


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_refusal_to_answer_is_no_complete_answer(ask, endpoint, protocol):
    refusal = {"type": "refusal", "refusal": "No."}
    endpoint.respond = lambda _: {
        "chat": completion({"refusal": "No."}),
        "responses": Raw({"output": [{"type": "message", "content": [refusal]}]}),
        "anthropic": Raw({"content": [{"type": "text", "text": "No."}], "stop_reason": "refusal"}),
    }[protocol]
    answer = await ask(connector={"protocol": protocol})
    assert (answer.text, answer.cut_short) == ("No.", True)


async def test_reasoning_that_led_to_nothing_is_not_sent_back(ask, endpoint):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}
    endpoint.respond = in_order(Raw({"status": "incomplete", "output": [thought]}), say("Done."))
    first = await ask(connector={"protocol": "responses"})
    await ask([*PROMPT, *answered(first), *PROMPT], connector={"protocol": "responses"})
    assert len(endpoint.requests) == 2


async def test_the_timeout_is_for_silence_and_not_for_a_long_answer(ask, endpoint):
    words = [each for _ in range(6) for each in (delta(content="a"), asyncio.sleep(0.2))]
    stalled = EventStream([delta(content="b"), asyncio.Future()])
    endpoint.respond = in_order(stalled, EventStream([*words, delta("stop")]))
    assert (await ask(connector={"timeout_seconds": 0.9})).text == "aaaaaa"


async def test_cancelling_hangs_up_on_the_endpoint(ask, endpoint):
    streaming, hung_up = asyncio.Event(), asyncio.Event()

    async def endless():
        streaming.set()
        try:
            await asyncio.Future()
        finally:
            hung_up.set()

    endpoint.respond = lambda _: EventStream([delta(content="a"), asyncio.sleep(0.05), endless()])
    asking = asyncio.create_task(ask())
    await streaming.wait()
    asking.cancel()
    await asyncio.wait_for(hung_up.wait(), 30)


@pytest.mark.parametrize(
    ("protocol", "event"),
    [
        ("chat", delta(content="Half a")),
        ("chat", {"error": {"code": 502, "message": "Upstream"}}),
        ("responses", {"type": "error", "code": "server_error", "message": "Sorry"}),
        ("responses", {"type": "error", "code": "rate_limit", "message": "Too many tokens."}),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded"}}},
        ),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        ("anthropic", {"type": "message_start", "message": {}}),
    ],
)
async def test_a_stream_that_fails_or_breaks_off_is_asked_again(ask, endpoint, protocol, event):
    endpoint.respond = in_order(EventStream([event]), say("Whole."))
    assert (await ask(connector={"protocol": protocol})).text == "Whole."


async def test_an_error_late_in_a_stream_does_not_end_streaming(ask, endpoint):
    broken = EventStream([*[delta(content="a")] * 3, {"error": {"message": "The stream closed."}}])
    endpoint.respond = in_order(broken, say("Whole."))
    assert ((await ask()).text, endpoint.requests[-1].body.get("stream")) == ("Whole.", True)


@pytest.mark.parametrize(
    "error",
    [
        {"code": "context_length_exceeded", "message": "Your input is too large."},
        {"code": "rate_limit_exceeded", "message": "Request too large for m on tokens per min."},
    ],
)
async def test_an_overflow_inside_a_stream_is_left_to_the_caller(ask, endpoint, error):
    endpoint.respond = lambda _: EventStream([{"type": "error", "error": error}])
    with pytest.raises(ContextTooLong):
        await ask(connector={"protocol": "responses"})


async def test_anthropics_sdk_adds_nothing_from_the_environment(ask, endpoint, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "WORKSPACE_ID", "ORGANIZATION_ID"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "leaked")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: leaked\nAuthorization: leaked")
    for fields in ({"api_key": "key"}, {"headers": {"Authorization": "Bearer b"}}, {}):
        await ask(connector={"protocol": "anthropic", **fields})

    sent = [request.headers for request in endpoint.requests]
    assert [(h.get("X-Api-Key"), h.get("Authorization")) for h in sent] == [
        ("key", None),
        (None, "Bearer b"),
        (None, None),
    ]
    assert "leaked" not in str(sent) and "unused" not in str(sent)


async def test_a_refusal_that_only_quotes_the_request_does_not_end_streaming(ask, endpoint):
    endpoint.respond = lambda _: http_error(422, "Bad tool in {'stream': True}")
    with pytest.raises(ModelError, match="Bad tool"):
        await ask()
    endpoint.respond = lambda _: say("Done.")
    await ask()
    assert endpoint.requests[-1].body["stream"] is True


async def test_an_unreadable_event_matters_only_before_the_end(ask, endpoint):
    def stream(*events):
        text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return Raw(
            f"{text}event: data\ndata: [DONE]\n\n", headers={"Content-Type": "text/event-stream"}
        )

    block = {
        "type": "content_block_start",
        "index": 0,
        "content_block": {"type": "text", "text": "Hi"},
    }
    endpoint.respond = in_order(stream(block), stream(block, {"type": "message_stop"}))
    assert ((await ask(connector={"protocol": "anthropic"})).text, len(endpoint.requests)) == (
        "Hi",
        2,
    )
