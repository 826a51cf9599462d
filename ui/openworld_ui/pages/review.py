"""One question at a time, answered from the keyboard."""

import htpy as h
import streamlit as st
from htpy import Node

from openworld.wording import counted
from openworld_ui import actions, reasons, surface
from openworld_ui.actions import action
from openworld_ui.items import Look, metadata, tick
from openworld_ui.visit import Form, Notice, Visit
from openworld_ui.widgets import ago, button, empty, heading, link, name_field


def draw(visit: Visit) -> None:
    answers = sum(event is not None for event, _ in visit.answered)
    progress = f"You have given {counted(answers, 'answer')}." if answers else "Answer with the keys shown."
    question = visit.pin("question", None, lambda: surface.rendered(_question(visit)))
    surface.show("review", heading("Review", f"The items that teach the most. {progress}"), question or _finished())
    if question is None:
        surface.keep_fresh(lambda: _wait(visit))


def _wait(visit: Visit) -> None:
    if visit.world.questions(1):
        visit.unpin()
        st.rerun()


def _finished() -> Node:
    advice = "Questions appear here as doubtful items arrive. To bring some in now, import a file."
    return empty("No questions left", advice, link("primary", page="import")["Import a file"], _undo_button())


def _undo_button() -> Node:
    return button("undo_answer", "quiet", {"data-hotkey": "u"})[h.kbd["U"], " Undo"]


def _question(visit: Visit) -> Node:
    world, again, visit.ask_again = visit.world, visit.ask_again, None
    items = world.items(ids=[again] if again else [question.item_id for question in world.questions(1)])
    if not items:
        return None
    item, explanation = items[0], world.explain_stored(items[0].id)
    look = Look.explaining(world, explanation)
    shown = h.div(".card.stack")[
        h.div(".row.between")[reasons.verdict_line(explanation), h.small(".muted")["Arrived ", ago(item.time)]],
        reasons.subject(look, item.content, explanation),
        h.p(".muted.facts")[metadata(item)] if item.metadata else None,
    ]
    answers = h.div(".card.stack")[
        h.h3["Which class is it?"],
        reasons.choices(explanation, "give_answer", hotkeys=True),
        h.div(".row.typed")[
            h.kbd["N"],
            name_field(world.classes(), "Another or a new class"),
            button("give_answer", submit=True)["Label"],
        ],
        h.div(".row.between")[button("skip", "quiet", {"data-hotkey": "s"})[h.kbd["S"], " Skip"], _undo_button()],
    ]
    return h.form(".question", data_draft="question", data_item=item.id)[
        h.div(".stack")[shown, reasons.nearest(look, explanation)], answers, h.div(hidden=True)[tick(item)]
    ]


@action
def give_answer(visit: Visit, form: Form) -> None:
    [(item_id, _)] = form["ticked"]
    visit.answered.append((actions.apply_label(visit, form, {item_id: None}), item_id))


@action
def skip(visit: Visit, form: Form) -> None:
    [(item_id, _)] = form["ticked"]
    visit.world.skip(item_id)
    visit.answered.append((None, item_id))
    visit.notice = Notice("Skipped. Nobody will be asked about it again.")
    visit.unpin()


@action
def undo_answer(visit: Visit, form: Form) -> None:
    """Takes back this person's last action, and returns to its question. A skip is no event, so it only returns."""
    world = visit.world
    while visit.answered and (last := visit.answered[-1][0]) and world.event(last).undone:
        visit.answered.pop()  # undone from elsewhere
    event_id, item_id = visit.answered[-1] if visit.answered else (None, None)
    if event_id or not item_id:
        actions.undo(visit, form)
    if item_id and (not event_id or world.event(event_id).undone):
        visit.ask_again = visit.answered.pop()[1]
        visit.unpin()
