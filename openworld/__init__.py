"""Open-world recognition for streams. Start with `World`, or with `Recognizer` for vectors in memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from openworld.errors import ConflictError, NotFoundError, OpenWorldError, ReadOnlyError, StorageError

if TYPE_CHECKING:
    from openworld.encoders import ENCODERS
    from openworld.engine.arrivals import Receipt
    from openworld.recognition import Recognizer
    from openworld.world import World

__all__ = [
    "ENCODERS",
    "ConflictError",
    "NotFoundError",
    "OpenWorldError",
    "ReadOnlyError",
    "Receipt",
    "Recognizer",
    "StorageError",
    "World",
]

_HOMES = {
    "ENCODERS": "openworld.encoders",
    "Receipt": "openworld.world",
    "Recognizer": "openworld.recognition",
    "World": "openworld.world",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `openworld --help` does not wait for FAISS and SQLAlchemy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
