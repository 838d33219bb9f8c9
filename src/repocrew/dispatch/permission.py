"""Whether a person may steer a session."""

from repocrew.sessions.permission import may_decide

__all__ = ["may_decide"]
