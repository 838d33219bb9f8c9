"""What a reviewer is shown of the files: their widened diff, and who uses what changed."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from repocrew.context.session import SessionContext
from repocrew.review import usages
from repocrew.review.diff import fork_point, pull_diff, pull_head, skipped_in
from repocrew.review.widening import widen
from repocrew.syntax.parsing import outline_of
from repocrew.workspace import comparing
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.patches import ChangedFile, Line, reading_rank, whole_file
from repocrew.workspace.pull_diff import LEGEND, DiffPage, PullDiff, shown_size
from repocrew.workspace.symbols import occurrences

MAX_WIDENED_FILES = 300
MAX_PATCHES_FROM_GIT = 200
PARSE_SECONDS = 20
SEARCH_SECONDS = 3
# A smaller file is widened on the event loop, since handing it to a thread would take as long.
SMALL_FILE_BYTES = 10_000

_MEDIA = re.compile(r"\.(png|jpe?g|gif|webp|ico|pdf|woff2?|ttf|mp[34]|zip|gz|jar)$", re.IGNORECASE)


@dataclass
class ReviewMaterial:
    # The files to review, in reading order.
    files: dict[str, ChangedFile]
    # The reason for each file that is not reviewed.
    skipped: Mapping[str, str]
    widened: dict[str, ChangedFile] = field(default_factory=dict)
    usages: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def to_read(self) -> list[str]:
        """A plain rename has no patch, and nothing to read."""
        return [path for path, file in self.files.items() if file.patch or file.status != "renamed"]

    def sizes(self, paths: Collection[str], room: int) -> dict[str, int]:
        """The bytes that each file with a patch needs: widened, if that still fits in `room`."""
        sizes = {p: shown_size(self.files[p]) for p in paths if self.files[p].patch is not None}
        wide = {path: shown_size(self.widened[path]) for path in sizes.keys() & self.widened.keys()}
        return sizes | {path: size for path, size in wide.items() if size <= room}

    def page(self, paths: Collection[str], room: int, number: int = 1) -> DiffPage:
        """Widens the first files, as far as that pushes no other file off the page."""
        chosen = [self.files[path] for path in paths]
        sizes = list(map(shown_size, chosen))
        spare = room - sum(sizes)
        for index, file in enumerate(chosen):
            wide = self.widened.get(file.path, file)
            if spare > 0 and (growth := shown_size(wide) - sizes[index]) <= spare:
                chosen[index], spare = wide, spare - growth
        return PullDiff(chosen).page(room + len(LEGEND), number)


async def gather_material(ctx: SessionContext) -> ReviewMaterial:
    diff, skipped = await pull_diff(ctx), await skipped_in(ctx)
    files = {file.path: file for file in diff.files if file.path not in skipped}
    material = ReviewMaterial(files, skipped)
    try:
        if ctx.agent.review.effort != "quick":
            await _add_missing_patches(ctx, material)
        await _add_context(ctx, material)
    except WorkspaceError as error:
        ctx.progress.note(f"The reviewer got the diff without the code around it: {error}")
    return material


async def _add_missing_patches(ctx: SessionContext, material: ReviewMaterial) -> None:
    """GitHub gives no patch for a very large file, or for the files of a very large change."""
    files = (material.files[path] for path in material.to_read)
    missing = [file for file in files if file.patch is None and not _MEDIA.search(file.path)]
    if not missing:
        return
    commits = await fork_point(ctx), ctx.pull.head_sha
    for file in missing[:MAX_PATCHES_FROM_GIT]:
        patched = await comparing.with_patch(ctx.workspace.objects, *commits, file)
        if comparing.is_whole_text(patched):
            material.files[file.path] = patched


async def _add_context(ctx: SessionContext, material: ReviewMaterial) -> None:
    files = [f for f in material.files.values() if f.patch and not f.local][:MAX_WIDENED_FILES]
    head = await pull_head(ctx)
    sources = await head.sources([file.path for file in files])
    symbols: list[tuple[str, str]] = []
    # Hostile files may each keep the parser busy, so there is one limit for all of them.
    with suppress(TimeoutError):
        async with asyncio.timeout(PARSE_SECONDS):
            for file in files:
                source = "" if file.status == "removed" else sources.get(file.path)
                if source is not None and file.status != "added":
                    symbols += [(file.path, name) for name in await _widen(material, file, source)]
    if symbols and "search_code" in ctx.agent.granted_tools:
        symbols = symbols[: usages.MAX_SYMBOLS]
        async with head.tree() as tree:
            found, _ = await occurrences(tree, {name for _, name in symbols}, SEARCH_SECONDS)
        diff = await pull_diff(ctx)
        material.usages = await asyncio.to_thread(usages.usage_lines, symbols, found, diff, sources)


async def _widen(material: ReviewMaterial, file: ChangedFile, source: str) -> list[str]:
    """Returns the symbols that the file's change edits or removes."""
    patch, outline = file.patch or "", await outline_of(file.path, source)

    def work() -> tuple[list[Line], str]:
        lines = whole_file(patch, source, "RIGHT")
        return lines, widen(lines, outline)

    is_small = len(patch) + len(source) < SMALL_FILE_BYTES
    lines, widened = work() if is_small else await asyncio.to_thread(work)
    material.widened[file.path] = replace(file, patch=widened)
    if outline is None or reading_rank(file.path):
        return []
    return await usages.changed_symbols(file.path, lines, outline)
