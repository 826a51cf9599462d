"""Carries out what the person asked for. These are the actions that several pages share.

No action calls Streamlit, which ends a run at any such call once the connection drops: each must finish whole.
"""

from collections.abc import Callable, Mapping
from typing import Any

import htpy as h

from openworld import ConflictError, OpenWorldError
from openworld.records import Event
from openworld.wording import counted, quoted
from openworld_ui.surface import explain
from openworld_ui.visit import Ask, Form, Notice, Visit
from openworld_ui.widgets import button, class_chip

MAX_NAME_LENGTH = 60

Action = Callable[[Visit, Form], None]
_actions: dict[str, Action] = {}


def action(handler: Action) -> Action:
    """Lets `widgets.button` call the function by its name."""
    _actions[handler.__name__] = handler
    return handler


def perform(visit: Visit, form: Form) -> None:
    asked, visit.asking, visit.notice, visit.saved_draft = visit.asking, None, None, None
    if answering := asked if form["do"] == "answer" else None:
        answers = {
            name: value for name, value in form.items() if name not in ("do", "fields", "ticked", "unticked", "draft")
        }
        form = {**answering[0], **form["fields"], **answers}
    try:
        _actions[form["do"]](visit, form)
    except Ask as question:
        visit.asking = form, question
    except Exception as error:
        visit.notice, visit.asking = Notice(explain(error), "bad"), answering  # a dialog keeps what was typed
        if isinstance(error, ConflictError):
            visit.unpin()  # what is on screen is out of date
    else:
        visit.saved_draft = form.get("draft") if visit.notice else None


def author(visit: Visit, form: Form) -> str:
    """Who is making this change. Asked for once, at the first one."""
    visit.person = form.get("person", "").strip()[:MAX_NAME_LENGTH] or visit.person
    if not visit.person:
        raise _ask_for_person(None)
    return visit.person


def _ask_for_person(current: str | None) -> Ask:
    field = h.input(
        name="person", value=current, aria_label="Your name", maxlength=MAX_NAME_LENGTH, required=True, autofocus=True
    )
    advice = "The history shows it beside your changes, and undo takes back only your own. This browser remembers it."
    body = h.p(".muted")[advice], h.div(".row")[field, button("answer", "primary", submit=True)["Continue"]]
    return Ask("What is your name?", body)


def chosen_name(form: Form, classes: Mapping[str, Any], field: str = "name") -> str:
    """The class that was clicked, or else the one typed, after offering any that differs from it only in case."""
    if clicked := form.get("known"):
        if clicked not in classes:
            raise ConflictError(f"The class {quoted(clicked)} has just been renamed, merged or forgotten.")
        return str(clicked)
    name = str(form["name"] if "name" in form else form["fields"][field]).strip()
    twin = next((known for known in classes if known.casefold() == name.casefold()), None)
    if name in classes or twin is None or form.get("as_typed"):
        return name
    body = (
        h.p[class_chip(name), " differs from the class ", class_chip(twin), " only in upper and lower case."],
        h.div(".row")[
            button("answer", "primary", {"autofocus": True}, known=twin)["Use the existing class"],
            button("answer", name=name, as_typed=True)["Keep them apart"],
        ],
    )
    raise Ask("Did you mean the existing class?", body)


def unticked(form: Form) -> list[str]:
    return [item_id for item_id, _ in form.get("unticked", ())]


def apply_label(visit: Visit, form: Form, seen: Mapping[str, str | None]) -> Event:
    """`seen` has each item's id and the label it was shown with. If anyone has changed one since, nothing happens."""
    if not seen:
        raise OpenWorldError("No item is ticked. Tick the ones that belong to the class.")
    world, classes = visit.world, visit.world.classes()
    name, by = chosen_name(form, classes), author(visit, form)
    event_id = world.label(list(seen), name, by, expected=seen, left_out=unticked(form))

    def outcome(event: Event) -> str:
        if not event.id:
            return f"That was labelled {quoted(name)} already."
        items = counted(len(seen), "item")
        said = f"Added {items} to {quoted(name)}" if name in classes else f"Learned {quoted(name)} from {items}"
        gain = f"; {counted(event.recognised, 'earlier unknown')} now recognised" if event.recognised else ""
        return f"{said}{gain}."

    return visit.report(event_id, outcome)


@action
def label(visit: Visit, form: Form) -> None:
    apply_label(visit, form, dict(form["items"]))


@action
def label_ticked(visit: Visit, form: Form) -> None:
    apply_label(visit, form, dict(form["ticked"]))
    visit.go()


@action
def undo(visit: Visit, form: Form) -> None:
    """The event named, or else this person's latest."""
    event_id = form.get("event")
    visit.report(visit.world.undo(event_id, author(visit, form), only_own=event_id is None))
    if address := form.get("address"):
        visit.go(address)


@action
def go(visit: Visit, form: Form) -> None:
    """The address holds what a page shows, so that reloading it or sending it to a colleague shows the same."""
    kept = {} if form.get("page") else visit.address
    visit.go({**kept, **form.get("fields", {}), **form["query"]}, form.get("page"))


@action
def reload(visit: Visit, form: Form) -> None:
    visit.unpin()


@action
def change_person(visit: Visit, form: Form) -> None:
    if "person" not in form:
        raise _ask_for_person(visit.person)
    author(visit, form)


@action
def close(visit: Visit, form: Form) -> None:
    """Every action closes the dialog and the notice. This one does no more."""
