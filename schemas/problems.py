"""Failures that a user is told about, each with a stable code."""

from collections.abc import Mapping


class FieldName(str):
    """A field's name within a problem's text. A form puts its own label in its place."""


class UsageHint(str):
    """A part of a problem's text that names an option. A form has a control for that instead."""


class Problem(Exception):
    """Its text names the cause, and is safe to show to whoever asked.

    `details` holds the values that a program needs, so that none has to read the text.
    """

    status = 500
    code = "internal"

    def __init__(
        self,
        *parts: str,
        field: str | None = None,
        code: str | None = None,
        details: Mapping[str, object] | None = None,
    ) -> None:
        self.parts = parts
        self.detail = "".join(parts)
        self.field = field
        self.code = code or self.code
        self.details = details or {}
        super().__init__(self.detail)


class Unreadable(Problem):
    status = 400
    code = "unreadable"


class Unauthorized(Problem):
    status = 401
    code = "unauthorized"


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class NotFound(Problem):
    status = 404
    code = "not_found"


class Conflict(Problem):
    """Cannot be done while the stored data is as it is."""

    status = 409
    code = "conflict"


class Taken(Conflict):
    code = "taken"


class Busy(Conflict):
    code = "busy"


class TooLarge(Problem):
    status = 413
    code = "too_large"


class Invalid(Problem):
    """Will never work as it was asked."""

    status = 422
    code = "invalid"


class SlowDown(Problem):
    status = 429
    code = "rate_limited"

    def __init__(self, detail: str, retry_after: int) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class Unavailable(Problem):
    """An outside system failed. The same call may work later."""

    status = 503
    code = "unavailable"


class InDoubt(Unavailable):
    """A write went unanswered, so it may yet take effect."""


class NewerFormat(Problem):
    """Stored data comes from a later release, and must be left alone."""

    code = "newer_format"

    def __init__(self, what: str, found: object, known: object) -> None:
        super().__init__(
            f"{what} has format version {found}, but this Hopcount knows only up to {known}. "
            "Upgrade Hopcount; the data was left as it is."
        )
