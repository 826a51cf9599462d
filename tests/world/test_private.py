"""Users' words stay out of a shipped model, and go for good with their items, in every kind that reads words."""

import pytest

from openworld import World
from openworld.export import to_json

pytestmark = pytest.mark.stores("sqlite", "postgresql")

TOPICS = {"late": "my parcel has still not come", "login": "the password reset mail never arrives"}
SECRET = "quokka zebrawood marmalade recipe leaked to the neighbours"
FOOTER = "\n\nKind regards\nThe xylophone desk of Wombat and Daughters, registered in England"
AS_ITEM = {
    "text": lambda words, number: f"{words}, order {number}{FOOTER}",
    "table": lambda words, number: {"title": f"{words}, order {number}", "weight": number % 7},
    "log": lambda words, number: f"2025-01-01 10:00:{number % 60:02} WARN {words} after {number} ms",
}


def holds(file, words):
    data = file.read_bytes().lower()
    return [word for word in words if word.encode() in data]


@pytest.mark.parametrize("kind", AS_ITEM)
def test_words_leave_with_their_items_and_do_not_ship(kind, database, tmp_path):
    item, telling = AS_ITEM[kind], ["quokka", "zebrawood", "marmalade"]
    with World.create(tmp_path / "world", kind=kind, database=database) as world:
        world.teach([item(words, n) for words in TOPICS.values() for n in range(15)], sorted([*TOPICS] * 15))
        secret = world.ingest([item(SECRET, 100 + n) for n in range(12)]).ids
        assert world.alerts()
        world.label(secret[:6], "leak")
        world.refit()
        probes = [item(words, 999) for words in (*TOPICS.values(), SECRET)]
        shipped = world.backup(tmp_path / "model", model_only=True)
        assert holds(shipped, [*telling, "parcel", "password", "xylophone"]) == []
        with World.open(shipped.parent) as model:
            assert model.recognize(probes).closest == [*TOPICS, "leak"]
            assert to_json(vars(model.recognize(probes))) == to_json(vars(world.recognize(probes)))

        world.erase(secret)
        files = [*world.path.iterdir(), world.backup(tmp_path / "rows")]
        assert [word for file in files for word in holds(file, telling)] == []
        assert world.recognize(probes).labels[-1] is None
