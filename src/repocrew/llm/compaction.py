"""Shortens a conversation that has outgrown the context window.

Any change near the start of a request spoils the prompt cache. So a conversation is compacted
rarely and deeply, and then grows unchanged until it is full again.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import cast

from repocrew.llm.messages import ChatMessage, calls_in
from repocrew.llm.tokens import BYTES_PER_TOKEN, estimate_tokens
from repocrew.text.outgoing import clip_middle
from repocrew.text.plural import plural

# This many messages are never dropped: the system prompt, and the first prompt with the task.
OPENING = 2

_SUMMARY_BYTES = 12_000
_SMALLEST_CLIP_BYTES = 100
_INTRODUCTION = (
    "Earlier turns were removed to fit the context window. Your task is still the one in the first "
    "message. Tool results from those turns are gone: read again what you need."
)


def summary_bytes(max_tokens: int) -> int:
    return max(min(_SUMMARY_BYTES, max_tokens * BYTES_PER_TOKEN // 10), len(_INTRODUCTION))


def turns_to_drop(turns: Sequence[ChatMessage], room: int) -> int:
    """How many of the oldest messages must go for the rest to fit in `room` tokens.

    A call stays with its results. The model's last answer, and all after it, always stays.
    """
    starts = [index for index, each in enumerate(turns) if each["role"] == "assistant"]
    from_end = list(accumulate(map(estimate_tokens, reversed(turns))))[::-1]
    if not starts or from_end[0] <= room:
        return 0
    return next((index for index in starts if from_end[index] <= room), starts[-1])


def summarize(dropped: Sequence[ChatMessage], edited: Collection[str], max_bytes: int) -> str:
    """What people said, the files edited, and as many of the latest steps as there is room for."""
    share = (max_bytes - len(_INTRODUCTION)) // 3
    said = [f"- {each['content']}" for each in dropped if each["role"] == "user"]
    parts = [_INTRODUCTION]
    if said:
        each_share = max(share // len(said), 400)
        lines = "\n".join(clip_middle(line, each_share) for line in said)
        parts.append(clip_middle(f"You were also told:\n{lines}", share))
    if edited:
        parts.append(clip_middle(f"Files that you have edited: {', '.join(edited)}", share))
    steps = [line for message in dropped for line in _steps_in(message)]
    room = max_bytes - len("\n\n".join(parts).encode()) - 80
    sizes = accumulate(len(line.encode()) + 1 for line in reversed(steps))
    if shown := sum(size <= room for size in sizes):
        left_out = len(steps) - shown
        earlier = plural(left_out, "earlier step is", "earlier steps are")
        omitted = f" ({earlier} left out)" if left_out else ""
        parts.append("\n".join([f"What you did{omitted}:", *steps[-shown:]]))
    return "\n\n".join(filter(None, parts))


def _steps_in(message: ChatMessage) -> list[str]:
    text = message["content"] if message["role"] == "assistant" else None
    lines = [f"- You said: {_one_line(text, 300)}"] if text else []
    functions = (call["function"] for call in calls_in(message))
    return lines + [f"- You called {f['name']} {_one_line(f['arguments'], 100)}" for f in functions]


def _one_line(text: str, length: int) -> str:
    return " ".join(text[:length].split()) + ("…" if len(text) > length else "")


def clip_length(messages: Sequence[ChatMessage], max_tokens: int) -> int | None:
    """The length in bytes to cut the longest messages to, so that all fit. None if they do."""
    if estimate_tokens(messages) <= max_tokens:
        return None
    low, high = _SMALLEST_CLIP_BYTES, max_tokens * BYTES_PER_TOKEN
    while high - low > 50:
        middle = (low + high) // 2
        fits = estimate_tokens(clipped(messages, middle)) <= max_tokens
        low, high = (middle, high) if fits else (low, middle)
    return low


def clipped(messages: Sequence[ChatMessage], max_bytes: int | None) -> list[ChatMessage]:
    """Long messages lose their middles. The system prompt and calls are never cut."""
    return [
        cast(ChatMessage, {**each, "content": clip_middle(each["content"], max_bytes)})
        if max_bytes and each["content"] and each["role"] != "system"
        else each
        for each in messages
    ]
