"""All that the commands print. Users' text stays text: no markup is read, and no control character gets through."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any

from openworld.errors import OpenWorldError
from openworld.wording import counted

if TYPE_CHECKING:
    from rich.console import Console

# Control characters, and the marks that reorder text or end a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FLAGS = {"class_name": "class", "source": "from", "columns": "column"}  # where the library's name differs
_BRIEF_CHARACTERS = 200
_LISTED_NAMES = 8
_CLASS_CHARACTERS = 32  # beside an id, this leaves room for the item in 80 columns


def safe(text: object) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def say(message: str) -> None:
    print(safe(message))


def note(message: str) -> None:
    """To stderr, so that it never mixes with piped results."""
    print(safe(message), file=sys.stderr)


def worded(error: OpenWorldError) -> str:
    flags = [f"--{_FLAGS.get(name, name).replace('_', '-')}" for name in error.remedy]
    return f"{error.cause} Pass {' or '.join(flags)}." if flags else error.cause


def brief(item: Any, length: int = _BRIEF_CHARACTERS) -> str:
    """An item in one short line."""
    if isinstance(item, Mapping):
        item = ", ".join(f"{name}={cell}" for name, cell in item.items())
    elif hasattr(item, "shape"):
        item = f"{' × '.join(map(str, item.shape))} {'pixels' if item.dtype == 'uint8' else 'numbers'}"
    text = str(item)
    return " ".join(text[:length].split()) + "..." * (len(text) > length)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED_NAMES:,} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(repr(name[:40]) for name in names[:_LISTED_NAMES]) + more


def show(records: Iterable[Any], columns: Mapping[str, Callable[[Any], Any]], empty: str) -> None:
    """A table of `columns` in a terminal, and the whole records as JSON Lines in a pipe."""
    records = list(records)
    if not records:
        note(empty)
    elif sys.stdout.isatty():
        table(list(columns), [[cell(record) for cell in columns.values()] for record in records])
    else:
        json_lines(records)


def json_lines(records: Iterable[Any]) -> None:
    from openworld.export import write_rows

    write_rows(records, sys.stdout.buffer, "jsonl")
    sys.stdout.buffer.flush()


def table(headings: Sequence[str] | None, rows: Sequence[Sequence[Any]]) -> None:
    """The last column takes the room that is left, and wraps; ids in the others stay whole."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD if headings else None, show_header=bool(headings), show_edge=False, pad_edge=False)
    for at, cells in enumerate(zip(*rows, strict=True)):
        is_number = headings and all(isinstance(cell, int | float | None) for cell in cells)
        grid.add_column(
            headings[at] if headings else "",
            justify="right" if is_number else "left",
            no_wrap=at < len(rows[0]) - 1,
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else Text(_cell(cell)) for cell in row))
    _console(sys.stdout).print(grid)


def verdict_cell(label: str | None, error: str | None = None) -> Any:
    """In brackets and colour, since a class may itself be called "unknown"."""
    from rich.text import Text

    if error or label is None:
        return Text("(bad)", "red") if error else Text("(unknown)", "yellow")
    return Text(safe(brief(label, _CLASS_CHARACTERS)))


def _cell(value: Any) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return "" if value != value else f"{value:.3f}"
    return "" if value is None else safe(value)


def _console(file: IO[str]) -> Console:
    from rich.console import Console

    return Console(file=file, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(doing: str, *, shown: bool = True) -> Iterator[Callable[..., None]]:
    """A bar on a terminal's stderr. It pulses until it is told the share done and the items so far."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=_console(sys.stderr), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(safe(doing), total=None)

        def advance(share: float, items: int | None = None) -> None:
            description = safe(doing if items is None else f"{doing}: {counted(items, 'item')}")
            bar.update(task, description=description, completed=share, total=1 if 0 < share < 1 else None)

        yield advance
