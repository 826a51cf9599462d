"""Broker URLs, and the module that speaks to each broker."""

import importlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self, cast
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from openworld import OpenWorldError, World
from openworld.errors import missing_extra
from openworld_services.logs import hide
from openworld_services.sources import base

# Each scheme's extra, which is also its module's name.
_EXTRAS = {"redis": "redis", "rediss": "redis", "mqtt": "mqtt", "mqtts": "mqtt", "kafka": "kafka"}
_FORMS = "redis://HOST:6379/0?stream=NAME, mqtt://HOST:1883/TOPIC or kafka://HOST:9092/TOPIC"
_SECRET_OPTION = re.compile(r"password|secret|token|key", re.IGNORECASE)


def is_broker(source: str) -> bool:
    """Whether this is meant as a URL, even a mistyped one, rather than a path."""
    return "://" in source


@dataclass(frozen=True)
class Address:
    url: SplitResult = field(repr=False)
    servers: str  # HOST:PORT, or for Kafka several with commas
    topic: str  # or stream
    options: Mapping[str, str] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        """No message repeats the URL, which may hold a password."""
        try:
            url = urlsplit(text, allow_fragments=False)  # "#" is MQTT's wildcard
            servers = url.netloc.rpartition("@")[2]
            ports = [urlsplit(f"//{server}").port for server in servers.split(",")]
        except ValueError:
            raise OpenWorldError(
                f"The broker URL has a bad host or port. Write {_FORMS}, and percent-encode a password."
            ) from None
        options = dict(parse_qsl(url.query.replace("+", "%2B")))
        hide(url.password, *(value for name, value in options.items() if _SECRET_OPTION.search(name)))
        extra = _EXTRAS.get(url.scheme)
        topic = options.pop("stream", "") if extra == "redis" else unquote(url.path[1:])
        if not (extra and servers and topic) or (len(ports) > 1 and extra != "kafka"):
            raise OpenWorldError(f"Cannot use that {url.scheme}:// URL. Write {_FORMS}.")
        return cls(url, servers, topic, options)

    def __str__(self) -> str:
        """Fit for logs and metrics: no password and no options."""
        database = self.url.path.rstrip("/") if _EXTRAS[self.url.scheme] == "redis" else ""
        return f"{self.url.scheme}://{self.servers}{database}/{self.topic}"

    @property
    def username(self) -> str | None:
        return unquote(self.url.username) if self.url.username else None

    @property
    def password(self) -> str | None:
        return unquote(self.url.password) if self.url.password else None

    def hears(self, other: Address) -> bool:
        """Whether a source at this address would receive what is published to the other."""
        return topic_matches(str(self), str(other))


def topic_matches(pattern: str, topic: str) -> bool:
    """By MQTT's wildcards, and without the prefix of a shared subscription."""
    literal = re.escape(re.sub(r"\$share/[^/]+/|\$queue/", "", pattern, count=1))
    expression = literal.replace(r"\+", "[^/]*").replace(r"/\#", "(/.*)?").replace(r"\#", ".*")
    return re.fullmatch(expression, topic, re.DOTALL) is not None


class Broker(Protocol):
    """What each broker's module defines."""

    OPTIONS: re.Pattern[str]  # the names that its URLs may carry
    Reader: Callable[[Address, World], base.Reader]
    Writer: Callable[[Address], base.Writer]


def broker_for(address: Address) -> Broker:
    extra = _EXTRAS[address.url.scheme]
    try:
        broker = cast(Broker, importlib.import_module(f"{__package__}.{extra}"))
    except ModuleNotFoundError:
        raise missing_extra(f"{address.url.scheme}://", extra) from None
    for name in address.options:
        if not broker.OPTIONS.fullmatch(name):
            raise OpenWorldError(f"{address} has no option {name!r}. See 'Sources' in docs/operating.md.")
    return broker
