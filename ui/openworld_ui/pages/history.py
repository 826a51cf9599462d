"""Who did what and when, with a way back from each step."""

import htpy as h
from htpy import Node

from openworld.records import Event
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.visit import Visit
from openworld_ui.widgets import ago, badge, button, empty, heading, link, way_back

PAGE_SIZE = 50


def draw(visit: Visit) -> None:
    undo = button("undo", "plain", {"data-hotkey": "u"})[h.kbd["U"], " Undo my last change"]
    surface.show("heading", heading("History", "Every change that people have made, newest first.", undo))
    before = surface.number_in_address("before")
    surface.keep_fresh(lambda: surface.show("history", _events(visit, before), hold=visit.handled))


def _events(visit: Visit, before: int | None) -> Node:
    events = visit.world.history(before=before, limit=PAGE_SIZE + 1)
    if not events and before is None:
        advice = "Each label, rename, merge and dismissal will be listed here, and can be undone from here."
        return empty("Nothing has been changed yet", advice, link("primary", page="inbox")["Open the inbox"])
    head = h.tr[h.th["When"], h.th["Who"], h.th["What"], h.th["Effect"], h.th]
    pages = h.div(".row")[
        before is not None and link("plain", before=None)["Newest"],
        len(events) > PAGE_SIZE and link("plain", before=events[PAGE_SIZE - 1].id)["Older"],
    ]
    return h.div(".card")[h.table(".listing")[h.thead[head], h.tbody[map(_row, events[:PAGE_SIZE])]]], pages


def _row(event: Event) -> Node:
    undo = button("undo", "link", event=event.id)[way_back(event)]
    return h.tr(class_={"undone": event.undone}, data_key=event.id)[
        h.td(".muted.narrow")[ago(event.time)],
        h.td[h.bdi[event.by] if event.by else h.span(".muted")["No name given"]],
        h.td(".summary")[h.small(".muted")[event.id], h.span[event.summary]],
        h.td(".muted")[f"{counted(event.recognised, 'unknown')} recognised" if event.recognised else None],
        h.td(".number")[badge("Undone") if event.undone else undo],
    ]
