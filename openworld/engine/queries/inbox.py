"""What deserves a person's attention: alerts and groups."""

from collections.abc import Mapping
from dataclasses import replace

from openworld.discovery.state import commonest
from openworld.engine.core import Engine
from openworld.engine.discover.view import DiscoveryView
from openworld.engine.snapshot import Snapshot
from openworld.records import Alert, Group
from openworld.store import findings, marks
from openworld.wording import quoted

DISMISSED = "It was dismissed."


def groups(engine: Engine, only: int | None = None) -> list[Group]:
    view = engine.discoverer.catch_up()
    members = view.groups if only is None else {only: view.members(only)}
    with engine.database.read() as db:
        found = [engine.discoverer.reporter.group(db, view.state, int(key), rows) for key, rows in members.items()]
    return [_named(replace(group, drift=_drift(view, group)), view.snapshot) for group in found]


def alerts(engine: Engine, after: int | None, limit: int | None, only_open: bool = False) -> list[Alert]:
    view = engine.discoverer.catch_up()
    with engine.snapshots.reading() as (db, snapshot):
        found = findings.list_alerts(db, after, None if only_open else limit, [*view.groups] if only_open else None)
        if not found:
            return []
        dismissed = marks.targets(db, "dismissed alert", found[0].id)
        waiting = [alert for alert in found if alert.group_id is None and alert.id not in dismissed]
        label_times = findings.label_times(db, [item_id for alert in waiting for item_id in alert.item_ids])
    listed = []
    for alert in found:
        if alert.group_id is not None:
            outcome = _outcome_of_group(view, alert.group_id)
        else:
            outcome = DISMISSED if alert.id in dismissed else _outcome_of_items(alert, label_times)
        if not (only_open and outcome):
            listed.append(_named(replace(alert, open=not outcome, outcome=outcome), snapshot))
    return listed[:limit]


def _drift(view: DiscoveryView, group: Group) -> str | None:
    if not group.evidence.closest:
        return None
    name = quoted(view.snapshot.names[group.evidence.closest])
    if group.id in view.state.disputed:
        return f"These were announced as a new class, and then a few were labelled as {name}. Are the rest {name} too?"
    moved = view.state.records[group.id].moved
    return f"These may still be {name}, which has drifted from its examples." if moved else None


def _outcome_of_group(view: DiscoveryView, group: int) -> str | None:
    state, names = view.state, view.snapshot.names
    if group in view.groups:
        return None
    if group in state.dismissed:
        return DISMISSED
    if group in state.answers:
        given = commonest(state.pool.labels[state.answers[group]])
        return f"Its items were labelled or recognised as {quoted(names[given])}."
    if len(known := state.pool.closest[(state.pool.groups == group) & ~state.unknown]):
        return f"Its items are recognised as {quoted(names[commonest(known)])}, since other items were labelled."
    return "Its items are no longer unknown together: they were learned or erased, or newer ones took their room."


def _outcome_of_items(alert: Alert, label_times: Mapping[str, float | None]) -> str | None:
    """An alert whose items were all labelled already, such as one about mistakes, waits to be dismissed."""
    times = [label_times[item_id] for item_id in alert.item_ids if item_id in label_times]
    if None in times:
        return None
    if alert.item_ids and not times:
        return "Its items were erased."
    return "Its items were labelled." if any(time and time > alert.time.timestamp() for time in times) else None


def _named[R: (Alert, Group)](record: R, snapshot: Snapshot) -> R:
    closest = record.evidence.closest
    return replace(record, evidence=replace(record.evidence, closest=closest and snapshot.names[closest]))
