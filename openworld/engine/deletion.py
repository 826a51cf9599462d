"""The only two ways in which items are ever deleted."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from openworld.engine import fitting
from openworld.engine.admission import clashed_with
from openworld.engine.core import Engine
from openworld.engine.lookup import rows_by_id
from openworld.engine.snapshot import Snapshot
from openworld.store import findings, head, items, log, models, traffic
from openworld.store.items import ItemRow

PRUNE_BATCH = 2000  # items per transaction, so that a live stream waits only briefly


def prune(engine: Engine, older_than: float) -> int:
    engine.discoverer.catch_up()
    pruned = after = 0
    while True:
        with engine.database.read() as db:
            candidates = items.older_than(db, older_than, after, PRUNE_BATCH)
        with engine.database.lock("learner"), engine.database.lock("discovery"), engine.database.write() as db:
            if not candidates:
                traffic.drop_before(db, older_than)
                break
            rows = items.never_labelled(db, candidates)
            _delete(db, rows)
        pruned, after = pruned + len(rows), candidates[-1]
    return pruned


def erase(engine: Engine, item_ids: Iterable[Any]) -> None:
    with engine.database.lock("learner"):
        with engine.snapshots.reading() as (db, snapshot):
            rows = rows_by_id(db, item_ids)
            rows += clashed_with(db, {row.id for row in rows})
            snapshot = _unlearned(db, snapshot, rows)
        with engine.database.lock("discovery"), engine.snapshots.publishing(snapshot) as db:
            _delete(db, rows)
            log.drop_orphaned_guesses(db)
            _strike_from_alerts(db, {row.id for row in rows})
            models.drop_all(db)  # an earlier version may have learned from them
    engine.database.flush_log()


def _unlearned(db: Connection, snapshot: Snapshot, rows: list[ItemRow]) -> Snapshot:
    ids, encoding = {row.id for row in rows}, snapshot.encoding
    gave_the_width = not encoding.encoder.learns and not snapshot.ids
    shaped_encoder = gave_the_width or not ids.isdisjoint(encoding.seen)
    if not shaped_encoder and not log.ever_labelled(db, [row.position for row in rows]):
        return snapshot
    examples = [example for example in fitting.load_examples(db, log.labels_of(db)) if example.row.id not in ids]
    remaining = {label.class_id for _, label in examples if log.given(label)}
    examples = [example for example in examples if example.label.class_id in remaining]
    if shaped_encoder:
        encoding = fitting.fresh_encoding(db, snapshot.settings, examples, without=ids)
    return fitting.learn(snapshot.untaught(encoding), examples)


def _delete(db: Connection, rows: list[ItemRow]) -> None:
    if rows:
        items.delete(db, rows)
        head.update(db, discovery_version=head.read(db).discovery_version + 1)  # every process reads its pool again


def _strike_from_alerts(db: Connection, ids: set[str]) -> None:
    for alert in findings.list_alerts(db):
        if not ids.isdisjoint(alert.item_ids):
            shown = [item_id for item_id in alert.evidence.representative_ids if item_id not in ids]
            evidence = replace(alert.evidence, representative_ids=shown, words=[])  # the words may be theirs
            remaining = [item_id for item_id in alert.item_ids if item_id not in ids]
            findings.rewrite_alert(db, replace(alert, item_ids=remaining, evidence=evidence))
