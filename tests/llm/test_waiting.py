"""Waiting for a busy model, and moving on to the next."""

import asyncio
import time
from functools import partial

import pytest

from repocrew.llm.connector import Connector
from repocrew.llm.errors import ModelBusy, ModelError
from repocrew.llm.model_call import ATTEMPTS, CallObserver
from repocrew.llm.models import Models
from repocrew.simulator.model import EventStream, Raw, http_error, say
from tests.support.model_calls import PROMPT, delta, in_order

BUSY, UNKNOWN = http_error(529, "Overloaded"), http_error(404, "No such model")


class Listener(CallObserver):
    def __init__(self):
        self.heard = []
        self.waits = asyncio.Event()

    async def on_wait(self, model, error):
        self.waits.set()

    async def on_request(self, model, estimated_tokens):
        self.heard.append(f"ask {model}")

    async def on_refused(self):
        self.heard.append("free")

    async def on_fallback(self, failed, error, following):
        self.heard.append(f"{failed} to {following}")


@pytest.mark.parametrize(
    "reply",
    [
        http_error(429, "You exceeded your current quota, please check your plan and billing."),
        http_error(429, "Too many tokens, please wait before trying again."),
        http_error(500, "Sorry"),
        BUSY,
        Raw({"error": {"code": 502, "message": "Upstream"}}),
        Raw({"choices": []}),
        Raw(""),
        EventStream([]),
    ],
)
async def test_a_busy_or_empty_answer_is_waited_out(ask, endpoint, reply):
    endpoint.respond = in_order(reply, reply, say("At last."))
    assert (await ask()).text == "At last."


async def test_waiting_ends_with_the_endpoints_own_words(ask, endpoint):
    await ask()
    endpoint.respond = lambda _: http_error(503, "Overloaded")
    with pytest.raises(ModelBusy, match="503: Overloaded"):
        await ask()
    assert len(endpoint.requests) > 2


async def test_only_one_call_at_a_time_tries_a_busy_model(endpoint):
    connector, times = Connector(name="test", base_url=endpoint.url), []

    def limited(request):
        times.append(time.monotonic())
        return http_error(429, "") if len(times) <= 2 else say("At last.")

    endpoint.respond = limited
    async with Models(wait_seconds=8) as models:
        complete = partial(models.complete, connector, "m", PROMPT, allow_private=True)
        first = asyncio.create_task(complete(observer=(listener := Listener())))
        await listener.waits.wait()
        answers = await asyncio.gather(first, *(complete() for _ in range(20)))

    assert {each.text for each in answers} == {"At last."}
    # The pauses start at 0.5 s and double, less 30% of jitter. Alone, each call would ask at once.
    assert (times[1] - times[0] >= 0.35, times[2] - times[1] >= 0.7) == (True, True)


@pytest.mark.parametrize(
    ("replies", "heard"),
    [
        ([UNKNOWN, say("Done.")], "ask a, free, a to b, ask b"),
        ([http_error(402, "No credit"), say("Done.")], "ask a, free, a to b, ask b"),
        (
            [http_error(429, "Later", headers={"Retry-After": "900"}), say("Done.")],
            "ask a, free, a to b, ask b",
        ),
        ([BUSY, say("Done.")], "ask a, free, ask a"),
        ([Raw({"choices": []}), say("Done.")], "ask a, free, ask a"),
        ([Raw({"choices": [], "usage": {"prompt_tokens": 9}}), say("Done.")], "ask a, ask a"),
        ([EventStream([delta(content="Half")]), say("Done.")], "ask a, ask a"),
    ],
)
async def test_the_next_model_is_asked_when_waiting_cannot_help(ask, endpoint, replies, heard):
    await ask()
    endpoint.respond, listener = in_order(*replies), Listener()
    await ask(model="a", fallbacks=["b"], observer=listener)
    assert ", ".join(listener.heard) == heard


@pytest.mark.parametrize("failure", [UNKNOWN, BUSY])
async def test_a_busy_model_gives_way_and_is_asked_again_if_the_next_fails(ask, endpoint, failure):
    def respond(request):
        asked = [each.body["model"] for each in endpoint.requests]
        return failure if asked[-1] == "b" else say("Done.") if "b" in asked else BUSY

    await ask()
    endpoint.respond = respond
    assert (await ask(model="a", fallbacks=["b"])).model == "a"


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0.4"}])
async def test_waiting_ends_when_every_model_stays_busy(ask, endpoint, headers):
    await ask()
    endpoint.respond = lambda _: http_error(429, "Later", headers=headers)
    with pytest.raises(ModelBusy, match="Later"):
        await ask(model="a", fallbacks=["b"])
    assert {"a", "b"} < {each.body["model"] for each in endpoint.requests}
    assert len(endpoint.requests) < 20


async def test_an_endpoint_that_keeps_breaking_off_is_not_waited_for(ask, endpoint):
    endpoint.respond = lambda _: EventStream([delta(content="Half")])
    with pytest.raises(ModelError, match="broke off"):
        await ask()
    assert len(endpoint.requests) == ATTEMPTS
    endpoint.respond = lambda _: say("Done.")
    await ask()
    assert endpoint.requests[-1].body["stream"] is True


async def test_an_endpoint_that_never_ends_a_stream_is_asked_without(ask, endpoint):
    endpoint.respond = lambda request: (
        EventStream([delta(content="Done.")]) if request.body.get("stream") else say("Done.")
    )
    answers = [(await ask()).text for _ in range(2)]
    assert (answers, len(endpoint.requests)) == (["Done."] * 2, ATTEMPTS + 1)
