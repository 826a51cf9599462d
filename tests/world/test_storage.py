import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from sqlalchemy import NullPool, create_engine, text

from openworld import OpenWorldError, ReadOnlyError, StorageError, World
from openworld.export import to_json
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
        assert db.exec_driver_sql("PRAGMA fullfsync").scalar()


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


@pytest.mark.stores("sqlite")
def test_old_snapshots_do_not_pile_up(world, blobs, run_sql):
    for item_id in blobs.feed(world, 26):
        world.label([item_id], "0")
    assert run_sql("SELECT count(*) FROM snapshots")[0][0] < 20
    for _ in range(26):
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


def test_a_copy_of_the_model_gives_the_same_verdicts_and_holds_no_item(tmp_path, database):
    rng = np.random.default_rng(0)
    rows = [{"size": size + rng.normal(), "note": f"secret {rng.integers(1e9)}"} for size in [0] * 30 + [9] * 30]
    with World.create(tmp_path / "world", kind="table", columns=["size"], database=database) as world:
        world.teach(rows, ["secret name"] * 30 + ["b"] * 30, [f"secret-{n}" for n in range(60)], by="secret")
        world.rename("secret name", "a")
        probes = [*rows[:5], *({"size": size} for size in range(-3, 30))]
        world.ingest(probes)
        data, expected = (
            world.backup(tmp_path / "model", model_only=True).read_bytes(),
            to_json(vars(world.recognize(probes))),
        )
    assert b"secret" not in data
    with World.open(tmp_path / "model", read_only=True) as model:
        assert to_json(vars(model.recognize(probes))) == expected
        assert (model.classes(), model.status().examples) == ({"a": 30, "b": 30}, 60)
        assert model.history() == model.items() == model.groups() == model.explain(probes[0]).nearest == []
    with World.open(tmp_path / "model") as model, pytest.raises(ReadOnlyError):
        model.forget("a")
    assert [file.read_bytes() for file in model.path.iterdir()] == [data]


@pytest.mark.stores("sqlite")
def test_a_newer_model_can_be_moved_into_the_place_of_one_in_use(world, blobs, scores, tmp_path):
    file = world.backup(tmp_path / "model", model_only=True)
    with World.open(file.parent) as model:
        assert scores(model) == scores(world)
        world.teach(blobs.draw([5] * 20), ["five"] * 20)
        world.backup(tmp_path / "newer", model_only=True).rename(file)
        assert scores(model) == scores(world) and model.status().classes == 5


def test_a_read_only_world_follows_its_writer_and_changes_nothing(world, blobs, scores):
    ids = list(blobs.feed(world, 20, c5=30))
    with World.open(world.path, read_only=True) as reader:
        assert reader.groups() == [] and world.groups() == reader.groups() != []
        world.label(ids[:5], "new")
        assert scores(reader) == scores(world) and reader.questions(2) == world.questions(2)
        for change in (reader.refit, reader.undo, reader.destroy, lambda: reader.ingest(blobs.draw([0]))):
            with pytest.raises(OpenWorldError, match="read-only"):
                change()


@pytest.mark.stores("sqlite")
def test_a_world_opens_where_nothing_can_be_written(blobs):
    script = """if True:
        import json, os, sys, openworld
        with openworld.World.open(sys.argv[1]) as world:
            world.recognize([[0] * 16])  # loads every module while it still may
        os.chmod(sys.argv[1], 0o555)
        if os.getuid() == 0:
            os.setuid(65534)
        print(openworld.World.open(sys.argv[1], read_only=True).recognize([json.loads(sys.argv[2])]).labels[0])
    """
    with TemporaryDirectory() as folder:
        with World.create(folder, kind="vector") as world:
            blobs.teach(world)
        Path(folder, "world.db").chmod(0o644)
        command = [sys.executable, "-c", script, folder, str(blobs.centres[2].tolist())]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "2\n"


@pytest.mark.stores("postgresql")
def test_an_unfit_database_is_refused_with_the_cause(postgres, database, tmp_path):
    postgres.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    postgres.execute("CREATE ROLE guest LOGIN")
    for url, cause in (
        (f"{database.rpartition('/')[0]}/latin", "UTF8"),
        (database.replace("test@", "guest@"), "permission"),
    ):
        with pytest.raises(OpenWorldError, match=cause):
            World.create(tmp_path / "world", kind="vector", database=url)
    assert not World.exists(tmp_path / "world")


@pytest.mark.stores("postgresql")
def test_writers_take_turns_whatever_the_default_isolation(postgres, database, tmp_path, blobs):
    name = database.rpartition("/")[2]
    postgres.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    with World.create(tmp_path, kind="vector", database=database) as world, ThreadPoolExecutor(6) as threads:
        list(threads.map(world.ingest, blobs.draw([0] * 60).reshape(60, 1, -1)))
        assert world.status().items == 60
