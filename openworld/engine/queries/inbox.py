"""What deserves a person's attention: alerts and groups."""

from dataclasses import replace

from openworld.engine.core import Engine
from openworld.engine.snapshot import Snapshot
from openworld.records import Alert, Group
from openworld.store import findings, items, marks


def groups(engine: Engine, only: int | None = None) -> list[Group]:
    view = engine.discoverer.catch_up()
    members = view.groups if only is None else {only: view.members(only)}
    with engine.database.read() as db:
        found = [engine.discoverer.reporter.group(db, view.state, int(key), rows) for key, rows in members.items()]
    return [_named(group, view.snapshot) for group in found]


def alerts(engine: Engine, after: int | None, limit: int | None) -> list[Alert]:
    """An alert is open while its group is. One with no group is open until it is dismissed or its items labelled."""
    view = engine.discoverer.catch_up()
    with engine.snapshots.reading() as (db, snapshot):
        if not (found := findings.list_alerts(db, after, limit)):
            return []
        dismissed = marks.targets(db, "dismissed alert", found[0].id)
        waiting = [alert for alert in found if alert.group_id is None and alert.id not in dismissed]
        unlabelled = items.unlabelled(db, [item_id for alert in waiting for item_id in alert.item_ids])
    still_open = {alert.id for alert in waiting if not alert.item_ids or unlabelled.intersection(alert.item_ids)}
    still_open |= {alert.id for alert in found if alert.group_id in view.groups}
    return [_named(replace(alert, open=alert.id in still_open), snapshot) for alert in found]


def _named[R: (Alert, Group)](record: R, snapshot: Snapshot) -> R:
    closest = record.evidence.closest
    return replace(record, evidence=replace(record.evidence, closest=closest and snapshot.names[closest]))
