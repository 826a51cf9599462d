"""Completes a layout from a file's first rows, and checks it against them."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from openworld.encoders.log.entries import looks_like_log
from openworld.encoders.table.columns import listed
from openworld.errors import BadItem, OpenWorldError
from openworld.readers.entries import Entry
from openworld.readers.formats import Samples
from openworld.readers.layout import DEFAULT_WINDOW, MAX_CHANNELS, WORDED, Layout, column_key
from openworld.readers.spelling import is_number
from openworld.records import Kind

_TEXT_NAMES = ("text", "item", "message", "body", "content", "sentence", "utterance")
_LABEL_NAMES = ("label", "class", "category", "intent", "topic", "type")
_CLOCK_NAMES = ("t", "time", "timestamp", "seconds", "sample", "index")  # numbers that are no channel or coordinate
_ENVELOPE = {"item", "id", "time", "metadata", "label"}
_PROSE_WORDS = 3  # a column whose cells average this many words is written by people
_IDS_BESIDE_TEXT = 2  # a ticket has its own number and its customer's; more numbers than that are measurements
_VECTOR_COLUMNS = 16  # this many numbered columns, such as e0 to e15, are coordinates
_WIDEST_COORDINATE = 50  # times the typical one's range; some language models have a few of 10 or 20
# Thai, Japanese and Chinese put no spaces between words.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{2}|[^\W\d]{2}\S*")
_CELL_START = 1000  # characters: enough to tell prose

Columns = dict[str, list[Any]]  # each column's filled cells


def is_envelope(value: Any, kind: Kind | None) -> bool:
    """Tells {"item": ..., "id": ..., "time": ..., "metadata": ...} from a row with a column named item."""
    if type(value) is not dict or "item" not in value or not value.keys() <= _ENVELOPE:
        return False
    return kind != "table" or isinstance(value["item"], dict)


def columns_of(values: Sequence[Any]) -> Columns:
    columns: Columns = {}
    for value in values:
        if isinstance(value, dict):
            for name, cell in value.items():
                filled = columns.setdefault(name, [])
                if cell is not None and not (isinstance(cell, str) and not cell):
                    filled.append(cell)
    return columns


def complete(layout: Layout, values: Sequence[Any]) -> Layout:
    """The layout with the kind known, and with its columns named as these rows name them."""
    values = [value for value in values if not isinstance(value, BadItem)]
    if values and all(is_envelope(value, layout.kind) for value in values):
        inner = complete(replace(layout, required=()), [value["item"] for value in values])
        return replace(inner, label="label" if any("label" in value for value in values) else inner.label)
    columns = columns_of(values)
    if not columns:
        return _without_columns(layout, values)
    spelled = {column_key(name): name for name in columns}
    for name in layout.required:
        if column_key(name) not in spelled:
            raise no_column(name, list(columns))
    roles = {role: find_column(columns, getattr(layout, role), role) for role in ("label", "id")}
    roles["time"] = find_column(columns, layout.time)
    roles = {role: name or getattr(layout, role) for role, name in roles.items()}
    rest = {name: cells for name, cells in columns.items() if name not in roles.values()}
    layout = replace(layout, kind=layout.kind or ("text" if layout.text else _kind_of_columns(rest)), **roles)  # type: ignore[arg-type]
    if layout.kind in WORDED:
        text = find_column(columns, layout.text, "text") or (None if layout.text else _text_column(rest) or _only(rest))
        if text is None:
            raise no_column(layout.text or "text", list(columns), "text")
        return replace(layout, text=text)
    if not rest:
        raise OpenWorldError("no column is left for the item, beside its label, id and time")
    return layout if layout.kind == "table" else _with_features(layout, rest, spelled)


def find_column(names: Iterable[str], chosen: str | None, *usual: str) -> str | None:
    """The chosen one, or else the first usual one, as the file spells it. The choice of "" is that of none."""
    spelled = {column_key(name): name for name in names}
    keys = (column_key(name) for name in (chosen, *usual) if name)
    return "" if chosen == "" else next((spelled[key] for key in keys if key in spelled), None)


def label_column(names: Iterable[str], taken: Iterable[str]) -> str | None:
    return find_column(other_columns(names, taken), None, *_LABEL_NAMES)


def other_columns(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    keys = set(map(column_key, taken))
    return [name for name in names if column_key(name) not in keys]


def no_column(name: str, columns: list[str], *remedy: str) -> OpenWorldError:
    return OpenWorldError(f"there is no column {name!r}, only {listed(columns, 12)}", remedy=remedy)


def _without_columns(layout: Layout, values: Sequence[Any]) -> Layout:
    if not values:
        return layout
    if layout.required:
        raise OpenWorldError(f"there are no named columns, so none is {layout.required[0]!r}")
    first = values[0]
    if not isinstance(first, Samples):
        return replace(layout, kind=layout.kind or _kind_of_value(first))
    if layout.kind not in (None, "signal"):
        raise OpenWorldError(f"this is a recording, but the world's kind is {layout.kind}")
    if first.rate and layout.sample_rate not in (None, first.rate):
        raise OpenWorldError(f"sampled at {first.rate} Hz, but the world's are at {layout.sample_rate} Hz; resample it")
    rate = layout.sample_rate or first.rate
    return replace(layout, kind="signal", window=layout.window or DEFAULT_WINDOW, sample_rate=rate)


def _kind_of_value(value: Any) -> Kind:
    if isinstance(value, Entry):
        return "log"
    if isinstance(value, Path | bytes | dict) or (isinstance(value, str) and value.startswith("data:image/")):
        return "image"
    if not isinstance(value, list | np.ndarray):
        return "text"
    array = value if isinstance(value, np.ndarray) else np.array(value, dtype=object)
    if array.ndim == 1:
        return "vector"
    return "image" if array.ndim > 2 or array.dtype == np.uint8 else "signal"


def _kind_of_columns(columns: Columns) -> Kind:
    numeric = _numeric(columns)
    whole = _whole_item_column(columns)
    if whole and "text" not in map(column_key, columns):
        first = columns[whole][0]
        return "vector" if isinstance(first, str) and first.startswith("[") else _kind_of_value(first)
    if text := _text_column(columns):
        others = {name: cells for name, cells in columns.items() if name != text}
        informs = column_key(text) != "text" and (
            len(numeric) > _IDS_BESIDE_TEXT or any(map(_describes, others.values()))
        )
        if informs or _prose(others):
            return "table"
        return "log" if looks_like_log([str(cell) for cell in columns[text]]) else "text"
    stems = {re.sub(r"\d+", "", name) for name in numeric}
    is_numbered = len(numeric) == len(columns) >= _VECTOR_COLUMNS and len(stems) == 1
    return "vector" if is_numbered and _on_one_scale(columns) else "table"


def _on_one_scale(columns: Columns) -> bool:
    """A vector is compared as it is, so among sensors in different units the widest would drown the rest."""
    spreads = []
    for cells in columns.values():
        with suppress(ValueError, TypeError):
            spreads.append(float(np.ptp(np.array(cells, float))))
    spreads = [spread for spread in spreads if spread > 0]
    return not spreads or max(spreads) <= _WIDEST_COORDINATE * median(spreads)


def _text_column(columns: Columns) -> str | None:
    worded = {column_key(name): name for name, cells in columns.items() if not all(map(is_number, cells))}
    for usual in _TEXT_NAMES:
        if usual in worded and (usual == "text" or _words(columns[worded[usual]]) >= _PROSE_WORDS):
            return worded[usual]
    prose = [name for name in worded.values() if _is_varied(columns[name])] if len(columns) == 1 else _prose(columns)
    return max(prose, key=lambda name: _words(columns[name]), default=None)


def _prose(columns: Columns) -> list[str]:
    return [
        name
        for name, cells in columns.items()
        if _is_varied(cells) and isinstance(cells[0], str) and _words(cells) >= _PROSE_WORDS
    ]


def _words(cells: list[Any]) -> float:
    return fmean(len(_WORD.findall(str(cell)[:_CELL_START])) for cell in cells)


def _is_varied(cells: list[Any]) -> bool:
    return 2 * len(set(map(str, cells))) > len(cells)


def _describes(cells: list[Any]) -> bool:
    """Whether a column holds categories or measurements, as opposed to ids, dates or one value."""
    distinct = set(map(str, cells))
    is_measured = all(map(is_number, cells)) and (len(distinct) < len(cells) or not all(map(str.isdigit, distinct)))
    return len(distinct) > 1 and (is_measured or not _is_varied(cells))


def _only(columns: Columns) -> str | None:
    return next(iter(columns)) if len(columns) == 1 else None


def _numeric(columns: Columns) -> list[str]:
    """By the majority, so that one spoiled cell makes a bad item and not another layout."""
    return [name for name, cells in columns.items() if cells and 2 * sum(map(is_number, cells)) >= len(cells)]


def _whole_item_column(columns: Columns) -> str | None:
    """The column in which one cell is a whole vector, window or image."""
    for name, cells in columns.items():
        cell = cells[0] if cells else None
        if isinstance(cell, np.ndarray | bytes) or (isinstance(cell, dict) and "bytes" in cell):
            return name
        if isinstance(cell, list) and cell and (is_number(cell[0]) or isinstance(cell[0], list)):
            return name
        if isinstance(cell, str) and re.match(r"\[[\[\s]*-?\d[^\]]*,|data:image/", cell):
            return name
    return None


def _with_features(layout: Layout, rest: Columns, spelled: dict[str, str]) -> Layout:
    wanted = layout.features or ()
    present = [spelled[column_key(name)] for name in wanted if column_key(name) in spelled]
    # Columns that are merely numbered, or that share no name with the world's, count by position.
    if present and not all(map(is_number, wanted)) and len(present) < len(wanted):
        raise no_column(next(name for name in wanted if column_key(name) not in spelled), list(spelled.values()))
    if not present or len(present) < len(wanted):
        present = _find_features(layout, rest)
    is_recording = layout.kind == "signal" and len(present) <= MAX_CHANNELS // 4 and not _whole_item_column(rest)
    return replace(layout, features=tuple(present), window=layout.window or (DEFAULT_WINDOW if is_recording else None))


def _find_features(layout: Layout, rest: Columns) -> list[str]:
    whole = _whole_item_column(rest)
    if layout.kind == "image":
        whole = whole or next((name for name in rest if column_key(name) in ("image", "item")), None)
        if whole is None:
            raise OpenWorldError("there are no images here; give a folder of image files, with one subfolder per class")
    found = [whole] if whole else [name for name in _numeric(rest) if column_key(name) not in _CLOCK_NAMES]
    if not found:
        raise OpenWorldError(f"there are no columns of numbers, which the world's kind ({layout.kind}) needs")
    return found
