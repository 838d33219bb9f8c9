"""Failures of a model call. Their messages are safe to show, and hold no key."""


class ModelError(Exception):
    #: The model probably did the work, so the vendor will charge for it.
    billed = False
    #: The connector's fields that are likely to be wrong.
    fields: tuple[str, ...] = ("base_url",)


class ContextTooLong(ModelError):
    """The caller can compact the transcript and try again."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class PromptCut(ContextTooLong):
    """The endpoint answered after reading only part of the prompt, so the answer is worthless."""


class ModelRefused(ModelError):
    """The endpoint will not take the request as it is, and waiting does not help."""

    def __init__(self, message: str, status: int, reason: str, fields: tuple[str, ...]) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.fields = fields


class ModelUnavailable(ModelError):
    """The connection failed or went silent. The request is worth a few more attempts."""


class UnfinishedStream(ModelUnavailable):
    """The stream was closed without an event that says that the answer is whole."""

    billed = True


class ModelBusy(ModelUnavailable):
    """The endpoint is rate-limited or overloaded. The request is worth a long wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
