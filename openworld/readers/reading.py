"""A source, read through a layout, as a stream of records and of batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Self

import numpy as np

from openworld.errors import BadItem, OpenWorldError, StorageError
from openworld.readers.folders import members
from openworld.readers.formats import Samples, read_rows
from openworld.readers.header import Cells, SemicolonCells
from openworld.readers.infer import complete
from openworld.readers.items import Batch, Record, read_record
from openworld.readers.layout import MAX_CHANNELS, WORDED, Layout
from openworld.readers.log_times import with_times
from openworld.readers.messages import lone_record
from openworld.readers.source import LINE_FORMATS, Row, Source
from openworld.readers.spelling import UNSURE, are_whole, as_whole, decimal_mark
from openworld.readers.streams import ReadAhead
from openworld.readers.windows import cut_windows

SAMPLE_ROWS = 100  # from which the kind, the columns and the decimal mark are inferred
_SAMPLE_CELLS = 5000  # of those rows, when they are wide
# Items per batch: large enough to share one commit, and small enough to be encoded in a second or two.
_BATCH_ITEMS = {"text": 256, "image": 32}
_DEFAULT_BATCH_ITEMS = 2000
_BATCH_BYTES = 64 * 2**20

# Given a file and a way to read it, perhaps twice, gives its records with their ids.
Identify = Callable[[Source, Callable[[], Iterator[Record]]], Iterator[Record]]


@dataclass(frozen=True)
class Reading:
    """What a file's first rows settle about all of them."""

    source: Source
    layout: Layout  # as this file spells it
    decimal: str | None
    channels: int  # of a recording; 0 where a row is an item
    has_whole_ids: bool

    @classmethod
    def of(cls, source: Source, layout: Layout, head: Sequence[Row]) -> Self:
        try:
            layout = complete(layout, [row.value for row in head])
        except OpenWorldError as error:
            raise error.at(source.name) from None
        ids = [str(row.value.get(layout.id or "", "")) for row in head if isinstance(row.value, Cells)]
        decimal = source.options.decimal or _decimal_mark(head, layout)
        return cls(source, layout, decimal, _channels(head, layout), any(ids) and are_whole(ids))

    def records(self, rows: Iterable[Row], first_sample: int = 0) -> Iterator[Record]:
        name, layout, is_one_item = self.source.name, self.layout, self.source.is_one_item
        unit = "line" if self.source.format in LINE_FORMATS else "row"
        records = (
            read_record(value, layout, name if is_one_item else f"{name}, {unit} {number}", self.decimal)
            for number, value in rows
        )
        if self.has_whole_ids and not layout.exact_ids:
            records = (_with_whole_id(record) for record in records)
        if layout.window and self.channels:
            return cut_windows(records, name, layout.window, layout.hop, self.channels, first_sample)
        return records


def _with_whole_id(record: Record) -> Record:
    record.id = record.id and as_whole(record.id)
    return record


def first_rows(source: Source, layout: Layout) -> tuple[Source, list[Row]]:
    """Of a folder, those of its first file that can be read."""
    failure = _empty(source, layout)
    for file in members(source, layout.kind) if source.format == "folder" else [source]:
        try:
            if head := _head(file, read_rows(file, layout)):
                return file, head
        except OpenWorldError as error:
            failure = error
    raise failure


def read_records(source: Source, layout: Layout, identify: Identify | None = None) -> Iterator[Record]:
    if source.format == "folder":
        records = read_members(members(source, layout.kind), layout, identify)
    else:
        records = _identified(source, layout, identify)
    if first := next(records, None):
        yield first
        yield from records
    elif not source.is_stream:
        raise _empty(source, layout)


def _empty(source: Source, layout: Layout) -> OpenWorldError:
    if source.format == "folder":
        cause = f"{source.name} holds no {layout.kind or 'data'} files. Check the path."
        return OpenWorldError(" ".join([cause, *source.notes.values()]))
    return OpenWorldError(f"{source.name} is empty: it holds no items. Check the path, or export it again.")


def read_members(files: Iterable[Source], layout: Layout, identify: Identify | None) -> Iterator[Record]:
    """A folder's files. A damaged one is one bad item."""
    for file in files:
        try:
            for record in _identified(file, layout, identify):
                record.label = record.label or file.class_name
                record.metadata = {"file": file.name, **(record.metadata or {})}
                yield record
        except StorageError:
            raise
        except OpenWorldError as error:
            item = BadItem(file.name, error.cause.removeprefix(f"{file.name}: ").rstrip("."), error.remedy)
            bad = [Record(item, file.class_name, metadata={"file": file.name}, place=file.name)]
            file.format = "document"  # so that it counts as one item
            yield from identify(file, partial(iter, bad)) if identify else bad


def _identified(file: Source, layout: Layout, identify: Identify | None) -> Iterator[Record]:
    read = partial(file_records, file, layout)
    return identify(file, read) if identify and not file.is_stream else read()


def _head(file: Source, rows: Iterator[Row]) -> list[Row]:
    return list(islice(rows, 1 if file.is_stream or file.format == "wav" else SAMPLE_ROWS))


def file_records(file: Source, layout: Layout) -> Iterator[Record]:
    rows = read_rows(file, layout)
    if file.is_stream:  # unless a header speaks for them all, the first row has no say over the others
        for row in rows:
            if isinstance(row.value, Cells):
                rows = chain([row], rows)
                break
            yield lone_record(row.value, layout, f"{file.name}, line {row.number}")
    if head := _head(file, rows):
        records = Reading.of(file, layout, head).records(chain(head, rows))
        yield from with_times(records) if layout.kind == "log" and not file.is_stream else records


def _decimal_mark(head: Sequence[Row], layout: Layout) -> str | None:
    others = (layout.label, layout.id, layout.time)
    rows = [row.value for row in head if isinstance(row.value, Cells) and layout.kind not in WORDED]
    cells = (cell for row in rows for name, cell in row.items() if name not in others)
    unsure = UNSURE if rows and isinstance(rows[0], SemicolonCells) else None
    return decimal_mark(islice(cells, _SAMPLE_CELLS)) or unsure


def _channels(head: Sequence[Row], layout: Layout) -> int:
    for row in head if layout.kind == "signal" else ():
        if isinstance(row.value, Samples):
            return int(row.value.values.shape[1])
        item = read_record(row.value, layout, decimal=".").item
        if isinstance(row.value, dict) and isinstance(item, np.ndarray):
            is_sample = len(item) == len(layout.features or ()) <= MAX_CHANNELS and len(item) != layout.window
            return len(item) if is_sample else 0
    return 0


def read_batches(source: Source, layout: Layout, identify: Identify | None = None) -> Iterator[Batch]:
    records = read_records(source, layout, identify)
    limit = _BATCH_ITEMS.get(layout.kind or "", _DEFAULT_BATCH_ITEMS)
    if source.is_stream:
        yield from map(Batch.of, iter(partial(ReadAhead(records, layout).take, limit), None))
        return
    held: list[Record] = []
    weight = 0
    for record in records:
        held.append(record)
        weight += len(record.item) if isinstance(record.item, str | bytes) else getattr(record.item, "nbytes", 0)
        if len(held) == limit or weight > _BATCH_BYTES:
            yield Batch.of(held, source.notes)
            held, weight = [], 0
    if held:
        yield Batch.of(held, source.notes)
