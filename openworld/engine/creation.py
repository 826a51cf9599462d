"""Creates a world."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from sqlalchemy import Connection

from openworld.encoders import create_encoder, encoder_name
from openworld.engine.snapshots.keeper import publish
from openworld.engine.snapshots.snapshot import Encoding, Snapshot
from openworld.recognition import Recognizer
from openworld.records import Kind
from openworld.store import folder, head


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
    encoding = Encoding(create_encoder(kind, encoder, columns))
    recognizer = Recognizer(false_alarm_rate=false_alarm_rate, model=model)
    if columns is not None:
        columns = (
            {str(name): how for name, how in columns.items()} if isinstance(columns, Mapping) else [*map(str, columns)]
        )
    settings = head.Settings(cast(Kind, kind), encoder and encoder_name(kind, encoder), model, columns)

    def fill(db: Connection) -> None:
        head.create(db, settings, recognizer.false_alarm_rate)
        publish(db, Snapshot(0, encoding, recognizer))

    folder.create(path, database, fill)
