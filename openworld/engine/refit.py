"""When and how the encoder is fitted again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection

from openworld.engine import fitting, good_parts
from openworld.engine.core import Engine, checked_settings
from openworld.engine.fitting import SCALING_ITEMS, Example
from openworld.engine.snapshot import Encoding, Snapshot, blank_recognizer
from openworld.errors import ConflictError, StorageError
from openworld.store import classes, erased, head, items, log
from openworld.store.head import Columns, WorldSettings
from openworld.store.items import ItemRow

ENCODED_AT_ONCE = 128  # items between reports of progress
FIRST_BACKGROUND_REFIT = 200  # examples; with fewer, a network has little to add


def worthwhile(snapshot: Snapshot, examples: int) -> bool:
    """Refitting at each doubling keeps the total cost in proportion to the examples."""
    trains = snapshot.encoding.encoder.learns or snapshot.settings.model != "cap"
    return trains and not good_parts.inspects(snapshot) and examples >= 2 * snapshot.encoding.examples


def due(engine: Engine) -> bool:
    with engine.snapshots.reading() as (db, snapshot):
        examples, outdated = sum(classes.sizes(db).values()), good_parts.outdated(db, snapshot, (), snapshot.names)
    grown = examples >= FIRST_BACKGROUND_REFIT and worthwhile(snapshot, examples)
    return not engine.database.read_only and (grown or outdated)


def refit(engine: Engine, encoder: str | None, columns: Columns | None, progress: Callable[[float], None]) -> None:
    """Training and encoding happen outside the learner's lock, so people go on labelling meanwhile."""
    engine.database.refuse_if_read_only()
    view = engine.discoverer.catch_up()
    old, anew = view.snapshot.settings, encoder is not None or columns is not None
    columns = old.columns if columns is None else columns
    settings = checked_settings(old.kind, encoder or old.encoder, old.model, columns) if anew else old
    with engine.database.read() as db:
        examples = fitting.load_examples(db, log.labels_of(db))
        names = classes.names(db)
        rows = {row.position: row for row in items.at(db, view.state.pool.positions.tolist())}
        earliest = items.first_contents(db, SCALING_ITEMS) if anew and not examples else {}
    progress(0.0)
    if anew or examples:
        start = fitting.blank_encoding(settings) if anew else view.snapshot.encoding
        encoding = fitting.refit_encoding(start, examples, names) if examples else start
        encoding = fitting.fit_encoding(start, earliest, None) if earliest else encoding
        rows |= {row.position: row for row, _ in examples}
        _swap(engine, old, settings, encoding, encoded_again(encoding, [*rows.values()], progress))
    progress(1.0)


def _swap(
    engine: Engine, old: WorldSettings, new: WorldSettings, encoding: Encoding, encoded: Mapping[int, ItemRow]
) -> None:
    """Learns the examples as they are by now."""
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            examples = fitting.load_examples(db, log.labels_of(db))
            if snapshot.settings != old:
                raise ConflictError("The encoder or the columns were changed during the refit; refit again.")
            if erased.known_ids(db, encoding.seen - items.by_id(db, [*encoding.seen]).keys()):
                raise ConflictError("An example was erased during the refit; refit again.")
        if new != old:  # how the old verdicts fared says nothing of another encoder's
            recognizer = blank_recognizer(new, snapshot.recognizer.false_alarm_rate)
            snapshot = replace(snapshot, settings=new, recognizer=recognizer)
        guesses = [encoded.get(row.position, row) for row, label in examples if not log.given(label)]
        misfits = {row.position for row in guesses} - {row.position for row in encoding.encodable(guesses)[0]}
        examples = [example for example in examples if example.row.position not in misfits]
        with engine.snapshots.publishing(relearned(snapshot, encoding, examples, encoded)) as db:
            log.drop_guesses(db, misfits)
            head.set_settings(db, new)
            store_encoded(db, encoding, encoded)
    keep_vectors(engine, snapshot)


def relearned(
    snapshot: Snapshot, encoding: Encoding, examples: Sequence[Example], encoded: Mapping[int, ItemRow]
) -> Snapshot:
    examples = [Example(encoded.get(row.position, row), label) for row, label in examples]
    return fitting.learn(snapshot.untaught(encoding), examples)


def store_encoded(db: Connection, encoding: Encoding, encoded: Mapping[int, ItemRow]) -> None:
    items.set_vectors(db, [*encoded], [row.vector for row in encoded.values()], encoding.version)


def encoded_again(
    encoding: Encoding, rows: Sequence[ItemRow], progress: Callable[[float], None] = lambda _: None
) -> dict[int, ItemRow]:
    """Those whose stored vectors are not this encoder's, with new ones, by position."""
    stale = [] if encoding.encoder.verbatim else [row for row in rows if not encoding.is_current(row)]
    found = {}
    for start in range(0, len(stale), ENCODED_AT_ONCE):
        progress(start / len(stale))
        accepted, vectors = encoding.encodable(stale[start : start + ENCODED_AT_ONCE])
        for row, vector in zip(accepted, encoding.to_store(vectors), strict=True):
            found[row.position] = row._replace(vector=vector, encoder_version=encoding.version)
    return found


def keep_vectors(engine: Engine, before: Snapshot) -> None:
    """If the encoder has changed, stores what discovery has to encode again, so that no other process has to."""
    with suppress(StorageError):  # the change stands, and the vectors can be worked out again
        old, new = before.encoding, engine.snapshots.current().encoding
        if new.version != old.version and old.encoder.fitted and not new.encoder.verbatim:
            view = engine.discoverer.catch_up()
            new = view.snapshot.encoding
            with engine.database.write() as db:
                for held in (view.state.pool, view.state.examples):
                    items.set_vectors(db, held.positions.tolist(), new.to_store(held.vectors), new.version)


def scaled_for(engine: Engine, snapshot: Snapshot, arriving: Iterable[tuple[str, bytes]]) -> Snapshot:
    """The snapshot to ingest these ids and contents with: an untaught world first fits its scales."""
    if not _still_scaling(snapshot) or not (first := list(islice(arriving, SCALING_ITEMS))):
        return snapshot
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            earliest = items.first_contents(db, SCALING_ITEMS)
            gone = erased.among(db, [(item_id, content, False) for item_id, content in first])
        first = [entry for place, entry in enumerate(first) if place not in gone]
        if first and _still_scaling(snapshot):
            for item_id, content in first[: SCALING_ITEMS - len(earliest)]:
                earliest.setdefault(item_id, content)
            engine.snapshots.swap(replace(snapshot, encoding=fitting.fit_encoding(snapshot.encoding, earliest, None)))
        return engine.snapshots.current()


def _still_scaling(snapshot: Snapshot) -> bool:
    encoding = snapshot.encoding
    unsettled = encoding.encoder.learns and len(encoding.seen) < SCALING_ITEMS and not good_parts.inspects(snapshot)
    return not encoding.encoder.fitted or (unsettled and not snapshot.ids)
