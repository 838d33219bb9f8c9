"""What a model was shown of each file, so that writing it back cannot damage the file.

The view differs from the file in two ways: long files come in pages, and some text is replaced by
a stand-in, such as an escape for an invisible character or `[redacted]` for a token.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from repocrew.store.models import FileRead
from repocrew.text.incoming import DATA_TAG, without_data_tags
from repocrew.text.redaction import REDACTED
from repocrew.workspace.display import ESCAPE, FilePage, escaped_lines
from repocrew.workspace.errors import WorkspaceError

STAND_IN = re.compile(rf"{re.escape(REDACTED)}|{ESCAPE.pattern}|&lt;(?=[\s/]*+(?i:{DATA_TAG}))")


@dataclass
class FileViews:
    reads: dict[str, FileRead] = field(default_factory=dict)
    """What was read, by path. The session stores this with its progress."""
    redact: Callable[[str], str] = str

    def note_read(self, path: str, page: FilePage) -> None:
        earlier = self.reads.get(path)
        if earlier and not earlier.unread:
            unread = []
        elif earlier and earlier.lines == page.total:
            unread = earlier.unread
        else:  # If the file's length has changed, so have the numbers of its unread lines.
            unread = [(1, page.total)]
        before = [(first, min(last, page.first - 1)) for first, last in unread]
        after = [(max(first, page.last + 1), last) for first, last in unread]
        has_stand_ins = STAND_IN.search(without_data_tags(self.redact(page.text)))
        self.reads[path] = FileRead(
            lines=page.total,
            unread=sorted((first, last) for first, last in before + after if first <= last),
            had_stand_ins=bool(has_stand_ins or (earlier and earlier.had_stand_ins)),
        )

    def is_partly_read(self, path: str) -> bool:
        return path in self.reads and bool(self.reads[path].unread)

    def note_move(self, path: str, new_path: str | None) -> None:
        """`new_path` is None for a deleted file."""
        if (read := self.reads.pop(path, None)) and new_path:
            self.reads[new_path] = read

    def check_overwrite(self, path: str, original: bytes, content: str) -> None:
        if (read := self.reads.get(path)) and read.unread:
            lines = ", ".join(f"{first}-{last}" for first, last in read.unread[:10])
            raise WorkspaceError(
                f"Nothing was written: you have read only part of {path}, and would lose the "
                f"rest. Change it with edit_file, or first read lines {lines}. To discard all of "
                "it, delete the file first."
            )
        if stand_in := self._real_stand_in(original, set(STAND_IN.findall(content))):
            raise WorkspaceError(
                f"Nothing was written. {_explanation(stand_in, path)} Use edit_file, which leaves "
                "the rest of the file as it is."
            )
        numbered = [f"{n}\t{line}" for n, line in enumerate(_text(original).splitlines()[:2], 1)]
        if read and numbered and content.splitlines()[:2] == numbered:
            raise WorkspaceError("Nothing was written. Leave out the line numbers.")

    def check_edit(self, path: str, original: bytes, old: str, new: str) -> None:
        """`edit_file` restores the escapes that `old` quotes, and no other stand-in."""
        old = old.replace("\r\n", "\n")
        # In the view, `[redacted]` may match a hidden token as well as that text written out.
        is_ambiguous = STAND_IN.search(ESCAPE.sub("", old)) and self._view(original).count(old) > 1
        if old in _text(original) and not is_ambiguous:
            used = Counter(STAND_IN.findall(new)) - Counter(STAND_IN.findall(old))
        else:
            restored = set(ESCAPE.findall(old))
            used = Counter(each for each in STAND_IN.findall(old + new) if each not in restored)
        if stand_in := self._real_stand_in(original, set(used)):
            advice = (
                "To repeat it, include in `old` a place where it occurs."
                if ESCAPE.fullmatch(stand_in)
                else "Keep it out of `old` and `new`: quote only the text before it, or after it."
            )
            raise WorkspaceError(f"Nothing was changed. {_explanation(stand_in, path)} {advice}")

    def check_copy(self, source: str, original: bytes, content: str) -> None:
        """Refuses a line that was copied out of the view of another file, with its stand-in."""
        real = {line.strip() for line in _text(original).split("\n")}
        altered = {line.strip() for line in self._view(original).split("\n")} - real
        for line in content.split("\n"):
            if line.strip() in altered and (stand_in := STAND_IN.search(line)):
                raise WorkspaceError(
                    f"Nothing was written. {_explanation(stand_in[0], source)} Leave that line "
                    "out, or move the file with rename_file."
                )

    def _real_stand_in(self, original: bytes, used: set[str]) -> str | None:
        """One of `used` that stands for other text in this file, and is not just written there."""
        if not used:
            return None
        in_view, in_file = (
            Counter(STAND_IN.findall(each)) for each in (self._view(original), _text(original))
        )
        return min(used & (in_view - in_file).keys(), default=None)

    def _view(self, content: bytes) -> str:
        return self.redact(without_data_tags(escaped_lines(_text(content))))


def _text(content: bytes) -> str:
    """The text that `read_file` starts from, which has no byte-order mark and LF line ends."""
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")


def _explanation(stand_in: str, path: str) -> str:
    if stand_in == REDACTED:
        meaning = "a token or key that you are not shown"
    elif stand_in.startswith("\\x"):
        meaning = "a byte that is not UTF-8"
    else:
        meaning = "`<`" if stand_in == "&lt;" else "an invisible character"
    return f"In your view of {path}, `{stand_in}` stands for {meaning}, and is not the file's text."
