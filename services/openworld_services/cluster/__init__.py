"""Encoding and recognition spread over a Ray cluster. Only `replicas` imports Ray."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from openworld import OpenWorldError, World
from openworld_services.cluster.node import head_address, private_environment

if TYPE_CHECKING:
    from openworld_services.cluster.replicas import Replicas

CONNECT_SECONDS = 10  # Ray itself would keep trying for many minutes


@contextmanager
def on_ray(folder: Path, ray: str | None, replicas: int | None) -> Iterator[Replicas | None]:
    """Replicas of the world in `folder`, on a cluster with a node on this machine. None without one."""
    if not ray:
        yield None
        return
    host, port = head_address(ray)
    with World.open(folder) as world:
        database = world.database
    if database is None:
        raise OpenWorldError(f"Ray's workers need the world in PostgreSQL. Run: openworld move {folder} --database URL")
    os.environ.update(private_environment())  # Ray reads some of these as it is imported
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        cause = error.strerror or error
        raise OpenWorldError(f"No Ray head answers at {ray} ({cause}). Start one with `openworld node`.") from None
    from openworld_services.cluster.replicas import Replicas

    # Ray prints news such as a node's death on stdout, whatever its settings, and that is where verdicts go.
    with redirect_stdout(sys.stderr), closing(Replicas(ray, database, replicas)) as started:
        yield started
