"""How the world judges: its false alarm rate, and how it reads its items."""

from itertools import islice

import htpy as h
import streamlit as st
from htpy import Node

from openworld import World
from openworld_ui import surface
from openworld_ui.actions import action, author
from openworld_ui.site import Refit
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import button, card_title, choice, encoder_options, heading, meter, percent

RATES = (0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
TREATMENTS = {"number": "Number", "category": "Category", "text": "Text", "ignore": "Ignored"}
LISTED_COLUMNS = 200
_COLUMN = "column:"  # before a column's name, so that none is taken for another field


def draw(visit: Visit) -> None:
    world = visit.world
    surface.show("heading", heading("Settings", "They hold for everyone who uses this world."))
    left, right = st.columns([1.15, 1])
    with left, st.container(key="card_reading"):
        surface.keep_fresh(lambda: surface.show("reading", _reading(visit)))
    if world.kind != "log":  # a line's template is either known or new
        with right, st.container(key="card_rate"):
            _rate(world)


def _reading(visit: Visit) -> Node:
    world, refit = visit.world, visit.site.refit
    advice = "A change keeps every item, label and group, and the world goes on serving."
    title = card_title("How items are read", world.kind != "log" and advice)
    if refit and refit.is_alive():
        return title, h.p(role="status")[f"Relearning: {refit.done:.0%} done."], meter(refit.done)
    columns, described = world.columns(), world.describe_input()
    rows = (
        h.tr[
            h.td[h.bdi[name]],
            h.td(".muted")[how != columns.get(name) and how],
            h.td[name in columns and choice(_COLUMN + name, name, TREATMENTS, columns[name])],
        ]
        for name, how in islice(described.items(), LISTED_COLUMNS)
    )
    has_choice = world.kind != "table" or "text" in columns.values()  # a table's encoders differ only on prose
    options = has_choice and encoder_options(world.kind, world.status().encoder)
    outcome = None
    if refit:
        outcome = h.p(".reason")[surface.explain(refit.error)] if refit.error else h.p["The change is in force."]
    return title, h.form(".stack.reading")[
        options,
        h.div(".scroller")[h.table[h.tbody[rows]]],
        h.div(".row", role="status")[
            bool(options or columns) and button("change_reading", "primary")["Apply"], outcome
        ],
    ]


def _rate(world: World) -> None:
    advice = "The share of known items to call unknown. A higher one catches more that is new."
    surface.show("rate", card_title("False alarm rate", advice))
    current = world.false_alarm_rate
    rate = st.select_slider("Rate", sorted({*RATES, current}), current, percent, label_visibility="collapsed")
    now, then = world.unknown_share_at(current), world.unknown_share_at(rate)
    if now is None or then is None:
        effect = "Once items arrive, you can preview its effect here."
    elif rate == current:
        effect = f"{percent(now)} of recent items are unknown at this rate."
    else:
        effect = f"{percent(then)} of recent items would be unknown, against {percent(now)} now."
    change = rate != current and button("set_rate", "primary", rate=rate)[f"Set to {percent(rate)}"]
    surface.show("effect", h.div(".row.between.unbroken")[h.p[effect], change])


@action
def change_reading(visit: Visit, form: Form) -> None:
    world, fields = visit.world, form["fields"]
    columns = {name: fields.get(_COLUMN + name, treatment) for name, treatment in world.columns().items()}
    visit.site.start(Refit(world, fields.get("encoder"), columns or None))


@action
def set_rate(visit: Visit, form: Form) -> None:
    visit.report(visit.world.set_false_alarm_rate(form["rate"], author(visit, form)))
