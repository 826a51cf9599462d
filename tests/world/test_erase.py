"""Erased means gone."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest

from benchmarks.processes import wait_until
from openworld import NotFoundError, StorageError, World
from openworld.engine import deletion

pytestmark = pytest.mark.stores("sqlite", "postgresql")


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_prune_takes_only_old_items_that_no_undo_needs(world, blobs):
    years = [datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2020, 2020, 2024)]
    world.ingest(blobs.centres[:4], ids=["old", "labelled", "forgotten", "recent"], times=years)
    world.label(["labelled"], "1")
    world.label(["forgotten"], "brief")
    world.forget("brief")
    world.undo(world.label(["old"], "2"))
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
        return on_disk(folder)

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


@pytest.mark.stores("sqlite")
def test_erase_reaches_what_an_untaught_world_took_from_its_first_items(tmp_path):
    with World.create(tmp_path, kind="table") as world:
        first = world.ingest([{"size": n, "colour": ["top-secret", "red"][n % 2]} for n in range(40)]).ids
        world.teach([{"size": n % 9, "colour": ["blue", "red"][n % 2]} for n in range(40)], ["a", "b"] * 20)
        world.erase(first[::2])
        assert b"top-secret" not in on_disk(tmp_path)


def test_pruned_items_leave_their_alerts(world, blobs):
    ids = world.ingest(blobs.draw([5] * 30), times=[1e9] * 30).ids
    assert world.alerts()[0].item_ids
    world.prune(datetime.now(UTC))
    (alert,) = world.alerts()
    assert (alert.item_ids, alert.evidence.representative_ids, alert.open) == ([], [], False)
    assert ids[0].encode() not in on_disk(world.path)


def test_an_erased_item_is_not_stored_again(world, blobs):
    vectors = [*blobs.draw([0, 1, 2]), [1.0]]
    ids = ["kept", "erased", "erased", "bad"]  # the third clashes with the second
    world.ingest(vectors, ids)
    for _ in range(2):
        world.erase(["erased", "bad"])
    assert world.match([*vectors[:2], vectors[2], vectors[2]], ["kept", "erased", "kept", None]) == [
        "same",
        "erased",
        "other",
        "new",
    ]
    receipt = world.ingest(vectors, ids)
    assert receipt.repeats == [0, 1, 2, 3] and receipt.labels[:3] == world.recognize(vectors[:3]).labels
    world.teach(vectors[:2], ["0", "new"], ids[:2])
    assert [item.id for item in world.verdicts()] == ["kept"] and "new" not in world.classes()
    with pytest.raises(NotFoundError):
        world.erase(["mistyped"])


@pytest.mark.stores("sqlite")
def test_an_old_reader_neither_stops_ingest_nor_lets_erase_claim_success(world, blobs, monkeypatch):
    monkeypatch.setattr(deletion, "WIPE_SECONDS", 1)
    world.ingest(blobs.draw([0]), ["x"], metadata=[{"note": "top-secret"}])
    with closing(sqlite3.connect(world.path / "world.db")) as reader, ThreadPoolExecutor() as threads:
        reader.executescript("BEGIN; SELECT * FROM items")
        erasing = threads.submit(world.erase, ["x"])
        wait_until(lambda: not world.items(ids=["x"]), "the deletion")
        world.ingest(blobs.draw([0]))
        with pytest.raises(StorageError, match="reader"):
            erasing.result()
    world.ingest(blobs.draw([0]))
    assert b"top-secret" not in on_disk(world.path)


@pytest.mark.stores("sqlite")
def test_no_stray_copy_outlives_an_erasure(tmp_path):
    """SQLite moves rows between pages as they grow, and a killed backup leaves a file."""
    rng = np.random.default_rng(0)
    ids = [f"id-{number:06}" for number in rng.permutation(3000)]
    with World.create(tmp_path, kind="vector") as world:
        for part in np.array_split(ids, 30):
            notes = [{"note": f"note-{each}" * rng.integers(1, 40)} for each in part]
            world.ingest(rng.normal(size=(100, 4)), part.tolist(), metadata=notes)
        world.backup(tmp_path / ".backup-1" / "unfinished-world-1")
        for part in np.array_split(rng.permutation(ids)[:2400], 8):
            world.erase(part.tolist())
            files = on_disk(tmp_path)
            assert set(re.findall(r"id-\d{6}", files.decode("latin-1"))).isdisjoint(part)
