"""Alerts and groups, the most important first, and the one that the person is looking at."""

from functools import partial

import htpy as h
import streamlit as st
from htpy import Node

from openworld import World
from openworld.records import Alert, Evidence
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.items import Look
from openworld_ui.pages.entry import Entry, card
from openworld_ui.visit import Notice, Visit
from openworld_ui.widgets import ago, button, class_chip, empty, heading, link, rendered, trend

LISTED = 30
RECENT_ALERTS = 20  # among which the closed ones are listed
PREVIEWS = {"table": 1, "image": 5, "signal": 1, "vector": 1}  # items in a list entry; texts have their words


def draw(visit: Visit) -> None:
    surface.show("heading", heading("Inbox", "Unknown items that look alike, and changes in the stream."))
    wanted = next((f"{name}-{st.query_params[name]}" for name in ("group", "alert") if name in st.query_params), None)
    opened = visit.pin("entry", wanted, lambda: _open(visit, wanted))
    if opened is None:
        surface.keep_fresh(lambda: _wait(visit))
        return
    entry, html = opened
    if entry.key != wanted:
        st.query_params.from_dict([(name, str(value)) for name, value in entry.address.items() if value])
        visit.pin("entry", entry.key, lambda: opened)
    left, right = st.columns([1, 3.6])
    with right:
        surface.show("card", html)
    with left:
        surface.keep_fresh(lambda: surface.show("entries", _list(visit, entry)))


def _entries(world: World) -> list[Entry]:
    loose = [Entry.of_alert(alert) for alert in reversed(world.alerts(only_open=True)) if alert.group_id is None]
    return sorted([*map(Entry.of_group, world.groups()), *loose], key=lambda entry: not entry.is_alert)


def _closed(world: World) -> list[Alert]:
    return [alert for alert in reversed(world.alerts(max(0, world.alert_count() - RECENT_ALERTS))) if alert.outcome]


def _why_gone(world: World, key: str) -> str | None:
    return next((one.outcome for one in _closed(world) if key in (f"group-{one.group_id}", f"alert-{one.id}")), None)


def _open(visit: Visit, wanted: str | None) -> tuple[Entry, Node] | None:
    world = visit.world
    entries = _entries(world)
    entry = next((entry for entry in entries if entry.key == wanted), None)
    if wanted and not entry and not visit.notice:
        visit.notice = Notice(f"That one is no longer open. {_why_gone(world, wanted) or ''}", "mixed")
    entry = entry or next(iter(entries), None)
    return (entry, rendered(card(world, entry))) if entry else None


def _wait(visit: Visit) -> None:
    world = visit.world
    if _entries(world):
        visit.unpin()
        st.query_params.clear()
        st.rerun()
    status = world.status()
    if status.bad:
        advice = f"{status.bad:,} of {counted(status.items, 'item')} could not be read, and got no verdict."
        message = empty("No groups, but some bad items", advice, link("primary", page="stream", show="bad")["See why"])
    elif status.items and world.kind == "log" and not world.history(limit=1):
        advice = f"{counted(status.items, 'line')} so far. The first 1,000, or an hour's worth, will count as usual."
        message = empty("Learning what is usual", advice, link("primary", page="import")["Teach a log file instead"])
    elif status.items:
        advice = f"{counted(status.items, 'item')} so far. When unknown ones form a group, it will appear here."
        message = empty("Nothing needs you now", advice, link("primary", page="review")["Review single items"])
    else:
        advice = "Import a file of new items, or send them to this server. Groups of unknowns will appear here."
        message = empty("No items have arrived yet", advice, link("primary", page="import")["Import a file"])
    surface.show("waiting", message, _outcomes(world))


def _list(visit: Visit, opened: Entry) -> Node:
    world = visit.world
    entries, previewed = _entries(world), PREVIEWS.get(Look.of(world).shape, 0)
    ids = {entry.key: entry.evidence.representative_ids[:previewed] for entry in entries[:LISTED]}
    items = {item.id: item for item in world.items(ids=[id_ for some in ids.values() for id_ in some])}
    rows = []
    for entry in entries[:LISTED]:
        is_open = entry.key == opened.key
        previews = [items[id_] for id_ in ids[entry.key] if id_ in items]
        look = visit.pin(f"look-{entry.key}", None, partial(Look.of, world, previews))
        row = button("go", "entry open" if is_open else "entry", query=entry.address)[
            h.span(".row.between")[entry.badge, entry.arrivals and trend(entry.arrivals)],
            h.strong[entry.title],
            h.span(".previews")[[look.content(item.content, "line") for item in previews]],
            h.small(".muted")[_gist(entry.evidence)],
        ]
        arrived = entry.evidence.size - opened.evidence.size if is_open else 0
        more = button("reload", "link")[f"Show {counted(arrived, 'new item')}"] if arrived > 0 else None
        rows.append(h.div(data_key=entry.key)[row, more])
    is_gone = all(entry.key != opened.key for entry in entries)
    gone = is_gone and h.p(".gone")["The one on your screen has just closed. ", _why_gone(world, opened.key)]
    rest = len(entries) > LISTED and h.p(".muted")[f"and {len(entries) - LISTED:,} less important"]
    return h.nav(".entries", aria_label="Alerts and groups")[h.div(".stack")[gone, rows, rest], _outcomes(world)]


def _gist(facts: Evidence) -> Node:
    if facts.template:
        return counted(facts.size, "line")
    return ", ".join(facts.words) or (facts.closest and ["Closest to ", class_chip(facts.closest)])


def _outcomes(world: World) -> Node:
    rows = [
        h.li[h.div[h.small(".caption")[ago(alert.time), ": ", alert.message], alert.outcome]]
        for alert in _closed(world)
    ]
    return rows and h.details(".closed")[h.summary["Closed lately"], h.ul(".lines")[rows]]
