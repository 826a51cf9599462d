"""A row, read through a layout, becomes a record: an item with its label, id, time and metadata."""

import base64
import binascii
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.entries import Entry
from openworld.readers.formats import Samples
from openworld.readers.header import Cells
from openworld.readers.infer import is_envelope
from openworld.readers.json_text import any_json, json_value
from openworld.readers.layout import WORDED, Layout, column_key
from openworld.readers.spelling import plain_numbers, read_name, read_time

if TYPE_CHECKING:
    from openworld import Receipt, World

_RAW_CHARACTERS = 10_000  # of a bad item: enough to recognise it


@dataclass(slots=True)  # a frozen one takes five times as long to make
class Record:
    item: Any  # a BadItem where the row could not be read
    label: str | None = None
    id: str | None = None
    time: float | None = None
    metadata: dict[str, Any] | None = None
    place: str = ""  # for messages, such as "tickets.csv, line 12"

    def with_id(self, id_: str | None) -> Record:
        """Unless it has one. A third of the cost of `dataclasses.replace`."""
        return Record(self.item, self.label, self.id or id_, self.time, self.metadata, self.place)


@dataclass(frozen=True)
class Batch:
    items: list[Any]
    labels: list[str | None]
    ids: list[str | None]
    times: list[float | None]
    metadata: list[dict[str, Any] | None]
    places: list[str]
    notes: dict[str, str] = field(default_factory=dict, kw_only=True)  # its source's

    @classmethod
    def of(cls, records: Iterable[Record], notes: dict[str, str] | None = None) -> Batch:
        records = list(records)
        return cls(*([*map(attrgetter(name), records)] for name in Record.__slots__), notes=notes or {})

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: slice) -> Batch:
        return Batch(*(column[rows] for column in vars(self).values() if column is not self.notes), notes=self.notes)

    def error(self, position: int, receipt: Receipt) -> OpenWorldError:
        """Why that row is bad, with its place and its remedy."""
        item = self.items[position]
        return (item if isinstance(item, BadItem) else BadItem("", receipt.errors[position])).at(self.places[position])

    def preview(self, world: World) -> Receipt:
        return world.preview(stacked(self.items))

    def ingest(self, world: World) -> Receipt:
        """A label that came with a row teaches nothing here, and rides along as metadata."""
        metadata = [
            {**(rest or {}), "label": label} if label and isinstance(rest or {}, dict) else rest
            for label, rest in zip(self.labels, self.metadata, strict=True)
        ]
        return world.ingest(stacked(self.items), ids=self.ids, times=self.times, metadata=metadata)


def stacked(items: list[Any]) -> Any:
    """Equally long rows of floats as one matrix, which a world checks at once rather than row by row."""
    forms = {(item.shape, item.dtype.kind) if type(item) is np.ndarray else None for item in items}
    form = forms.pop() if len(forms) == 1 else None
    return np.array(items) if form and len(form[0]) == 1 and form[1] == "f" else items


def float_row(value: Any) -> np.ndarray | None:
    """A flat list of numbers as float32, in half NumPy's time; None for anything else."""
    try:
        return np.frombuffer(struct.pack(f"<{len(value)}f", *value), "<f4") if type(value) is list else None
    except struct.error, OverflowError:
        return None


def read_record(value: Any, layout: Layout, place: str = "", decimal: str | None = None) -> Record:
    """Never raises, and a bad row keeps its id where that much can be read."""
    id_ = None
    try:
        if is_envelope(value, layout.kind):
            id_ = read_name(value.get("id"), "id")
            label, time, metadata = value.get("label"), value.get("time"), value.get("metadata")
            item = parse_item(value["item"], layout)
        elif isinstance(value, dict):
            rest = type(value)(value)
            id_ = read_name(_take(rest, layout.id), "id")
            label, time = _take(rest, layout.label), _take(rest, layout.time)
            item = _take_item(rest, layout, decimal)
            metadata = _metadata(rest)
        else:
            return Record(parse_item(value, layout), layout.class_name, place=place)
        label = layout.class_name or read_name(label, "label")
        return Record(item, label, id_, read_time(time, layout.time_format), metadata, place)
    except OpenWorldError as error:
        return Record(bad_item(value, error.cause, error.remedy), id=id_, place=place)


def parse_item(value: Any, layout: Layout) -> Any:
    """One decoded value as an item of the layout's kind, or a BadItem. Text is never taken as a path."""
    if isinstance(value, Entry):
        return str(value)
    if isinstance(value, BadItem | Samples):
        return value
    if isinstance(value, Path | bytes) and layout.kind != "image":
        return bad_item(getattr(value, "name", "binary data"), f"an image, but the world's kind is {layout.kind}")
    if layout.kind in WORDED:
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and value == value
        return str(value) if is_number else value.strip() if isinstance(value, str) else value
    if layout.kind == "table":
        return value
    if isinstance(value, str) and value.startswith("["):
        return parse_item(json_value(value), layout)
    if layout.kind == "image":
        return _image(value)
    if isinstance(value, str):
        return bad_item(value, "expected a list of numbers, not text")
    return value if (row := float_row(value)) is None else row


def bad_item(value: Any, reason: str, remedy: tuple[str, ...] = ()) -> BadItem:
    return BadItem((value if isinstance(value, str) else any_json(value).decode())[:_RAW_CHARACTERS], reason, remedy)


def _image(value: Any) -> Any:
    if isinstance(value, dict):  # as Hugging Face's Parquet files hold one
        value = value.get("bytes")
    if isinstance(value, str):
        try:
            return base64.b64decode(value.partition(",")[2] if value.startswith("data:") else value, validate=True)
        except binascii.Error, ValueError:
            return bad_item(value, "an image given as text must be the base64 of an image file, not a path or a URL")
    return value


def _take(row: dict[str, Any], name: str | None) -> Any:
    if not name:
        return None
    if name in row or isinstance(row, Cells):  # the layout already spells names as the header does
        return row.pop(name, None)
    key = column_key(name)
    return next((row.pop(each) for each in row if column_key(each) == key), None)


def _take_item(row: dict[str, Any], layout: Layout, decimal: str | None) -> Any:
    """Leaves in `row` what is no part of the item."""
    spelled = isinstance(row, Cells)
    if layout.kind == "table":
        item, cells = dict(row), list(row.values())
        if spelled and (plain := plain_numbers(cells, decimal)) is not cells:
            item = dict(zip(row, plain, strict=True))
        row.clear()
        return item
    names = (layout.text or "text",) if layout.kind in WORDED else layout.features or ("item",)
    cells = list(map(row.pop, names, repeat(None))) if spelled else [_take(row, name) for name in names]
    if len(cells) == 1:
        if cells[0] is None:
            raise OpenWorldError(f"{names[0]!r} is missing")
        is_whole = not isinstance(cells[0], str | int | float) or str(cells[0]).startswith("[")
        if is_whole or layout.kind in (*WORDED, "image"):
            return parse_item(cells[0], layout)
    if decimal in (None, "."):
        with suppress(OpenWorldError):  # as good as every row, so nothing is respelled until it fails
            return _numbers(cells, names)
    return _numbers(plain_numbers(cells, decimal) if spelled else cells, names)


def _numbers(cells: list[Any], names: tuple[str, ...]) -> np.ndarray:
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError, TypeError:
        for name, cell in zip(names, cells, strict=True):
            try:
                float(cell)
            except ValueError, TypeError:
                raise OpenWorldError(f"column {name!r} holds {str(cell)[:40]!r}, which is not a number") from None
        raise


def _metadata(rest: dict[str, Any]) -> dict[str, Any] | None:
    if isinstance(rest.get("metadata"), dict):
        rest = {**rest.pop("metadata"), **rest}
    return rest or None
