"""Which passes a review takes."""

from collections.abc import Collection, Iterator, Sequence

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
    # Also the name of its conversation.
    name: str
    files: tuple[str, ...]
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


def affordable(passes: Sequence[ReviewPass], bytes_each: int, budget: float) -> list[ReviewPass]:
    """The first passes, as many as the budget is likely to let finish, and at least one."""
    return list(passes[: max(int(min(budget // bytes_each, MAX_PASSES)), 1)])


def _passes(
    material: ReviewMaterial, paths: Sequence[str], concern: str, room: int
) -> list[ReviewPass]:
    parts = list(_parts(material, paths, room))
    return [
        ReviewPass(
            name=concern if concern and len(parts) == 1 else f"{concern or 'bundle'} {number}",
            files=tuple(files),
            concern=concern,
            page=page,
            pages=pages,
        )
        for number, (files, page, pages) in enumerate(parts, 1)
    ]


def _parts(
    material: ReviewMaterial, paths: Sequence[str], room: int
) -> Iterator[tuple[list[str], int, int]]:
    for files in split_into_bundles(material.sizes(paths, room), room):
        pages = material.page(files, room).pages
        yield from ((files, page, pages) for page in range(1, pages + 1))
