"""One line per event on stderr: JSON for a collector, text for a terminal, and a secret in neither."""

import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

MIN_KEY_LENGTH = 8  # shorter pieces of a URL are words such as "hooks", whose masking would garble the log

_HOST_NAME = re.compile(r"localhost|[a-z0-9-]+(\.[a-z0-9-]+)+")
_PASSWORD = re.compile(r"(?:://[^:/@]*:|[?&]pass(?:word)?=)([^@/&]+)(?=[@&]|$)")

logger = logging.getLogger("openworld")
_secrets: set[str] = set()


def log(level: int, event: str, *, error: BaseException | None = None, **fields: Any) -> None:
    """`event` is a fixed phrase. Whatever varies goes in `fields`, where it is quoted and cannot forge a line."""
    logger.log(level, event, exc_info=error, extra={"fields": fields})


def hide(*secrets: str | None) -> None:
    """Masks these wherever a message holds them, a library's messages included."""
    _secrets.update(form for secret in secrets if secret for form in (secret, unquote(secret)))


def hide_url(url: str) -> None:
    """For a notification URL, where any piece may be the key, even the one in the host's place."""
    pieces = re.split(r"[/:@?&=]", url)[1:]
    keys = [piece for piece in pieces if len(piece) >= MIN_KEY_LENGTH and not _HOST_NAME.fullmatch(piece)]
    hide(url, *keys, *_PASSWORD.findall(url))


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)  # whole, so "a" spares other words
    return text


class _Formatter(logging.Formatter):
    def __init__(self, *, for_people: bool) -> None:
        super().__init__()
        self._for_people = for_people

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        fields = {"event": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        fields = {name: redact(value) if isinstance(value, str) else value for name, value in fields.items()}
        if not self._for_people:
            return json.dumps({"time": time.isoformat(), "level": record.levelname.lower(), **fields}, default=str)
        event = repr(fields.pop("event"))[1:-1]
        details = "".join(f" {name}={value!r}" for name, value in fields.items())
        return f"{time.astimezone():%H:%M:%S} {record.levelname.lower():7} {event}{details}"


def start_logging() -> None:
    """Leaves alone a program that has set logging up itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(for_people=sys.stderr.isatty()))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)
