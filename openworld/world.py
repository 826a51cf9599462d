"""The public face of a world. It only delegates; `loop.py` shows how the parts fit."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from openworld import loop
from openworld.engine import accuracy, admission, core, deletion, edits, events, good_parts, refit, undo
from openworld.engine.arrivals import Arrivals, Receipt
from openworld.engine.lookup import event_row, rows_by_id, stored_rows
from openworld.engine.queries import classes as class_queries
from openworld.engine.queries import explanation, inbox, questions, stream, trust
from openworld.engine.queries import items as item_queries
from openworld.engine.queries.map import draw_map
from openworld.errors import OpenWorldError
from openworld.fields import optional_number, person, required_time, whole_number
from openworld.recognition import Verdicts
from openworld.recognition.names import class_name
from openworld.records import (
    Accuracy,
    Alert,
    Claim,
    ClassHealth,
    Event,
    Explanation,
    Group,
    Item,
    ItemStatus,
    Kind,
    LookAlikes,
    MapPoint,
    Match,
    Moved,
    Question,
    Status,
    Suspect,
    Traffic,
    Trust,
)
from openworld.store import classes, findings, folder, head, log, moving
from openworld.store import items as stored_items

Ids = Iterable[str | int]


class World:
    """A classifier with a memory: items, verdicts, labels, groups and alerts, kept in one folder.

    Threads and processes may share one. A read reflects every write that returned before it.
    """

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._engine = core.Engine(self.path, read_only)
        self._database = self._engine.database

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        *,
        kind: str,
        encoder: str | None = None,
        model: str = "cap",
        columns: Mapping[str, str] | Sequence[str] | None = None,
        false_alarm_rate: float = 0.05,
        database: str | None = None,
    ) -> Self:
        """`kind` is text, table, log, image, signal or vector. `database` is a PostgreSQL URL, in place of SQLite."""
        settings = core.checked_settings(kind, encoder, model, columns)
        core.create(Path(path).expanduser(), settings, false_alarm_rate, database)
        return cls(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, read_only: bool = False) -> Self:
        """`read_only` refuses every change, and works on a read-only file system."""
        return cls(path, read_only=read_only)

    @classmethod
    def connect(cls, path: str | os.PathLike[str], database: str) -> Self:
        """Makes `path` another way into the world that a PostgreSQL database holds."""
        folder.attach(Path(path).expanduser(), database)
        return cls(path)

    @staticmethod
    def move(path: str | os.PathLike[str], database: str) -> Moved:
        """From SQLite to PostgreSQL, while nobody has it open. Nothing changes unless every row reads back equal."""
        rows = moving.move(source := Path(path).expanduser(), database)
        return Moved(rows["items"], rows["events"], source / folder.RETIRED_FILE)

    @staticmethod
    def exists(path: str | os.PathLike[str]) -> bool:
        return folder.exists(Path(path).expanduser())

    def close(self) -> None:
        self._database.close()

    def destroy(self) -> None:
        """Closes the world and deletes it for good, from its folder and from PostgreSQL."""
        self._database.refuse_if_read_only()
        self.close()
        folder.destroy(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def id(self) -> str:
        """Stays with the world through restarts and moves, and differs between worlds."""
        with self._database.read() as db:
            return head.world_id(db)

    @property
    def database(self) -> str | None:
        """The PostgreSQL URL, with any password; None for SQLite."""
        return folder.address_of(self.path)

    @property
    def read_only(self) -> bool:
        """A copy of the model alone always is."""
        return self._database.read_only

    @property
    def kind(self) -> Kind:
        return self._engine.kind

    @property
    def false_alarm_rate(self) -> float:
        """The share of known items that are called unknown. Setting it needs no relearning."""
        return self._engine.snapshots.current().recognizer.false_alarm_rate

    @false_alarm_rate.setter
    def false_alarm_rate(self, rate: float) -> None:
        self.set_false_alarm_rate(rate)

    # Items in, verdicts out

    def teach(
        self,
        items: Any,
        labels: Iterable[Any],
        ids: Iterable[str | int | None] | None = None,
        *,
        metadata: Iterable[Mapping[str, Any] | None] | None = None,
        by: str | None = None,
    ) -> list[str]:
        """Learns labelled examples, as one event, and returns their ids. One bad row refuses them all."""
        return loop.teach(self._engine, items, labels, ids, metadata, by)

    def embed(self, items: Any) -> np.ndarray:
        return loop.encode(self._engine, items)

    def recognize(self, items: Any) -> Verdicts:
        """Writes nothing. A bad item raises."""
        return loop.recognize(self._engine, items)

    def preview(self, items: Any) -> Receipt:
        """Writes nothing, and reports bad items in `errors` as `ingest` does."""
        return loop.preview(self._engine, items)

    def ingest(
        self,
        items: Any,
        ids: Iterable[str | int | None] | None = None,
        times: Iterable[Any] | None = None,
        metadata: Iterable[Mapping[str, Any] | None] | None = None,
    ) -> Receipt:
        """Stores each item with its verdict, durably, before it returns. A bad item does not stop its batch."""
        return loop.ingest(self._engine, items, ids, times, metadata)

    def match(self, items: Any, ids: Iterable[str | int | None]) -> list[Match]:
        """For each item, whether its id is new, holds the same or other content, or was erased with this content."""
        with self._engine.snapshots.reading() as (db, snapshot):
            return admission.match(db, Arrivals.check(snapshot.codec, items, ids).rows(snapshot, None), snapshot.codec)

    # What deserves attention

    def alerts(self, after: int | None = None, limit: int | None = None, *, only_open: bool = False) -> list[Alert]:
        """Oldest first; `after` is an alert's id."""
        after, limit = optional_number(after, "`after`"), optional_number(limit, "The limit")
        return inbox.alerts(self._engine, after, limit, only_open)

    def alert_count(self) -> int:
        """Also the latest alert's id. Unlike `alerts`, it does not wait for discovery."""
        with self._database.read() as db:
            return findings.count_alerts(db)

    def groups(self) -> list[Group]:
        """The open groups of unknowns, the most worthwhile first."""
        return inbox.groups(self._engine)

    def group(self, group_id: int) -> Group:
        return inbox.groups(self._engine, whole_number(group_id, "A group's id"))[0]

    def questions(self, count: int = 5, *, reviewer: str | None = None) -> list[Question]:
        """The items most worth an answer. Each is offered until it is labelled or skipped.

        They are leased to a `reviewer`: no other gets them for five minutes, and this one gets them first again.
        """
        return questions.questions(self._engine, whole_number(count, "The number of questions"), person(reviewer))

    # What a person says. Each returns its event's id, which is 0 if nothing changed

    def label(
        self,
        item_ids: Ids,
        name: str | Iterable[str],
        by: str | None = None,
        *,
        expected: Mapping[str, str | None] | None = None,
        left_out: Ids = (),
    ) -> int:
        """One name for all, or one for each. The model will not guess the items `left_out` into the class.

        `expected` has the label that you saw on each id, or None. If one has changed since, it is a conflict.
        """
        return loop.label(self._engine, item_ids, name, by, expected, left_out)

    def skip(self, item_id: str, by: str | None = None) -> int:
        """Never ask about this item again."""
        return events.apply(self._engine, by, edits.skip, item_id)

    def confirm(self, item_ids: Ids, by: str | None = None) -> int:
        """These examples' labels have been checked, so they are suspects no more."""
        return events.apply(self._engine, by, edits.confirm, item_ids)

    def dismiss(self, group_id: int, by: str | None = None, *, left_out: Ids = ()) -> int:
        """The group stays quiet, however much more of it arrives. The items `left_out` may still be asked about."""
        return events.apply(self._engine, by, edits.dismiss, group_id, left_out)

    def dismiss_alert(self, alert_id: int, by: str | None = None) -> int:
        """Closes it, and dismisses its group if it has one."""
        return events.apply(self._engine, by, edits.dismiss_alert, alert_id)

    def set_false_alarm_rate(self, rate: float, by: str | None = None) -> int:
        return events.apply(self._engine, by, edits.set_rate, rate)

    def rename(self, old: str, new: str, by: str | None = None) -> int:
        return events.apply(self._engine, by, edits.rename, old, new)

    def merge(self, names: Iterable[str], into: str, by: str | None = None) -> int:
        return events.apply(self._engine, by, edits.merge, names, into)

    def forget(self, name: str, by: str | None = None) -> int:
        """The class goes; its items stay, unlabelled."""
        return events.apply(self._engine, by, edits.forget, name)

    def undo(self, event_id: int | None = None, by: str | None = None, *, only_own: bool = False) -> int:
        """That event, or the latest in force (of `by`, with `only_own`). Raises if a later one builds on it."""
        return events.apply(self._engine, by, undo.undo, self._engine.snapshots, event_id, by, only_own)

    # Looking things up

    def classes(self) -> dict[str, int]:
        """Each class's number of examples."""
        with self._database.read() as db:
            return classes.sizes_by_name(db)

    def class_health(self) -> list[ClassHealth]:
        return class_queries.health(self._engine)

    def suspects(self, limit: int = 50, *, label: str | None = None) -> list[Suspect]:
        """Examples that disagree with their neighbours or their copies, the most suspect first."""
        return class_queries.suspects(
            self._engine, whole_number(limit, "The limit"), None if label is None else class_name(label)
        )

    def look_alikes(self) -> list[LookAlikes]:
        """Pairs of classes that look like one."""
        return class_queries.look_alikes(self._engine)

    def item(self, item_id: str) -> Item:
        with self._engine.snapshots.reading() as (db, snapshot):
            return item_queries.describe(db, snapshot, rows_by_id(db, [item_id]))[0]

    def items(
        self,
        *,
        ids: Ids | None = None,
        status: ItemStatus | None = None,
        label: str | None = None,
        search: str | None = None,
        before: int | None = None,
        after: int | None = None,
        limit: int = 100,
    ) -> list[Item]:
        """Those with these ids, or a page: newest first, or oldest first from the position `after`.

        `label` is a person's label, or else the verdict on arrival. `search` looks in ids and values.
        """
        with self._engine.snapshots.reading() as (db, snapshot):
            if ids is None:
                return item_queries.page(db, snapshot, status, label, search, before, after, limit)
            if any(each is not None for each in (status, label, search, before, after)):
                raise OpenWorldError("Give either `ids` or filters for a page of items, not both.")
            return item_queries.describe(db, snapshot, stored_rows(db, ids))

    def verdicts(self, *, after: int = 0, limit: int = 1000) -> list[Item]:
        """Ingested items from the position `after` on, without `content` and `current`: cheap enough for a feed."""
        after, limit = whole_number(after, "`after`"), whole_number(limit, "The limit")
        with self._engine.snapshots.reading() as (db, snapshot):
            return item_queries.describe(
                db, snapshot, stored_items.page(db, stored_items.Filter("streamed"), None, after, limit), brief=True
            )

    def event(self, event_id: int) -> Event:
        if event_id == events.NO_EVENT:
            return Event(event_id, "label", datetime.now(UTC), None, "That was so already", 0, 0, False, False)
        with self._database.read() as db:
            return log.as_event(event_row(db, event_id))

    def history(self, *, before: int | None = None, limit: int = 100) -> list[Event]:
        """Newest first; `before` is an event's id."""
        before, limit = optional_number(before, "`before`"), whole_number(limit, "The limit")
        with self._database.read() as db:
            return [log.as_event(row) for row in log.history(db, before, limit)]

    def explain(self, item: Any) -> Explanation:
        """For one item, as you would pass it in a batch: its top classes, nearest examples and unusual columns."""
        return explanation.of_item(self._engine, item)

    def explain_stored(self, item_id: str) -> Explanation:
        return explanation.of_stored(self._engine, item_id)

    def describe_input(self) -> Mapping[str, str]:
        """How the input is treated; for a table, column by column."""
        snapshot = self._engine.snapshots.current()
        return {**snapshot.encoding.encoder.describe(), **good_parts.describe(snapshot)}

    def columns(self) -> Mapping[str, str]:
        """Each column's treatment, as `refit(columns=...)` takes them; empty unless a table."""
        return self._engine.snapshots.current().encoding.encoder.treatments()

    def status(self) -> Status:
        view = loop.discover(self._engine)
        with self._database.read() as db:
            return stream.status(db, view)

    def accuracy(self, since: datetime | None = None) -> Accuracy:
        """How right the verdicts on arrival were, for items from that time on. Hard questions do not count."""
        with self._engine.snapshots.reading() as (db, snapshot):
            return accuracy.accuracy(db, snapshot, None if since is None else required_time(since))

    def trust(self, since: datetime | None = None) -> Trust:
        """Accuracy, the share of verdicts that is sure enough to act on at which precision, and how both have moved."""
        with self._engine.snapshots.reading() as (db, snapshot):
            return trust.trust(db, snapshot, None if since is None else required_time(since))

    def traffic(self, *, since: datetime | None = None, slices: int = 60) -> list[Traffic]:
        loop.discover(self._engine)
        with self._engine.snapshots.reading() as (db, snapshot):
            return stream.traffic_since(db, snapshot, None if since is None else required_time(since), slices)

    def unknown_share_at(self, false_alarm_rate: float) -> float | None:
        """The share of recent items that this rate would call unknown; None before any has come."""
        return stream.unknown_share_at(loop.discover(self._engine).state, false_alarm_rate)

    def map(self, limit: int = 2000) -> list[MapPoint]:
        view = loop.discover(self._engine)
        with self._database.read() as db:
            return draw_map(db, view, whole_number(limit, "The limit"))

    # Upkeep

    def refit(
        self,
        *,
        encoder: str | None = None,
        columns: Mapping[str, str] | Sequence[str] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Fits the encoder again, or a new one, and swaps the model in at once. `progress` gets the share done."""
        refit.refit(self._engine, encoder, columns, progress or (lambda _: None))

    @property
    def refit_due(self) -> bool:
        """Whether the examples have doubled since the encoder was fitted."""
        return refit.due(self._engine)

    def erase(self, item_ids: Ids) -> None:
        """Removes these items everywhere, for good: sent again with the same ids, they are not stored."""
        deletion.erase(self._engine, item_ids)

    def prune(self, older_than: datetime) -> int:
        """Deletes items from before that time that have no label, and returns how many."""
        return deletion.prune(self._engine, required_time(older_than))

    def backup(self, path: str | os.PathLike[str], *, model_only: bool = False) -> Path:
        """Copies one consistent moment into a new folder, which opens as a world. Returns the one file in it.

        With `model_only` it has no items and no history, and only recognises.
        """
        target = Path(path).expanduser()
        if model_only:
            core.copy_model(self._engine, target)
        else:
            folder.copy(self._database, target)
        return target / folder.SQLITE_FILE

    def claim(self, name: str) -> Claim | None:
        """For a job that one process at a time may do. None while another holds it; a dead holder frees it."""
        return self._database.claim(name)

    def bookmark(self, name: str) -> Any:
        """A JSON value that a program stored in the world, such as a source's cursor; None if there is none."""
        with self._database.read() as db:
            return head.bookmark(db, name)

    def set_bookmark(self, name: str, value: Any) -> None:
        with self._database.write() as db:
            head.set_bookmark(db, name, value)
