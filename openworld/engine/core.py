"""What one process holds of a world. The rest of the engine is functions over it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from sqlalchemy import Connection

from openworld.discovery.neighbourhood import Neighbourhood
from openworld.encoders import create_encoder, encoder_name
from openworld.engine import fitting
from openworld.engine.discover.discoverer import Discoverer
from openworld.engine.snapshot import Encoding, Snapshot, blank_recognizer
from openworld.engine.snapshot_cache import SnapshotCache, publish
from openworld.records import Kind
from openworld.store import classes, folder, head, items, schema
from openworld.store.head import Columns, WorldSettings

LAYOUT = "readers/layout"  # the bookmark that says how this world's files are read


class Engine:
    def __init__(self, path: Path, read_only: bool) -> None:
        self.path, self.database = path, folder.open_database(path, read_only)
        with self.database.read() as db:
            self.kind = head.settings(db).kind
        self.snapshots = SnapshotCache(self.database)
        self.discoverer = Discoverer(self.database, self.snapshots, self.kind)
        self.neighbourhood: tuple[int, Neighbourhood] | None = None  # of the examples, with its encoder's version


def checked_settings(kind: str, encoder: str | None, model: str, columns: Columns | None) -> WorldSettings:
    """In the form in which they are stored."""
    create_encoder(kind, encoder, columns)
    if columns is not None:
        columns = (
            {str(name): how for name, how in columns.items()} if isinstance(columns, Mapping) else [*map(str, columns)]
        )
    return WorldSettings(cast(Kind, kind), encoder and encoder_name(kind, encoder), model, columns)


def create(path: Path, settings: WorldSettings, false_alarm_rate: float, database: str | None) -> None:
    recognizer = blank_recognizer(settings, false_alarm_rate)
    snapshot = Snapshot(settings, fitting.blank_encoding(settings), recognizer)

    def fill(db: Connection) -> None:
        head.create(db, settings, recognizer.false_alarm_rate)
        publish(db, snapshot)

    folder.create(path, database, fill)


def copy_model(engine: Engine, path: Path) -> None:
    """A read-only world that gives the same verdicts. Its labels have no items, and tell the classes' sizes."""

    def fill(db: Connection) -> None:
        with engine.snapshots.reading() as (original, snapshot):
            folder.copy_rows(original, db, [schema.labels])
            head.set_bookmark(db, LAYOUT, _layout(original, snapshot))
        head.create(db, snapshot.settings, snapshot.recognizer.false_alarm_rate)
        head.update(db, model_only=True, model_version=snapshot.version - 1)
        classes.add(db, {class_id: name for name, class_id in snapshot.ids.items()})
        publish(db, replace(snapshot, encoding=Encoding(snapshot.encoding.encoder)))  # without the items' ids

    folder.create(path, None, fill, at_rest=True)


def _layout(db: Connection, snapshot: Snapshot) -> dict[str, Any]:
    """With a signal's window, which the readers otherwise take from an example."""
    layout = dict(head.bookmark(db, LAYOUT) or {})
    for row in items.page(db, items.Filter("example"), None, None, int(snapshot.settings.kind == "signal")):
        layout["window"] = len(snapshot.codec.unpack(row.content))
    return layout
