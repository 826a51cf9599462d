import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from sqlalchemy import NullPool, create_engine, text

from openworld import NotFoundError, OpenWorldError, StorageError, World
from openworld.store.folder import open_database
from openworld.store.schema import metadata

pytestmark = pytest.mark.stores("sqlite", "postgresql")


@pytest.fixture
def connect(empty, database):
    """Opens a transaction behind the world's back."""
    url = database.replace("://", "+psycopg://") if database else f"sqlite:///{empty.path / 'world.db'}"
    return create_engine(url, poolclass=NullPool).begin


@pytest.fixture
def run_sql(connect):
    def run(statement):
        with connect() as db:
            result = db.execute(text(statement))
            return result.all() if result.returns_rows else None

    return run


@pytest.mark.stores("postgresql")
def test_a_database_holds_one_world_and_its_folder_only_the_address(world, database, tmp_path):
    assert [file.name for file in world.path.iterdir()] == ["database.url"]
    with pytest.raises(OpenWorldError, match="already holds a world"):
        World.create(tmp_path / "second", kind="vector", database=database)
    with pytest.raises(StorageError, match="nowhere"):
        World.create(tmp_path / "third", kind="vector", database=f"{database}nowhere")


def test_creating_and_opening_refuse_clearly(world, run_sql, tmp_path):
    with pytest.raises(OpenWorldError, match="already holds a world"):
        World.create(world.path, kind="text")
    for choice in ({"kind": "video"}, {"kind": "vector", "model": "magic"}, {"kind": "vector", "database": "nonsense"}):
        with pytest.raises(OpenWorldError):
            World.create(tmp_path / "new", **choice)
    with pytest.raises(OpenWorldError, match="no world"):
        World.open(tmp_path / "new")
    run_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(OpenWorldError, match="newer"):
        World.open(world.path)
    world.close()
    with pytest.raises(OpenWorldError, match="closed"):
        world.classes()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE parts SET data = substr(data, 1, 40)",
        "DELETE FROM parts WHERE length(data) > 2000",
        "UPDATE snapshots SET manifest = substr(manifest, 1, 1)",
        "UPDATE discovery SET data = substr(data, 1, 1)",
    ],
)
def test_damaged_derived_state_is_rebuilt(world, blobs, scores, run_sql, damage):
    blobs.feed(world, 50, c5=30)
    world.dismiss(world.groups()[0].id)
    before = scores(world)
    run_sql(damage)
    with World.open(world.path) as again:
        assert scores(again)[:2] == before[:2]
        blobs.feed(again, 50, c6=30)
        assert len(again.alerts()) == 2 and len(again.groups()) == 1


@pytest.mark.stores("sqlite")
def test_nothing_is_acknowledged_once_the_folder_is_gone(world, blobs):
    shutil.rmtree(world.path)
    with pytest.raises(StorageError, match="deleted or moved"):
        world.ingest(blobs.draw([0]))


@pytest.mark.stores("sqlite")
def test_a_commit_waits_for_the_disk(empty):
    """Killing a process cannot show this; only a power cut would."""
    with closing(open_database(empty.path)) as database, database.write() as db:
        assert db.exec_driver_sql("PRAGMA synchronous").scalar() >= 2  # FULL


@pytest.mark.parametrize("taught", [False, True])
def test_asking_for_verdicts_writes_nothing(empty, blobs, connect, taught):
    def everything():
        with connect() as db:
            return [db.execute(table.select()).all() for table in metadata.sorted_tables]

    if taught:
        blobs.teach(empty)
    before, vectors = everything(), blobs.draw([0, 5] * 20)
    empty.recognize(vectors), empty.preview(vectors), empty.embed(vectors)
    assert everything() == before


def test_old_snapshots_do_not_pile_up(world, blobs, run_sql):
    for item_id in blobs.feed(world, 60):
        world.label([item_id], "0")
    assert run_sql("SELECT count(*) FROM snapshots")[0][0] < 30
    for _ in range(60):
        world.undo()
    assert world.classes() == dict.fromkeys("0123", 60)


def test_a_backup_is_a_whole_world(world, blobs, scores, tmp_path):
    blobs.feed(world, 50, c5=30)
    world.set_bookmark("cursor", {"line": 3})
    seen = world.status(), world.alerts(), world.groups(), world.history()
    world.backup(tmp_path / "copy")
    with World.open(tmp_path / "copy") as copy:
        assert (copy.status(), copy.alerts(), copy.groups(), copy.history()) == seen
        assert scores(copy) == scores(world) and copy.bookmark("cursor") == {"line": 3}


def test_prune_takes_only_old_items_that_were_never_labelled(world, blobs):
    years = [datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2020, 2020, 2024)]
    world.ingest(blobs.centres[:4], ids=["old", "labelled", "forgotten", "recent"], times=years)
    world.label(["labelled"], "1")
    world.label(["forgotten"], "brief")
    world.forget("brief")
    assert world.prune(datetime(2022, 1, 1, tzinfo=UTC)) == 1
    assert [item.id for item in world.verdicts()] == ["labelled", "forgotten", "recent"]
    world.undo()
    assert world.classes()["brief"] == 1


def test_erase_leaves_no_trace_in_the_files_or_the_model(tmp_path, database):
    rng = np.random.default_rng(0)

    def rows(count, size, colour):
        return [{"size": size + rng.normal(), "colour": colour} for _ in range(count)]

    def stored(world):
        """PostgreSQL's own files are its administrator's business, so there it is every row, through a backup."""
        folder = Path(mkdtemp(dir=tmp_path)) if database else world.path
        if database:
            world.backup(folder)
        return b"".join(file.read_bytes() for file in folder.iterdir())

    with World.create(tmp_path / "world", kind="table", database=database) as world:
        world.teach(rows(40, 0, "red") + rows(40, 9, "blue"), ["a"] * 40 + ["b"] * 40)
        secret = world.ingest(rows(20, 30, "top-secret-shade"), metadata=[{"note": "top-secret-note"}] * 20).ids
        world.label(world.groups()[0].item_ids[:10], "c")
        world.refit()
        assert b"top-secret" in stored(world)
        world.erase(secret)
        assert b"top-secret" not in stored(world)
        assert world.recognize(rows(1, 30, "top-secret-shade")).labels == [None]
        assert (world.classes(), world.groups(), world.alerts()[0].item_ids) == ({"a": 40, "b": 40}, [], [])
        world.undo()
        with pytest.raises(NotFoundError):
            world.item(secret[0])
