"""A world that any released version wrote still opens. `fixtures/make_world.py` wrote each."""

import lzma
from collections import Counter
from pathlib import Path

import numpy as np
import orjson
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, NullPool, create_engine

from openworld import ConflictError, World
from openworld.export import to_json
from openworld.store.schema import REVISION, metadata

FIXTURES = Path(__file__).parent / "fixtures"
WORLDS = sorted(str(file.parent.relative_to(FIXTURES)) for file in FIXTURES.glob("*/*/world.db.xz"))
ROUNDING = 0.03  # processors differ in the last digits, and most of all in 8-bit networks

pytestmark = pytest.mark.stores("sqlite", "postgresql")


def worlds_of(part):
    return pytest.mark.parametrize("name", [name for name in WORLDS if part in name])


@pytest.fixture
def expected(name):
    answers = orjson.loads((FIXTURES / name / "answers.json").read_bytes())
    if name.endswith(("image", "pixels", "inspection")):
        answers["probes"] = list(np.array(answers["probes"], np.uint8))
    return answers


@pytest.fixture
def url(name, tmp_path, database):
    """Of the old database. In PostgreSQL it has that format's own tables, filled from the SQLite file."""
    (file := tmp_path / "world.db").write_bytes(lzma.decompress((FIXTURES / name / "world.db.xz").read_bytes()))
    if not database:
        return f"sqlite:///{file}"
    url, tables = database.replace("://", "+psycopg://"), MetaData()
    with connect(f"sqlite:///{file}") as source, connect(url) as db:
        db.exec_driver_sql((FIXTURES / name).with_name("postgresql.sql").read_text())
        tables.reflect(db)
        for table in tables.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                db.execute(table.insert(), rows)
    file.unlink()
    (tmp_path / "database.url").write_text(database)
    return url


@pytest.fixture
def old(url, tmp_path):
    with World.open(tmp_path) as world:
        yield world


def connect(url):
    return create_engine(url, poolclass=NullPool).begin()


def holds(record, fields):
    """A later version may add fields, but must keep these. Stored verdicts have since come to follow renames."""
    if isinstance(fields, dict):
        return all(holds(record[name], value) for name, value in fields.items() if name not in ("current", "content"))
    if isinstance(fields, list):
        return len(record) == len(fields) and all(map(holds, record, fields, strict=True))
    return record == fields or record == {"a": "first", "b": "c"}.get(fields, fields)


@pytest.mark.parametrize("name", WORLDS)
def test_every_kind_opens_whole(old, expected, caplog):
    if "vectors" in expected:
        assert old.embed(expected["probes"][:1]) == pytest.approx(np.array(expected["vectors"]), abs=ROUNDING)
    verdicts, then = old.recognize(expected["probes"]), expected["verdicts"]
    known = then["labels"][: len(verdicts) * 3 // 4]  # the last quarter of the probes is of a new class
    agreed = [now == before for now, before in zip(verdicts.closest, known, strict=False) if before]
    assert np.mean(agreed) >= 0.95  # the class models are learned again, so the scores may differ
    assert "damaged" not in caplog.text

    items = old.items(ids=[item["id"] for item in expected["items"]])
    for name, records in {"history": old.history(), "alerts": old.alerts(), "items": items}.items():
        assert holds(orjson.loads(to_json(records)), expected[name]), name
    groups = {str(group.id): sorted(group.item_ids) for group in old.groups()}
    assert groups | expected["groups"] == groups  # format 1's wrong guesses may have hidden one more
    assert old.classes() == expected["classes"]


@pytest.mark.stores("sqlite")
@worlds_of(f"format-{REVISION}/")
def test_a_world_of_todays_format_keeps_its_very_model(old, expected):
    verdicts, then = old.recognize(expected["probes"]), expected["verdicts"]
    assert verdicts.novelty == pytest.approx(then["novelty"], abs=2 * ROUNDING)
    assert old.status().model_version == expected["model_version"]


@worlds_of("vector")
def test_the_migrations_lead_to_the_tables_of_a_new_world(old, url):
    with connect(url) as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


@worlds_of("vector")
def test_old_renames_merges_and_skips_hold_and_can_be_undone(old):
    def traffic():
        return sum((Counter(each.known) for each in old.traffic()), Counter())

    last, before = old.verdicts()[-1], traffic()
    assert last.id not in [question.item_id for question in old.questions(50)]
    assert before.keys() == {"first", "c"}
    _forgot, _redone, _undone, merged, _renamed, _labelled, moved = (event.id for event in old.history(limit=7))
    with pytest.raises(ConflictError, match=r"^Event \d+ "):
        old.undo(moved)
    for _ in range(5):
        old.undo()
    assert old.classes() == dict.fromkeys("abcd", 12) and old.event(merged).undone
    assert (traffic()["a"], traffic()["b"] + traffic()["c"]) == (before["first"], before["c"]) and traffic()["d"]


@worlds_of("table")
def test_it_goes_on_labelling_ingesting_and_undoing(old, expected):
    probes = expected["probes"]
    before = old.recognize(probes).novelty.tolist()
    (group,) = old.groups()
    old.label(group.item_ids, "grass")
    assert old.ingest(probes).labels[-10:].count("grass") >= 7
    old.undo()
    assert old.recognize(probes).novelty.tolist() == before

    old.undo(), old.undo()  # the label and the dismissal that the old version recorded
    assert old.classes()["path"] == expected["classes"]["path"] - 1
    assert {str(group.id) for group in old.groups()} > set(expected["groups"])
    old.refit()
    assert old.recognize(probes).labels[-10:].count(None) >= 7
