"""How the world judges: its false alarm rate, and how it reads its items."""

import htpy as h
import streamlit as st

from openworld import World
from openworld_ui import surface
from openworld_ui.actions import action, author
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import button, card_title, heading, percent

RATES = (0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)


def draw(visit: Visit) -> None:
    world = visit.world
    surface.show("heading", heading("Settings", "They hold for everyone who uses this world."))
    left, right = st.columns([1.15, 1])
    if world.kind != "log":  # a line's template is either known or new
        with right, st.container(key="card_rate"):
            _rate(world)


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
def set_rate(visit: Visit, form: Form) -> None:
    visit.report(visit.world.set_false_alarm_rate(form["rate"], author(visit, form)))
