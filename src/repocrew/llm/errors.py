"""Failures of a model call. Their messages are fit to show, and hold no key."""


class ModelError(Exception):
    pass


class ContextTooLong(ModelError):
    """The caller can compact the transcript and try again."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ModelRefused(ModelError):
    """The endpoint will not take the request as it is."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class ModelUnavailable(ModelError):
    """The same request may work a little later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
