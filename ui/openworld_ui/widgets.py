"""The small pieces that pages are made of."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import htpy as h
from htpy import Attribute, Element, Node

from openworld import ENCODERS
from openworld.records import Event, Verdict
from openworld.wording import counted

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def rendered(*content: Node) -> str:
    """As safe HTML. Content may hold generators, so whatever is to be shown twice must go through this first."""
    return str(h.fragment[content])


def button(
    do: str,
    look: str = "",
    attributes: Mapping[str, Attribute] | None = None,
    *,
    submit: bool = False,
    **arguments: Any,
) -> Element:
    """A button for the action `do`. With `submit`, Enter in a field of its form presses it."""
    action = json.dumps({"do": do, **arguments})
    return h.button(attributes or {}, type="submit" if submit else "button", class_=look or "plain", data_act=action)


def link(look: str = "link", *, page: str | None = None, submit: bool = False, **query: str | int | None) -> Element:
    """Changes these parts of the page's address, or leads to another page. None removes a part."""
    return button("go", look, submit=submit, page=page, query=query)


def heading(title: str, subtitle: Node, *tools: Node) -> Element:
    return h.header(".heading")[h.div[h.h1[title], h.p(".muted")[subtitle]], h.div(".row")[tools]]


def card_title(title: str, advice: Node) -> Element:
    return h.div[h.h2[title], h.p(".muted")[advice]]


def empty(title: str, advice: Node, *next_steps: Node) -> Element:
    return h.div(".card.empty")[h.h2[title], h.p(".muted")[advice], h.div(".row")[next_steps]]


def badge(text: str, tone: str = "") -> Element:
    return h.span(class_=["badge", tone])[text]


def class_chip(name: str) -> Element:
    return h.bdi(".chip")[name]


def verdict_chip(verdict: Verdict) -> Element:
    """Unknown looks unlike any class, even one that is named "unknown"."""
    return badge("Unknown", "unknown") if verdict.label is None else class_chip(verdict.label)


def confidence(verdict: Verdict) -> Node:
    if verdict.confidence is None or verdict.closest is None:
        return None
    return h.small(".muted", title="The chance that the closest class is right")[
        f" {percent(min(verdict.confidence, 0.999))} sure"
    ]


def name_field(classes: Iterable[str], prompt: str, *, in_dialog: bool = False, value: str | None = None) -> Node:
    """Takes a new name, and completes those of `classes`."""
    options = "classes-in-dialog" if in_dialog else "classes"
    field = h.input(
        name="name",
        required=True,
        placeholder=prompt,
        aria_label=prompt,
        list=options,
        autocomplete="off",
        value=value,
        autofocus=in_dialog,
        data_hotkey="n",
    )
    return field, h.datalist(id=options)[(h.option(value=name) for name in sorted(classes))]


def search_box(prompt: str, text: str, *more: Node) -> Element:
    field = h.input(type="search", name="search", value=text, placeholder=prompt, aria_label=prompt, autocomplete="off")
    return h.form(".search", data_key=text)[more, field, link("plain", submit=True, before=None)["Search"]]


def choice(name: str, prompt: str, options: Mapping[str, str], chosen: str | None, *, submits: bool = False) -> Element:
    """`options` has the text for each value. With `submits`, choosing one presses its form's main button."""
    return h.select(name=name, aria_label=prompt, data_key=chosen, data_submits=submits)[
        (h.option(value=value, selected=value == chosen)[text] for value, text in options.items())
    ]


def encoder_options(kind: str, chosen: str | None = None) -> Node:
    """The built-in encoders, if there is a choice. None chooses the default."""
    options = ENCODERS[kind]
    chosen = chosen or next(iter(options))
    return (
        len(options) > 1
        and h.div(".options", role="radiogroup", aria_label="Encoder", data_key=chosen)[
            (
                h.label[
                    h.input(type="radio", name="encoder", value=name, checked=name == chosen),
                    h.span[h.strong[name], " ", h.span(".muted")[use]],
                ]
                for name, use in options.items()
            )
        ]
    )


def segments(parameter: str, options: Iterable[tuple[str, str]], chosen: str, **also: None) -> Element:
    """One choice of several, kept in the page's address."""
    return h.div(".segments")[
        (
            button("go", "chosen" if value == chosen else "other", query={parameter: value, **also})[text]
            for value, text in options
        )
    ]


def figure(title: str, value: Node, note: Node, tone: str = "") -> Element:
    return h.div(".card.figure")[h.h3[title], h.strong(class_=tone)[value], h.span(".muted")[note]]


def legend(title: str, **keys: str) -> Element:
    entries = (h.small(class_=f"key-{look}")[text] for look, text in keys.items())
    return h.div(".row.between")[h.h3[title], h.span(".legend")[entries]]


def meter(share: float, tone: str = "") -> Element:
    return h.span(class_=["meter", tone])[h.i(style=f"width:{min(share, 1):.1%}")]


def score_bars(rows: Iterable[tuple[str, float, str]]) -> Element:
    """Each row is a class, the length of its bar, and a figure."""
    return h.div(".scores")[((h.bdi[name], meter(share), h.span(".number.muted")[text]) for name, share, text in rows)]


def way_back(event: Event) -> str:
    return "Redo" if event.kind == "undo" and not event.redo else "Undo"


def trend(counts: Sequence[int], look: str = "") -> Element:
    top = max(counts, default=0) or 1
    return h.span(class_=["trend", look], role="img", aria_label="Arrivals from the first one to now")[
        (h.i(style=f"height:{count / top:.0%}", title=counted(count, "item")) for count in counts)
    ]


def ago(moment: datetime) -> Element:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    span = next((counted(int(abs(seconds) // size), unit) for unit, size in _UNITS if abs(seconds) >= size), None)
    text = "just now" if span is None else f"{span} ago" if seconds > 0 else f"in {span}"
    return h.time(title=f"{moment:%Y-%m-%d %H:%M:%S} UTC")[text]


def percent(share: float) -> str:
    """Only all reads as 100%."""
    if 0.99 < share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{round(share * 100, 2):.2g}%" if share < 0.1 else f"{share:.0%}"
