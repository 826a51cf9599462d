"""Alerts and groups, the most important first, and the one that the person is looking at."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import htpy as h
import streamlit as st
from htpy import Node

from openworld import ConflictError, NotFoundError, OpenWorldError, World
from openworld.records import Alert, Evidence, Explanation, Group, Item
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.actions import action, author, unticked
from openworld_ui.items import EXPLAINED_ITEMS, GRID_COLUMNS, Look, template, typical_row
from openworld_ui.picker import SHOWN_ITEMS, naming_bar, spread, ticked_items
from openworld_ui.reasons import inspected
from openworld_ui.visit import Form, Notice, Visit
from openworld_ui.widgets import ago, badge, button, class_chip, empty, heading, link, rendered, trend

LISTED = 30
DRIFTS_LISTED = 5
COMPARED_EXAMPLES = {"text": 6, "table": 5, "image": 12, "signal": 3, "vector": 5, "log": 4}
INSPECTED = 2  # photos shown with their heatmaps, each of which runs the model
PREVIEWS = {"table": 1, "image": 5, "signal": 1, "vector": 1}  # items in a list entry; texts have their words
ONE_MOMENT = timedelta(seconds=5)  # what came within this time came in one file, and has no trend


@dataclass(frozen=True)
class Entry:
    """A group, or a drift alert that has none."""

    group: Group | None
    drift: Alert | None
    evidence: Evidence
    item_ids: list[str]

    @property
    def address(self) -> dict[str, int | None]:
        alert = self.drift.id if self.drift and not self.group else None
        return {"group": self.group.id if self.group else None, "alert": alert}

    @property
    def key(self) -> str:
        return f"group-{self.address['group']}" if self.group else f"alert-{self.address['alert']}"

    @property
    def is_alert(self) -> bool:
        return self.group is None or self.group.announced

    @property
    def badge(self) -> Node:
        if self.drift:
            return badge("Drift", "drift")
        return badge("New class", "unknown") if self.is_alert else badge("Forming")

    @property
    def title(self) -> Node:
        if self.drift:
            return "The data has changed"
        if self.evidence.template:
            return template(self.evidence.template)
        return counted(self.evidence.size, "similar unknown")


def draw(visit: Visit) -> None:
    surface.show("heading", heading("Inbox", "Unknown items that look alike, and changes in the stream."))
    wanted = next((f"{name}-{st.query_params[name]}" for name in ("group", "alert") if name in st.query_params), None)
    opened = visit.pin("entry", wanted, lambda: _open(visit, wanted))
    if opened is None:
        surface.keep_fresh(lambda: _wait(visit))
        return
    entry, card = opened
    if entry.key != wanted:
        st.query_params.from_dict([(name, str(value)) for name, value in entry.address.items() if value])
        visit.pin("entry", entry.key, lambda: opened)
    left, right = st.columns([1, 3.6])
    with right:
        surface.show("card", card)
    with left:
        surface.keep_fresh(lambda: surface.show("entries", _list(visit, entry)))


def _entries(visit: Visit) -> list[Entry]:
    world = visit.world
    groups = world.groups()
    alerts = visit.site.recent_alerts(world)
    drifts = {alert.group_id: alert if alert.kind == "drift" else None for alert in alerts}
    entries = [Entry(group, drifts.get(group.id), group.evidence, group.item_ids) for group in groups]
    loose = [alert for alert in reversed(alerts) if alert.group_id is None][:DRIFTS_LISTED]
    entries += [
        Entry(None, alert, alert.evidence, alert.item_ids) for alert in loose if world.alerts(alert.id - 1, 1)[0].open
    ]
    return sorted(entries, key=lambda entry: not entry.is_alert)


def _open(visit: Visit, wanted: str | None) -> tuple[Entry, Node] | None:
    entries = _entries(visit)
    entry = next((entry for entry in entries if entry.key == wanted), None)
    if wanted and not entry and not visit.notice:
        visit.notice = Notice("That one is no longer open. The history shows who has named or dismissed it.")
    entry = entry or next(iter(entries), None)
    return (entry, rendered(_card(visit.world, entry))) if entry else None


def _wait(visit: Visit) -> None:
    if _entries(visit):
        visit.unpin()
        st.query_params.clear()
        st.rerun()
    status = visit.world.status()
    if status.bad:
        advice = f"{status.bad:,} of {counted(status.items, 'item')} could not be read, and got no verdict."
        message = empty("No groups, but some bad items", advice, link("primary", page="stream", show="bad")["See why"])
    elif status.items:
        advice = f"{counted(status.items, 'item')} so far. When unknown ones form a group, it will appear here."
        message = empty("Nothing needs you now", advice, link("primary", page="review")["Review single items"])
    else:
        advice = "Import a file of new items, or send them to this server. Groups of unknowns will appear here."
        message = empty("No items have arrived yet", advice, link("primary", page="import")["Import a file"])
    surface.show("waiting", message)


def _list(visit: Visit, opened: Entry) -> Node:
    entries, world = _entries(visit), visit.world
    ids = {entry.key: entry.evidence.representative_ids[: PREVIEWS.get(world.kind, 0)] for entry in entries[:LISTED]}
    items = {item.id: item for item in world.items(ids=[id_ for some in ids.values() for id_ in some])}
    rows = []
    for entry in entries[:LISTED]:
        is_open, facts = entry.key == opened.key, entry.evidence
        previews = [items[id_] for id_ in ids[entry.key] if id_ in items]
        look = visit.pin(f"look-{entry.key}", None, partial(Look.of, world, previews))
        row = button("go", "entry open" if is_open else "entry", query=entry.address)[
            h.span(".row.between")[
                entry.badge, trend(entry.group.trend) if entry.group and not _at_once(facts) else None
            ],
            h.strong[entry.title],
            h.span(".previews")[[look.content(item.content, "line") for item in previews]],
            h.small(".muted")[_gist(facts)],
        ]
        arrived = facts.size - opened.evidence.size if is_open else 0
        more = button("reload", "link")[f"Show {counted(arrived, 'new item')}"] if arrived > 0 else None
        rows.append(h.div(data_key=entry.key)[row, more])
    rest = len(entries) - LISTED
    return h.nav(".entries", aria_label="Alerts and groups")[
        rows, h.p(".muted")[f"and {rest:,} less important"] if rest > 0 else None
    ]


def _gist(facts: Evidence) -> Node:
    if facts.template:
        return counted(facts.size, "line")
    return ", ".join(facts.words) or (facts.closest and ["Closest to ", class_chip(facts.closest)])


def _card(world: World, entry: Entry) -> Node:
    facts, first = entry.evidence, dict.fromkeys(entry.evidence.representative_ids)
    ids = [*first, *spread([id_ for id_ in entry.item_ids if id_ not in first], SHOWN_ITEMS - len(first))]
    items = [item for item in world.items(ids=ids) if item.label is None]
    look, classes = Look.of(world, items), world.classes()
    closest = facts.closest if facts.closest in classes else None
    count = counted(len(items), "item") if len(items) >= facts.size else f"A spread of {len(items)} of {facts.size:,}"
    close = button("dismiss", "quiet", None, submit=False, **entry.address)[
        "Dismiss as usual" if facts.template else "Dismiss" if entry.group else "Close this alert"
    ]
    verb, weight = ("These are still ", "primary") if entry.drift else ("Add to ", "")
    add = closest and button("label_ticked", weight, known=closest)[verb, h.bdi[closest]]
    explained = [world.explain_stored(item.id) for item in items[:EXPLAINED_ITEMS]]
    marked = [inspected(one, "tile") for one in explained[:INSPECTED] if getattr(one, "heatmap", None) is not None]
    aside = closest and _closest(world, look, closest, items, explained)
    suggested = entry.group.suggested_name if entry.group and not entry.drift else None
    return h.form(".card.opened", data_key=entry.key, data_draft=entry.key)[
        h.header[
            h.div(".row")[h.h2[entry.title], entry.badge],
            h.p[_advice(entry)],
            h.p(".row.muted")[
                _period(facts),
                suggested and ["· Suggested name", h.button(".chip", type="button", data_fill=suggested)[suggested]],
            ],
        ],
        entry.group and facts.template and not _at_once(facts) and _over_time(entry.group),
        h.div(".beside")[
            ticked_items(look, items, count), h.aside[h.h3["Where they differ"], marked] if marked else aside
        ],
        naming_bar(classes, add, close, look="" if entry.drift else "primary"),
    ]


def _over_time(group: Group) -> Node:
    ends = h.small(".row.between.muted")[ago(group.evidence.first_seen), "now"]
    return h.section[h.h3[counted(group.evidence.size, "line"), " over time"], trend(group.trend, "wide"), ends]


def _at_once(facts: Evidence) -> bool:
    return facts.last_seen - facts.first_seen < ONE_MOMENT


def _period(facts: Evidence) -> Node:
    if _at_once(facts):
        return h.span["Arrived ", ago(facts.last_seen)]
    return h.span["First seen ", ago(facts.first_seen), ", last ", ago(facts.last_seen)]


def _advice(entry: Entry) -> Node:
    if entry.drift:
        return entry.drift.message, " This is not a new class: tick what belongs to a known one and add it there."
    if entry.evidence.template:
        return "A new kind of message; the marked parts vary. Name it, add it to a class, or dismiss it as usual."
    if entry.is_alert:
        return "These look like one new class. Untick any that do not belong, then give the rest a name."
    return "Too few so far to be sure of a new class. Name them if you know what they are, or wait for more."


def _closest(world: World, look: Look, name: str, items: list[Item], explained: list[Explanation]) -> Node:
    """Its examples nearest to the items come first, as the rest of a broad class may look nothing like them."""
    count = COMPARED_EXAMPLES[world.kind]
    near = [one for explanation in explained for one in explanation.nearest]
    found = {one.id: one for one in (*near, *world.items(status="example", label=name, limit=count))}
    examples = [one for one in found.values() if one.label == name][:count]
    if world.kind == "table" and items and examples:
        shown = look.compare([("These", typical_row(items)), ("Class", typical_row(examples))], GRID_COLUMNS)
    else:
        shown = look.grid(examples)
    return h.aside[h.h3["Closest known class"], class_chip(name), shown]


@action
def dismiss(visit: Visit, form: Form) -> None:
    world, by = visit.world, author(visit, form)
    if form["group"] is None:
        visit.report(world.dismiss_alert(form["alert"], by))
    elif not form["ticked"]:
        raise OpenWorldError("No item is ticked. Tick the ones to dismiss.")
    else:
        try:
            visit.report(world.dismiss(form["group"], by, left_out=unticked(form)))
        except NotFoundError as error:
            raise ConflictError(error.cause) from error
    visit.go()
