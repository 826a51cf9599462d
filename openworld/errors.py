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


@dataclass(frozen=True)
class BadItem:
    """Stands in a batch for a row that could not be read, so that `ingest` keeps it with its reason."""

    raw: str
    reason: str
