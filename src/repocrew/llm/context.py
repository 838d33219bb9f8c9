"""Fitting a transcript into a model's context window."""

from collections.abc import Sequence
from typing import Any

from repocrew.llm.encoding import bytes_in, size_of
from repocrew.text.outgoing import clip_middle

Json = dict[str, Any]

BYTES_PER_TOKEN = 4
_SHRUNK_RESULT_BYTES = 400
_NOTE_BYTES = 2000
_NOTE = "Earlier turns were removed to fit the context window. What they held:\n"


def estimate_tokens(value: object) -> int:
    """A rough count for a text, a message, or a list of messages or tools."""
    return -(-size_of(value) // BYTES_PER_TOKEN)


def compact(messages: Sequence[Json], max_tokens: int) -> list[Json]:
    """The messages, giving up the least useful text first until they fit.

    Old tool results shrink, then the oldest turns give way to a note, and last of all the newest
    turn and the first prompt lose their middles. The system prompt and the newest calls are never
    cut, so a window too small for those alone is exceeded.
    """
    budget = max_tokens * BYTES_PER_TOKEN
    excess = size_of(messages) - budget
    if excess <= 0:
        return list(messages)
    opening = next((i + 1 for i, m in enumerate(messages) if m["role"] == "user"), 0)
    head, turns = list(messages[:opening]), _turns(messages[opening:])
    # Whatever followed the model's last answer is what it has to act on now.
    newest = max((i for i, t in enumerate(turns) if t[0]["role"] == "assistant"), default=0)
    old, recent = turns[:newest], [message for turn in turns[newest:] for message in turn]

    room = budget - size_of(head) - size_of(recent)
    if len(_newest_that_fit(old, room)) == len(old):
        for turn in old:
            for index, message in enumerate(turn):
                if excess > 0:
                    turn[index] = _shrunk(message)
                    excess -= size_of(message) - size_of(turn[index])
    else:
        note_bytes = max(min(_NOTE_BYTES, budget // 10), len(_NOTE))
        room -= size_of(_note([], note_bytes)) - len(_NOTE) + note_bytes
        staying = _newest_that_fit(old, room)
        old = [[_note(old[: len(old) - len(staying)], note_bytes)], *staying]

    kept = [*head, *(message for turn in old for message in turn), *recent]
    return _levelled(kept, size_of(kept) - budget)


def _turns(messages: Sequence[Json]) -> list[list[Json]]:
    """Each message with the tool results that answer it."""
    turns: list[list[Json]] = []
    for message in messages:
        if message["role"] == "tool" and turns:
            turns[-1].append(message)
        else:
            turns.append([message])
    return turns


def _newest_that_fit(turns: list[list[Json]], room: int) -> list[list[Json]]:
    """With their results shrunk. It starts from the end, to spend nothing on those that go."""
    fitting = []
    for turn in reversed(turns):
        shrunk = [_shrunk(message) for message in turn]
        if (room := room - size_of(shrunk)) < 0:
            break
        fitting.append(shrunk)
    return fitting[::-1]


def _shrunk(message: Json) -> Json:
    return _clipped(message, _SHRUNK_RESULT_BYTES) if message["role"] == "tool" else message


def _clippable_bytes(message: Json) -> int:
    content = message.get("content")
    return bytes_in(content) if isinstance(content, str) and message["role"] != "system" else 0


def _clipped(message: Json, max_bytes: int) -> Json:
    if _clippable_bytes(message) <= max_bytes:
        return message
    return message | {"content": clip_middle(message["content"], max_bytes)}


def _note(turns: list[list[Json]], max_bytes: int) -> Json:
    lines = []
    for message, *_ in turns:
        if message["role"] == "user":
            lines.append(f"- You were told: {clip_middle(str(message['content']), 400)}")
        for tool_call in message.get("tool_calls") or []:
            function = tool_call["function"]
            lines.append(f"- You called {function['name']} {function['arguments'][:100]}")
    summary = clip_middle("\n".join(lines), max_bytes - len(_NOTE))
    return {"role": "user", "content": _NOTE + summary}


def _levelled(messages: list[Json], excess: int) -> list[Json]:
    """Clips the longest messages to one length, the greatest that removes the excess."""
    if excess <= 0:
        return messages
    sizes = sorted(map(_clippable_bytes, messages), reverse=True)
    total = level = 0
    for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=True), start=1):
        total += size
        level = (total - excess) // count
        if level >= following:
            break
    return [_clipped(message, max(level, 100)) for message in messages]
