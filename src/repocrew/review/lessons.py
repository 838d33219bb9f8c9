"""What a lesson says, where it applies, and how it is shown to a model."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence

from repocrew.context.session import SessionContext
from repocrew.review.feedback import FindingThread, Rejection
from repocrew.review.replies import own_words
from repocrew.store import lessons
from repocrew.store.lessons import Lesson
from repocrew.text.digest import digest
from repocrew.text.incoming import as_data, visible_code
from repocrew.text.redaction import Redactor

MAX_REPLY_CHARACTERS = 400
MAX_FINDING_CHARACTERS = 200
PROMPT_BYTES = 4_000
INTRODUCTION = (
    "This repository's maintainers rejected earlier findings of yours, as listed below with the "
    "paths that each concerns. Do not report the same kind of thing again, unless the reason that "
    "they gave does not hold here. A lesson excuses no other defect."
)

_EVERYWHERE = re.compile(
    r"\b(anywhere|everywhere|(repo|project)-wide|(in|across|throughout) "
    r"(this|the|our)( whole| entire)? (repo(sitory)?|project|code ?base))\b",
    re.IGNORECASE,
)


def lesson_id(repository_id: int, thread: FindingThread) -> str:
    return digest("lesson", repository_id, thread.first.id)


def lesson_from(
    repository_id: int, thread: FindingThread, rejection: Rejection, redact: Redactor
) -> Lesson | None:
    """An untrusted finding is not quoted, since that would put an outsider's words in prompts."""
    posted, writer = thread.posted, rejection.writer
    words = own_words(redact(rejection.reply.body)) if rejection.reply else ""
    reply = f'"{_shortened(words, MAX_REPLY_CHARACTERS)}"'
    if posted.untrusted:
        if not words:
            return None
        text = f"{writer} answered a finding: {reply}"
    else:
        finding = _shortened(redact(posted.finding.body), MAX_FINDING_CHARACTERS)
        reaction = f"answered: {reply}" if words else "gave it a thumbs down."
        text = f'On {thread.first.path} you said: "{finding}" {writer} {reaction}'
    return Lesson(
        id=lesson_id(repository_id, thread),
        repository_id=repository_id,
        agent=posted.agent,
        subject=writer,
        text=" ".join(text.split()),
        paths=() if _EVERYWHERE.search(words) else (folder_pattern(thread.first.path),),
        url=thread.first.html_url,
    )


def folder_pattern(path: str) -> str:
    """Names the files of the same type in the same folder, as in `src/cart/*.py`."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder or ".", "*" + posixpath.splitext(name)[1])


async def lessons_for(ctx: SessionContext, paths: Iterable[str]) -> str:
    """The section of a prompt for a review of these paths; empty if no lesson applies."""
    if not ctx.agent.review.learn:
        return ""
    known = await ctx.services.db.read(lessons.read, ctx.repo.id, ctx.agent.handle)
    return prompt_section(known, set(paths))


def prompt_section(newest_first: Sequence[Lesson], paths: Collection[str]) -> str:
    """A folder's name may be an outsider's text, so it is shown only if the diff also has it."""
    changed = set(map(folder_pattern, paths))
    lines, room = [], PROMPT_BYTES
    for lesson in newest_first:
        if not lesson.paths or changed.intersection(lesson.paths):
            line = visible_code(f"- {', '.join(lesson.paths) or 'all paths'}: {lesson.text}")
            if (size := len(line.encode()) + 1) <= room:
                lines.append(line)
                room -= size
    return "\n".join([INTRODUCTION, as_data("lessons", "\n".join(lines))]) if lines else ""


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
