"""Recognises GitHub's refusal to let the App move a branch that brings workflow files along."""

import re

from repocrew.github import GitHubError, Repo
from repocrew.workspace.errors import WorkspaceError

_OTHER_CAUSE = re.compile("rule violation|protected branch", re.IGNORECASE)


class WorkflowsRefused(WorkspaceError):
    def __init__(self, branch: str, error: GitHubError) -> None:
        super().__init__(
            f"GitHub refused the push to {branch}, which would bring along other versions of "
            "files in .github/workflows. That takes the `workflows` permission, which the App "
            "lacks. A maintainer can merge the default branch into the branch that this work "
            "started from and ask again, or grant the permission in the App's settings. "
            f"The pending edits are kept. ({error})"
        )


async def is_about_workflows(repo: Repo, error: GitHubError, old: str | None, new: str) -> bool:
    """GitHub often says only "Resource not accessible", so this compares the folders.

    `old` is the branch's tip. A new branch is compared with the default branch.
    """
    if "`workflows` permission" in error.message:
        return True
    if _OTHER_CAUSE.search(error.message):
        return False
    old = old or await repo.git.head((await repo.info()).default_branch)
    return old is not None and await _workflows_tree(repo, old) != await _workflows_tree(repo, new)


async def _workflows_tree(repo: Repo, sha: str) -> str | None:
    for name in (".github", "workflows"):
        entries = (await repo.git.tree(sha)).entries
        if not (found := [each for each in entries if (each.path, each.type) == (name, "tree")]):
            return None
        sha = found[0].sha
    return sha
