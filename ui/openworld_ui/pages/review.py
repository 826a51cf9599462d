"""One question at a time, answered from the keyboard.

The next question is sent along with each one, so the browser shows it at a key press while the world is still learning.
"""

import htpy as h
import streamlit as st
from htpy import Node

from openworld.records import Item, Question, Reason
from openworld.wording import counted
from openworld_ui import actions, reasons, surface
from openworld_ui.actions import action
from openworld_ui.items import Look, tick
from openworld_ui.visit import Form, Notice, Prompt, Visit
from openworld_ui.widgets import ago, badge, button, empty, heading, link, name_field, rendered

DEALT = 2  # the question on screen and the next
REASONS: dict[Reason, tuple[str, str]] = {
    "new": ("Maybe new", "It is unlike every class. Your answer starts a new one, or widens a known one."),
    "doubt": ("In doubt", "It lies between classes. Your answer settles others like it."),
    "check": ("Spot check", "It was drawn at random. Your answer measures how right the verdicts are."),
}


def draw(visit: Visit) -> None:
    if visit.world.read_only:
        surface.show("review", heading("Review", None), empty("This world is read-only", "It takes no answers."))
        return
    answers = sum(event.kind == "label" for event, _ in visit.answered)
    progress = f"You have given {counted(answers, 'answer')}." if answers else "Answer with the keys shown."
    prompts = visit.pin("questions", None, lambda: _deal(visit))
    surface.show(
        "review",
        heading("Review", f"The items that teach the most. {progress}"),
        prompts[0].html if prompts else _finished(),
        (h.template(data_key=prompt.question.item_id)[prompt.html] for prompt in prompts[1:]),
    )
    if not prompts:
        surface.keep_fresh(lambda: _wait(visit))


def _wait(visit: Visit) -> None:
    if visit.world.questions(1, reviewer=visit.seat):
        visit.unpin()
        st.rerun()


def _finished() -> Node:
    advice = "Questions appear here as doubtful items arrive. To bring some in now, import a file."
    return empty("No questions left", advice, link("primary", page="import")["Import a file"], _undo_button())


def _undo_button() -> Node:
    return button("undo_answer", "quiet", {"data-hotkey": "u"})[h.kbd["U"], " Undo"]


def _deal(visit: Visit) -> list[Prompt]:
    # What the browser has moved on to must not be drawn anew: its number keys could come to mean other classes.
    prompts, visit.next_prompt = [visit.next_prompt] if visit.next_prompt else [], None
    for question in visit.world.questions(DEALT, reviewer=visit.seat):
        if len(prompts) < DEALT and all(question.item_id != prompt.question.item_id for prompt in prompts):
            prompts.append(_prompt(visit, question))
    visit.upcoming = prompts[-1] if len(prompts) == DEALT else None
    return prompts


def _prompt(visit: Visit, question: Question) -> Prompt:
    visit.dealt[question.item_id] = question
    return Prompt(question, rendered(_question(visit, visit.world.item(question.item_id), question)))


def _why(question: Question) -> Node:
    title, reason = REASONS[question.reason]
    to_group = link(page="inbox", group=question.group_id)["Name them all at once"]
    return h.div(".why")[
        h.p(".muted")[badge(title), " ", reason],
        question.group_id is not None and h.p(".muted")["It is in an open group. ", to_group],
    ]


def _question(visit: Visit, item: Item, question: Question) -> Node:
    world = visit.world
    explanation = world.explain_stored(item.id)
    look = Look.explaining(world, explanation)
    shown = h.div(".card.stack")[
        h.div(".row.between")[reasons.verdict_line(explanation), h.small(".muted")["Arrived ", ago(item.time)]],
        reasons.subject(look, explanation),
        look.caption(item, with_id=True),
    ]
    # A typed name waits for the world, as it may be a class for the next question to suggest. So does the first
    # answer of someone who is yet to give their name.
    answers = h.div(".card.stack")[
        h.h3["Which class is it?"],
        _why(question),
        h.div(data_advance=bool(visit.person))[reasons.choices(explanation, "give_answer", hotkeys=True)],
        h.div(".row.typed")[
            h.kbd["N"],
            name_field(world.classes(), "Another or a new class"),
            button("give_answer", submit=True)["Label"],
        ],
        h.div(".row.between")[
            button("skip", "quiet", {"data-hotkey": "s", "data-advance": bool(visit.person)})[h.kbd["S"], " Skip"],
            _undo_button(),
        ],
    ]
    return h.form(".question", data_key=item.id, data_draft=f"question-{item.id}")[
        h.div(".stack")[shown, reasons.nearest(look, explanation)], answers, h.div(hidden=True)[tick(item)]
    ]


def _asked_about(visit: Visit, form: Form) -> str:
    """The item that this action is for. If the browser has moved on, so does the visit, whatever comes of it."""
    if visit.upcoming and visit.upcoming.question.item_id == form["moved_on_to"]:
        visit.next_prompt = visit.upcoming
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
    event_id = visit.world.skip(item_id, actions.author(visit, form))
    visit.answered.append((visit.report(event_id, lambda _: "Skipped. Nobody will be asked about it again."), item_id))


@action
def undo_answer(visit: Visit, form: Form) -> None:
    """Takes back the last answer or skip given in this tab, and returns to its question."""
    world = visit.world
    while visit.answered:
        event, item_id = visit.answered[-1]
        if event.id and not world.event(event.id).undone:
            visit.report(world.undo(event.id, actions.author(visit, form)))
            visit.next_prompt = _prompt(visit, visit.dealt[item_id])
            visit.answered.pop()
            return
        visit.answered.pop()
    visit.notice = Notice("There is no answer to undo on this page. The history can undo earlier changes.", "mixed")
