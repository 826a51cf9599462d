import base64
import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DATA = Path(__file__).parents[2] / "data"
COMMAND = [sys.executable, "-m", "openworld_services.cli"]


def classes(cli, world):
    return {row["name"]: row["examples"] for row in cli("classes", world).rows}


def test_the_loop_from_alert_to_undo(cli, world):
    verdicts = cli("ingest", world, "stream.csv").rows
    assert list(verdicts[0]) == ["id", "label", "closest", "novelty", "p_value", "confidence"]
    assert [row["label"] for row in verdicts[200:]] == [None] * 40
    (alert,) = [row for row in cli("alerts", world).rows if row["kind"] == "new_class"]
    members = [row["id"] for row in cli("groups", world, alert["group_id"]).rows]
    assert len(set(members) & {row["id"] for row in verdicts[200:]}) > 30

    assert cli("label", world, "up", "--group", alert["group_id"], "--except", members[-1]).status == 0
    assert classes(cli, world)["up"] == len(members) - 1
    Path("next.jsonl").write_text("[10, 30, 0, 0]")
    assert cli("recognize", world, "next.jsonl").rows[0]["label"] == "up"
    assert cli("undo", world).status == 0
    assert cli("recognize", world, "next.jsonl").rows[0]["label"] is None


@pytest.mark.parametrize("name", ["segments", "tickets"])
def test_the_example_files_raise_an_alert(cli, name):
    assert cli("init", "w", "--from", DATA / f"{name}.csv").status == 0
    assert cli("ingest", "w", DATA / f"{name}-stream.csv").status == 0
    assert "new_class" in [alert["kind"] for alert in cli("alerts", "w").rows]


def test_init_says_how_each_column_is_treated_and_takes_an_override(cli):
    rows = [f"{i % 7 / 2},{80 + i % 2},2024-01-{i + 1:02},{'ab'[i % 2]}" for i in range(28)]
    Path("flows.csv").write_text("\n".join(["size,port,day,verdict", *rows]))
    out = cli("init", "w", "--from", "flows.csv", "--label", "verdict", "--column", "port=category").out
    for said in (
        "kind table",
        "'verdict' +the label",
        "Category +port",
        "Number +size",
        "Ignored.* +day",
        "28 examples",
    ):
        assert re.search(said, out), out


def test_classes_can_be_taught_renamed_merged_and_forgotten(cli, world):
    Path("more.csv").write_text("x,y,u,v\n50,50,0,0\n51,50,0,0\n")
    cli("teach", world, "more.csv", "--class", "007")
    cli("rename", world, "left", "None")
    assert classes(cli, world) == {"None": 60, "right": 60, "007": 2}
    cli("merge", world, "None", "right", "--into", "both")
    cli("forget", world, "007")
    assert classes(cli, world) == {"both": 120}
    assert [event["kind"] for event in cli("history", world).rows] == ["forget", "merge", "rename", "teach", "teach"]


def test_groups_can_be_dismissed_and_questions_skipped(cli, world):
    cli("ingest", world, "stream.csv")
    first = cli("questions", world).rows[0]["item_id"]
    cli("skip", world, first)
    assert first not in [question["item_id"] for question in cli("questions", world).rows]
    group = cli("groups", world).rows[0]["id"]
    cli("dismiss", world, group)
    assert group not in [each["id"] for each in cli("groups", world).rows]


def test_the_rate_changes_verdicts_at_once(cli, world):
    def unknown():
        return sum(row["label"] is None for row in cli("recognize", world, "stream.csv").rows)

    before = unknown()
    cli("rate", world, 0.4)
    assert unknown() > before + 40
    assert cli("refit", world).status == 0
    assert cli("status", world).rows[0]["false_alarm_rate"] == 0.4


def test_explain_takes_a_stored_item_or_a_new_one(cli, world):
    cli("ingest", world, "stream.csv")
    assert cli("explain", world, "s1").rows[0]["nearest"][0]["label"] == "right"
    assert cli("explain", world, "--item", "[0, 0, 0, 0]").rows[0]["verdict"]["label"] == "left"


def test_explain_takes_an_image_by_its_path(cli):
    for name, shade in (("dark", 20), ("light", 230)):
        Path("photos", name).mkdir(parents=True)
        for number in range(5):
            Image.new("L", (8, 8), shade + number).save(f"photos/{name}/{number}.png")
    cli("init", "w", "--from", "photos", "--encoder", "deep-svdd")
    (why,) = cli("explain", "w", "--item", "photos/light/2.png").rows
    assert why["verdict"]["closest"] == "light"
    assert Image.open(io.BytesIO(base64.b64decode(why["nearest"][0]["content"]))).size == (8, 8)


def test_a_terminal_shows_what_sets_a_wide_row_apart(cli):
    """The telling column comes last, beyond what a line has room for."""
    rng, header = np.random.default_rng(0), ",".join([*(f"column_{letter}" for letter in "abcdefghijkl"), "zeal"])
    for name, count, shift in (("usual", 100, 0), ("odd", 30, 50)):
        rows = rng.normal([0] * 12 + [shift], size=(count, 13))
        np.savetxt(f"{name}.csv", rows, "%.8f", ",", header=header, comments="")
    cli("init", "w", "--from", "usual.csv", "--class", "usual")
    assert "unusual in zeal=" in cli("ingest", "w", "odd.csv", terminal=True).err
    for view in (["groups", "w", cli("groups", "w").rows[0]["id"]], ["questions", "w"]):
        assert "zeal=" in cli(*view, terminal=True).out


def test_init_says_when_it_taught_nothing(cli):
    Path("lines.txt").write_text("one\ntwo\n")
    assert "nothing was taught" in cli("init", "w", "--from", "lines.txt").out


def test_data_can_be_exported_backed_up_erased_and_pruned(cli, world):
    cli("ingest", world, "stream.csv", "--output", "now.csv")
    cli("export", world, "verdicts", "--output", "later.csv")
    now, later = (list(csv.DictReader(Path(name).read_text().splitlines())) for name in ("now.csv", "later.csv"))
    assert len(now) == 240
    assert [(row["id"], row["label"]) for row in now] == [(row["id"], row["label"]) for row in later]
    cli("backup", world, "copy")
    cli("erase", world, "s0", "s1")
    assert cli("status", world).rows[0]["items"] == 238
    cli("prune", world, "--older-than", 0)
    assert [cli("status", each).rows[0]["items"] for each in (world, "copy")] == [0, 240]
    assert len(cli("export", world, "labels").rows) == 120


def test_a_bad_row_is_kept_by_ingest_and_fails_recognize(cli, world):
    Path("odd.csv").write_text("x,y,u,v\n0,0,0,0\n1,inf,0,0\n20,0,0,0\n")
    ingested, recognised = cli("ingest", world, "odd.csv"), cli("recognize", world, "odd.csv")
    assert [(row["label"], "error" in row) for row in ingested.rows] == [
        ("left", False),
        (None, True),
        ("right", False),
    ]
    assert len(cli("items", world, "--status", "bad").rows) == 1
    assert (recognised.status, len(recognised.out.splitlines())) == (1, 3)
    assert "odd.csv, line 3" in ingested.err and "odd.csv, line 3" in recognised.err


def test_users_text_stays_text_in_a_terminal(cli, world):
    name = "[red]a[/b] :smile: \x1b]0;title\x07\u202e"
    cli("ingest", world, "stream.csv")
    outcomes = [cli("label", world, name, *(f"s{i}" for i in range(200, 230)), terminal=True)]
    views = [["classes"], ["history"], ["items"], ["explain", "s201"], ["rename", name + "?", "b"]]
    outcomes += [cli(view[0], world, *view[1:], terminal=True) for view in views]
    for outcome in outcomes:
        text = re.sub(r"\x1b\[[\d;]*m", "", outcome.out + outcome.err)  # our own colours
        assert "[red]a[/b] :smile: " in text
        assert not re.search("[\x1b\x07\u202e]", text)


@pytest.mark.parametrize("command", ["status", "alerts", "groups", "questions", "classes", "history", "items", "rate"])
def test_every_view_works_in_a_terminal_on_an_empty_and_a_busy_world(cli, world, command):
    cli("init", "empty", "--kind", "table")
    cli("ingest", world, "stream.csv", terminal=True)
    empty, busy = cli(command, "empty", terminal=True), cli(command, world, terminal=True)
    assert (empty.status, busy.status) == (0, 0)
    assert empty.out + empty.err and busy.out and not busy.out.startswith("{")


def test_stdin_gets_each_verdict_before_the_next_line_comes(world):
    with subprocess.Popen([*COMMAND, "ingest", world, "-"], stdin=-1, stdout=-1, stderr=-1, bufsize=0) as process:
        for line, label in ((b"[0,0,0,0]\n", "left"), (b"oops\n", None), (b"[20,0,0,0]\n", "right")):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline())["label"] == label
        _, err = process.communicate()
    assert process.returncode == 0, err


def test_help_loads_no_heavy_library():
    done = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ingest" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "sqlalchemy", "pandas", "rich", "torch", "fastapi"}


def test_ids_that_clash_with_another_file_s_can_be_set_aside(cli, world):
    cli("ingest", world, "stream.csv")
    Path("other.csv").write_text("id,x,y,u,v\ns0,20,0,0,0\n")
    assert "--id ''" in cli("ingest", world, "other.csv").err
    (row,) = cli("ingest", world, "other.csv", "--id", "").rows
    assert (row["label"], row["metadata"]) == ("right", {"id": "s0"})


def test_feedback_from_a_file_is_one_event_and_measures_accuracy(cli, world):
    cli("ingest", world, "stream.csv")
    assert "not known" in cli("status", world, terminal=True).out
    truth = [f"s{i};{'up' if i >= 200 else ['LEFT', 'right'][i % 2]};x" for i in range(240)]
    Path("closed.csv").write_text("\n".join(["ticket;outcome;agent", *truth]))
    assert cli("label", world, "--from", "closed.csv", "--id", "ticket", "--label", "outcome").status == 0
    assert classes(cli, world) == {"left": 160, "right": 160, "up": 40}
    accuracy = cli("status", world).rows[0]["accuracy"]
    assert accuracy["low"] < 200 / 240 < accuracy["high"] and accuracy["checked"] == 240
    assert re.search(r"Accuracy +8\d% ", cli("status", world, terminal=True).out)
    assert cli("status", world, "--days", 0).rows[0]["accuracy"]["checked"] == 0
    assert {row["id"] for row in cli("items", world, "--class", "up", "--search", "s23").rows} == {
        f"s23{digit}" for digit in range(10)
    }
    cli("undo", world)
    assert classes(cli, world) == {"left": 60, "right": 60}


def test_refit_changes_one_column_and_status_describes_them_all(cli):
    rows = [f"{i % 7 / 2},{80 + i % 2},{i % 5},{'ab'[i % 2]}" for i in range(28)]
    Path("flows.csv").write_text("\n".join(["size,port,noise,label", *rows]))
    cli("init", "w", "--from", "flows.csv", "--column", "port=category")
    assert "no column 'nose'" in cli("refit", "w", "--column", "nose=ignore").err
    assert cli("refit", "w", "--column", "Noise=ignore").status == 0
    assert re.search(r"Category +port\s+Ignored.* +noise\s+Number +size", cli("status", "w", terminal=True).out)
    assert cli("status", "w").rows[0]["input"]["port"] == "category"


@pytest.mark.parametrize("options", [[], ["--model-only"]])
def test_a_copy_that_cannot_be_written_to_reads_files_as_its_original(cli, options, monkeypatch):
    np.savetxt("hum.csv", np.sin(np.arange(4000) / 3) + np.random.default_rng(0).normal(0, 0.1, 4000))
    cli("init", "w", "--from", "hum.csv", "--kind", "signal", "--window", 64, "--hop", 48, "--class", "hum")
    cli("backup", "w", "copy", *options)
    expected = cli("recognize", "w", "hum.csv").rows
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # permissions do not bind root
    assert cli("recognize", "copy", "hum.csv").rows == expected
    assert bool(cli("export", "copy", "labels").rows) == (not options)
    for command in ("status", "classes", "groups", "alerts", "questions", "history", "items", "suspects", "rate"):
        assert cli(command, "copy").status == 0, command
    assert "read-only" in cli("rename", "copy", "hum", "buzz").err
    assert [file.name for file in Path("copy").iterdir()] == ["world.db"]
