import numpy as np
import pytest

from benchmarks.processes import Postgres, program
from openworld import World


class Blobs:
    """Seeded Gaussian classes, named by their numbers. The first four are the known ones."""

    def __init__(self, width=16, seed=0):
        self.rng = np.random.default_rng(seed)
        self.centres = 3 * self.rng.standard_normal((12, width))

    def draw(self, classes):
        classes = np.asarray(classes)
        return (self.centres[classes] + self.rng.standard_normal((len(classes), self.centres.shape[1]))).astype("f4")

    def mix(self, known, **new):
        """`known` items of the known classes, shuffled with, say, c5=30 of class 5. Returns them and their classes."""
        extra = [np.full(count, int(name[1:])) for name, count in new.items()]
        classes = self.rng.permutation(np.concatenate([self.rng.integers(4, size=known), *extra]))
        return self.draw(classes), classes

    def feed(self, world, known, **new):
        """Ingests such a mix, and returns each id's class."""
        vectors, classes = self.mix(known, **new)
        return dict(zip(world.ingest(vectors).ids, classes.tolist(), strict=True))

    def teach(self, world, each=60):
        classes = np.repeat(np.arange(4), each)
        return world.teach(self.draw(classes), classes)


@pytest.fixture
def blobs():
    return Blobs()


@pytest.fixture
def make_blobs():
    return Blobs


def pytest_configure(config):
    config.addinivalue_line("markers", "stores(*names): the databases to run on; the default is SQLite alone")


def pytest_generate_tests(metafunc):
    if (stores := metafunc.definition.get_closest_marker("stores")) and "database" in metafunc.fixturenames:
        metafunc.parametrize("database", stores.args, indirect=True)


@pytest.fixture(scope="session")
def postgres():
    if not program("postgres"):
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        server.execute("ALTER SYSTEM SET fsync = off")  # nothing here crashes it, and the waits double the time
        server.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture
def database(request):
    """What to give `World.create`: None for SQLite, or the URL of an empty database."""
    if getattr(request, "param", "sqlite") == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres")
    yield (url := server.new_database())
    server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")  # cheap while its files are only in memory


@pytest.fixture
def empty(tmp_path, database):
    with World.create(tmp_path / "world", kind="vector", database=database) as world:
        yield world


@pytest.fixture
def world(empty, blobs):
    blobs.teach(empty)
    return empty


@pytest.fixture
def scores(make_blobs):
    """Everything a world says about a fixed set of probes, for exact comparison."""
    probes = make_blobs().draw(np.arange(96) % 8)

    def of(world):
        verdicts = world.recognize(probes)
        return verdicts.labels, verdicts.closest, verdicts.novelty.tolist(), verdicts.p_values.tolist()

    return of
