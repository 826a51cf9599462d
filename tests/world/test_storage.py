import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from openworld import NotFoundError, OpenWorldError, World
from openworld.store.schema import metadata


def run_sql(world, statement):
    with closing(sqlite3.connect(world.path / "world.db")) as db, db:
        return db.execute(statement).fetchall()


def test_the_migrations_build_the_schema_that_the_code_expects(empty):
    engine = create_engine(f"sqlite:///{empty.path / 'world.db'}")
    with engine.connect() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
    engine.dispose()


def test_creating_and_opening_refuse_clearly(world, tmp_path):
    with pytest.raises(OpenWorldError, match="already holds a world"):
        World.create(world.path, kind="text")
    for choice in ({"kind": "video"}, {"kind": "vector", "model": "magic"}, {"kind": "vector", "database": "nonsense"}):
        with pytest.raises(OpenWorldError):
            World.create(tmp_path / "new", **choice)
    with pytest.raises(OpenWorldError, match="no world"):
        World.open(tmp_path / "new")
    run_sql(world, "UPDATE alembic_version SET version_num = '999'")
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
        "UPDATE snapshots SET manifest = x'00'",
        "UPDATE watch SET data = x'00'",
    ],
)
def test_damaged_derived_state_is_rebuilt(world, blobs, scores, damage):
    blobs.feed(world, 50, c5=30)
    world.dismiss(world.groups()[0].id)
    before = scores(world)
    run_sql(world, damage)
    with World.open(world.path) as again:
        assert scores(again)[:2] == before[:2]
        blobs.feed(again, 50, c6=30)
        assert len(again.alerts()) == 2 and len(again.groups()) == 1


def test_old_snapshots_do_not_pile_up(world, blobs):
    for item_id in blobs.feed(world, 60):
        world.label([item_id], "0")
    assert run_sql(world, "SELECT count(*) FROM snapshots")[0][0] < 30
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


def test_erase_leaves_no_trace_in_the_files_or_the_model(tmp_path):
    rng = np.random.default_rng(0)

    def rows(count, size, colour):
        return [{"size": size + rng.normal(), "colour": colour} for _ in range(count)]

    with World.create(tmp_path / "world", kind="table") as world:
        world.teach(rows(40, 0, "red") + rows(40, 9, "blue"), ["a"] * 40 + ["b"] * 40)
        secret = world.ingest(rows(20, 30, "top-secret-shade"), metadata=[{"note": "top-secret-note"}] * 20).ids
        world.label(world.groups()[0].item_ids[:10], "c")
        world.refit()
        assert b"top-secret" in b"".join(file.read_bytes() for file in world.path.iterdir())
        world.erase(secret)
        assert b"top-secret" not in b"".join(file.read_bytes() for file in world.path.iterdir())
        assert world.recognize(rows(1, 30, "top-secret-shade")).labels == [None]
        assert (world.classes(), world.groups(), world.alerts()[0].item_ids) == ({"a": 40, "b": 40}, [], [])
        world.undo()
        with pytest.raises(NotFoundError):
            world.item(secret[0])
