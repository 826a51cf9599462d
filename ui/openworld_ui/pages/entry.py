"""One entry of the inbox, and the card on which it is settled."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import htpy as h
from htpy import Node

from openworld import ConflictError, NotFoundError, OpenWorldError, World
from openworld.records import Alert, Evidence, Explanation, Group, Item
from openworld.wording import counted
from openworld_ui.actions import action, author, unticked
from openworld_ui.items import EXPLAINED_ITEMS, GRID_COLUMNS, Look, template, typical_row
from openworld_ui.picker import SHOWN_ITEMS, naming_bar, spread, ticked_items
from openworld_ui.reasons import inspected
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import ago, badge, button, class_chip, link, trend

COMPARED_EXAMPLES = {"text": 6, "table": 5, "image": 12, "signal": 3, "vector": 5, "log": 4}
ONE_MOMENT = timedelta(seconds=5)  # what came within this time came in one file, and has no trend


@dataclass(frozen=True)
class Entry:
    """A group, or a drift alert that has none."""

    key: str
    group: Group | None
    alert_id: int | None
    drift: str | None
    evidence: Evidence
    item_ids: list[str]

    @classmethod
    def of_group(cls, group: Group) -> Self:
        return cls(f"group-{group.id}", group, None, group.drift, group.evidence, group.item_ids)

    @classmethod
    def of_alert(cls, alert: Alert) -> Self:
        return cls(f"alert-{alert.id}", None, alert.id, alert.message, alert.evidence, alert.item_ids)

    @property
    def address(self) -> dict[str, int | None]:
        return {"group": self.group.id if self.group else None, "alert": self.alert_id}

    @property
    def is_alert(self) -> bool:
        return self.group is None or self.group.announced

    @property
    def arrivals(self) -> list[int]:
        """Over time; none if they came at once."""
        return self.group.trend if self.group and not _at_once(self.evidence) else []

    @property
    def badge(self) -> Node:
        if self.drift:
            return badge("Drift", "drift")
        return badge("New class", "unknown") if self.is_alert else badge("Forming")

    @property
    def title(self) -> Node:
        if self.evidence.template:
            return template(self.evidence.template)
        return counted(self.evidence.size, "similar unknown") if self.group else "The stream has changed"

    @property
    def advice(self) -> str:
        if self.drift:
            return f"{self.drift} Untick any that are not." if self.group else self.drift
        if self.evidence.template:
            return "A new kind of message; the marked parts vary. Name it, add it to a class, or dismiss it as usual."
        if self.is_alert:
            return "These look like one new class. Untick any that do not belong, then give the rest a name."
        return "Too few so far to be sure of a new class. Name them if you know what they are, or wait for more."


def card(world: World, entry: Entry) -> Node:
    facts, first = entry.evidence, dict.fromkeys(entry.evidence.representative_ids)
    ids = [*first, *spread([id_ for id_ in entry.item_ids if id_ not in first], SHOWN_ITEMS - len(first))]
    items = world.items(ids=ids)
    suggested = entry.group.suggested_name if entry.group and not entry.drift else None
    header = h.header[
        h.div(".row")[h.h2[entry.title], entry.badge],
        h.p[entry.advice],
        h.p(".row.muted")[
            _period(facts),
            suggested and ["· Suggested name", h.button(".chip", type="button", data_fill=suggested)[suggested]],
        ],
    ]
    close = button("dismiss", "quiet", None, submit=False, **entry.address)[
        "Dismiss as usual" if facts.template else "Dismiss" if entry.group else "Dismiss the alert"
    ]
    if unlabelled := [item for item in items if item.label is None]:
        body = _to_label(world, entry, unlabelled, close)
    else:  # such as the mistakes that show a fall in accuracy
        bar = h.footer(".bar")[link("primary", page="review")["Answer some questions"], close]
        body = Look.of(world).grid(items, labels=True), bar
    return h.form(".card.opened", data_key=entry.key, data_draft=entry.key)[header, _over_time(entry), body]


def _to_label(world: World, entry: Entry, items: list[Item], close: Node) -> Node:
    facts, classes = entry.evidence, world.classes()
    explained = [world.explain_stored(item.id) for item in items[:EXPLAINED_ITEMS]]
    look = Look.of(world, items)
    closest = facts.closest if facts.closest in classes else None
    count = counted(len(items), "item") if len(items) >= facts.size else f"{len(items)} of {facts.size:,}"
    has_moved = bool(entry.drift and entry.group)
    verb, weight = ("These are still ", "primary") if has_moved else ("Add to ", "")
    offered = None if facts.template and closest == "usual" else closest  # dismissing does that
    add = offered and button("label_ticked", weight, known=offered)[verb, h.bdi[offered]]
    aside = _heatmaps(explained) or (closest and _closest(world, look, closest, items, explained))
    bar = naming_bar(classes, add, close, look="" if entry.drift else "primary")
    return h.div(".beside")[ticked_items(look, items, count), aside], bar


def _at_once(facts: Evidence) -> bool:
    return facts.last_seen - facts.first_seen < ONE_MOMENT


def _period(facts: Evidence) -> Node:
    if _at_once(facts):
        return h.span["Arrived ", ago(facts.last_seen)]
    return h.span["First seen ", ago(facts.first_seen), ", last ", ago(facts.last_seen)]


def _over_time(entry: Entry) -> Node:
    if not (entry.evidence.template and entry.arrivals):
        return None
    ends = h.small(".row.between.muted")[ago(entry.evidence.first_seen), "the log's latest line"]
    return h.section[h.h3[counted(entry.evidence.size, "line"), " over time"], trend(entry.arrivals, "wide"), ends]


def _heatmaps(explained: list[Explanation]) -> Node:
    marked = [inspected(one, "tile") for one in explained if one.heatmap is not None]
    return marked and h.aside[h.h3["Where they differ"], marked]


def _closest(world: World, look: Look, name: str, items: list[Item], explained: list[Explanation]) -> Node:
    """Its examples nearest to the items come first, as the rest of a broad class may look nothing like them."""
    count = COMPARED_EXAMPLES[look.shape]
    near = [one for explanation in explained for one in explanation.nearest]
    found = {one.id: one for one in (*near, *world.items(status="example", label=name, limit=count))}
    examples = [one for one in found.values() if one.label == name][:count]
    if look.shape == "table" and examples:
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
