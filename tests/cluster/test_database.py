"""Moving a world to PostgreSQL, reaching it from elsewhere, and the locks that processes share there."""

from contextlib import closing

import numpy as np
import pytest

from benchmarks.processes import Postgres, Server, Webhook, program, wait_until
from openworld import StorageError, World
from openworld.store import head
from openworld.store.folder import open_database
from openworld_services.cli import main

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture(scope="module")
def postgres():
    if not program("postgres"):
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


def around(centre, count):
    return np.random.default_rng([centre, count]).normal(np.eye(8)[centre] * 20, size=(count, 8))


@pytest.fixture
def folder(tmp_path):
    with World.create(tmp_path / "world", kind="vector") as world:
        world.teach(np.vstack([around(0, 100), around(1, 100)]), ["Ä"] * 100 + ["a"] * 100)
    return tmp_path / "world"


def cli(*arguments):
    return main(list(map(str, arguments)))


def everything(folder):
    with World.open(folder) as world:
        novelty = world.recognize(around(0, 9)).novelty.tolist()
        return world.status(), world.verdicts(), world.alerts(), world.history(), world.bookmark("cursor"), novelty


def test_a_moved_world_is_the_same_from_every_folder(postgres, folder, tmp_path):
    with World.open(folder) as world:
        world.ingest([*around(0, 600), *around(2, 60), [1.0]], metadata=[{"nul": "\0"}] * 661)
        world.label(world.alerts()[0].item_ids[:5], "new")
        world.set_bookmark("cursor", 3)
    before, url = everything(folder), postgres.new_database()
    assert cli("move", folder, "--database", url) == 0
    assert cli("connect", tmp_path / "elsewhere", "--database", url) == 0
    assert everything(folder) == everything(tmp_path / "elsewhere") == before
    assert {file.name for file in folder.glob("[!.]*")} == {"database.url", "world.db.moved"}


def test_a_world_in_use_does_not_move(postgres, folder, capsys):
    url = postgres.new_database()
    with Server(folder) as server:
        assert cli("move", folder, "--database", url) == 1
        assert server.post("/items", items=around(0, 1).tolist())["verdicts"]
    assert "in use" in capsys.readouterr().err
    assert postgres.execute(TABLES, url) == []


def test_a_move_that_reads_back_changed_is_taken_back(postgres, folder, capsys):
    url, before = postgres.new_database(), everything(folder)
    postgres.execute(
        """
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.class_id = ''x''; RETURN NEW; END';
        CREATE FUNCTION lurk() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF to_regclass('labels') IS NOT NULL THEN
                CREATE OR REPLACE TRIGGER spoil BEFORE INSERT ON labels FOR EACH ROW EXECUTE FUNCTION spoil();
            END IF; END $$;
        CREATE EVENT TRIGGER lurk ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION lurk()
        """,
        url,
    )
    assert cli("move", folder, "--database", url) == 1
    assert "labels reads back changed" in capsys.readouterr().err
    assert postgres.execute(TABLES, url) == []
    assert everything(folder) == before


def test_a_failed_init_leaves_the_database_empty(postgres, tmp_path, capsys):
    url, file = postgres.new_database(), tmp_path / "ragged.jsonl"
    file.write_text('{"item": [1, 2], "label": "a"}\n' * 3 + '{"item": [1, 2, 3], "label": "a"}\n')
    assert cli("init", tmp_path / "new", "--from", file, "--database", url) == 1
    assert "line 4" in capsys.readouterr().err
    assert postgres.execute(TABLES, url) == []
    assert cli("connect", tmp_path / "new", "--database", url) == 1
    assert not World.exists(tmp_path / "new")


def test_nothing_commits_under_a_lock_that_a_restart_has_freed(postgres, folder):
    assert cli("move", folder, "--database", postgres.new_database()) == 0
    with closing(open_database(folder)) as database:
        claim = database.claim("refit")
        assert claim.held() and database.claim("refit") is None
        with pytest.raises(StorageError), database.lock("learner"):
            postgres.kill()
            postgres.start()
            with database.write() as db:
                head.set_bookmark(db, "stale", True)
        assert not claim.held()
        claim.release()
        database.claim("refit").release()
    with World.open(folder) as world:
        assert world.bookmark("stale") is None


@pytest.mark.parametrize("store", ["SQLite", "PostgreSQL"])
def test_one_server_delivers_each_alert_and_another_takes_over(store, postgres, folder, tmp_path):
    if store == "PostgreSQL":
        assert cli("move", folder, "--database", postgres.new_database()) == 0

    def duties(server):
        lines = server.api.get(f"{server.url}/metrics").text.splitlines()
        return sum(line.startswith("openworld_duty_held") and line.endswith("1.0") for line in lines)

    with Webhook() as webhook, Server(folder, tmp_path / "1.log", notify=[webhook.url]) as first:
        wait_until(lambda: duties(first) == 3)
        with Server(folder, tmp_path / "2.log", notify=[webhook.url]) as second:
            second.post("/items", items=[*around(0, 150).tolist(), *around(2, 50).tolist()])
            wait_until(lambda: second.get("/feed")["alerts"] and "delivered" in first.log.read_text())
            assert duties(second) == 0
            first.kill()
            second.post("/items", items=[*around(1, 150).tolist(), *around(3, 50).tolist()])
            wait_until(lambda: "delivered" in second.log.read_text() and duties(second) == 3)
    assert [message["title"].split(",")[0] for message in webhook.messages] == ["world: alert 1", "world: alert 2"]
