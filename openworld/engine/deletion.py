"""The only two ways in which items are ever deleted."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from openworld.engine.ingest.admission import clashed_with
from openworld.engine.ingest.lookup import rows_by_id
from openworld.engine.snapshots import fitting
from openworld.engine.snapshots.keeper import SCALING_ITEMS, publish
from openworld.engine.snapshots.snapshot import Snapshot
from openworld.loop import Loop
from openworld.store import findings, head, items, log, models, traffic
from openworld.store.items import ItemRow

PRUNE_BATCH = 2000  # items per transaction, so that a live stream waits only briefly


def prune(loop: Loop, older_than: float) -> int:
    loop.discover()
    pruned = after = 0
    while True:
        with loop.database.read() as db:
            candidates = items.older_than(db, older_than, after, PRUNE_BATCH)
        with loop.database.lock("learner"), loop.database.lock("watcher"), loop.database.write() as db:
            if not candidates:
                traffic.drop_before(db, older_than)
                break
            rows = items.never_labelled(db, candidates)
            _delete(db, rows)
        pruned, after = pruned + len(rows), candidates[-1]
    return pruned


def erase(loop: Loop, item_ids: Iterable[Any]) -> None:
    with loop.database.lock("learner"):
        snapshot = loop.keeper.current()
        with loop.database.read() as db:
            rows = rows_by_id(db, item_ids)
            rows += clashed_with(db, {row.id for row in rows})
            snapshot = _unlearned(db, loop, snapshot, rows)
        with loop.database.lock("watcher"), loop.database.write() as db:
            _delete(db, rows)
            log.drop_orphaned_guesses(db)
            _strike_from_alerts(db, {row.id for row in rows})
            models.drop_all(db)  # an earlier version may have learned from them
            snapshot = publish(db, snapshot)
        loop.keeper.adopt(snapshot)
    loop.database.flush_log()


def _unlearned(db: Connection, loop: Loop, snapshot: Snapshot, rows: list[ItemRow]) -> Snapshot:
    ids, encoding = {row.id for row in rows}, snapshot.encoding
    gave_the_width = not encoding.encoder.learns and not snapshot.recognizer.classes
    shaped_encoder = gave_the_width or not ids.isdisjoint(encoding.seen)
    if not shaped_encoder and not log.ever_labelled(db, [row.position for row in rows]):
        return snapshot
    examples = [example for example in fitting.load_examples(db, log.labels_of(db)) if example.row.id not in ids]
    taught = {example.label.name for example in examples if example.label.source != "inferred"}
    examples = [example for example in examples if example.label.name in taught]
    if shaped_encoder:
        earliest = {key: content for key, content in items.first_contents(db, SCALING_ITEMS).items() if key not in ids}
        encoding = loop.keeper.fresh_encoding(examples, earliest)
    return loop.keeper.build(encoding, examples, snapshot.recognizer.false_alarm_rate)[0]


def _delete(db: Connection, rows: list[ItemRow]) -> None:
    if rows:
        items.delete(db, rows)
        head.update(db, watch_version=head.read(db).watch_version + 1)  # every process reads its pool again


def _strike_from_alerts(db: Connection, ids: set[str]) -> None:
    for alert in findings.list_alerts(db):
        if not ids.isdisjoint(alert.item_ids):
            shown = [item_id for item_id in alert.evidence.representative_ids if item_id not in ids]
            evidence = replace(alert.evidence, representative_ids=shown, words=[])  # the words may be theirs
            remaining = [item_id for item_id in alert.item_ids if item_id not in ids]
            findings.rewrite_alert(db, replace(alert, item_ids=remaining, evidence=evidence))
