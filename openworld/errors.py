"""What can go wrong, as users meet it."""

from dataclasses import dataclass


class OpenWorldError(Exception):
    """Something the caller can fix. The message is one line that names the cause."""


class NotFoundError(OpenWorldError):
    """No item, group, class or event has that id or name."""


class ConflictError(OpenWorldError):
    """The world has changed in a way that the request did not expect, usually by someone else's hand."""


class StorageError(OpenWorldError):
    """The disk or the database refused. Nothing was written, and the same request may work later."""


class BadRowError(OpenWorldError):
    """One row of a batch is at fault, so the whole batch was refused."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(position, reason)
        self.position, self.reason = position, reason

    def __str__(self) -> str:
        return f"Row {self.position}: {self.reason}"


@dataclass(frozen=True)
class BadItem:
    """Stands in a batch for a row that could not be read, so that `ingest` keeps it with its reason."""

    raw: str
    reason: str


def missing_extra(feature: str, extra: str) -> OpenWorldError:
    return OpenWorldError(
        f"{feature} needs the {extra!r} extra. In a checkout run: pip install '.[{extra}]'; "
        f"otherwise: pip install 'openworld[{extra}] @ git+REPOSITORY_URL'."
    )
