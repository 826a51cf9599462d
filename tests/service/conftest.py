import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.processes import Postgres, Server, program
from openworld import World

WIDTH = 12


class Vectors:
    """Seeded vectors around a centre that the class's name decides."""

    def __init__(self):
        self.random = np.random.default_rng(0)

    def of(self, name, count):
        centre = np.random.default_rng(list(name.encode())).normal(size=WIDTH) * 8
        return (centre + self.random.normal(size=(count, WIDTH))).astype(np.float32).tolist()


@pytest.fixture
def vectors():
    return Vectors()


@pytest.fixture
def folder(tmp_path, vectors):
    """A vector world that knows "cat" and "dog"."""
    with World.create(tmp_path / "world", kind="vector") as world:
        world.teach(vectors.of("cat", 60) + vectors.of("dog", 60), ["cat"] * 60 + ["dog"] * 60)
    return tmp_path / "world"


@pytest.fixture
def world(folder):
    with World.open(folder) as world:
        yield world


@pytest.fixture
def start():
    """Starts real servers, and ends them with the test."""
    with ExitStack() as stack:
        yield lambda folder, **flags: stack.enter_context(Server(folder, **flags))


@pytest.fixture
def server(start, folder):
    return start(folder)


@pytest.fixture
def needs():
    def needs(*names):
        for name in filter(None, names):
            if not program(name):
                pytest.skip(f"{name} is not installed")

    return needs


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For localhost, signed by itself, in one file with its key."""
    file = tmp_path_factory.mktemp("tls") / "localhost.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"]
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    file.write_bytes(subprocess.run(["openssl", "req", "-x509", *key, *names], capture_output=True, check=True).stdout)
    return file


@pytest.fixture(scope="session")
def postgres():
    if not program("postgres"):
        pytest.skip("postgres is not installed")
    with Postgres() as server:
        yield server
