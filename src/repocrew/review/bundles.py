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
    left: list[int] = []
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
    folders: dict[tuple[int, str], list[list[str]]] = defaultdict(list)
    for family in _families(sorted(sizes, key=lambda path: (reading_rank(path), path))):
        folders[reading_rank(family[0]), dirname(family[0])].append(family)
    for families in folders.values():
        folder = [path for family in families for path in family]
        for group in [folder] if sum(map(sizes.__getitem__, folder)) <= room else families:
            fits = sum(map(sizes.__getitem__, group)) <= room
            yield from [group] if fits else ([path] for path in group)


def _families(paths: Sequence[str]) -> list[list[str]]:
    """Joins a file with its header, and with the tests that are named after it."""
    families: list[list[str]] = []
    by_stem: dict[str, list[list[str]]] = defaultdict(list)
    for path in paths:
        rank, stem = reading_rank(path), _stem(path)
        related = by_stem[stem] if rank in (_SOURCE, _TEST) else []
        if rank == _SOURCE:
            related = [family for family in related if dirname(family[0]) == dirname(path)]
        if related:
            max(related, key=lambda family: len(commonprefix([family[0], path]))).append(path)
            continue
        families.append([path])
        if rank == _SOURCE:
            by_stem[stem].append(families[-1])
    return families


def _stem(path: str) -> str:
    return _TEST_AFFIX.sub("", basename(path).rpartition(".")[0] or basename(path)).lower()
