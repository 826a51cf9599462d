"""Keeps this process's snapshot in step with the store."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection

from openworld.engine import fitting
from openworld.engine.copies import Copies
from openworld.engine.snapshot import Encoding, Snapshot, blank_recognizer
from openworld.errors import StorageError
from openworld.store import classes, head, log, models
from openworld.store.database import Database

logger = logging.getLogger(__name__)


def publish(db: Connection, snapshot: Snapshot) -> Snapshot:
    """Stores it as the next version. Every process moves to it at its first call after the commit."""
    version = head.read(db).model_version + 1
    models.save(db, version, snapshot.parts)
    head.update(db, model_version=version, false_alarm_rate=snapshot.recognizer.false_alarm_rate)
    return replace(snapshot, version=version, classes=classes.read(db))


class SnapshotCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: Snapshot | None = None
        self._file_id = database.file_id
        self._loading = threading.Lock()

    def current(self) -> Snapshot:
        version = head.model_version(self._database)
        if self._file_id != self._database.file_id:  # another world's versions have the same numbers
            self._held, self._file_id = None, self._database.file_id
        if (held := self._held) and held.version == version:
            return held
        with self._loading:
            while True:
                with self._database.read() as db:
                    snapshot = self.load(db, head.read(db).model_version)
                if snapshot := snapshot or self._rebuild():
                    self._held = snapshot
                    return snapshot

    @contextmanager
    def reading(self) -> Iterator[tuple[Connection, Snapshot]]:
        """A read transaction, and the snapshot of the same moment."""
        while True:
            snapshot = self.current()
            with self._database.read() as db:
                if head.read(db).model_version == snapshot.version:
                    yield db, snapshot
                    return

    @contextmanager
    def publishing(self, snapshot: Snapshot) -> Iterator[Connection]:
        """A write transaction that ends by making this the world's model. Hold the learner's lock."""
        with self._database.write() as db:
            yield db
            snapshot = publish(db, snapshot)
        self._held = snapshot

    def swap(self, snapshot: Snapshot) -> None:
        with self.publishing(snapshot):
            pass

    def load(self, db: Connection, version: int) -> Snapshot | None:
        """None if that version is dropped or damaged. Reads only the parts that are not in memory already."""
        held = self._held
        if held and held.version == version:
            return held
        manifest = models.manifest(db, version) or {}
        known = {part.digest: part for part in held.parts.values()} if held else {}
        known |= models.intact_parts(db, set(manifest.values()) - known.keys())
        if manifest.keys() <= Encoding.PARTS or not known.keys() >= set(manifest.values()):
            return None
        parts = {name: known[digest] for name, digest in manifest.items()}
        same_encoding = held and all(parts[name] is part for name, part in held.encoding.parts.items())
        encoding = held.encoding if held and same_encoding else Encoding.from_parts(parts)
        recognizer = Snapshot.recognizer_from(parts, head.read(db).false_alarm_rate)
        return Snapshot(head.settings(db), encoding, recognizer, Copies.from_parts(parts), version, classes.read(db))

    def _rebuild(self) -> Snapshot | None:
        """Takes no lock but the writer's, since any caller may be the one to need it. None if another was faster."""
        with self._database.read() as db:
            before, settings, rows = head.read(db), head.settings(db), classes.read(db)
            if before.model_only:
                raise StorageError("This model is damaged, and has no examples to learn from; copy it again.")
            manifest = models.manifest(db, before.model_version) or {}
            if manifest.keys() != Encoding.PARTS:  # which is what a migration leaves
                logger.warning("The stored model is damaged; rebuilding it from the label log.")
            examples = fitting.load_examples(db, log.labels_of(db))
            intact = models.intact_parts(db, manifest.values())
            parts = {name: intact[digest] for name, digest in manifest.items() if digest in intact}
            survived = parts.keys() >= Encoding.PARTS
            encoding = Encoding.from_parts(parts) if survived else fitting.fresh_encoding(db, settings, examples)
        blank = Snapshot(settings, encoding, blank_recognizer(settings, before.false_alarm_rate))
        snapshot = fitting.learn(blank, examples)
        if self._database.read_only:
            return replace(snapshot, version=before.model_version, classes=rows)
        with self._database.write() as db:
            if head.read(db).model_version != before.model_version:
                return None
            models.drop_all(db)
            return publish(db, snapshot)
