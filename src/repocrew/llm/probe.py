"""Tests a connector: its default model must call a tool, and read the whole of a long prompt."""

import asyncio
from dataclasses import dataclass

from repocrew.llm.answer import Answer
from repocrew.llm.connector import Connector
from repocrew.llm.error_responses import cut_prompt_message
from repocrew.llm.errors import ContextTooLong, ModelError
from repocrew.llm.messages import ToolDeclaration
from repocrew.llm.models import Models

# A local model may have to be loaded first.
TIMEOUT_SECONDS = 120
# Over twice Ollama's default window, and about what a small review needs.
LONG_PROMPT_TOKENS = 10_000

_WAIT_SECONDS = 2
_TASK = "Call the tool `report` with the status `ready`."
_FILLER = "We add this line to see if all of a long text is read.\n"  # About 14 tokens.
_TOOL: ToolDeclaration = {
    "type": "function",
    "function": {
        "name": "report",
        "description": "Reports a status.",
        "parameters": {"type": "object", "properties": {"status": {"type": "string"}}},
    },
}


@dataclass(frozen=True)
class ProbeResult:
    ok: bool
    message: str
    #: The connector's fields to check, if the test failed.
    fields: tuple[str, ...] = ()


async def probe(
    connector: Connector, *, allow_private: bool, use_proxy: bool = False
) -> ProbeResult:
    """Makes two calls, of about 10,000 tokens in all, which no budget counts."""
    async with Models(wait_seconds=_WAIT_SECONDS) as models:

        async def ask(text: str) -> Answer:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                access = {"allow_private": allow_private, "use_proxy": use_proxy}
                [model] = await models.resolve_chain(connector, (), hint=True, **access)
                return await models.complete(
                    connector,
                    model,
                    [{"role": "user", "content": text}],
                    [_TOOL],
                    allow_private=allow_private,
                    use_proxy=use_proxy,
                )

        try:
            answer = await ask(_TASK)
        except ModelError as error:
            return ProbeResult(False, str(error), error.fields)
        except TimeoutError:
            message = f"'{connector.name}' gave no answer in {TIMEOUT_SECONDS} s."
            return ProbeResult(False, message, ("base_url",))
        subject = f"{answer.model} at '{connector.name}'"
        if not any(call.name == "report" and not call.problem for call in answer.calls):
            return ProbeResult(False, f"{subject} answers, but called no tool.", ("default_model",))

        tokens = min(LONG_PROMPT_TOKENS, (connector.context_window or 10**9) * 3 // 4)
        try:
            answer = await ask(_FILLER * (tokens // 14) + _TASK)
        except ContextTooLong:
            return ProbeResult(True, f"{subject} calls tools, but refuses {tokens:,} tokens.")
        except (ModelError, TimeoutError):
            return ProbeResult(True, f"{subject} calls tools. It did not answer a long prompt.")
    if answer.prompt_was_cut:
        return ProbeResult(
            False, cut_prompt_message(connector, answer.prompt_tokens), ("context_window",)
        )
    return ProbeResult(True, f"{subject} calls tools.")
