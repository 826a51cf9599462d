"""A world that any released version wrote still opens. `fixtures/make_world.py` wrote each."""

import lzma
from pathlib import Path

import orjson
import pytest

from openworld import World
from openworld.export import to_json
from openworld.store.schema import REVISION

FIXTURES = Path(__file__).parent / "fixtures"
ROUNDING = 1e-3  # processors differ in the last digits of float32, and a kernel magnifies that
ONE_RANK = 0.02  # by which such rounding can move a p-value among a hundred examples


@pytest.fixture(params=range(1, int(REVISION) + 1))
def release(request):
    return FIXTURES / f"format-{request.param}"


@pytest.fixture
def expected(release):
    return orjson.loads((release / "answers.json").read_bytes())


@pytest.fixture
def old(release, tmp_path):
    (tmp_path / "world.db").write_bytes(lzma.decompress((release / "world.db.xz").read_bytes()))
    with World.open(tmp_path) as world:
        yield world


def holds(record, fields):
    """A later version may add fields, but must keep these."""
    if isinstance(fields, dict):
        return all(holds(record[name], value) for name, value in fields.items())
    if isinstance(fields, list):
        return len(record) == len(fields) and all(map(holds, record, fields, strict=True))
    return record == fields


def test_it_gives_the_same_verdicts_from_the_stored_model(old, expected, caplog):
    verdicts, then = old.recognize(expected["probes"]), expected["verdicts"]
    assert (verdicts.labels, verdicts.closest) == (then["labels"], then["closest"])
    assert verdicts.novelty == pytest.approx(then["novelty"], abs=ROUNDING)
    assert verdicts.p_values == pytest.approx(then["p_values"], abs=ONE_RANK)
    assert "rebuilding" not in caplog.text


def test_it_holds_the_same_history_alerts_groups_and_items(old, expected):
    now = {"history": old.history(), "alerts": old.alerts(), "items": old.items(status="streamed", limit=5)}
    for item in expected["items"]:
        del item["current"]  # worked out on reading
    for name, records in now.items():
        assert expected[name] and holds(orjson.loads(to_json(records)), expected[name]), name
    assert {str(group.id): sorted(group.item_ids) for group in old.groups()} == expected["groups"]
    assert old.classes() == expected["classes"]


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
