"""A world's labels and verdicts, as JSON Lines or as CSV that a spreadsheet can open safely."""

import base64
import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, Any, Literal

import orjson

from openworld.records import Item

if TYPE_CHECKING:
    from openworld import Receipt, World

Format = Literal["csv", "jsonl"]
Row = dict[str, Any]

VERDICT_COLUMNS = ("id", "label", "closest", "novelty", "p_value", "error", "metadata")
_PAGE = 500
# A spreadsheet that splits at semicolons or tabs starts a new cell there, and a new row after a line break.
_FORMULA = re.compile(r"^(?=\s*[=+\-@＝＋－＠]|[\t\r])|(?<=[;\t\r\n])(?=[ \"]*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def to_json(value: Any) -> bytes:
    """Takes dataclasses, arrays and times too. NaN becomes null."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def verdict_rows(receipt: Receipt) -> list[Row]:
    """`label` is None for unknown. Only a bad item has `error`, and its scores are None."""
    scores = zip(receipt.novelty.tolist(), receipt.p_values.tolist(), strict=True)
    rows: list[Row] = [
        {"id": id_, "label": label, "closest": closest, "novelty": novelty, "p_value": p_value}
        for id_, label, closest, (novelty, p_value) in zip(
            receipt.ids, receipt.labels, receipt.closest, scores, strict=True
        )
    ]
    for position, error in receipt.errors.items():
        rows[position].update(novelty=None, p_value=None, error=error)
    for row, metadata in zip(rows, receipt.metadata, strict=True):
        if metadata:
            row["metadata"] = metadata
    return rows


def export_verdicts(world: World) -> Iterator[Row]:
    """Every ingested item's verdict as given on arrival, oldest first. Text and table items come with it."""
    read = world.items if world.kind in ("text", "table") else world.verdicts  # the latter decodes no content
    for item in _all_items(read):
        if item.verdict is None and item.error is None:
            continue
        scores = {name: getattr(item.verdict, name, None) for name in ("label", "closest", "novelty", "p_value")}
        yield {
            "id": item.id,
            **scores,
            "error": item.error,
            "time": item.time.isoformat(),
            "labelled_as": item.label,
            "item": item.content if isinstance(item.content, str | dict) else None,
            "metadata": item.metadata,
        }


def export_labels(world: World) -> Iterator[Row]:
    """Every example with the label that a person gave it, in a form that `init --from` and `teach` read."""
    columns: dict[str, Any] = {}
    examples = partial(world.items, status="example")
    if world.kind == "table":  # a CSV header must name every column before the first row
        for item in _all_items(examples):
            columns.update(dict.fromkeys(item.content))
    for item in _all_items(examples):
        if world.kind == "table":
            cells = {**columns, **item.content}
            content = {f"item.{name}" if name in ("id", "label") else name: cell for name, cell in cells.items()}
        else:
            content = {world.kind: _png(item.content) if world.kind == "image" else item.content}
        yield {"id": item.id, "label": item.label, **content}


def _all_items(read: Callable[..., list[Item]]) -> Iterator[Item]:
    after = 0
    while page := read(after=after, limit=_PAGE):
        yield from page
        after = page[-1].position


def _png(pixels: Any) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def write_rows(
    rows: Iterable[Row], file: IO[bytes], format: Format, columns: Sequence[str] | None = None, *, header: bool = True
) -> int:
    """Streams the rows and returns their number. CSV has `columns`, or else those of the first row."""
    count = 0
    table = csv.writer(codecs.getwriter("utf-8")(file))
    for count, row in enumerate(rows, 1):
        if format == "jsonl":
            file.write(to_json(row) + b"\n")
            continue
        columns = columns or list(row)
        if header and count == 1:
            table.writerow(map(_cell, columns))
        table.writerow([_cell(row.get(name)) for name in columns])
    return count


def _cell(value: Any) -> Any:
    """An apostrophe before what a spreadsheet would run as a formula makes it text."""
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else to_json(value).decode()
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
