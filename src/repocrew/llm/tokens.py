"""How much of a model's context window something takes."""

from repocrew.llm.encoding import encode

BYTES_PER_TOKEN = 4


def estimate_tokens(value: object) -> int:
    """A rough count for a text, a message, or a list of messages or tools."""
    return -(-len(encode(value)) // BYTES_PER_TOKEN)
