"""What the start of a source says about it, before it is read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from openworld.encoders import codec_for
from openworld.encoders.table.columns import listed
from openworld.errors import BadItem, OpenWorldError
from openworld.readers.formats import Samples
from openworld.readers.infer import columns_of, find_column, is_envelope, label_column, other_columns
from openworld.readers.items import Record
from openworld.readers.layout import WORDED, Layout, column_key
from openworld.readers.reading import Reading, first_rows, read_records
from openworld.readers.source import Row, Source
from openworld.readers.spelling import as_whole, read_time

if TYPE_CHECKING:
    from openworld import World

_TIME_NAME = re.compile(r"date ?(time)?|time(stamp)?|ts|(created|opened|received)([ _-]?(at|on|date))?")


def infer_layout(source: Source, choices: Layout | None = None, *, guess_label: bool = True) -> Layout:
    """For a new world: the choices, completed from the start of the source. A column that they name must be there."""
    choices = choices or Layout()
    choices = replace(choices, required=choices.columns)
    file, head = first_rows(source, choices)
    names = _names(head)
    if guess_label and choices.label is None and not choices.class_name and source.format != "folder":
        choices = replace(choices, label=label_column(names, choices.columns))
    layout = Reading.of(file, choices, head).layout
    if layout.kind is None:
        raise head[0].value.at(f"{source.name}, line {head[0].number}")
    if layout.kind == "text" and (unread := other_columns(names, layout.columns)):
        note = f"Kept with each text, but not read for its class: {listed(unread)}. A table would read them."
        source.notes["unread"] = note
    return replace(layout, required=(), order=tuple(names))


def layout_for(world: World, source: Source, layout: Layout | None = None) -> Layout:
    """For a later file: the world's layout, with the `label`, `text` and `id` that this file has, or else None.

    A column such as Category holds the labels only if the world does not read it as part of the item.
    """
    layout = layout or Layout.of(world)
    names = [] if source.is_stream else column_names(source, layout)
    if source.class_name in world.classes() and not names:
        return replace(layout, class_name=layout.class_name or source.class_name)
    if not names:
        return layout

    def find(chosen: str | None, usual: str) -> str | None:
        return chosen if chosen in layout.required else find_column(names, chosen, usual)

    label = find(layout.label, "label")
    if label is None and not layout.class_name and source.format != "folder":
        label = label_column(names, [*layout.columns, *(world.describe_input() if world.kind == "table" else ())])
    text = find(layout.text, "text") if world.kind in WORDED else None
    return replace(layout, label=label, text=text, id=find(layout.id, "id"), order=layout.order or tuple(names))


def time_column(source: Source, layout: Layout) -> str | None:
    """One that is named like a time, and whose first cells all read as times."""
    head = first_rows(source, layout)[1]
    for name, cells in columns_of([row.value for row in head]).items():
        if _TIME_NAME.fullmatch(column_key(name)) and len(cells) == len(head) and other_columns([name], layout.columns):
            with suppress(OpenWorldError):
                if all(read_time(cell, layout.time_format) for cell in cells):
                    return name
    return None


def fitted(world: World, source: Source, layout: Layout) -> Layout:
    """The first recording that a world meets sets the rate for all, and ids that it holds as 1.0 stay so."""
    if source.is_stream or (source.format == "folder" and layout.kind != "signal"):
        return layout
    values = [row.value for row in first_rows(source, layout)[1]]
    if isinstance(values[0], Samples) and layout.kind == "signal":
        return replace(layout, sample_rate=layout.sample_rate or values[0].rate)
    columns = columns_of(values)
    ids = map(str, columns.get(find_column(columns, layout.id, "id") or "", ()))
    return replace(layout, exact_ids=bool(world.items(ids=[name for name in ids if as_whole(name) != name])))


def first_records(source: Source, layout: Layout, count: int) -> list[Record]:
    """For a preview: with their items as a world would store them. A bad one raises."""
    records, codec = list(islice(read_records(source, layout), count)), codec_for(str(layout.kind))
    packed = codec.pack([record.item for record in records])
    for at, reason in packed.errors.items():
        item = records[at].item
        raise (item if isinstance(item, BadItem) else BadItem("", reason)).at(records[at].place)
    return [replace(record, item=codec.unpack(each)) for record, each in zip(records, packed.contents, strict=True)]


def column_names(source: Source, layout: Layout | None = None) -> list[str]:
    return _names(first_rows(source, layout or Layout())[1])


def _names(head: Sequence[Row]) -> list[str]:
    return list(columns_of([row.value for row in head if not is_envelope(row.value, None)]))
