"""A followed file, a watched folder and stdin."""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks.processes import wait_until
from openworld import OpenWorldError, World
from openworld.readers import Source, ingest_file
from openworld_services.sources import Pump, pump_url


@pytest.fixture
def lines(vectors):
    """Lines without ids. Equal numbers give equal lines."""
    (item,) = vectors.of("cat", 1)
    return lambda *numbers: "".join(json.dumps({"item": item, "metadata": {"n": n}}) + "\n" for n in numbers)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("openworld_services.sources.followed.POLL_SECONDS", 0)
    monkeypatch.setattr("openworld_services.sources.followed.REWRITE_SECONDS", 0)
    monkeypatch.setattr("openworld_services.sources.folder.POLL_SECONDS", 0.01)
    monkeypatch.setattr("openworld_services.sources.folder.SETTLE_SECONDS", 0)
    monkeypatch.setattr("openworld_services.sources.folder.SCAN_SHARE", float("inf"))


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def drain(pump, world):
    """The numbers of all stored items, once the source has nothing more."""
    for _ in range(12):
        pump.move(world)
    return [(item.metadata or {}).get("n") for item in world.verdicts(limit=1000)]


@pytest.fixture(params=["running", "restarted"])
def follow(request, tmp_path, world):
    """Every change to the file must come out the same whether or not the server was up at the time."""
    path = tmp_path / "events.jsonl"
    path.touch()
    with closing(Pump(str(path))) as pump:

        def stored():
            numbers = drain(pump, world)
            if request.param == "restarted":
                pump.close()
            return numbers

        yield path, stored


def test_a_half_written_line_waits_and_equal_lines_are_two_items(follow, lines):
    path, stored = follow
    append(path, lines(1, 1) + "\n" + lines(2)[:20])
    assert stored() == [1, 1]
    append(path, lines(2)[20:])
    assert stored() == [1, 1, 2]


def test_rotation_loses_neither_the_old_tail_nor_the_new_start(follow, lines):
    path, stored = follow
    append(path, lines(1))
    assert stored() == [1]
    old = path.rename(path.with_name("older"))
    path.touch()
    assert stored() == [1]
    append(old, lines(2, 3).rstrip())  # the writer had not reopened its file yet
    append(path, lines(1, 4))
    assert stored() == [1, 2, 3, 1, 4]


def test_several_rotations_at_once(follow, lines):
    path, stored = follow
    append(path, lines(1))
    assert stored() == [1]
    for number, suffix in [(2, ".2"), (3, ".1")]:
        append(path, lines(number))
        os.utime(path.rename(f"{path}{suffix}"), (number, number))
    append(path, lines(4))
    assert stored() == [1, 2, 3, 4]


def test_truncation_is_noticed_even_when_the_file_has_grown_back(follow, lines):
    path, stored = follow
    append(path, lines(1, 2))
    assert stored() == [1, 2]
    path.write_text(lines(1, 3, 4))
    assert stored() == [1, 2, 1, 3, 4]


def test_a_rewrite_is_noticed_even_with_the_same_last_line(follow, lines):
    path, stored = follow
    append(path, lines(1, 9))
    assert stored() == [1, 9]
    path.write_text(lines(2, 9))
    assert stored() == [1, 9, 2, 9]


def test_copy_and_truncate_keeps_the_unread_tail(follow, lines):
    path, stored = follow
    append(path, lines(1))
    assert stored() == [1]
    append(path, lines(2))
    shutil.copy(path, f"{path}.1")
    path.write_text(lines(3))
    assert stored() == [1, 2, 3]


def test_a_file_replaced_by_a_longer_copy_is_the_same_file(follow, lines):
    path, stored = follow
    append(path, lines(1))
    assert stored() == [1]
    path.with_name("draft").write_text(lines(1, 2))
    path.with_name("draft").replace(path)
    assert stored() == [1, 2]


def test_a_file_caught_while_it_is_written_again_is_the_same_file(tmp_path, world, lines, monkeypatch):
    (path := tmp_path / "events.jsonl").write_text(lines(1, 2))
    with closing(Pump(str(path))) as pump:
        assert drain(pump, world) == [1, 2]
        path.write_text(lines(1))
        monkeypatch.setattr("time.sleep", lambda _: path.write_text(lines(1, 2, 3)))
        assert drain(pump, world) == [1, 2, 3]


def test_a_followed_log_keeps_its_stack_traces_whole_through_rotation(tmp_path):
    trace = "12:00:01 ERROR save failed\njava.io.IOException: disk full\n\tat app.Store.save(Store.java:9)"
    (path := tmp_path / "app.log").write_text("12:00:00 INFO started\n" + trace[:40])
    with World.create(tmp_path / "world", kind="log") as world, closing(Pump(str(path))) as pump:
        pump.move(world)
        append(path, trace[40:] + "\n")
        path.rename(tmp_path / "app.log.1")
        path.write_text("12:00:02 INFO started again\n12:00:03 INFO may yet get a trace\n")
        drain(pump, world)
        stored = [item.content for item in world.items(after=0)]
    assert stored[:3] == ["12:00:00 INFO started", trace, "12:00:02 INFO started again"]


def test_a_last_line_that_waits_for_its_stack_trace_survives_truncation(tmp_path, monkeypatch):
    monkeypatch.setattr("openworld_services.sources.followed.LOG_PATIENCE_SECONDS", float("inf"))
    (path := tmp_path / "app.log").write_text("12:00:00 INFO started\n12:00:01 ERROR save failed\n")
    with World.create(tmp_path / "world", kind="log") as world, closing(Pump(str(path))) as pump:
        assert len(drain(pump, world)) == 1
        path.write_text("")
        assert len(drain(pump, world)) == 2


def test_a_crash_between_commit_and_acknowledgement_doubles_nothing(follow, lines, world, monkeypatch):
    path, stored = follow
    stored()
    append(path, lines(1, 1, 2))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("openworld_services.sources.followed.FollowedFile.acknowledge", lambda _: 1 / 0)
        stored()
    assert world.status().items == 3
    assert stored() == [1, 1, 2]


def test_a_bad_line_is_kept_and_the_rest_go_on(follow, lines, world):
    path, stored = follow
    append(path, lines(1) + "{oops\n" + lines(2))
    assert stored() == [1, None, 2]
    assert world.status().bad == 1


def test_a_followed_csv_has_a_header_and_cells_with_line_breaks(tmp_path):
    path = tmp_path / "rows.csv"
    with World.create(tmp_path / "table", kind="table") as world, closing(Pump(str(path))) as pump:
        append(path, 'id,size,note\r\na,1,5" screen\r\nb,2,"first\n')
        assert len(drain(pump, world)) == 1
        append(path, 'second"\r\n')
        drain(pump, world)
        assert [world.item(id_).content["note"] for id_ in "ab"] == ['5" screen', "first\nsecond"]


def test_a_followed_csv_may_have_a_title_and_a_quote_that_never_closes(tmp_path, monkeypatch):
    path = tmp_path / "rows.csv"
    with World.create(tmp_path / "table", kind="table") as world, closing(Pump(str(path))) as pump:
        append(path, 'Monday\nsize,note\n1,"oops\n' + "2,fine\n" * 40 + '3,"again\n4,fine\n')
        assert len(drain(pump, world)) == 41
        monkeypatch.setattr("openworld_services.sources.followed.PATIENCE_SECONDS", 0)
        assert (len(drain(pump, world)), world.status().bad) == (43, 2)


def test_a_watched_folder_reads_each_file_once(tmp_path, world, lines):
    inbox = tmp_path / "inbox"
    inbox.mkdir()
    (inbox / "a.jsonl").write_text(lines(1, 1, *range(2, 100)))
    (inbox / "b.jsonl.part").write_text(lines(100))
    (inbox / "empty.jsonl").touch()
    with closing(Pump(str(inbox))) as pump:
        assert drain(pump, world) == [1, 1, *range(2, 100)]
    world.erase([item.id for item in world.verdicts(limit=1000)])

    (inbox / "b.jsonl.part").rename(inbox / "b.jsonl")
    (inbox / "damaged.npy").write_text("not an array")
    with closing(Pump(str(inbox))) as pump:
        assert drain(pump, world) == [100, None]  # and what was erased does not return
    assert world.status().bad == 1


def test_serve_waits_for_a_file_that_is_not_there_yet(start, folder, tmp_path, lines):
    server = start(folder, sources=[str(tmp_path / "later.jsonl")])
    wait_until(lambda: server.api.get(f"{server.url}/healthz").json() == {"status": "degraded"})
    append(tmp_path / "later.jsonl", lines(1))
    wait_until(server.feed)
    wait_until(lambda: server.api.get(f"{server.url}/healthz").json() == {"status": "ok"})


def test_a_file_that_cannot_be_followed_is_refused_at_once(world, tmp_path):
    (tmp_path / "items.parquet").touch()
    for name, words in [("typo.jsonl", "no file or folder"), ("items.parquet", "watch its folder")]:
        with pytest.raises(OpenWorldError, match=words):
            pump_url(world, str(tmp_path / name), print)


def test_stdin_is_answered_line_by_line_and_ends(folder, lines):
    script = (
        "import sys; from openworld import World; from openworld_services.sources import pump_url;"
        "pump_url(World.open(sys.argv[1]), '-', lambda receipt: print(*receipt.closest, sep='\\n', flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script, folder], stdin=-1, stdout=-1, text=True, bufsize=1) as child:
        child.stdin.write(lines(1))
        assert child.stdout.readline() == "cat\n"
        assert child.communicate(lines(2, 3).rstrip())[0] == "cat\ncat\n"
    assert child.returncode == 0


def test_a_worker_reads_its_sources_without_http_and_stops_cleanly(world, tmp_path, lines):
    (file := tmp_path / "events.jsonl").write_text(lines(1, 2))
    command = [sys.executable, "-m", "openworld_services.cli", "worker", world.path, "--source", file]
    with subprocess.Popen(command) as worker:
        try:
            wait_until(lambda: len(world.verdicts()) == 2)
        finally:
            worker.terminate()
    assert worker.returncode == 0


def save_in_place(path, text):
    path.write_text(text)


def save_by_replacing(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


def save_with_a_backup(path, text):
    path.rename(f"{path}~")
    path.write_text(text)


@pytest.mark.parametrize("save", [save_in_place, save_by_replacing, save_with_a_backup])
def test_an_edited_file_adds_only_its_changed_rows_and_nothing_erased(follow, lines, world, save):
    path, stored = follow
    append(path, lines(1, 2, 2, 3, 4, 5))
    stored()
    world.erase([world.verdicts()[3].id])
    save(path, lines(5, 1, 2, 6, 2, 3) + lines(4).rstrip())
    assert stored() == [1, 2, 2, 4, 5, 6]
    append(path, "\n" + lines(2, 7))
    assert stored() == [1, 2, 2, 4, 5, 6, 2, 7]


@pytest.mark.parametrize("rotate", [shutil.move, shutil.copy])
def test_after_a_rotation_the_same_rows_are_new(follow, lines, rotate):
    path, stored = follow
    append(path, lines(1, 1, 1))
    stored()
    rotate(path, f"{path}.1")
    path.write_text(lines(1, 1))
    assert stored() == [1] * 5


def test_following_and_ingesting_one_file_store_each_row_once(follow, lines, world):
    path, stored = follow

    def ingest():
        list(ingest_file(world, Source.from_path(path)))

    append(path, lines(1, 1, 2))
    ingest()
    world.erase([world.verdicts()[2].id])
    append(path, lines(3))
    assert stored() == [1, 1, 3]
    path.write_text(lines(4, 1, 1, 2, 3))
    assert stored() == [1, 1, 3, 4]
    append(path, lines(5))
    ingest()
    assert stored() == [1, 1, 3, 4, 5]


@pytest.mark.parametrize(("kind", "name"), [("log", "app.log"), ("table", "rows.csv")])
def test_any_mix_of_edits_ingests_and_restarts_stores_each_row_once(tmp_path, monkeypatch, kind, name):
    monkeypatch.setattr("openworld.readers.ledger._PAGE", 8)
    monkeypatch.setattr("openworld_services.sources.followed.LOG_PATIENCE_SECONDS", 0)
    rng, path, rows, made = random.Random(0), tmp_path / name, list(range(20)), 20
    with World.create(tmp_path / "world", kind=kind) as world, closing(Pump(str(path))) as pump:
        for _ in range(25):
            rows.insert(rng.choice([len(rows), rng.randrange(len(rows))]), made)
            made += 1
            text = "at,n\n" * (kind == "table") + "".join(f"2024-01-05 12:00:00,{n}\n" for n in rows)
            rng.choice([save_in_place, save_by_replacing])(path, text)
            if rng.random() < 0.4:
                list(ingest_file(world, Source.from_path(path)))
            else:
                drain(pump, world)
            assert world.status().items == made
            if rng.random() < 0.4:
                pump.close()
            if rng.random() < 0.3:
                rows.pop(rng.randrange(len(rows)))
