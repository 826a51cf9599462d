"""Starts a Ray node that reports to nobody and probes nothing."""

import os
import secrets
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from openworld.errors import OpenWorldError, missing_extra

LOOPBACK = "127.0.0.1"  # the one address at which Ray does not listen on every interface

_MAY_JOIN = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
# Without this file a head asks three clouds' metadata services where it runs, even with usage statistics off.
_CLUSTER_FILE = "ray_bootstrap_config.yaml"
_TOKEN_FILE = ".ray/auth_token"


def private_environment() -> dict[str, str]:
    """The variables for any process of ours that runs Ray."""
    if find_spec("ray") is None:
        raise missing_extra("Ray", "ray")
    return {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # or a head would still report that it does not report
        _MAY_JOIN: "0",  # or Ray would look for its own address by the route to a public DNS server
    }


def head_address(address: str) -> tuple[str, int]:
    """Ray takes other words too, such as "local", for which it would start a head with its own defaults."""
    with suppress(ValueError):
        url = urlsplit(f"//{address}")
        if url.hostname and url.port and url.netloc == address:
            return url.hostname, url.port
    raise OpenWorldError(f"A Ray head's address is HOST:PORT, such as 127.0.0.1:6380, not {address!r}.")


def become_node(join: str | None, host: str, port: int, cpus: int | None, extra: list[str]) -> NoReturn:
    """Replaces this process with `ray start`. Without `join`, the node is a new cluster's head."""
    environment = os.environ | private_environment() | {"RAY_AUTH_MODE": "token"}  # a node runs whatever it is sent
    if join:
        if head_address(join)[0] not in (LOOPBACK, "localhost") and host == LOOPBACK:
            raise OpenWorldError(f"The head at {join} must be able to reach this machine: give its address in --host.")
        role = [f"--address={join}"]
        environment[_MAY_JOIN] = "1"
    else:
        role = ["--head", f"--port={port}", "--include-dashboard=false"]
        _write_once(_CLUSTER_FILE, "{}  # from `openworld node`, so that Ray asks no cloud metadata service\n")
        if not environment.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
            _write_once(_TOKEN_FILE, secrets.token_hex())
    size = [] if cpus is None else [f"--num-cpus={cpus}"]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", f"--node-ip-address={host}"]
    os.execve(sys.executable, [*command, *role, *size, *extra], environment)


def _write_once(name: str, text: str) -> None:
    file = Path.home() / name
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        file.touch(0o600)
        file.write_text(text)
