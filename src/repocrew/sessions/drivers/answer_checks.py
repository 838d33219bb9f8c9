"""Recognises model messages that must not be posted: broken calls, and announcements."""

import re

from repocrew.extensions.base import Stopped
from repocrew.llm.answer import Answer
from repocrew.sessions.transcripts.steps import Message
from repocrew.sessions.transcripts.transcript import Transcript

SUBMIT_REVIEW = (
    "You have not submitted your review, and nobody sees this conversation. Finish any reading "
    "that you need, then call `submit_review`, also if you found nothing."
)
MAX_BROKEN_CALLS = 2

_ANNOUNCEMENT = re.compile(
    r"(?:(?:ok(?:ay)?|now|first|next|so|then),? )*(?:let me(?! know)|let's|i(?:'ll| will| need to"
    r"| am going to|'m going to)) (?:now |first |also )?(?:look|take|check|read|examine|inspect"
    r"|search|see|start|begin|review|analy[sz]e|fetch|get|find|open|verify|investigate"
    r"|call|submit)",
    re.IGNORECASE,
)
_LONGEST_ANNOUNCEMENT = 400


def correction_for_broken_call(answer: Answer, transcript: Transcript) -> Message | None:
    """Raises if the model keeps writing calls that cannot be read."""
    if not answer.problem:
        return None
    if transcript.told["broken_call"] >= MAX_BROKEN_CALLS:
        raise Stopped(
            "failure",
            "The model kept writing tool calls that could not be read. "
            "Check that its server is set up for tool calls, or choose another model.",
        )
    return Message(text=answer.problem, reason="broken_call")


def request_to_submit(transcript: Transcript) -> Message | None:
    """Asks a reviewer that answered in text to call the tool: once, and if a turn is left."""
    if transcript.told["no_review"] or transcript.told["last_turn"]:
        return None
    return Message(text=SUBMIT_REVIEW, reason="no_review")


def review_in_text(answer: Answer, transcript: Transcript) -> str:
    """What to post for a reviewer that will not call the tool. Raises if it wrote no review."""
    texts = [answer.text]
    # Asked to submit, a model may only point to the review that it has just written.
    match transcript.messages()[-3:]:
        case [{"role": "assistant", "content": str() as earlier}, {"content": asked}, _]:
            texts += [earlier] if str(asked).startswith(SUBMIT_REVIEW) else []
    if reviews := [text for text in texts if not is_announcement(text)]:
        return max(reviews, key=len)
    raise Stopped("failure", "The model said what it would do next, but submitted no review.")


def is_announcement(text: str) -> bool:
    """Whether a short text ends by saying what the model is about to do."""
    last_sentence = re.split(r"[.!?]\s+|\n", text.strip().replace("\u2019", "'"))[-1]
    return len(text) <= _LONGEST_ANNOUNCEMENT and bool(_ANNOUNCEMENT.match(last_sentence))
