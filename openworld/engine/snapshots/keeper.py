"""Keeps this process's snapshot in step with the store."""

import logging
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from openworld.engine.snapshots import fitting
from openworld.engine.snapshots.fitting import Example
from openworld.engine.snapshots.snapshot import Encoding, Snapshot
from openworld.errors import OpenWorldError
from openworld.recognition import Recognizer
from openworld.store import head, items, log, models
from openworld.store.database import Database
from openworld.store.head import Settings

SCALING_ITEMS = 500  # an untaught world fits its scales on this many first items
FIRST_BACKGROUND_REFIT = 200  # examples; with fewer, a network has little to add

logger = logging.getLogger(__name__)


def publish(db: Connection, snapshot: Snapshot) -> Snapshot:
    """Stores it as the next version. Every process moves to it at its first call after the commit."""
    version = head.read(db).model_version + 1
    models.save(db, version, snapshot.parts)
    head.update(db, model_version=version, false_alarm_rate=snapshot.recognizer.false_alarm_rate)
    return replace(snapshot, version=version)


class Keeper:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._snapshot: Snapshot | None = None
        self._loading = threading.Lock()

    def current(self) -> Snapshot:
        with self.database.connect() as db:
            version = head.read(db).model_version
        snapshot = self._snapshot
        if snapshot and snapshot.version == version:
            return snapshot
        with self._loading:
            while True:
                with self.database.read() as db:
                    now = head.read(db)
                    snapshot = self.load(db, now.model_version, now.false_alarm_rate)
                if snapshot:
                    return self.adopt(snapshot)
                self._repair()

    def adopt(self, snapshot: Snapshot) -> Snapshot:
        """The atomic swap. Call it after the commit that published the snapshot."""
        self._snapshot = snapshot
        return snapshot

    def load(self, db: Connection, version: int, false_alarm_rate: float) -> Snapshot | None:
        """None if that version is dropped or damaged. Reads only the parts that are not in memory already."""
        held = self._snapshot
        if held and held.version == version:
            return held
        manifest = models.manifest(db, version)
        if not manifest:
            return None
        known = {part.digest: part for part in held.parts.values()} if held else {}
        known |= models.intact_parts(db, set(manifest.values()) - known.keys())
        if not known.keys() >= set(manifest.values()):
            return None
        parts = {name: known[digest] for name, digest in manifest.items()}
        same_encoding = held and all(parts[name] is part for name, part in held.encoding.parts.items())
        encoding = held.encoding if held and same_encoding else Encoding.from_parts(parts)
        return Snapshot.from_parts(version, encoding, parts, false_alarm_rate)

    def set_false_alarm_rate(self, rate: float) -> None:
        with self.database.lock("learner"):
            snapshot = self.current()
            recognizer = snapshot.recognizer.copy()
            recognizer.false_alarm_rate = rate
            self._commit(replace(snapshot, recognizer=recognizer))

    def for_arrivals(self, arriving: Iterable[tuple[str, bytes]]) -> Snapshot:
        """The snapshot to ingest these ids and contents with: an untaught world first fits its scales."""
        snapshot = self.current()
        if not _still_scaling(snapshot) or not (first := list(islice(arriving, SCALING_ITEMS))):
            return snapshot
        with self.database.lock("learner"):
            snapshot = self.current()
            if not _still_scaling(snapshot):
                return snapshot
            with self.database.read() as db:
                earliest = items.first_contents(db, SCALING_ITEMS)
            for item_id, content in first[: SCALING_ITEMS - len(earliest)]:
                earliest.setdefault(item_id, content)
            return self._commit(replace(snapshot, encoding=fitting.fit_encoding(snapshot.encoding, earliest, None)))

    def worth_refitting(self, snapshot: Snapshot, examples: int) -> bool:
        """Refitting at each doubling keeps the total cost in proportion to the examples."""
        trains = snapshot.encoding.encoder.learns or self.settings.model != "cap"
        return trains and examples >= 2 * snapshot.encoding.examples

    def refit_due(self) -> bool:
        with self.database.read() as db:
            examples = sum(log.class_sizes(db).values())
        return examples >= FIRST_BACKGROUND_REFIT and self.worth_refitting(self.current(), examples)

    def refit(self) -> None:
        """The network trains outside the learner's lock, so people go on labelling meanwhile."""
        with self.database.read() as db:
            examples = fitting.load_examples(db, log.labels_of(db))
        if not examples:
            return
        encoding = fitting.refit_encoding(self.current().encoding, examples)
        with self.database.lock("learner"):
            with self.database.read() as db:
                rate = head.read(db).false_alarm_rate
                examples = fitting.load_examples(db, log.labels_of(db))
                if len(items.by_id(db, [*encoding.seen])) < len(encoding.seen):
                    raise OpenWorldError("An example was erased during the refit; refit again.")
            snapshot, vectors = self.build(encoding, examples, rate)
            with self.database.write() as db:
                fitting.store_vectors(db, encoding, [example.row for example in examples], vectors)
                snapshot = publish(db, snapshot)
            self.adopt(snapshot)

    def build(self, encoding: Encoding, examples: Sequence[Example], rate: float) -> tuple[Snapshot, np.ndarray]:
        """A model from nothing but these examples, and their vectors."""
        vectors = fitting.encode_examples(encoding, examples)
        return fitting.learn(self.blank(rate), encoding, examples, vectors), vectors

    def blank(self, false_alarm_rate: float) -> Recognizer:
        return Recognizer(false_alarm_rate=false_alarm_rate, model=self.settings.model)

    def fresh_encoding(self, examples: Sequence[Example], earliest: dict[str, bytes]) -> Encoding:
        """One that owes nothing to any stored encoder."""
        blank = fitting.blank_encoding(self.settings)
        if examples:
            return fitting.refit_encoding(blank, examples)
        return fitting.fit_encoding(blank, earliest, None) if earliest else blank

    def _commit(self, snapshot: Snapshot) -> Snapshot:
        with self.database.write() as db:
            snapshot = publish(db, snapshot)
        return self.adopt(snapshot)

    def _repair(self) -> None:
        """Takes no lock but the writer's, since any caller may meet the damage; the first to finish wins."""
        logger.warning("The stored model is damaged; rebuilding it from the label log.")
        with self.database.read() as db:
            before = head.read(db)
            examples = fitting.load_examples(db, log.labels_of(db))
            earliest = items.first_contents(db, SCALING_ITEMS)
            manifest = models.manifest(db, before.model_version) or {}
            intact = models.intact_parts(db, manifest.values())
        parts = {name: intact[digest] for name, digest in manifest.items() if digest in intact}
        survived = {"encoder", "fit"} <= parts.keys()
        encoding = Encoding.from_parts(parts) if survived else self.fresh_encoding(examples, earliest)
        snapshot, _ = self.build(encoding, examples, before.false_alarm_rate)
        with self.database.write() as db:
            if head.read(db).model_version == before.model_version:
                models.drop_all(db)
                publish(db, snapshot)


def _still_scaling(snapshot: Snapshot) -> bool:
    encoding = snapshot.encoding
    unsettled = encoding.encoder.learns and len(encoding.seen) < SCALING_ITEMS
    return not encoding.encoder.fitted or (unsettled and not snapshot.recognizer.classes)
