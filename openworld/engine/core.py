"""What one process holds of a world. The rest of the engine is functions over it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from sqlalchemy import Connection

from openworld.discovery.neighbourhood import Neighbourhood
from openworld.encoders import codec_for, encoder_name
from openworld.engine import fitting
from openworld.engine.discover.discoverer import Discoverer
from openworld.engine.snapshot import Snapshot
from openworld.engine.snapshot_cache import SnapshotCache, publish
from openworld.recognition import Recognizer
from openworld.records import Kind
from openworld.store import folder, head


class Engine:
    def __init__(self, path: Path) -> None:
        self.database = folder.open_database(path)
        with self.database.read() as db:
            self.kind = head.settings(db).kind
        self.codec = codec_for(self.kind)
        self.snapshots = SnapshotCache(self.database)
        self.discoverer = Discoverer(self.database, self.snapshots, self.kind)
        self.neighbourhood: tuple[int, Neighbourhood] | None = None  # of the examples, with its encoder's version


def create(
    path: Path,
    kind: str,
    encoder: str | None,
    model: str,
    columns: Mapping[str, str] | Sequence[str] | None,
    false_alarm_rate: float,
    database: str | None,
) -> None:
    """Every choice is checked before anything is written."""
    encoding = fitting.blank_encoding(head.WorldSettings(cast(Kind, kind), encoder, model, columns))
    recognizer = Recognizer(false_alarm_rate=false_alarm_rate, model=model)
    if columns is not None:
        columns = (
            {str(name): how for name, how in columns.items()} if isinstance(columns, Mapping) else [*map(str, columns)]
        )
    settings = head.WorldSettings(cast(Kind, kind), encoder and encoder_name(kind, encoder), model, columns)

    def fill(db: Connection) -> None:
        head.create(db, settings, recognizer.false_alarm_rate)
        publish(db, Snapshot(settings, encoding, recognizer))

    folder.create(path, database, fill)
