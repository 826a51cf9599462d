"""What the UI remembers of one browser tab."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast
from uuid import uuid4

import streamlit as st
from htpy import Node

from openworld import OpenWorldError, World
from openworld.records import Event
from openworld_ui.site import Site

Form = Mapping[str, Any]  # an action's name under "do", its arguments, and the fields of the form that it came from


class Ask(Exception):
    """An action needs an answer first. It runs again with the dialog's fields added to its form."""

    def __init__(self, title: str, body: Node) -> None:
        super().__init__(title)
        self.title, self.body = title, body


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Literal["good", "bad"] = "good"
    event: Event | None = None  # what its Undo button takes back
    address: Mapping[str, str] = field(default_factory=dict)  # where the person was, to which Undo returns them


@dataclass(frozen=True)
class Prompt:
    """A question as it was drawn."""

    item_id: str
    html: Node


@dataclass
class Visit:
    site: Site
    person: str | None
    id: str = field(default_factory=lambda: uuid4().hex)
    handled: str = "none"  # the token of the last action, which the browser repeats until its next one
    saved_draft: list[str] | None = None  # the draft that this action used up, for the browser to drop
    notice: Notice | None = None
    asking: tuple[Form, Ask] | None = None
    answered: list[tuple[int | None, str]] = field(default_factory=list)  # event (None: skipped) and item, for undo
    upcoming: Prompt | None = None  # the question that the browser holds in reserve
    moved_on_to: Prompt | None = None  # that question, once the browser shows it
    page: str = ""
    destination: str | None = None  # the page that an action leads to
    _pins: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @property
    def world(self) -> World:
        if (world := self.site.get_world()) is None:
            raise OpenWorldError("There is no world in this folder yet. Reload the page to create one.")
        return world

    def pin[T](self, name: str, subject: Hashable, load: Callable[[], T]) -> T:
        """Holds what the person is working on still, whatever the stream does, until the subject changes."""
        if name not in self._pins or self._pins[name][0] != subject:
            self._pins[name] = subject, load()
        return cast(T, self._pins[name][1])

    def unpin(self) -> None:
        self._pins.clear()

    def report(self, event_id: int, text: Callable[[Event], str] | None = None) -> None:
        """Says what an event changed, and offers to undo it."""
        event = self.world.event(event_id)
        said = text(event) if text else f"{event.summary}."
        self.notice = Notice(said, event=event, address=st.query_params.to_dict())
        self.unpin()
