"""GitHub's error responses."""

from typing import Any

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, message: str, errors: list[Any] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.body: Json = {
            "message": message,
            **({"errors": errors} if errors else {}),
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }


def not_found() -> ApiError:
    return ApiError(404, "Not Found")


def invalid(resource: str, field: str, message: str = "") -> ApiError:
    error = {"resource": resource, "field": field, "code": "invalid"}
    if message:
        error |= {"code": "custom", "message": message}
    return ApiError(422, "Validation Failed", [error])


def unprocessable(reason: str) -> ApiError:
    """The other form of 422, whose errors are plain strings."""
    return ApiError(422, "Unprocessable Entity", [reason])
