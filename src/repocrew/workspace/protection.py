"""The paths that an agent may not change, under any name that leads to them."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from repocrew.agents.files.layout import NESTED_RULE_FILES
from repocrew.text.globs import PathFilter, expand_braces, matches_path
from repocrew.workspace.edits import LINK
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import is_glob, parents, within
from repocrew.workspace.tree import Entry, Tree, TreeChange

# Several protected names may lead through one link, but a loop of links must end.
MAX_FOLLOWS = 16
# In a subfolder only these spellings are rules: `docs/agents.md` is an ordinary page.
_EXACT_CASE = {f"**/{name}" for name in NESTED_RULE_FILES if "/" not in name}


class _Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self._globs = PathFilter([text.casefold()])
        self._parents = parents(text.casefold().strip("/"))

    def covers(self, path: str, *, is_link: bool) -> bool:
        if self.text in _EXACT_CASE and "/" in path:
            return matches_path([self.text], path)
        path = path.casefold()
        if self._globs.matches(path):
            return True
        # A link can stand in for a protected folder, or for one above it.
        return is_link and (path in self._parents or self._globs.matches(f"{path}/"))


class ProtectedPaths:
    """A protected symbolic link also protects its target, and each link on the way there."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_Pattern(each) for pattern in patterns for each in expand_braces(pattern)]
        self._times_followed = Counter[str]()
        # Each pair is a protected name, and a path that it leads to through links.
        self._aliases: list[tuple[str, str]] = []

    @classmethod
    async def of(cls, patterns: Iterable[str], base: Tree) -> Self:
        protection = cls(patterns)
        # Links are looked for only under the top-level names that the patterns spell out.
        tops = {p.text.removeprefix("**/").strip("/").split("/")[0] for p in protection._patterns}
        named = [top for top in tops if top not in ("", "..") and not is_glob(top)]
        for entry in await base.entries(*named, recursive=True) if named else ():
            await protection._trace(base, entry.path, entry, entry.path)
        return protection

    async def _trace(self, base: Tree, name: str, link: Entry, path: str) -> None:
        """Follows `link`, if it is one that lies on the way from a protected `name` to `path`."""
        if link.mode != LINK or not any(p.covers(name, is_link=True) for p in self._patterns):
            return
        self._times_followed[link.path] += 1
        self._aliases.append((name, link.path))
        if self._times_followed[link.path] > MAX_FOLLOWS:
            return
        if not (target := await base.follow_link(link, path)):
            return
        self._aliases.append((name, target))
        if obstacle := await base.obstacle(target):
            await self._trace(base, name, obstacle, target)
        for entry in await base.entries(target, recursive=True):
            await self._trace(base, name + entry.path.removeprefix(target), entry, entry.path)

    def refusal(self, path: str, *, is_link: bool) -> str | None:
        """Why the path may not be changed, or None if it may."""
        is_link = is_link or path in self._times_followed
        aliases = [
            name + path.removeprefix(real) for name, real in self._aliases if within(path, real)
        ]
        for name in (path, *aliases):
            for pattern in self._patterns:
                if pattern.covers(name, is_link=is_link):
                    alias = "" if name == path else f", and a link leads there from {name}"
                    return (
                        f"{path} is protected (protected_paths has {pattern.text}{alias}). "
                        "Agents may not change it: describe the change for a person to make."
                    )
        return None

    def check(self, changes: Iterable[TreeChange], advice: str = "") -> None:
        for change in changes:
            if refusal := self.refusal(change.path, is_link=change.mode == LINK):
                raise WorkspaceError(refusal + advice)
