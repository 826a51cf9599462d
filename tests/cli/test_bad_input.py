from pathlib import Path

FILES = {
    "empty.csv": "",
    "nan.csv": "x,y,u,v,label\n1,2,3,4,a\n1,nan,3,4,a\n",
    "narrow.jsonl": "[1, 2]\n[3, 4]\n",
    "lacking.csv": "x,y,u,label\n1,2,3,a\n",
    "kept.jsonl": "precious",
}
MISTAKES = {
    "init w --from examples.csv": "already holds a world",
    "init new": "--kind",
    "init new --kind sound": "no kind 'sound'",
    "init new --from absent.csv": "no file or folder 'absent.csv'",
    "init new --from empty.csv": "empty.csv is empty",
    "init new --from stream.csv": "no column 'label'",
    "init new --from examples.csv --label class": "no column 'class'",
    "init new --from examples.csv --column z=number": "no column 'z'",
    "init new --from examples.csv --column x": "COL=HOW",
    "init new --from examples.csv --false-alarm-rate 2": "rate",
    "init new --from examples.csv --model magic": "magic",
    "init new --from examples.csv --encoding klingon": "no encoding",
    "init new/deep --from nan.csv --kind vector": "nan.csv, line 3",
    "init examples.csv --kind table": "examples.csv",
    "teach w nan.csv": "nan.csv, line 3",
    "teach w stream.csv": "no labels",
    "teach w lacking.csv": "no column 'v'",
    "teach w narrow.jsonl --class a": "narrow.jsonl, line 1",
    "ingest w empty.csv": "is empty",
    "ingest w narrow.jsonl": "has 2 numbers",
    "ingest w stream.csv --time when": "no column 'when'",
    "ingest w stream.csv --output absent/out.jsonl": "Cannot write",
    "ingest w stream.csv --output stream.csv": "is the input too",
    "ingest w stream.csv --output w/world.db": ".jsonl or .csv",
    "recognize w narrow.jsonl --output kept.jsonl": "has 2 numbers",
    "status absent": "no world in absent",
    "label w a nobody": "nobody",
    "label w a": "--group",
    "label w a --group 99": "99",
    "label w a --group 99999999999999999999999": "99",
    "groups w one": "GROUP_ID",
    "dismiss w 99": "99",
    "rename w absent b": "absent",
    "undo w 99": "99",
    "explain w nobody": "nobody",
    "erase w nobody": "nobody",
    "rate w nan": "rate",
    "prune w --older-than -1": "days",
    "backup w w": "already holds a world",
    "move w --database mysql://host/name": "PostgreSQL URL",
    "connect w --database postgresql://127.0.0.1/name": "already holds a world",
    "ingest w stream.csv --ray 127.0.0.1:6380": "openworld move w",
    "ingest w stream.csv --ray local": "HOST:PORT",
    "ingest w stream.csv --replicas 2": "needs --ray",
    "worker w --ray 127.0.0.1:6380": "--source",
    "worker absent": "no world in absent",
    "export w everything": "labels",
    "ingets w": "ingest",
}


def everything(cli):
    files = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.parts[0] != "w"}
    return files, cli("status", "w").rows, cli("history", "w").rows


def test_a_mistake_is_one_line_and_changes_nothing(cli, world, subtests):
    for name, text in FILES.items():
        Path(name).write_text(text)
    before = everything(cli)
    for command, cause in MISTAKES.items():
        with subtests.test(command):
            outcome = cli(*command.split())
            assert outcome.status != 0
            assert outcome.out == ""
            assert outcome.err.count("\n") == 1 and cause in outcome.err
            assert everything(cli) == before
