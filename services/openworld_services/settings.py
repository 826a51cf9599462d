"""A server's settings. Flags win over OPENWORLD_* variables, and those over the world's TOML file."""

import ipaddress
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from openworld.errors import OpenWorldError

SETTINGS_FILE = "openworld.toml"
WRITING_JOBS = ("sources", "publish", "notify", "keep_days")  # each keeps a cursor in the world, or deletes from it

# A variable holds several URLs with spaces between them; commas occur inside URLs.
Urls = Annotated[list[str], NoDecode, BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)]


class ServerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OPENWORLD_", env_ignore_empty=True, frozen=True)

    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8000, ge=0, le=65535)  # 0 takes any free port
    token: str | None = Field(None, pattern=r"^[!-~]+$", repr=False)  # printable ASCII, as a header must be
    public_url: str | None = Field(None, pattern=r"^https?://[^/\s]+/?$")  # for links in alerts
    database: str | None = Field(None, repr=False)  # where a world that is created through the server goes
    ui: bool = True
    read_only: bool = False
    sources: Urls = Field([], repr=False)
    publish: Urls = Field([], repr=False)
    notify: Urls = Field([], repr=False)
    keep_days: float | None = Field(None, gt=0, le=36_500)
    max_queue: int = Field(20_000, ge=1)  # items; seconds of work for vectors, a minute or two for text


def load_settings(folder: Path, **flags: Any) -> ServerSettings:
    given = {name: value for name, value in flags.items() if value not in (None, [], ())}
    given, stored = EnvSettingsSource(ServerSettings)() | given, _read_file(folder / SETTINGS_FILE)
    try:
        settings = ServerSettings(**stored | given)
        if settings.read_only:  # the file's jobs are those of the world's writers
            settings = ServerSettings(**{name: stored[name] for name in stored.keys() - WRITING_JOBS} | given)
    except ValidationError as error:
        first = error.errors()[0]  # its text would repeat the value, which may be a secret
        raise OpenWorldError(
            f"Setting {first['loc'][0]!r}: {first['msg']}. The settings are {', '.join(ServerSettings.model_fields)}."
        ) from None
    if settings.token is None and not is_loopback(settings.host):
        raise OpenWorldError(
            f"Other machines can reach {settings.host}, so it needs a token: set OPENWORLD_TOKEN, or use 127.0.0.1."
        )
    return settings


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise OpenWorldError(f"Cannot read the settings in {path}: {error}.") from None
