"""Messages and scripts for the tests that call a model without a server."""

PROTOCOLS = ("chat", "responses", "anthropic")
PROMPT = [{"role": "user", "content": "Review this."}]
READ_FILE = {"name": "read_file", "description": "Reads.", "parameters": {"type": "object"}}
TOOLS = [{"type": "function", "function": READ_FILE}]


def in_order(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


def answered(answer):
    """The answer's message, and a result for each of its calls."""
    results = [{"role": "tool", "tool_call_id": c.id, "content": "text"} for c in answer.calls]
    return [answer.to_message(), *results]


def delta(finish_reason=None, **fields):
    """One event of a Chat Completions stream."""
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}
