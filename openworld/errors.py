"""What can go wrong, as users meet it."""

from dataclasses import dataclass


class OpenWorldError(Exception):
    """Something the caller can fix.

    `cause` is one line that holds for every front end. `remedy` names the options, such as "encoding", any one of
    which would settle it. Each front end words those as it offers them; `str` does so for Python.
    """

    def __init__(self, cause: str, *, remedy: tuple[str, ...] = ()) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause} Set `{'` or `'.join(self.remedy)}`." if self.remedy else self.cause

    def at(self, place: str) -> OpenWorldError:
        """The same error, said of a file or a line."""
        return OpenWorldError(f"{place}: {self.cause.rstrip('.')}.", remedy=self.remedy)


class NotFoundError(OpenWorldError):
    """No item, group, class or event has that id or name."""


class ConflictError(OpenWorldError):
    """The world has changed in a way that the request did not expect, usually by someone else's hand."""


class StorageError(OpenWorldError):
    """The disk or the database refused. Nothing was written, and the same request may work later."""


class ReadOnlyError(OpenWorldError):
    """The world was opened read-only, or is a copy of the model alone."""


class BadRowError(OpenWorldError):
    """One row of a batch is at fault, so the whole batch was refused."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(f"Row {position}: {reason}")
        self.args = self.position, self.reason = position, reason  # pickle calls the class with `args`


@dataclass(frozen=True)
class BadItem:
    """Stands in a batch for a row that could not be read, so that `ingest` keeps it with its reason."""

    raw: str
    reason: str
    remedy: tuple[str, ...] = ()

    def at(self, place: str) -> OpenWorldError:
        return OpenWorldError(self.reason, remedy=self.remedy).at(place)


def missing_extra(feature: str, extra: str) -> OpenWorldError:
    return OpenWorldError(
        f"{feature} needs the {extra!r} extra. In a checkout run: pip install '.[{extra}]'; "
        f"otherwise: pip install 'openworld[{extra}] @ git+REPOSITORY_URL'."
    )
