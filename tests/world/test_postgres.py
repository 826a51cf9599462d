import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

from openworld import OpenWorldError, StorageError, World


@pytest.fixture
def database():
    """The URL of an empty database, on a server of its own."""
    programs = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    pg_ctl = shutil.which("pg_ctl", path=os.pathsep.join(programs))
    if not pg_ctl:
        pytest.skip("PostgreSQL is not installed (no pg_ctl)")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [pg_ctl, "--silent", "--pgdata", f"{folder}/data", "--log", f"{folder}/log", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        control("initdb", "--options", "--username=test --auth=trust --no-sync --encoding=UTF8")
        control("start", "--options", f"-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql://test@127.0.0.1:{port}/postgres"
        control("stop", "--mode", "immediate")


def test_the_whole_loop_runs_on_postgresql(database, tmp_path, blobs, scores):
    with World.create(tmp_path / "world", kind="vector", database=database) as world, World.open(world.path) as other:
        blobs.teach(world)
        before, (vectors, _) = scores(world), blobs.mix(200, c5=40)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda each: each.ingest(vectors, ids=range(240)), [world, other]))
        assert world.ingest([[1.0]], metadata=[{"nul": "\0"}]).errors and world.status().items == 241
        (alert,) = other.alerts()
        world.label(alert.item_ids[:5], "five", by="ana")
        assert other.recognize(blobs.centres[5:6]).labels == ["five"]
        other.undo()
        assert scores(world) == before

        world.skip(world.questions(1)[0].item_id)
        world.dismiss(alert.group_id)
        world.set_bookmark("cursor", 3)
        world.erase(["0"])
        assert sum(sum(each.known.values()) + each.unknown + each.bad for each in world.traffic()) == 241
        assert len(world.class_health()) == 4 and len(world.items(status="unknown")) >= 39
        world.backup(tmp_path / "copy")
        with World.open(tmp_path / "copy") as copy:
            assert copy.status() == world.status() and scores(copy) == scores(world)
        assert world.prune(datetime.now(UTC)) > 200

    assert [file.name for file in (tmp_path / "world").iterdir()] == ["database.url"]
    with pytest.raises(OpenWorldError, match="already holds a world"):
        World.create(tmp_path / "second", kind="vector", database=database)
    with pytest.raises(StorageError, match="nowhere"):
        World.create(tmp_path / "third", kind="vector", database=database.removesuffix("postgres") + "nowhere")
