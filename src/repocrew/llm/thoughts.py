"""Removes the thinking that some models put in their answer, between `<think>` tags."""

import re

_OPENING = re.compile(r"<(think|thinking|thought)>")
# A tag after a word or a quotation mark, or in mid-sentence, is only being mentioned.
_IN_SENTENCE_BEFORE = re.compile(r"""(?:[\w,:] |["'(“‘])\Z""")  # noqa: RUF001
_IN_SENTENCE_AFTER = re.compile(r""" [a-z(]|[`"'),.;:”’]""")  # noqa: RUF001


def without_thoughts(text: str) -> str:
    """Keeps the tags where the model is writing about them, in code or in a sentence."""
    # Some chat templates open the thought in the prompt, so the answer holds only its end.
    thought, tag, rest = text.partition("</think>")
    is_mentioned = _is_mentioned(text, len(thought)) or _IN_SENTENCE_AFTER.match(rest)
    if tag and not (is_mentioned or "<think>" in thought or thought.count("```") % 2):
        text = rest
    kept, position, backticks = [], 0, 0
    while opening := _OPENING.search(text, position):
        before = text[position : opening.start()]
        backticks += before.count("`")
        if backticks % 2 or _is_mentioned(text, opening.start()):
            kept.append(before + opening[0])
            position = opening.end()
            continue
        ending = text.find(f"</{opening[1]}>", opening.end())
        if ending < 0:  # The answer was cut off while the model was thinking.
            return "".join([*kept, before]).strip()
        kept.append(before)
        position = text.index(">", ending) + 1
    return "".join([*kept, text[position:]]).strip()


def _is_mentioned(text: str, position: int) -> bool:
    return bool(_IN_SENTENCE_BEFORE.search(text[max(0, position - 2) : position]))
