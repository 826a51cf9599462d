"""The stream as it runs: how much, how much of it unknown, and the latest items."""

import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import htpy as h
import streamlit as st
from htpy import Node

from openworld.records import Item, ItemStatus, Status, Traffic, Trust
from openworld_ui import charts, surface
from openworld_ui.items import Look
from openworld_ui.pages import trust
from openworld_ui.reasons import correct_button
from openworld_ui.visit import Visit
from openworld_ui.widgets import (
    ago,
    badge,
    choice,
    class_chip,
    confidence,
    empty,
    figure,
    heading,
    legend,
    link,
    percent,
    score_bars,
    search_box,
    segments,
    verdict_chip,
)

PERIODS = {"": ("All time", None), "week": ("Week", 7 * 24), "day": ("Day", 24), "hour": ("Hour", 1)}  # in hours
FILTERS: dict[str, tuple[str, ItemStatus]] = {
    "": ("All", "streamed"),
    "unknown": ("Unknown", "unknown"),
    "bad": ("Bad", "bad"),
    "example": ("Examples", "example"),
}
SLICES = 40
ITEMS_PER_SLICE = 10  # with fewer, the unknown share is mostly noise
MARKED_ALERTS = 100
MIX_CLASSES = 6
PAGE_SIZE = 25
RATE_SAMPLES = 10  # refreshes that the live rate is averaged over
TRUST_SECONDS = 10  # between readings of accuracy, unless a label comes first
RAISED = 2  # times the promised rate: from here the unknown share is shown as high


def draw(visit: Visit) -> None:
    period, shown = (visit.address.get(name, "") for name in ("period", "show"))
    period, shown = period if period in PERIODS else "", shown if shown in FILTERS else ""
    search, name = visit.address.get("search", "").strip(), visit.address.get("class")
    query = {"status": FILTERS[shown][1], "search": search or None, "label": name}
    before = surface.number_in_address("before")
    periods = segments("period", ((key, text) for key, (text, _) in PERIODS.items()), period)
    surface.show("heading", heading("Stream", "What is arriving, and how far its verdicts can be trusted.", periods))
    surface.keep_fresh(lambda: _overview(visit, PERIODS[period][1]))
    with st.container(key="card_items", gap="xsmall"):
        filters = segments("show", ((key, text) for key, (text, _) in FILTERS.items()), shown, before=None)
        names = {"": "Every class"} | {one: one for one in sorted({*visit.world.classes(), *filter(None, [name])})}
        box = search_box("Search by id or content", search, choice("class", "Class", names, name, submits=True))
        surface.show("filters", h.div(".row.between")[filters, box])
        surface.keep_fresh(lambda: surface.show("items", _items(visit, query, before), hold=visit.handled))


def _overview(visit: Visit, hours: int | None) -> None:
    world = visit.world
    status = world.status()
    if not status.items:
        advice = "Import a file of new items, or send them to this server."
        surface.show(
            "figures", empty("No items have arrived yet", advice, link("primary", page="import")["Import a file"])
        )
        return
    slices = min(SLICES, status.items // ITEMS_PER_SLICE + 1)
    since = datetime.now(UTC) - timedelta(hours=hours) if hours else None
    traffic = world.traffic(since=since, slices=slices)
    state = hours, status.model_version, time.monotonic() // TRUST_SECONDS
    trusted = visit.pin("trust", state, lambda: world.trust(since))
    alerts = visit.pin("alerts", status.alerts, lambda: world.alerts(max(0, status.alerts - MARKED_ALERTS)))
    quiet = not traffic and h.p(".card.muted")["No item is from this period. Choose a longer one."]
    surface.show("figures", _figures(visit, status, trusted), quiet)
    if quiet:
        return
    if trusted.stretches:
        trust.draw(trusted)
    left, middle, right = st.columns(3)
    with left, st.container(key="card_volume", height="stretch", gap="xsmall"):
        surface.show("volume", legend("Items", known="recognised", unknown="unknown", bad="bad"))
        st.vega_lite_chart(spec=charts.volume(traffic))
    with middle, st.container(key="card_share", height="stretch", gap="xsmall"):
        surface.show("share", legend("Unknown share", promised="promised", alert="alert"))
        st.vega_lite_chart(spec=charts.unknown_share(traffic, _promised(status), alerts))
    with right, st.container(key="card_mix", height="stretch"):
        surface.show("mix", _mix(traffic))


def _promised(status: Status) -> float:
    return 0 if status.kind == "log" else status.false_alarm_rate  # no line of a known template is unknown


def _figures(visit: Visit, status: Status, trusted: Trust) -> Node:
    samples = visit.pin("rate", None, lambda: deque[tuple[float, int]](maxlen=RATE_SAMPLES))
    samples.append((time.monotonic(), status.items))
    seconds, arrived = samples[-1][0] - samples[0][0], samples[-1][1] - samples[0][1]
    rate = "…" if seconds < 1 else f"{max(arrived, 0) / seconds * 60:,.0f}"
    promised, share = _promised(status), visit.world.unknown_share_at(status.false_alarm_rate)
    return h.div(".figures")[
        trust.figures(trusted),
        figure(
            "Unknown lately",
            "–" if share is None else percent(share),
            f"{'about ' if status.approximate else ''}{percent(promised)} promised if nothing is new",
            "unknown" if (share or 0) > RAISED * status.false_alarm_rate else "",
        ),
        figure("Items in all", f"{status.items:,}", f"{rate} a minute now"),
        figure(
            "Bad items", f"{status.bad:,}", link(show="bad", before=None)["See why"] if status.bad else "all readable"
        ),
    ]


def _mix(traffic: Sequence[Traffic]) -> Node:
    counts = Counter[str]()
    for part in traffic:
        counts.update(part.known)
    top, total = counts.most_common(MIX_CLASSES), counts.total()
    bars = score_bars((name, count / top[0][1], f"{count / total:.1%}") for name, count in top)
    rest = len(counts) > len(top) and link(page="classes")[f"All {len(counts):,}"]
    return h.div(".row.between")[h.h3["Class mix"], rest], bars if top else h.p(".muted")["None recognised yet."]


def _items(visit: Visit, query: Mapping[str, Any], before: int | None) -> Node:
    items = visit.world.items(**query, before=before, limit=PAGE_SIZE)
    look = Look.of(visit.world)
    head = h.tr[h.th["Arrived"], h.th["Item"], h.th["Verdict on arrival"], h.th]
    table = h.table(".listing")[h.thead[head], h.tbody[(_row(look, item) for item in items)]]
    return (
        table if items else h.p(".muted")["No recent item matches."],
        h.div(".row")[
            before is not None and link("plain", before=None)["Newest"],
            len(items) == PAGE_SIZE and link("plain", before=items[-1].position)["Older"],
            h.small(".muted")["The list holds still while you point at it."] if items else None,
        ],
    )


def _row(look: Look, item: Item) -> Node:
    verdict, now = item.verdict or item.current, item.current
    if item.error is not None:
        said: Node = badge("Bad", "bad")
    elif item.label is not None:
        said = class_chip(item.label), h.small(".muted")[" labelled by ", h.bdi[item.labelled_by or "a person"]]
    else:
        said = verdict is not None and [verdict_chip(verdict), verdict.label is not None and confidence(verdict)]
        if verdict and now and now.label != verdict.label:
            said = said, h.small(".later.muted")["Today: ", verdict_chip(now)]
    return h.tr(data_key=item.id)[
        h.td(".muted.narrow")[ago(item.time)],
        h.td(".line")[look.line(item), item.error and h.small(".reason")[item.error]],
        h.td(".verdict")[said],
        h.td(".number.narrow")[item.error is None and correct_button(item)],
    ]
