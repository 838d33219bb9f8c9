"""What can go wrong with GitHub, sorted by what the caller can do about it."""


class GitHubError(Exception):
    """`status` is that of GitHub's last response, or 0 if there was none."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message
        self.write_may_exist = False
        """Set if this error ended the search for a lost write, which may therefore exist."""

    def __str__(self) -> str:
        return self.message


class NotFound(GitHubError):
    """It does not exist, or the App may not see it."""


class Refused(GitHubError):
    """GitHub refused the request, and a retry would not help."""


class NoAccess(Refused):
    """GitHub gives no token: the App is uninstalled, suspended, or lacks the permission."""


class WriteSkipped(Refused):
    """An optional write was not sent, to leave room under the write limit for required ones."""


class BranchExists(Refused):
    """The branch to be created is already there, at another commit."""


class NotFastForward(Refused):
    """The branch has commits that the update would drop."""


class HeadMoved(GitHubError):
    """The pull request is no longer at the commit whose files were asked for."""


class Unavailable(GitHubError):
    """GitHub did not respond, or kept failing. A later attempt may work."""


class ResponseLost(Unavailable):
    """A write that is unsafe to repeat failed, and may or may not have taken effect."""
