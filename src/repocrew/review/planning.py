"""Which passes a review takes."""

from collections.abc import Collection, Sequence
from itertools import accumulate

from pydantic import BaseModel

from repocrew.review.bundles import split_into_bundles
from repocrew.review.material import ReviewMaterial

MAX_PASSES = 200

# A thorough review has a further pass for each of these.
CONCERNS = {
    "correctness": (
        "wrong results, edge cases, error paths, races, leaked resources, and callers that break"
    ),
    "security": (
        "injection, missing authorisation, exposed secrets, unsafe parsing of paths and data, and "
        "unbounded use of resources"
    ),
    "tests": (
        "new behaviour that no test covers, tests that cannot fail, and tests that were weakened"
    ),
}


class ReviewPass(BaseModel, frozen=True):
    # This is also the name of its conversation.
    name: str
    files: tuple[str, ...]
    # The bytes of its diff.
    size: int
    concern: str = ""
    # A file that is too large for one pass is read in pages, one pass each.
    page: int = 1
    pages: int = 1


def plan_passes(
    material: ReviewMaterial, unread: Collection[str], *, thorough: bool, room: int
) -> list[ReviewPass]:
    """Bundles of the unread files, then each concern's passes over all files."""
    passes = _passes(material, [path for path in material.files if path in unread], "", room)
    for concern in CONCERNS if thorough else ():
        passes += _passes(material, list(material.files), concern, room)
    return passes


def affordable(passes: Sequence[ReviewPass], overhead: int, budget: float) -> list[ReviewPass]:
    """The first passes whose prompts the budget covers, and at least one. Sizes are bytes."""
    totals = accumulate(each.size + overhead for each in passes[:MAX_PASSES])
    return list(passes[: max(sum(total <= budget for total in totals), 1)])


def _passes(
    material: ReviewMaterial, paths: Sequence[str], concern: str, room: int
) -> list[ReviewPass]:
    sizes, passes = material.sizes(paths, room), list[ReviewPass]()
    for files in split_into_bundles(sizes, room):
        size = sum(sizes[path] for path in files)
        pages = material.page(files, room).pages if size > room else 1
        passes += [
            ReviewPass(
                name=f"{concern or 'bundle'} {len(passes) + page}",
                files=tuple(files),
                size=min(size, room),
                concern=concern,
                page=page,
                pages=pages,
            )
            for page in range(1, pages + 1)
        ]
    return passes
