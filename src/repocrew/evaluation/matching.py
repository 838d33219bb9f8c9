"""Pairs posted findings with expected ones, one to one."""

from collections.abc import Iterable, Sequence

from repocrew.evaluation.cases import ScoredFinding

TOLERANCE_LINES = 3

# The index of an expected finding, and that of a posted one.
Pair = tuple[int, int]


def nearby_pairs(expected: Sequence[ScoredFinding], posted: Sequence[ScoredFinding]) -> list[Pair]:
    """Every pair that is in one file and within the tolerance, the closest first."""
    gaps = {
        (i, j): _gap(wanted, found)
        for i, wanted in enumerate(expected)
        for j, found in enumerate(posted)
        if wanted.path == found.path and found.line > 0
    }
    return sorted((pair for pair in gaps if gaps[pair] <= TOLERANCE_LINES), key=gaps.__getitem__)


def one_to_one(pairs: Iterable[Pair]) -> list[Pair]:
    """The largest set of these pairs in which no finding occurs twice.

    Taking the closest pair first is not enough: it can use up the only partner of another finding.
    So each expected finding may displace an earlier one that has an alternative (Kuhn's algorithm).
    """
    candidates: dict[int, list[int]] = {}
    for wanted, found in pairs:
        candidates.setdefault(wanted, []).append(found)
    partner_of: dict[int, int] = {}

    def place(wanted: int, visited: set[int]) -> bool:
        for found in sorted(candidates[wanted], key=partner_of.__contains__):
            if found not in visited:
                visited.add(found)
                if found not in partner_of or place(partner_of[found], visited):
                    partner_of[found] = wanted
                    return True
        return False

    for wanted in candidates:
        place(wanted, set())
    return sorted((wanted, found) for found, wanted in partner_of.items())


def _gap(one: ScoredFinding, other: ScoredFinding) -> int:
    (first, last), (other_first, other_last) = one.span, other.span
    return max(first - other_last, other_first - last, 0)
