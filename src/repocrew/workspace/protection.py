"""The paths that an agent may not change, under any name that leads to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from repocrew.text.globs import PathFilter
from repocrew.workspace.edits import LINK
from repocrew.workspace.errors import WorkspaceError
from repocrew.workspace.paths import is_glob, parents, within
from repocrew.workspace.tree import Change, Tree


class _Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self._globs = PathFilter([text.casefold()])
        self._parents = parents(text.casefold().strip("/"))

    def covers(self, path: str, *, is_link: bool) -> bool:
        path = path.casefold()
        if self._globs.matches(path):
            return True
        # A link can stand in for a protected folder, or for one above it.
        return is_link and (path in self._parents or self._globs.matches(f"{path}/"))


@dataclass(frozen=True)
class Protection:
    patterns: Sequence[_Pattern]
    links: Sequence[tuple[str, str]]
    """Protected links and their targets: to change a target is to change what is protected."""

    @classmethod
    async def of(cls, patterns: Sequence[str], base: Tree) -> "Protection":
        compiled = [_Pattern(pattern) for pattern in patterns]
        tops = {pattern.removeprefix("**/").strip("/").split("/")[0] for pattern in patterns}
        named = [top for top in tops if top not in ("", "..") and not is_glob(top)]
        links = []
        for entry in await base.entries(*named, recursive=True) if named else ():
            protected = entry.mode == LINK and any(
                pattern.covers(entry.path, is_link=True) for pattern in compiled
            )
            if protected and (target := await base.resolve(entry.path)):
                links.append((entry.path, target))
        return cls(compiled, links)

    def objection(self, path: str, *, is_link: bool) -> str | None:
        """Why the path may not be changed, or None if it may."""
        is_link = is_link or any(path == link for link, _ in self.links)
        aliases = [
            link + path.removeprefix(target) for link, target in self.links if within(path, target)
        ]
        for name in (path, *aliases):
            for pattern in self.patterns:
                if pattern.covers(name, is_link=is_link):
                    alias = "" if name == path else f", and a link leads there from {name}"
                    return (
                        f"{path} is protected (protected_paths has {pattern.text}{alias}). "
                        "Agents may not change it: describe the change for a person to make."
                    )
        return None

    def check(self, changes: Iterable[Change], advice: str = "") -> None:
        for change in changes:
            if objection := self.objection(change.path, is_link=change.mode == LINK):
                raise WorkspaceError(objection + advice)
