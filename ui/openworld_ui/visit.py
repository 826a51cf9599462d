"""What the UI remembers of one browser tab."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, cast
from uuid import uuid4

from htpy import Node

from openworld import OpenWorldError, World
from openworld.readers import Source
from openworld.records import Event, Question
from openworld_ui.site import Site
from openworld_ui.widgets import rendered

Form = Mapping[str, Any]  # an action's name under "do", its arguments, and the fields of the form that it came from


class Ask(Exception):
    """An action needs an answer first. It runs again with the dialog's fields added to its form."""

    def __init__(self, title: str, body: Node) -> None:
        super().__init__(title)
        self.title, self.body, self.key = title, rendered(body), uuid4().hex


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Literal["good", "mixed", "bad"] = "good"
    event: Event | None = None  # what its Undo button takes back
    address: Mapping[str, str] = field(default_factory=dict)  # where the person was, to which Undo returns them


@dataclass(frozen=True)
class Prompt:
    """A question as it was drawn."""

    question: Question
    html: Node


@dataclass
class Visit:
    site: Site
    person: str | None
    seat: str  # the tab's name as a reviewer; unlike `id`, it outlives a reload
    id: str = field(default_factory=lambda: uuid4().hex)
    handled: str = "none"  # the token of the last action, which the browser repeats until its next one
    saved_draft: list[str] | None = None  # the draft that this action used up, for the browser to drop
    notice: Notice | None = None
    asking: tuple[Form, Ask] | None = None
    dealt: dict[str, Question] = field(default_factory=dict)  # in Review, by item
    answered: list[tuple[Event, str]] = field(default_factory=list)  # each answer or skip with its item, for undo
    upcoming: Prompt | None = None  # the question that the browser holds in reserve
    next_prompt: Prompt | None = None  # that one once the browser shows it, or the one whose answer was undone
    page: str = ""
    address: Mapping[str, str] = field(default_factory=dict)  # the query of the page's URL
    destination: tuple[str | None, dict[str, str]] | None = None  # the page and the address that an action leads to
    uploads: dict[str, Source] = field(default_factory=dict)  # the files in the page's upload boxes
    _pins: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @property
    def world(self) -> World:
        if (world := self.site.get_world()) is None:
            raise OpenWorldError("There is no world in this folder yet. Reload the page to create one.")
        return world

    def go(self, address: Mapping[str, Any] | None = None, page: str | None = None) -> None:
        parts = (address or {}).items()
        self.destination = page, {name: str(value) for name, value in parts if value not in (None, "")}

    def enter(self, page: str) -> None:
        self.page, self.uploads = page, {}
        self.unpin()

    def upload(self, key: str) -> Source:
        if key not in self.uploads:
            raise OpenWorldError("Choose a file first.")
        return self.uploads[key]

    def pin[T](self, name: str, subject: Hashable, load: Callable[[], T]) -> T:
        """Holds what the person is working on still, whatever the stream does, until the subject changes."""
        if name not in self._pins or self._pins[name][0] != subject:
            self._pins[name] = subject, load()
        return cast(T, self._pins[name][1])

    def unpin(self) -> None:
        self._pins.clear()

    def report(self, event_id: int, text: Callable[[Event], str] | None = None) -> Event:
        """Says what an event changed, and offers to undo it."""
        event = self.world.event(event_id)
        said = text(event) if text else f"{event.summary}."
        self.notice = Notice(said, event=event if event.id else None, address=self.address)
        self.unpin()
        return event
