"""A world's labels and verdicts as rows."""

import base64
import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from openworld.readers.formats import PHOTO_NOTE
from openworld.readers.layout import WORDED, Layout, column_key
from openworld.readers.spelling import spell_time
from openworld.records import Item

if TYPE_CHECKING:
    from openworld import Receipt, World

Row = dict[str, Any]

_VERDICT = ("label", "closest", "novelty", "p_value", "confidence")
VERDICT_COLUMNS = ("id", *_VERDICT, "error", "metadata")
EXPORTED_VERDICT_COLUMNS = ("id", *_VERDICT, "error", "time", "labelled_as", "item", "metadata")
_PAGE = 500
_CELL_NUMBERS = 2000  # as JSON, more would not fit a spreadsheet's cell of 32,767 characters


def verdict_rows(receipt: Receipt) -> list[Row]:
    """`label` is None for unknown. Only a bad item has `error`, and its scores are None."""
    scores = (column.tolist() for column in (receipt.novelty, receipt.p_values, receipt.confidence))
    rows: list[Row] = [
        {"id": id_, "label": label, "closest": closest, "novelty": novelty, "p_value": p, "confidence": confidence}
        for id_, label, closest, novelty, p, confidence in zip(
            receipt.ids, receipt.labels, receipt.closest, *scores, strict=True
        )
    ]
    for position, error in receipt.errors.items():
        rows[position].update(novelty=None, p_value=None, confidence=None, error=error)
    for row, metadata in zip(rows, receipt.metadata, strict=True):
        if metadata:
            row["metadata"] = metadata
    return rows


def export_verdicts(world: World) -> Iterator[Row]:
    """Every ingested item's verdict as given on arrival, oldest first. Text and table items come with it."""
    read = world.items if world.kind in (*WORDED, "table") else world.verdicts  # the latter decodes no content
    for item in _all_items(read):
        if item.verdict is None and item.error is None:
            continue
        scores = {name: getattr(item.verdict, name, None) for name in _VERDICT}
        yield {
            "id": item.id,
            **scores,
            "error": item.error,
            "time": item.time.isoformat(),
            "labelled_as": item.label,
            "item": item.content if isinstance(item.content, str | dict) else None,
            "metadata": item.metadata,
        }


@dataclass(frozen=True)
class LabelTable:
    """The columns of the world's first file, in their order and spelling, and then any others that examples have."""

    layout: Layout
    short_cells: bool  # leaves out an item that no spreadsheet's cell holds
    spellings: dict[str, str]  # of each column, by its key

    @classmethod
    def of(cls, world: World, *, short_cells: bool = False) -> Self:
        layout = Layout.of(world)
        first = layout.order or (layout.id or "id", layout.label or "label")
        table = cls(layout, short_cells, {})
        for name in (*first, layout.label or "label", layout.id or "id"):
            table.spellings.setdefault(column_key(name), name)
        if world.kind in WORDED:
            table.spellings.setdefault(column_key(layout.text or "text"), layout.text or "text")
        for item in examples(world):  # a header must name every column before the first row
            for name in table._cells(item):
                table.spellings.setdefault(column_key(name), name)
        return table

    @property
    def columns(self) -> list[str]:
        return list(self.spellings.values())

    @property
    def name_columns(self) -> set[str]:
        """Where 007 and 1.10 are no numbers."""
        names = (self.layout.id or "id", self.layout.label or "label", self.layout.text or "text")
        return {self.spellings.get(column_key(name), name) for name in names}

    def row(self, item: Item) -> Row:
        cells = {column_key(name): cell for name, cell in self._cells(item).items()}
        row = {name: cells.get(key) for key, name in self.spellings.items()}
        if self.layout.kind == "image" and not self.short_cells:
            row[self.spellings[column_key(self._whole)]] = (
                f"data:image/png;base64,{base64.b64encode(png(item.content)).decode()}"
            )
        return row

    @property
    def _whole(self) -> str:
        """The column that holds a whole array."""
        features = self.layout.features or ()
        return features[0] if len(features) == 1 and not self.layout.window else str(self.layout.kind)

    def _cells(self, item: Item) -> Row:
        layout = self.layout
        own = {layout.id or "id": item.id, layout.label or "label": item.label}
        taken = set(map(column_key, own))
        content = {
            f"item.{name}" if column_key(name) in taken else name: cell for name, cell in self._content(item).items()
        }
        arrival = (
            {layout.time: spell_time(item.time.timestamp(), layout.time_format)} if layout.time and item.verdict else {}
        )
        rest = {name: cell for name, cell in (item.metadata or {}).items() if name != "label"}
        return content | {name: cell for name, cell in (rest | arrival).items() if name not in content} | own

    def _content(self, item: Item) -> Row:
        layout, content = self.layout, item.content
        if not isinstance(content, np.ndarray):
            return content if isinstance(content, dict) else {layout.text or "text": content}
        if layout.features and len(content) == len(layout.features) == content.size:
            return dict(zip(layout.features, map(float, map(str, content)), strict=True))  # in as few digits as came
        if self.short_cells and (layout.kind == "image" or content.size > _CELL_NUMBERS):
            return {}
        return {self._whole: content}


def examples(world: World) -> Iterator[Item]:
    return _all_items(partial(world.items, status="example"))


def _all_items(read: Callable[..., list[Item]]) -> Iterator[Item]:
    after = 0
    while page := read(after=after, limit=_PAGE):
        yield from page
        after = page[-1].position


def png(pixels: np.ndarray, note: Row | None = None) -> bytes:
    from PIL import Image, PngImagePlugin

    file, chunks = io.BytesIO(), PngImagePlugin.PngInfo()
    if note:
        chunks.add_text(PHOTO_NOTE, json.dumps(note))
    Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(file, "PNG", pnginfo=chunks)
    return file.getvalue()
