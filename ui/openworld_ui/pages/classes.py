"""Every class with its health, and the tools to repair one."""

from collections.abc import Sequence

import htpy as h
import streamlit as st
from htpy import Node

from openworld import NotFoundError, World
from openworld.records import ClassHealth, LookAlikes, Suspect
from openworld.wording import counted, quoted
from openworld_ui import surface
from openworld_ui.actions import action, author, chosen_name
from openworld_ui.items import Look
from openworld_ui.reasons import correct_button
from openworld_ui.visit import Ask, Form, Visit
from openworld_ui.widgets import (
    badge,
    button,
    class_chip,
    empty,
    heading,
    link,
    meter,
    name_field,
    percent,
    search_box,
)

LISTED = 100
SUSPECTS_SHOWN = 12
PAIRS_SHOWN = 5
EXAMPLES_SHOWN = 24


def draw(visit: Visit) -> None:
    world, search = visit.world, visit.address.get("search", "").strip()
    with st.spinner("Checking the labels…"):  # shown only if it takes long, as it does with very many examples
        classes = sorted(world.class_health(), key=lambda one: (-one.traffic, one.name))
    summary = f"{counted(len(classes), 'class')}, taught by {counted(sum(one.examples for one in classes), 'example')}."
    if not classes:
        advice = "Name a group in the inbox, or teach from a labelled file."
        message = empty("No classes yet", advice, link("primary", page="import")["Import a file"])
        surface.show("classes", heading("Classes", "What this world can recognise."), message)
        return
    chosen = next((one for one in classes if one.name == visit.address.get("name")), None)
    found = [one for one in classes if search.casefold() in one.name.casefold()]
    listing = h.div(".card.stack")[search_box("Find a class", search), _table(found, chosen)]
    detail = _detail(world, chosen) if chosen else _overview(world)
    surface.show("classes", heading("Classes", summary), h.div(".classes")[listing, detail])


def _table(classes: Sequence[ClassHealth], chosen: ClassHealth | None) -> Node:
    if not classes:
        return h.p(".muted")["No class has that in its name."]
    busiest = classes[0].traffic or 1
    rows = (
        h.tr(class_={"chosen": one is chosen})[
            h.td[link(name=one.name)[h.bdi[one.name]]],
            h.td(".number")[f"{one.examples:,}"],
            h.td(".number")[f"{one.traffic:,}", meter(one.traffic / busiest)],
            h.td[_health(one)],
        ]
        for one in classes[:LISTED]
    )
    head = h.tr[h.th["Class"], h.th(".number")["Examples"], h.th(".number")["Traffic"], h.th["Health"]]
    more = len(classes) > LISTED and h.p(".muted")[f"These are the {LISTED} busiest. Search to find the others."]
    return h.div(".scroller")[h.table[h.thead[head], h.tbody[rows]]], more


def _health(one: ClassHealth) -> Node:
    return {
        "few_examples": badge("Few examples", "unknown"),
        "often_missed": badge("Often missed", "unknown"),
        "has_suspects": badge(counted(one.suspects, "suspect")),
        "good": badge("Good", "good"),
    }[one.condition]


def _overview(world: World) -> Node:
    doubts = _look_alikes(world.look_alikes()), _suspects(world, world.suspects(SUSPECTS_SHOWN))
    if not any(doubts):
        return empty("No label looks wrong", "Choose a class to see its examples, or to rename, merge or forget it.")
    return h.div(".card.stack.roomy")[h.h2["Worth a look"], doubts]


def _detail(world: World, one: ClassHealth) -> Node:
    examples = world.items(status="example", label=one.name, limit=EXAMPLES_SHOWN)
    missed = one.false_alarm_rate
    return h.div(".card.stack.roomy", data_key=one.name)[
        h.header(".stack")[
            h.div(".row.between.unbroken")[
                h.h2[h.bdi[one.name]], button("go", "close", {"aria-label": "Close"}, query={"name": None})["×"]
            ],
            h.p(".muted")[
                f"{counted(one.examples, 'example')}, and {counted(one.traffic, 'item')} recognised on arrival. ",
                f"About {percent(missed)} of its items would be called unknown. " if missed else None,
                one.condition == "few_examples" and "More examples would help it.",
            ],
            h.div(".row")[
                button("rename", old=one.name)["Rename"],
                button("merge", old=one.name)["Merge"],
                button("forget", "danger", old=one.name)["Forget"],
            ],
        ],
        _suspects(world, world.suspects(SUSPECTS_SHOWN, label=one.name)),
        h.section(".stack")[h.h3["Latest examples"], Look.of(world).grid(examples, tool=correct_button)],
    ]


def _look_alikes(pairs: Sequence[LookAlikes]) -> Node:
    rows = [
        h.li[
            h.span(".row")[class_chip(first), "and", class_chip(second)],
            button("merge", "link", old=first, into=second)["Merge"],
        ]
        for first, second in (pair.names for pair in pairs[:PAIRS_SHOWN])
    ]
    return rows and h.section[h.h3["Classes that look like one"], h.ul(".lines")[rows]]


def _suspects(world: World, suspects: Sequence[Suspect]) -> Node:
    suggestions = {suspect.item_id: suspect.suggestion for suspect in suspects}
    look = Look.of(world)
    rows = [
        h.li(data_key=item.id)[
            h.div(".line.stack")[
                look.line(item),
                h.small(".row.muted")[
                    "Labelled", class_chip(item.label or ""), "but lies among", class_chip(suggestions[item.id])
                ],
            ],
            button("label", items=[[item.id, item.label]], known=suggestions[item.id])["Move there"],
            button("confirm", "plain", {"title": "Mark it as checked"}, item=item.id)["It is right"],
            correct_button(item),
        ]
        for item in world.items(ids=list(suggestions))
    ]
    return rows and h.section[h.h3["Suspect labels"], h.ul(".lines")[rows]]


def _other_classes(visit: Visit, form: Form) -> dict[str, int]:
    return {name: size for name, size in visit.world.classes().items() if name != form["old"]}


def _ask_for_name(title: str, advice: Node, field: Node, verb: str) -> Ask:
    return Ask(title, [h.p[advice], h.div(".row")[field, button("answer", "primary", submit=True)[verb]]])


@action
def confirm(visit: Visit, form: Form) -> None:
    visit.report(visit.world.confirm([form["item"]], author(visit, form)))


@action
def rename(visit: Visit, form: Form) -> None:
    if "name" not in form:
        field = name_field((), "New name", in_dialog=True, value=form["old"])
        raise _ask_for_name("Rename a class", [class_chip(form["old"]), " keeps its examples."], field, "Rename")
    name = chosen_name(form, _other_classes(visit, form))
    visit.report(visit.world.rename(form["old"], name, author(visit, form)))
    visit.go({**visit.address, "name": name})


@action
def merge(visit: Visit, form: Form) -> None:
    others = _other_classes(visit, form)
    if "name" not in form:
        advice = "The examples of ", class_chip(form["old"]), " will move to this class:"
        field = name_field(others, "Class to merge into", in_dialog=True, value=form.get("into"))
        raise _ask_for_name("Merge two classes", advice, field, "Merge")
    name = chosen_name(form, others)
    if name not in others:
        raise NotFoundError(f"There is no other class {quoted(name)} to merge into. Pick one from the list.")
    visit.report(visit.world.merge([form["old"]], name, author(visit, form)))
    visit.go({**visit.address, "name": name})


@action
def forget(visit: Visit, form: Form) -> None:
    if not form.get("sure"):
        advice = class_chip(form["old"]), " will no longer be recognised. Its items stay, and you can undo this."
        raise Ask("Forget a class", [h.p[advice], h.div(".row")[button("answer", "danger", sure=True)["Forget"]]])
    visit.report(visit.world.forget(form["old"], author(visit, form)))
    visit.go({**visit.address, "name": None})
