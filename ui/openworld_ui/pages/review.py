"""One question at a time, answered from the keyboard.

The next question is sent along with each one, so the browser shows it at a key press while the world is still learning.
"""

import htpy as h
import streamlit as st
from htpy import Node

from openworld.records import Item
from openworld.wording import counted
from openworld_ui import actions, reasons, surface
from openworld_ui.actions import action
from openworld_ui.items import Look, tick
from openworld_ui.visit import Form, Notice, Prompt, Visit
from openworld_ui.widgets import ago, button, empty, heading, link, name_field

DEALT = 2  # the question on screen and the next


def draw(visit: Visit) -> None:
    answers = sum(event is not None for event, _ in visit.answered)
    progress = f"You have given {counted(answers, 'answer')}." if answers else "Answer with the keys shown."
    prompts = visit.pin("questions", None, lambda: _deal(visit))
    surface.show(
        "review",
        heading("Review", f"The items that teach the most. {progress}"),
        prompts[0].html if prompts else _finished(),
        (h.template(data_key=prompt.item_id)[prompt.html] for prompt in prompts[1:]),
    )
    if not prompts:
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


def _deal(visit: Visit) -> list[Prompt]:
    """A question stays with its person until they answer it, and others are asked something else meanwhile."""
    world, dealt = visit.world, visit.site.dealt
    # What the browser has moved on to must not be drawn anew: its number keys could come to mean other classes.
    prompts, visit.moved_on_to = [visit.moved_on_to] if visit.moved_on_to else [], None
    taken = {item_id for person, ids in dealt.copy().items() if person != visit.person for item_id in ids}
    fresh = [question.item_id for question in world.questions(DEALT + len(taken))]
    ids = [*dealt.get(visit.person, [])[:1], *sorted(fresh, key=lambda item_id: item_id in taken)]
    for item in world.items(ids=ids):
        if len(prompts) < DEALT and item.label is None and all(item.id != prompt.item_id for prompt in prompts):
            prompts.append(Prompt(item.id, surface.rendered(_question(visit, item))))
    dealt[visit.person] = [prompt.item_id for prompt in prompts]
    visit.upcoming = prompts[-1] if len(prompts) == DEALT else None
    return prompts


def _question(visit: Visit, item: Item) -> Node:
    world = visit.world
    explanation = world.explain_stored(item.id)
    look = Look.explaining(world, explanation)
    shown = h.div(".card.stack")[
        h.div(".row.between")[reasons.verdict_line(explanation), h.small(".muted")["Arrived ", ago(item.time)]],
        reasons.subject(look, item.content, explanation),
        look.caption(item),
    ]
    # A typed name waits for the world, as it may be a class for the next question to suggest. So does the first
    # answer of someone who is yet to give their name.
    answers = h.div(".card.stack")[
        h.h3["Which class is it?"],
        h.div(data_advance=bool(visit.person))[reasons.choices(explanation, "give_answer", hotkeys=True)],
        h.div(".row.typed")[
            h.kbd["N"],
            name_field(world.classes(), "Another or a new class"),
            button("give_answer", submit=True)["Label"],
        ],
        h.div(".row.between")[
            button("skip", "quiet", {"data-hotkey": "s", "data-advance": True})[h.kbd["S"], " Skip"], _undo_button()
        ],
    ]
    return h.form(".question", data_key=item.id, data_draft=f"question-{item.id}")[
        h.div(".stack")[shown, reasons.nearest(look, explanation)], answers, h.div(hidden=True)[tick(item)]
    ]


def _asked_about(visit: Visit, form: Form) -> str:
    """The item that this action is for. If the browser has moved on, so does the visit, whatever comes of it."""
    if visit.upcoming and visit.upcoming.item_id == form["moved_on_to"]:
        visit.moved_on_to = visit.upcoming
        visit.site.dealt.pop(visit.person, None)
        visit.unpin()
    [(item_id, _)] = form["ticked"]
    return str(item_id)


@action
def give_answer(visit: Visit, form: Form) -> None:
    item_id = _asked_about(visit, form)
    visit.answered.append((actions.apply_label(visit, form, {item_id: None}), item_id))


@action
def skip(visit: Visit, form: Form) -> None:
    item_id = _asked_about(visit, form)
    visit.world.skip(item_id)
    visit.answered.append((None, item_id))
    visit.site.dealt.pop(visit.person, None)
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
        visit.site.dealt[visit.person] = [visit.answered.pop()[1]]
        visit.unpin()
