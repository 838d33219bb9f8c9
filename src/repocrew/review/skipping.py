"""Which changed files are not reviewed, and why."""

import re
from collections.abc import Iterable, Sequence

from repocrew.agents.files.rules import RepositoryRules
from repocrew.text.globs import matches_path
from repocrew.workspace.patches import ChangedFile

_BY_NAME = {
    "lock file": (
        r"\.(lock|lockb|lockfile)$|(^|/)(go\.sum|go\.work\.sum|npm-shrinkwrap\.json"
        r"|Package\.resolved|\.terraform\.lock\.hcl|[^/]*[.-]lock\.(json|yaml))$"
    ),
    "generated": (
        r"^dist/|(^|/)(generated|__generated__)/|(^|/)zz_generated[^/]*$"
        r"|\.(min\.js|min\.css|js\.map|css\.map|pb\.\w+|g\.dart)$"
        r"|[._-](generated|pb2|pb2_grpc)\.\w+$"
    ),
    "vendored": r"(^|/)(vendor|vendored|_vendor|third[_-]party|node_modules)/",
}
IGNORED = "ignored"


def skipped_files(
    files: Iterable[ChangedFile], rules: RepositoryRules, ignore: Sequence[str]
) -> dict[str, str]:
    """The reason by path. A file that moves into a skipped place is still reviewed."""
    return {
        file.path: reason
        for file in files
        if (reason := _reason(file.path, rules, ignore))
        and (not file.previous_path or _reason(file.previous_path, rules, ignore))
    }


def _reason(path: str, rules: RepositoryRules, ignore: Sequence[str]) -> str | None:
    if matches_path(ignore, path):
        return IGNORED
    if source := next((each.source for each in rules.ignore_lists if each.covers(path)), None):
        return f"{IGNORED} by {source}"
    verdicts = {reason: bool(re.search(pattern, path)) for reason, pattern in _BY_NAME.items()}
    for mark in rules.marks:
        if mark.covers(path):
            verdicts[mark.attribute] = mark.is_set
            if mark.attribute == "generated" and not mark.is_set:
                verdicts["lock file"] = False
    return next((reason for reason, applies in verdicts.items() if applies), None)
