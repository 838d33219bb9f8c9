"""Widens a file's hunks to the functions that they change."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from repocrew.syntax.parsing import Definition, Outline
from repocrew.workspace.patches import Line

MAX_FUNCTION_LINES = 400
# On each side of a change, where no function can be shown.
MORE_LINES = 10


def widen(lines: Sequence[Line], outline: Outline | None) -> str:
    """The patch with more context. `lines` are all of the new file's, plus the deleted ones."""
    wanted = {line.new for line in lines if line.hunk}
    for start, end in {span for line in changed_lines(lines) for span in _context(outline, line)}:
        wanted.update(range(start, end + 1))
    runs = groupby(lines, lambda line: line.new is None or line.new in wanted)
    return "\n".join(_hunk(list(run), outline) for is_wanted, run in runs if is_wanted)


def changed_lines(lines: Sequence[Line]) -> Iterator[int]:
    """The new numbers of added lines, and of the line above each plain deletion."""
    above = 0
    for is_change, group in groupby(lines, lambda line: line.is_change):
        numbers = [line.new for line in group if line.new]
        if is_change:
            yield from numbers or [above]
        above = numbers[-1] if numbers else above


def _context(outline: Outline | None, line: int) -> list[tuple[int, int]]:
    """The ranges of lines to show for a changed line."""
    nearby = (line - MORE_LINES, line + MORE_LINES)
    if outline is None:
        return [nearby]
    around = outline.around(line)
    functions = [each for each in around if each.kind == "function"]
    short = [each for each in functions if _length(each) <= MAX_FUNCTION_LINES]
    # The outermost callback is often a whole suite of tests, so there the innermost is taken.
    chosen = [each for each in short if each.name][:1] or short[-1:]
    if chosen:
        return [(chosen[0].start, chosen[0].end)]
    return [nearby, *((each.name_line, each.name_line) for each in around)] if around else []


def _length(definition: Definition) -> int:
    return definition.end - definition.start + 1


def _hunk(lines: Sequence[Line], outline: Outline | None) -> str:
    old, new = [line.old for line in lines if line.old], [line.new for line in lines if line.new]
    header = f"@@ -{min(old, default=0)},{len(old)} +{min(new, default=0)},{len(new)} @@"
    # As in git's own hunks, the header names what the lines are inside of.
    first_change = next(changed_lines(lines), 0)
    around = outline.around(first_change) if outline and new else []
    inside = ".".join(each.name for each in around if each.name and each.start < new[0])
    return "\n".join([f"{header} {inside}".rstrip(), *(line.text for line in lines)])
