"""Labels from a file: examples to teach, or feedback on stored items."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, compress
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.encoders.log.usual import USUAL, Thinner
from openworld.encoders.table.columns import listed
from openworld.errors import BadItem, BadRowError, OpenWorldError
from openworld.readers.folders import members
from openworld.readers.formats import read_rows
from openworld.readers.identity import FileIds
from openworld.readers.items import Batch, Record
from openworld.readers.layout import Layout, column_key
from openworld.readers.preview import fitted, layout_for
from openworld.readers.reading import Identify, read_records
from openworld.readers.source import Source
from openworld.readers.spelling import are_whole, as_file_name, as_whole, class_spellings, read_name, spell_time
from openworld.wording import counted

if TYPE_CHECKING:
    from openworld import World

_LOG_LINES = 2000  # are thinned at a time


@dataclass(frozen=True)
class Taught:
    """Its `str` is the summary."""

    classes: Counter[str]  # of the examples that were new or corrected
    event_id: int | None  # None if nothing was
    notes: list[str]

    def __str__(self) -> str:
        learned = f"Taught {counted(self.classes.total(), 'example')} of {counted(len(self.classes), 'class')}."
        return " ".join([learned if self.classes else "Nothing was new.", *self.notes])


def teach_file(
    world: World, source: Source, layout: Layout | None = None, *, labels: Source | None = None, by: str | None = None
) -> Taught:
    """One event, all or nothing. `labels` holds one label per row, for a source that has no room for them."""
    layout = fitted(world, source, layout_for(world, source, layout))
    ids = FileIds(world, layout, teaching=True)
    identify: Identify = ids.identify
    if layout.kind == "log" and labels is None and not layout.label:
        identify = partial(_thinned, ids)
    examples = Batch.of(read_examples(source, layout, labels, identify))
    states = world.match(examples.items, examples.ids)
    held = world.items(ids=[str(id_) for id_, state in zip(examples.ids, states, strict=True) if state == "same"])
    before, existing = {item.id: item.label for item in held}, world.classes()
    names = _class_names(source, examples.labels, existing)
    rows = [at for at, id_ in enumerate(examples.ids) if states[at] != "erased" and before.get(id_ or "") != names[at]]
    metadata = [examples.metadata[at] for at in rows]
    for place, at in enumerate(rows):
        if layout.time and (time := examples.times[at]):  # examples have no times, but an export should give them back
            metadata[place] = {**(metadata[place] or {}), layout.time: spell_time(time, layout.time_format)}
    ids.save()
    try:
        columns = ([column[at] for at in rows] for column in (examples.items, names, examples.ids))
        world.teach(*columns, metadata=metadata, by=by)
    except BadRowError as error:  # a person looks for a line or a file, not a position
        raise OpenWorldError(error.reason).at(examples.places[rows[error.position]]) from error
    layout.remember_more(world)
    classes, erased = Counter(names[at] for at in rows), states.count("erased")
    counts = {
        "Corrected: {}.": sum(bool(before.get(examples.ids[at] or "")) for at in rows),
        "Taught before, and unchanged: {}.": len(examples) - len(rows) - erased,
        "Erased before, and left out: {}.": erased,
    }
    notes = [wording.format(counted(count, "example")) for wording, count in counts.items() if count]
    return Taught(
        classes, _event_of(world, by) if rows else None, [*_news(classes, existing), *notes, *source.notes.values()]
    )


def _thinned(ids: FileIds, file: Source, read: Callable[[], Iterator[Record]]) -> Iterator[Record]:
    """A log without labels shows what is usual, and a few lines of each template say as much as a million."""

    def few() -> Iterator[Record]:
        thinner, count = Thinner(), 0
        for batch in batched(read(), _LOG_LINES, strict=False):
            count += len(batch)
            for record in compress(batch, thinner.many([record.item for record in batch])):
                yield replace(record, label=record.label or file.class_name or USUAL)
        file.notes["log"] = f"Read {counted(count, 'line')} of {file.name}, and kept a few of each kind of message."

    return ids.identify(file, few)


def label_file(world: World, source: Source, layout: Layout | None = None, *, by: str | None = None) -> Taught:
    """Feedback on stored items, from a file of their ids and labels, as one event. Its other columns are ignored."""
    columns = layout_for(world, source, layout)
    given, blank = dict[str, str](), 0
    for number, row in read_rows(source, columns):
        place = f"{source.name}, row {number}"
        if isinstance(row, BadItem):
            raise row.at(place)
        cells = {column_key(name): cell for name, cell in row.items()} if isinstance(row, dict) else {}
        item_id = read_name(cells.get(column_key(columns.id or "id")), "id")
        if not (label := columns.class_name or read_name(cells.get(column_key(columns.label or "label")), "label")):
            blank += 1
        elif item_id:
            given[item_id] = label  # of two, the later holds
        else:
            raise OpenWorldError("no id", remedy=("id",)).at(place)
    if not given:
        raise OpenWorldError(f"{source.name} has no labels.", remedy=("label",))
    stored = {item.id for item in world.items(ids=[*{*given, *map(as_whole, given)}])}
    if are_whole(given):
        given = {item_id if item_id in stored else as_whole(item_id): label for item_id, label in given.items()}
    absent = [item_id for item_id in given if item_id not in stored]
    if stored.isdisjoint(given):
        raise OpenWorldError(f"No item here has one of the ids in {source.name}: {listed(absent)}.", remedy=("id",))
    if absent:  # a ticket system knows of items that never came here, or were pruned
        source.notes["absent"] = f"Passed over {counted(len(absent), 'id')} that no item has: {listed(absent)}."
    given, existing = {item_id: label for item_id, label in given.items() if item_id in stored}, world.classes()
    names = _class_names(source, [*given.values()], existing)
    if blank:
        source.notes["blank"] = f"Passed over {counted(blank, 'row')} without a label."
    return Taught(Counter(names), world.label([*given], names, by), [*_news(names, existing), *source.notes.values()])


def is_labelled(source: Source, layout: Layout) -> bool:
    if layout.class_name or layout.label is not None:
        return bool(layout.class_name or layout.label)
    return source.format == "folder" and any(file.class_name for file in members(source, layout.kind))


def read_examples(
    source: Source, layout: Layout, labels: Source | None = None, identify: Identify | None = None
) -> list[Record]:
    """Every row of a labelled source. The first that is unreadable or has no label raises."""
    records = list(read_records(source, layout, identify))
    if not records:
        raise OpenWorldError(f"{source.name} holds no examples.")
    if bad := next((record for record in records if isinstance(record.item, BadItem)), None):
        raise bad.item.at(bad.place)
    if labels is not None:
        if len(names := _read_labels(labels)) != len(records):
            counts = f"{len(records):,} items, but {labels.name} holds {len(names):,} labels"
            raise OpenWorldError(f"{source.name} holds {counts}. Give one label per item, without a header.")
        records = [replace(record, label=name) for record, name in zip(records, names, strict=True)]
    if not any(record.label for record in records):
        raise no_labels(source)
    if bare := next((record for record in records if record.label is None), None):
        raise OpenWorldError(f"{bare.place}: no label. Label it or take it out.")
    return records


def no_labels(source: Source) -> OpenWorldError:
    if source.format == "folder":
        cause = f"{source.name} has no labels: no subfolders named after classes."
        return OpenWorldError(cause, remedy=("class_name",))
    return OpenWorldError(f"{source.name} has no labels.", remedy=("label", "labels", "class_name"))


def _read_labels(source: Source) -> list[str | None]:
    labels: list[Any] = []
    for _, value in read_rows(source, Layout(kind="text")):
        labels += value.ravel().tolist() if isinstance(value, np.ndarray) else [value]
    return [read_name(label, "label") for label in labels]


def _class_names(source: Source, labels: Sequence[Any], existing: dict[str, int]) -> list[str]:
    if source.format == "folder":  # an export spells the class a/b as a_b
        exported = {as_file_name(name): name for name in existing}
        labels = [label if label in existing else exported.get(label, label) for label in labels]
    if joined := class_spellings(labels, existing):
        source.notes["spellings"] = f"Read {listed([*joined])} as {listed([*joined.values()])}."
    return [joined.get(label, label) for label in labels]


def _news(names: Any, existing: dict[str, int]) -> list[str]:
    new = [name for name in dict.fromkeys(names) if name not in existing]
    return [f"New: {listed(new)}."] if new and existing else []


def _event_of(world: World, by: str | None) -> int | None:
    return next((event.id for event in world.history(limit=20) if (event.kind, event.by) == ("teach", by)), None)
