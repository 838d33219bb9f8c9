"""The repository's rules for a session, from the default branch as the session began."""

import asyncio
from collections.abc import Sequence

from repocrew.agents.files import TreeEntry, index_tree
from repocrew.agents.files.layout import rule_folder
from repocrew.agents.files.rule_files import read_rules
from repocrew.agents.files.rules import RepositoryRules, Rule
from repocrew.context.session import SessionContext
from repocrew.text.outgoing import clip_middle
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.objects import ObjectStore
from repocrew.workspace.tree import Entry, Tree, contents


async def repository_rules(ctx: SessionContext) -> RepositoryRules:
    """The catalog has only the root's rules. Nested ones are found by listing the commit."""
    if (commit := ctx.crew.commit) is None:
        return ctx.crew.files.rules
    cache, objects = ctx.services.catalog.nested_rules, ctx.workspace.objects
    try:
        return await cache.get((ctx.repo.id, commit), lambda: _read(objects, commit))
    except WorkspaceError as error:
        ctx.progress.note(f"The rules of nested folders could not be read: {error}")
        return ctx.crew.files.rules


async def _read(objects: ObjectStore, commit: str) -> RepositoryRules:
    async with objects.holding(commit) as git:
        entries = await Tree(git, commit).entries(recursive=True)
        shas, listing, rule_paths = await asyncio.to_thread(_index, entries)
        tree, blobs = await asyncio.to_thread(index_tree, listing), dict[str, bytes]()
        # A rule file can import others, so this repeats until no file is missing.
        while True:
            rules, _ = await asyncio.to_thread(read_rules, tree, blobs, rule_paths)
            if not (missing := rules.sources - blobs.keys()):
                return rules
            found = await contents(git, [shas[path] for path in missing])
            blobs |= {path: found[shas[path]] for path in missing}


def _index(entries: Sequence[Entry]) -> tuple[dict[str, str], dict[str, TreeEntry], list[str]]:
    shas = {entry.path: entry.sha for entry in entries}
    listing = {entry.path: TreeEntry(entry.mode, entry.size) for entry in entries}
    return shas, listing, list(filter(rule_folder, shas))


def show_rules(ctx: SessionContext, rules: Sequence[Rule], max_bytes: int) -> str:
    """If the rules do not fit, the longest are cut in the middle, and the receipt says so."""
    texts = [
        f"## For {rule.scope} (from {rule.source})\n\n{rule.text}" if rule.scope else rule.text
        for rule in rules
    ]
    # The shortest go first, so that the room which they leave is shared among the longer ones.
    shortest_first = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    for done, index in enumerate(shortest_first):
        clipped = clip_middle(texts[index], max_bytes // (len(texts) - done))
        if clipped != texts[index]:
            ctx.progress.note("The repository's rules were shortened to fit the prompt.")
        texts[index], max_bytes = clipped, max_bytes - len(clipped.encode(errors="replace"))
    return "\n\n".join(texts)
