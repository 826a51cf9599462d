"""The only two ways in which items are ever deleted."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from openworld.engine import admission, fitting, refit
from openworld.engine.core import Engine
from openworld.engine.discover.logs import without_template
from openworld.engine.lookup import distinct_ids, rows_by_id, stored_rows
from openworld.engine.snapshot import Snapshot
from openworld.errors import StorageError
from openworld.store import erased, findings, folder, head, items, log, models, traffic
from openworld.store.items import ItemRow

PRUNE_BATCH = 2000  # items per transaction, so that a live stream waits only briefly
WIPE_SECONDS = 10  # that `erase` waits for readers who can still see the items


def prune(engine: Engine, older_than: float) -> int:
    engine.discoverer.catch_up()
    database, pruned, after = engine.database, 0, 0
    while True:
        with database.read() as db:
            candidates = items.older_than(db, older_than, after, PRUNE_BATCH)
        with database.lock("learner"), database.lock("discovery"), database.write() as db:
            if not candidates:
                traffic.drop_before(db, older_than)
                return pruned
            if rows := items.unneeded(db, candidates):
                models.drop_before(db, log.first_model_without(db, [row.position for row in rows]))
                _delete(engine, db, rows)
        pruned, after = pruned + len(rows), candidates[-1]


def erase(engine: Engine, item_ids: Iterable[Any]) -> None:
    """It may be repeated, and it reaches what the encoder took from an item that has since been pruned."""
    ids = distinct_ids(item_ids)
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            traced = snapshot.encoding.seen.union(erased.known_ids(db, ids))
            rows_by_id(db, [item_id for item_id in ids if item_id not in traced])  # refuses a mistyped id
            rows = stored_rows(db, ids)
            after, encoded = _unlearned(db, snapshot, set(ids), rows)
        with engine.database.lock("discovery"), engine.snapshots.publishing(after) as db:
            refit.store_encoded(db, after.encoding, encoded)
            rows += admission.clashed_with(db, set(ids))
            admission.bar(db, rows, snapshot.codec)
            _delete(engine, db, rows)
            log.drop_orphaned_guesses(db)
            models.drop_all(db)  # an earlier version may have learned from them
        refit.keep_vectors(engine, snapshot)
    folder.remove_stale_copies(engine.path)
    if not engine.database.wipe(WIPE_SECONDS):
        raise StorageError(
            "The items are erased, but a long reader of this world, such as a backup, keeps their old pages on disk. "
            "These are wiped at the first write after it ends; erase again to be sure."
        )


def _unlearned(
    db: Connection, snapshot: Snapshot, ids: Collection[str], rows: Sequence[ItemRow]
) -> tuple[Snapshot, dict[int, ItemRow]]:
    """And the examples that had to be encoded again."""
    encoding = snapshot.encoding
    gave_the_width = not encoding.encoder.learns and not snapshot.ids
    shaped_encoder = gave_the_width or not encoding.seen.isdisjoint(ids)
    if not shaped_encoder and not log.ever_labelled(db, [row.position for row in rows]):
        return snapshot, {}
    examples = [example for example in fitting.load_examples(db, log.labels_of(db)) if example.row.id not in ids]
    remaining = {label.class_id for _, label in examples if log.given(label)}
    examples = [example for example in examples if example.label.class_id in remaining]
    if shaped_encoder:
        encoding = fitting.fresh_encoding(db, snapshot.settings, examples, without=ids)
    encoded = refit.encoded_again(encoding, [row for row, _ in examples])
    return refit.relearned(snapshot, encoding, examples, encoded), encoded


def _delete(engine: Engine, db: Connection, rows: Sequence[ItemRow]) -> None:
    items.delete(db, rows)
    head.update(db, discovery_version=head.read(db).discovery_version + 1)  # every process reads its pool again
    ids = {row.id for row in rows}
    for alert in findings.list_alerts(db):
        if not ids.isdisjoint(alert.item_ids):
            shown = [item_id for item_id in alert.evidence.representative_ids if item_id not in ids]
            evidence = replace(alert.evidence, representative_ids=shown, words=[])  # the words may be theirs
            remaining = [item_id for item_id in alert.item_ids if item_id not in ids]
            findings.rewrite_alert(db, without_template(replace(alert, item_ids=remaining, evidence=evidence)))
    engine.database.owe_wipe()
