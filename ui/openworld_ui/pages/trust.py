"""The top of the Stream page: can the verdicts be trusted today?"""

import htpy as h
import streamlit as st
from htpy import Node

from openworld.records import Accuracy, Automation, Trust
from openworld.wording import counted
from openworld_ui import charts, surface
from openworld_ui.widgets import badge, figure, legend, link, meter, percent

NOTABLE = 0.05  # a smaller move in the latest items is left to the chart


def figures(trust: Trust) -> Node:
    accuracy, sure = trust.accuracy, trust.sure
    if sure is None:
        return None
    latest, checks = trust.stretches[-1], counted(accuracy.checked, "check")
    if accuracy.estimate is None:
        live = figure("Live accuracy", "Too few checks", [f"{checks} so far. ", link(page="review")["Answer some"]])
    else:
        has_moved = not latest.accuracy.low <= accuracy.estimate <= latest.accuracy.high
        value = _moving(accuracy.estimate, latest.accuracy.estimate if has_moved else None)
        live = figure("Live accuracy", value, f"{_interval(accuracy)}, from {checks}")
    level = f"at a confidence of {percent(sure.confidence)}"
    return live, figure("Sure enough to automate", _moving(sure.share, latest.sure), level)


def _moving(share: float, latest: float | None) -> Node:
    if latest is None or abs(latest - share) < NOTABLE:
        return percent(share)
    arrow, tone = ("↑", "good") if latest > share else ("↓", "bad")
    return percent(share), " ", badge(f"{arrow} {percent(latest)} lately", tone)


def draw(trust: Trust) -> None:
    left, right = st.columns(2)
    with left, st.container(key="card_trust", height="stretch", gap="xsmall"):
        surface.show("trust", legend("How both move", known="accuracy, with its interval", sure="sure enough"))
        st.vega_lite_chart(spec=charts.trust(trust.stretches))
    with right, st.container(key="card_automation", height="stretch"):
        surface.show("automation", h.h3["If you act without looking"], _automation(trust))


def _automation(trust: Trust) -> Node:
    rows = (
        h.tr(class_={"chosen": level is trust.sure})[
            h.td[f"{percent(level.confidence)} or more"],
            h.td[h.span(".share")[h.span(".number")[percent(level.share)], meter(level.share)]],
            h.td[_precision(level)],
        ]
        for level in trust.automation
    )
    return h.table[
        h.thead[h.tr[h.th["On a confidence of"], h.th["You automate"], h.th["Right when checked"]]], h.tbody[rows]
    ]


def _precision(level: Automation) -> Node:
    if (accuracy := level.accuracy).estimate is None:
        return h.span(".muted")["Too few checks"]
    short = accuracy.high < level.confidence and badge("Falls short", "bad")
    return percent(accuracy.estimate), " ", h.small(".muted")[f"({_interval(accuracy)}) "], short


def _interval(accuracy: Accuracy) -> str:
    return f"{percent(accuracy.low)} to {percent(accuracy.high)}"
