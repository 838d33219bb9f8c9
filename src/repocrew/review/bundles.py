"""Splits a change that is too large for one pass into bundles of related files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from posixpath import basename, commonprefix, dirname

from repocrew.workspace.patches import reading_rank

_TEST_AFFIX = re.compile(r"^test_|[._-](tests?|spec)$|Tests?$")
_SOURCE, _TEST = 0, 1


def split_into_bundles(sizes: Mapping[str, int], room: int) -> list[list[str]]:
    """Source comes first. A file that is larger than `room` gets a bundle to itself."""
    bundles: list[list[str]] = []
    left: list[int] = []  # The room that is left in each bundle.
    for group in _groups(sizes, room):
        size = sum(sizes[path] for path in group)
        index = next((index for index, space in enumerate(left) if size <= space), len(left))
        if index == len(left):
            bundles.append([])
            left.append(room)
        bundles[index] += group
        left[index] -= size
    return bundles


def _groups(sizes: Mapping[str, int], room: int) -> Iterator[list[str]]:
    """The largest sets of related files that fit: a folder, a file with its tests, or a file."""

    def fits(paths: list[str]) -> bool:
        return sum(sizes[path] for path in paths) <= room

    folders: dict[tuple[int, str], list[list[str]]] = defaultdict(list)
    for module in _modules(sorted(sizes, key=lambda path: (reading_rank(path), path))):
        folders[reading_rank(module[0]), dirname(module[0])].append(module)
    for modules in folders.values():
        folder = [path for module in modules for path in module]
        for group in [folder] if fits(folder) else modules:
            yield from [group] if fits(group) else ([path] for path in group)


def _modules(paths: Sequence[str]) -> list[list[str]]:
    """A module is a source file with its header, and with the tests that are named after it."""
    modules: list[list[str]] = []
    by_stem: dict[str, list[list[str]]] = defaultdict(list)
    for path in paths:
        rank, stem = reading_rank(path), _stem(path)
        related = by_stem[stem] if rank in (_SOURCE, _TEST) else []
        if rank == _SOURCE:
            related = [module for module in related if dirname(module[0]) == dirname(path)]
        if related:
            max(related, key=lambda module: len(commonprefix([module[0], path]))).append(path)
            continue
        modules.append([path])
        if rank == _SOURCE:
            by_stem[stem].append(modules[-1])
    return modules


def _stem(path: str) -> str:
    return _TEST_AFFIX.sub("", basename(path).rpartition(".")[0] or basename(path)).lower()
