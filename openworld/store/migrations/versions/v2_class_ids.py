"""Classes get ids, and verdicts a confidence.

A class of format 1 takes its name as its id, so no item is rewritten. The encoder stays, and the class models are
learned again from the labels when the world is next used.
"""

import secrets
from collections import defaultdict
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

Count = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _change_tables()
    db = op.get_bind()
    world_id = _bookmark(db, "consumer") or f"openworld-{secrets.token_hex(6)}"  # brokers know it by this
    db.execute(sa.text("UPDATE head SET id = :id, any_erased = FALSE, model_only = FALSE"), {"id": str(world_id)})
    op.execute("INSERT INTO marks SELECT 'skipped', position, '', 0 FROM skips")
    op.execute("INSERT INTO marks SELECT 'dismissed', target, '', id FROM events WHERE kind = 'dismiss'")
    op.execute(
        "INSERT INTO classes (id, name) SELECT name, name FROM (SELECT new_class AS name FROM changes"
        " UNION SELECT closest FROM items UNION SELECT class_id FROM traffic) AS names WHERE name <> ''"
    )
    for alert in set(_bookmark(db, "ui/read-alerts") or ()):
        db.execute(sa.text("INSERT INTO marks VALUES ('dismissed alert', :alert, '', 0)"), {"alert": int(alert)})
    _drop_guesses()
    _replay_events(db)
    _strike_pruned_from_alerts(db)
    _keep_only_the_encoder(db)
    _name_the_encoder(db)
    op.drop_table("skips")
    op.drop_column("events", "target")


def _bookmark(db: sa.Connection, name: str) -> Any:
    return orjson.loads(db.scalar(sa.text("SELECT value FROM bookmarks WHERE name = :name"), {"name": name}) or "null")


def _change_tables() -> None:
    op.rename_table("watch", "discovery")
    for table, old, new in (
        ("head", "watch_version", "discovery_version"),
        ("head", "watched_position", "discovery_position"),
        ("labels", "label", "class_id"),
        ("changes", "old_label", "old_class"),
        ("changes", "new_label", "new_class"),
        ("traffic", "label", "class_id"),
    ):
        op.alter_column(table, old, new_column_name=new)
    op.add_column("head", sa.Column("id", sa.Text))
    op.add_column("head", sa.Column("any_erased", sa.Boolean))
    op.add_column("head", sa.Column("model_only", sa.Boolean))
    op.add_column("items", sa.Column("confidence", sa.Double))
    op.add_column("items", sa.Column("margin", sa.Double))
    op.add_column("events", sa.Column("origin", Count))
    op.add_column("events", sa.Column("redo", sa.Boolean))
    op.add_column("events", sa.Column("edits", sa.LargeBinary))
    op.add_column("events", sa.Column("last_position", Count))
    op.create_index("events_by_origin", "events", ["origin"])
    op.execute("CREATE INDEX guessed_labels ON labels (position) WHERE source = 'inferred'")
    op.create_table(
        "classes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("successor", sa.Text),
    )
    op.create_table(
        "marks",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("target", Count, primary_key=True),
        sa.Column("class_id", sa.Text, primary_key=True),
        sa.Column("event_id", Count, primary_key=True),
    )
    op.create_table(
        "leases",
        sa.Column("position", Count, primary_key=True, autoincrement=False),
        sa.Column("reviewer", sa.Text, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.Column("rank", Count, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "erased",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, primary_key=True),
        sa.Column("bad", sa.Boolean, primary_key=True),
    )


def _drop_guesses() -> None:
    """They were the old model's, and no person's. The next answers bring new ones."""
    op.execute("DELETE FROM labels WHERE source = 'inferred'")
    for side in ("old", "new"):
        blank = f"{side}_class = NULL, {side}_source = NULL, {side}_event = NULL"
        op.execute(f"UPDATE changes SET {blank} WHERE {side}_source = 'inferred'")
    op.execute("DELETE FROM changes WHERE old_class IS NULL AND new_class IS NULL")


def _replay_events(db: sa.Connection) -> None:
    """Links each undo to the event that it goes back to, and works out what became of each class.

    A rename of format 1 moved the examples to another name, so here it is a merge that nothing may build on.
    """
    moves: dict[int, list[tuple[str, str | None]]] = defaultdict(list)
    for event, old, new in db.execute(sa.text("SELECT DISTINCT event_id, old_class, new_class FROM changes")):
        moves[event].append((old, new))
    successors: dict[str, str | None] = {}
    latest: dict[int, list[Any]] = {}  # the edits of each origin's latest event
    rows: dict[int, dict[str, Any]] = {}
    turns: dict[int, int] = {}  # how often each origin has been undone or redone
    for event, kind, target in db.execute(sa.text("SELECT id, kind, target FROM events ORDER BY id")).all():
        origin = rows[target]["origin"] if kind == "undo" else event
        turns[origin] = turns.get(origin, -1) + 1
        edits: list[Any] = [(field, key, new, old) for field, key, old, new in latest.get(origin, ())]
        if kind in ("rename", "merge", "forget"):
            edits = [("successor", old, successors.get(old), new or "") for old, new in moves[event]]
        if kind == "rename" and moves[event] and (name := moves[event][0][1]):
            edits += [("successor", name, successors.get(name), None), ("name", name, name, name)]
        successors |= {key: new for field, key, _, new in edits if field == "successor"}
        latest[origin] = edits
        rows[event] = {"id": event, "origin": origin, "turn": turns[origin], "edits": orjson.dumps(edits)}
    for row in rows.values():
        turn = row.pop("turn")
        row |= {"redo": turn > 0 and turn % 2 == 0, "undone": (turns[row["origin"]] - turn) % 2 == 1}
        db.execute(
            sa.text(
                "UPDATE events SET origin = :origin, redo = :redo, undone = :undone, edits = :edits WHERE id = :id"
            ),
            row,
        )
    for key, successor in successors.items():
        db.execute(sa.text("UPDATE classes SET successor = :next WHERE id = :id"), {"id": key, "next": successor})


def _strike_pruned_from_alerts(db: sa.Connection) -> None:
    """Format 1 left their ids and words there."""
    stored = sa.text("SELECT 1 FROM items WHERE id = :id")
    for alert, evidence, item_ids in db.execute(sa.text("SELECT id, evidence, item_ids FROM alerts")).all():
        evidence, item_ids = orjson.loads(evidence), orjson.loads(item_ids)
        if len(kept := [each for each in item_ids if db.scalar(stored, {"id": each})]) < len(item_ids):
            evidence |= {
                "words": [],
                "representative_ids": [each for each in evidence["representative_ids"] if each in kept],
            }
            values = {"id": alert, "evidence": orjson.dumps(evidence), "kept": orjson.dumps(kept)}
            db.execute(sa.text("UPDATE alerts SET evidence = :evidence, item_ids = :kept WHERE id = :id"), values)


def _name_the_encoder(db: sa.Connection) -> None:
    """The defaults have changed, and a world keeps the one that it was made with."""
    defaults = {"text": "sentence-transformers/all-MiniLM-L6-v2", "table": "deep-svdd", "vector": "as-given"}
    settings = orjson.loads(db.execute(sa.text("SELECT settings FROM head")).scalar_one())
    settings["encoder"] = settings["encoder"] or defaults.get(settings["kind"])
    db.execute(sa.text("UPDATE head SET settings = :settings"), {"settings": orjson.dumps(settings)})


def _keep_only_the_encoder(db: sa.Connection) -> None:
    op.execute("DELETE FROM snapshots WHERE version <> (SELECT model_version FROM head)")
    try:
        manifest = orjson.loads(db.scalar(sa.text("SELECT manifest FROM snapshots")) or b"")
        kept = {name: manifest[name] for name in ("encoder", "fit")}
    except ValueError, KeyError:  # damaged, so the encoder is fitted again too
        return
    db.execute(sa.text("UPDATE snapshots SET manifest = :kept"), {"kept": orjson.dumps(kept)})
