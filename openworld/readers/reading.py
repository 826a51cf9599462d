"""A source, read through a layout, as a stream of records and of batches."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.formats import Samples, is_document, read_rows
from openworld.readers.identity import row_id
from openworld.readers.infer import columns_of, complete
from openworld.readers.items import Batch, Record, read_record
from openworld.readers.layout import MAX_CHANNELS, Layout
from openworld.readers.messages import lone_record
from openworld.readers.sheets import Cells
from openworld.readers.source import LINE_FORMATS, Row, Source
from openworld.readers.spelling import decimal_mark
from openworld.readers.streams import ReadAhead
from openworld.readers.windows import cut_windows

_SAMPLE_ROWS = 100  # from which the kind, the columns and the decimal mark are inferred
_SAMPLE_CELLS = 5000  # of those rows, when they are wide
# Items per batch: large enough to share one commit, and small enough to be encoded in a second or two.
_BATCH_ITEMS = {"text": 256, "image": 32}
_DEFAULT_BATCH_ITEMS = 2000
_BATCH_BYTES = 64 * 2**20

KeyOf = Callable[[Source], str]


def infer_layout(source: Source, choices: Layout | None = None) -> Layout:
    """The choices, completed from the start of the source. A column that they name must be there."""
    choices = choices or Layout()
    choices = replace(choices, required=choices.columns)
    layout, head = _first_file(source, choices)
    if layout.kind is None:
        raise head[0].value.at(f"{source.name}, line {head[0].number}")
    return replace(layout, required=())


def column_names(source: Source) -> list[str]:
    return list(columns_of([row.value for row in _first_file(source, Layout())[1]]))


def _first_file(source: Source, layout: Layout) -> tuple[Layout, list[Row]]:
    in_folder = source.format == "folder"
    failure = _empty(source, layout)
    for file in source.members(layout.kind) if in_folder else [source]:
        try:
            found, head = _start(file, layout, read_rows(file, layout, in_folder=in_folder))
        except OpenWorldError as error:
            failure = error
        else:
            if head:
                return found, head
    raise failure


def read_records(source: Source, layout: Layout, key_of: KeyOf | None = None) -> Iterator[Record]:
    """With `key_of`, a row without an id gets one that is the same at every reading."""
    records = _folder_records if source.format == "folder" else _file_records
    found = False
    for record in records(source, layout, key_of):
        found = True
        yield record
    if not found and not source.is_stream:
        raise _empty(source, layout)


def _empty(source: Source, layout: Layout) -> OpenWorldError:
    if source.format == "folder":
        return OpenWorldError(f"{source.name} holds no {layout.kind or 'data'} files. Check the path.")
    return OpenWorldError(f"{source.name} is empty: it holds no items. Check the path, or export it again.")


def _folder_records(folder: Source, layout: Layout, key_of: KeyOf | None) -> Iterator[Record]:
    for file in folder.members(layout.kind):
        subfolder = file.name.partition("/")[0] if "/" in file.name else None
        try:
            for record in _file_records(file, layout, key_of, in_folder=True):
                metadata = {"file": file.name, **(record.metadata or {})}
                yield replace(record, label=record.label or subfolder, metadata=metadata)
        except OpenWorldError as error:  # a damaged file is one bad item
            item = BadItem(file.name, error.cause.removeprefix(f"{file.name}: ").rstrip("."), error.remedy)
            id_ = row_id(file.name, 0, item) if key_of else None
            yield Record(item, subfolder, id_, metadata={"file": file.name}, place=file.name)


def _start(source: Source, layout: Layout, rows: Iterator[Row]) -> tuple[Layout, list[Row]]:
    """The layout as this file spells it, and its first rows."""
    head = list(islice(rows, 1 if source.is_stream or source.format == "wav" else _SAMPLE_ROWS))
    try:
        return complete(layout, [row.value for row in head]), head
    except OpenWorldError as error:
        raise error.at(source.name) from None


def _file_records(source: Source, layout: Layout, key_of: KeyOf | None, in_folder: bool = False) -> Iterator[Record]:
    rows = read_rows(source, layout, in_folder=in_folder)
    if source.is_stream:  # unless a header speaks for them all, the first row has no say over the others
        for row in rows:
            if isinstance(row.value, Cells):
                rows = chain([row], rows)
                break
            yield lone_record(row.value, layout, f"{source.name}, line {row.number}")
    layout, head = _start(source, layout, rows)
    if not head:
        return
    is_one_item = source.format == "image" or (in_folder and is_document(source))
    key = None if key_of is None or source.is_stream else source.name if is_one_item else key_of(source)
    decimal = source.options.decimal or _decimal_mark(head, layout)
    unit = "line" if source.format in LINE_FORMATS else "row"
    records: Iterator[Record] = (
        read_record(value, layout, source.name if is_one_item else f"{source.name}, {unit} {number}", decimal)
        for number, value in chain(head, rows)
    )
    if layout.window and (channels := _channels(head, layout)):
        records = cut_windows(records, source.name, layout.window, layout.hop, channels)
    for number, record in enumerate(records, 1):
        if key is not None and record.id is None:
            record = record.with_id(row_id(key, number, record.item))
        yield record


def _decimal_mark(head: list[Row], layout: Layout) -> str | None:
    others = (layout.label, layout.id, layout.time)
    rows = [row.value for row in head if isinstance(row.value, Cells) and layout.kind != "text"]
    cells = (cell for row in rows for name, cell in row.items() if name not in others)
    return decimal_mark(islice(cells, _SAMPLE_CELLS))


def _channels(head: list[Row], layout: Layout) -> int:
    """How many a recording has; 0 for a file whose rows are windows already."""
    if layout.kind != "signal":
        return 0
    for row in head:
        if isinstance(row.value, Samples):
            return int(row.value.values.shape[1])
        item = read_record(row.value, layout, decimal=".").item
        if isinstance(row.value, dict) and isinstance(item, np.ndarray):
            is_sample = len(item) == len(layout.features or ()) <= MAX_CHANNELS and len(item) != layout.window
            return len(item) if is_sample else 0
    return 0


def read_batches(source: Source, layout: Layout, key_of: KeyOf | None = None) -> Iterator[Batch]:
    records = read_records(source, layout, key_of)
    limit = _BATCH_ITEMS.get(layout.kind or "", _DEFAULT_BATCH_ITEMS)
    if source.is_stream:
        yield from map(Batch.of, iter(partial(ReadAhead(records).take, limit), None))
        return
    held: list[Record] = []
    weight = 0
    for record in records:
        held.append(record)
        weight += len(record.item) if isinstance(record.item, str | bytes) else getattr(record.item, "nbytes", 0)
        if len(held) == limit or weight > _BATCH_BYTES:
            yield Batch.of(held)
            held, weight = [], 0
    if held:
        yield Batch.of(held)
