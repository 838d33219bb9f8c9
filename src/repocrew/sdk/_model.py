"""Conversations with the agent's model."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn, overload

from repocrew.sdk._channel import Channel, Json
from repocrew.sdk._errors import ForgeError
from repocrew.sdk._functions import Function
from repocrew.sdk._schema import schema_errors
from repocrew.sdk._tools import Tool

Message = dict[str, Any]
"""A `role` (`system`, `user` or `assistant`) and its `content`, which is text."""

_Offered = Iterable[Tool | Callable[..., Any]]
_CORRECTIONS = 2


class Model:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    @overload
    async def chat(
        self, messages: str | Sequence[Message], *, output_schema: None = None, tools: _Offered = ()
    ) -> str: ...

    @overload
    async def chat(
        self,
        messages: str | Sequence[Message],
        *,
        output_schema: Mapping[str, Any],
        tools: _Offered = (),
    ) -> Any: ...

    async def chat(
        self,
        messages: str | Sequence[Message],
        *,
        output_schema: Mapping[str, Any] | None = None,
        tools: _Offered = (),
    ) -> Any:
        """The model's text, or with `output_schema` its JSON, which fits that schema.

        The model may first call `tools`: those of `ctx.forge.tools`, and your own functions.
        """
        history = [_user(messages)] if isinstance(messages, str) else list(messages)
        offered = _by_name(tools)
        schema = None if output_schema is None else dict(output_schema)
        corrections = broken_calls = 0
        while True:
            answer = self._ask(history, offered.values(), schema)
            history.append(answer["message"])
            history += [await _result(call, offered) for call in answer["calls"]]
            if answer["calls"]:
                continue
            if answer["problem"]:
                if (broken_calls := broken_calls + 1) > _CORRECTIONS:
                    raise ForgeError("The model kept writing tool calls that could not be read.")
                history.append(_user(answer["problem"]))
                continue
            if schema is None:
                return answer["text"]
            value, fault = _read(answer["text"], schema)
            if not fault:
                return value
            if corrections == _CORRECTIONS:
                raise ForgeError(f"The model's answer does not fit the schema: {fault}")
            corrections += 1
            history.append(_user(f"{fault} Answer again, with only JSON that fits the schema."))

    def _ask(
        self, history: list[Message], tools: Iterable[Tool | Function], schema: Json | None
    ) -> Any:
        return self._channel.ask(
            "model",
            messages=history,
            tools=[each.name for each in tools if isinstance(each, Tool)],
            functions=[
                {"name": each.name, "description": each.description, "parameters": each.parameters}
                for each in tools
                if isinstance(each, Function)
            ],
            output_schema=schema,
        )


def _user(text: str) -> Message:
    return {"role": "user", "content": text}


def _by_name(tools: _Offered) -> dict[str, Tool | Function]:
    named: dict[str, Tool | Function] = {}
    for each in tools:
        if not callable(each):
            raise TypeError(f"`tools` takes functions and `ctx.forge.tools.NAME`, not {each!r}.")
        tool = each if isinstance(each, Tool) else Function(each)
        if named.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"Two tools are named {tool.name}.")
    return named


async def _result(call: Json, offered: Mapping[str, Tool | Function]) -> Message:
    try:
        if call["name"] not in offered:
            raise ForgeError(f"There is no such tool. You have: {', '.join(offered) or 'none'}.")
        if call["problem"]:
            raise ForgeError(call["problem"])
        text = await offered[call["name"]](**call["arguments"])
    except ForgeError as error:
        text = f"Error: {error}"
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def _read(text: str, schema: Json) -> tuple[Any, str]:
    """Extract and check the JSON in an answer. Weak models wrap it in a fence or in prose."""
    wrapped = (r"```(?:json)?(.*)```", r"(\{.*\})", r"(\[.*\])")
    inner = [found[1] for pattern in wrapped if (found := re.search(pattern, text, re.DOTALL))]
    readings = []
    for candidate in (text, *sorted(inner, key=len, reverse=True)):
        with suppress(ValueError, RecursionError):
            readings.append(json.loads(candidate, parse_constant=_not_json))
    if not readings:
        return None, "The answer is not JSON."
    return readings[0], " ".join(list(schema_errors(readings[0], schema))[:5])


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)
