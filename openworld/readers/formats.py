"""One file of any format to rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import IO, Any

import numpy as np

from openworld.errors import BadItem, OpenWorldError
from openworld.readers.json_text import json_value
from openworld.readers.layout import MAX_CHANNELS, Layout
from openworld.readers.source import LINE_FORMATS, Row, Source
from openworld.readers.spelling import read_name
from openworld.readers.text import document, text_rows

MAX_IMAGE_BYTES = 256 * 2**20  # an uncompressed 16-bit photo of 40 megapixels
PHOTO_NOTE = "openworld"  # names the text in an exported PNG that keeps its id and label, wherever it is moved
_NOTE_BYTES = 2**14  # at the start of the file
_BLOCK_SAMPLES = 2**16
_BLOCK_ROWS = 1024


@dataclass(frozen=True)
class Samples:
    """A stretch of a recording."""

    values: np.ndarray  # (samples, channels)
    rate: int | None = None


def read_rows(source: Source, layout: Layout) -> Iterator[Row]:
    with source.open() as file:
        try:
            if source.format == "image":
                yield Row(1, _image(source, file, layout))
            elif source.format == "document":
                yield Row(1, document(source, file))
            elif source.format in (*LINE_FORMATS, "json"):
                yield from _unwrapped(text_rows(source, file, layout), source)
            elif source.size:
                yield from _binary_rows(source, file, layout)
        except OpenWorldError as error:
            raise error.at(source.name) from error


def _unwrapped(rows: Iterator[Row], source: Source) -> Iterator[Row]:
    """A JSON file often wraps its records in an object, as in {"items": [...], "total": 2}."""
    for row in rows:
        if source.format == "json" and row.number == 1 and isinstance(row.value, dict):
            lists = [value for value in row.value.values() if isinstance(value, list) and value]
            if len(lists) == 1 and (isinstance(lists[0][0], dict) or "items" in row.value):
                yield from map(Row, count(1), lists[0])
                continue
        yield row


def _image(source: Source, file: IO[bytes], layout: Layout) -> Any:
    if (source.size or 0) > MAX_IMAGE_BYTES:
        return BadItem(source.name, f"larger than the limit of {MAX_IMAGE_BYTES:,} bytes")
    start = file.read(_NOTE_BYTES)
    # A path, where there is one, so that a folder of photos is never in memory at once.
    image = source.path if source.path and source.path.suffix.lower() != ".gz" else start + file.read(MAX_IMAGE_BYTES)
    before, found, rest = start.partition(b"tEXt%b\0" % PHOTO_NOTE.encode())
    length = int.from_bytes(before[-4:]) - len(PHOTO_NOTE) - 1
    note = json_value(rest[:length].decode("latin-1")) if found and layout.id != "" else None
    if not isinstance(note, dict):
        return image
    is_moved = source.class_name not in (None, read_name(note.get("folder"), "label"))
    return {"item": image, "id": note.get("id")} | ({} if is_moved else {"label": note.get("label")})


def _binary_rows(source: Source, file: IO[bytes], layout: Layout) -> Iterator[Row]:
    try:
        if source.format == "xlsx":
            from openworld.readers.workbook import workbook_rows

            yield from workbook_rows(file, layout, source.options.sheet)
        elif source.format == "parquet":
            yield from map(Row, count(1), _parquet_values(file))
        elif source.format == "npy":
            yield from map(Row, count(1), _npy_values(source, file, layout))
        else:
            yield from map(Row, count(1), _wav_blocks(file))
    except OpenWorldError, ImportError:
        raise
    except Exception as error:  # each library has many ways to fail on a damaged file, and no common base class
        cause = getattr(error, "error_string", None) or str(error).partition("\n")[0].partition(". ")[0]
        raise OpenWorldError(f"not a readable {source.format} file ({cause.rstrip('.')})") from error


def _parquet_values(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    from pyarrow import parquet

    table = parquet.ParquetFile(file, buffer_size=_BLOCK_SAMPLES, pre_buffer=False)
    names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]  # pandas' own
    for block in table.iter_batches(_BLOCK_ROWS, columns=names):
        for values in zip(*map(_parquet_column, block.columns), strict=True):
            yield dict(zip(names, values, strict=True))


def _parquet_column(column: Any) -> Any:
    from pyarrow import duration, string, types

    if types.is_nested(column.type) and not types.is_struct(column.type):
        if types.is_floating(getattr(column.type, "value_type", string())):
            return column.to_numpy(zero_copy_only=False)  # one array per row, without a Python float per number
        return column.to_pylist()
    if types.is_decimal(column.type):
        return [None if number is None else _exactly(number) for number in column.to_pylist()]
    if types.is_duration(column.type):
        return [
            None if span is None else span.total_seconds()
            for span in column.cast(duration("us"), safe=False).to_pylist()
        ]
    if types.is_temporal(column.type):
        return column.cast(string()).to_pylist()
    return column.to_pylist()


def _exactly(number: Decimal) -> int | float | str:
    """A whole one may be an id, of more digits than a float or JSON holds."""
    return float(number) if number != int(number) else int(number) if abs(number) < 2**63 else str(int(number))


def _npy_values(source: Source, file: IO[bytes], layout: Layout) -> Iterator[Any]:
    on_disk = source.path is not None and source.path.suffix.lower() == ".npy"
    array = np.load(str(source.path), mmap_mode="r") if on_disk else np.load(file)
    if array.dtype.names:
        yield from (dict(zip(array.dtype.names, row.tolist(), strict=True)) for row in array)
    elif array.dtype.kind == "U":
        yield from map(str, array)
    elif _is_recording(array, layout):
        samples = array[:, None] if array.ndim == 1 else array if array.shape[0] > array.shape[1] else array.T
        for start in range(0, len(samples), _BLOCK_SAMPLES):
            yield Samples(np.array(samples[start : start + _BLOCK_SAMPLES]))
    elif array.ndim == 1:
        yield np.array(array)
    else:
        yield from np.asarray(array)


def _is_recording(array: np.ndarray, layout: Layout) -> bool:
    if array.ndim == 1:
        return layout.kind in (None, "signal")
    if array.ndim > 2 or layout.kind != "signal" or array.shape[1] == layout.window:
        return False
    return bool((min(array.shape) <= MAX_CHANNELS) if layout.window else array.shape[1] <= MAX_CHANNELS // 4)


def _wav_blocks(file: IO[bytes]) -> Iterator[Samples]:
    import soundfile

    with soundfile.SoundFile(file) as sound:
        while len(block := sound.read(_BLOCK_SAMPLES, dtype="float32", always_2d=True)):  # some codings cannot seek
            yield Samples(block, sound.samplerate)
