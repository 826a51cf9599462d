"""How items look, in each kind of world."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, Self

import htpy as h
from htpy import Element, Node

from openworld import World
from openworld.readers import Layout
from openworld.records import Explanation, Item, Kind
from openworld_ui import pictures
from openworld_ui.widgets import class_chip

Size = Literal["line", "tile", "large"]
Tool = Callable[[Item], Node] | None

TEXT_LENGTH = {"line": 240, "tile": 600, "large": 20_000}  # characters sent to the browser
IMAGE_SIDE = {"line": 64, "tile": 160, "large": 512}
SIGNAL_POINTS = {"line": 48, "tile": 64, "large": 320}
VARIABLE = "<*>"
CELL_LENGTH = 120
DECIMALS = 4
LINE_COLUMNS = 5
GRID_COLUMNS = 16  # of a table of many rows
COMPARED_COLUMNS = 200  # of one row beside its neighbours
METADATA_FIELDS = 4
UNUSUAL_SHARE = 0.1  # of the distance to the nearest examples: a column with this much is marked
EXPLAINED_ITEMS = 4  # enough to find the columns that set a whole selection apart


@dataclass(frozen=True)
class Look:
    kind: Kind
    unusual: Mapping[str, float]  # for tables: each column's share of what sets the items apart, largest first
    order: Sequence[str] = ()  # of the columns in the user's file
    prose: Sequence[str] = ()  # the columns that hold it; a row with any is shown as a text

    @classmethod
    def of(cls, world: World, items: Sequence[Item] = ()) -> Self:
        shares: dict[str, float] = {}
        explained = items[:EXPLAINED_ITEMS] if world.kind == "table" else []
        for item in explained:
            for column, share in world.explain_stored(item.id).unusual_columns.items():
                shares[column] = shares.get(column, 0) + share / len(explained)
        prose = [name for name, treatment in world.columns().items() if treatment == "text"]
        unusual = dict(sorted(shares.items(), key=lambda pair: -pair[1]))
        return cls(world.kind, unusual, Layout.of(world).order if world.kind == "table" else (), prose)

    @property
    def shape(self) -> Kind:
        return "text" if self.prose else self.kind

    @classmethod
    def explaining(cls, world: World, explanation: Explanation) -> Self:
        """Some column always differs most, but it is worth marking only in an unknown item."""
        return replace(cls.of(world), unusual=explanation.unusual_columns if explanation.verdict.label is None else {})

    def content(self, content: Any, size: Size) -> Node:
        if isinstance(content, str):
            text = shorten(content.strip(), TEXT_LENGTH[size])
            return h.span(class_=["text", {"log": self.kind == "log"}], dir="auto")[text]
        if self.kind == "table":
            return self._row(content, size)
        if self.kind == "image":
            return pictures.thumbnail(content, IMAGE_SIDE[size])
        return pictures.signal(content, SIGNAL_POINTS[size]) if self.kind == "signal" else pictures.vector(content)

    def line(self, item: Item) -> Node:
        return h.span(class_=["brief", f"of-{self.shape}"])[
            self.content(item.content, "line"), self.caption(item, with_id=True)
        ]

    def caption(self, item: Item, *, with_id: bool = False) -> Node:
        text = metadata(item)
        return (with_id or text) and h.small(".caption")[with_id and [h.bdi(".id")[item.id], text and " · "], text]

    def grid(self, items: Sequence[Item], *, ticks: bool = False, labels: bool = False, tool: Tool = None) -> Element:
        """`tool` makes each item's button."""
        if self.shape == "table":
            return self._table(items, ticks, labels, tool)
        return h.div(class_=["grid", f"of-{self.shape}"])[(self._tile(item, ticks, labels, tool) for item in items)]

    def compare(self, rows: Sequence[tuple[Node, Mapping[str, Any]]], limit: int = COMPARED_COLUMNS) -> Element:
        """Titled table rows side by side, with the unusual columns on top. One that reads alike is not marked."""
        body = (
            h.tr(class_={"unusual": self._is_unusual(name) and len({_cell(row, name) for _, row in rows}) > 1})[
                h.th(title=name)[name], (h.td(title=_cell(row, name))[_cell(row, name)] for _, row in rows)
            ]
            for name in self._columns([row for _, row in rows], limit)
        )
        head = h.thead[h.tr[h.th["Column"], (h.th[title] for title, _ in rows)]]
        return h.div(".scroller")[h.table(".compare")[head, h.tbody[body]]]

    def _row(self, row: Mapping[str, Any], size: Size) -> Node:
        texts = [self.content(str(row[name]), size) for name in self.in_order(row) if name in self.prose and row[name]]
        others = self._columns([{name: row[name] for name in row if name not in self.prose}], LINE_COLUMNS)
        pairs = h.span(".pairs")[(h.span[h.small[name], " ", _cell(row, name)] for name in others)]
        return h.span(".prose")[texts, pairs] if texts else pairs

    def in_order(self, columns: Iterable[str]) -> list[str]:
        places = {name: place for place, name in enumerate(self.order)}
        return sorted(columns, key=lambda name: places.get(name, len(places)))

    def _tile(self, item: Item, ticks: bool, labels: bool, tool: Tool) -> Element:
        return (h.label if ticks else h.div)(".tile", title=f"{item.id}\n{metadata(item)}".strip())[
            ticks and tick(item),
            h.span(".body")[
                self.content(item.content, "tile"),
                self.caption(item, with_id=ticks or bool(tool) or self.kind == "vector"),
                labels and item.label and class_chip(item.label),
            ],
            tool(item) if tool else None,
        ]

    def _table(self, items: Sequence[Item], ticks: bool, labels: bool, tool: Tool) -> Element:
        columns = self._columns([item.content for item in items], GRID_COLUMNS)
        cells = {name: h.td(class_={"unusual": self._is_unusual(name)}) for name in columns}
        head = h.tr[
            h.th if ticks or tool else None,
            h.th["Id"],
            labels and h.th["Class"],
            (h.th(class_={"unusual": self._is_unusual(name)})[name] for name in columns),
        ]
        body = (
            h.tr(title=f"{item.id}\n{metadata(item)}".strip())[
                ticks and h.td(".tick")[h.label[tick(item)]],
                h.td[tool(item)] if tool else None,
                h.td(".id.muted")[item.id],
                labels and h.td[item.label and class_chip(item.label)],
                (cell[_cell(item.content, name)] for name, cell in cells.items()),
            ]
            for item in items
        )
        width = max((len(item.content) for item in items), default=0)
        note = width > len(columns) and h.caption[f"{len(columns)} of {width:,} columns."]
        return h.div(".scroller")[h.table(".rows")[note, h.thead[head], h.tbody[body]]]

    def _columns(self, rows: Sequence[Mapping[str, Any]], limit: int) -> list[str]:
        """The unusual ones first, then words, which say more at a glance than numbers, and zeros last."""
        rank = {name.casefold(): place for place, name in enumerate(self.unusual)}
        filled = {name for row in rows for name, cell in row.items() if cell and _number(cell) != 0}
        words = {name for row in rows for name, cell in row.items() if cell and _number(cell) is None}
        names = self.in_order(dict.fromkeys(name for row in rows for name in row))
        return sorted(names, key=lambda n: (rank.get(n.casefold(), len(rank)), n not in words, n not in filled))[:limit]

    def _is_unusual(self, column: str) -> bool:
        marked = (name for name, share in self.unusual.items() if share >= UNUSUAL_SHARE)
        return column.casefold() in map(str.casefold, marked)


def template(text: str) -> Element:
    """A log message, with its variable parts marked."""
    first, *others = text.split(VARIABLE)
    return h.span(".text.log")[first, ((h.mark(title="This part varies")[VARIABLE], part) for part in others)]


def typical_row(items: Sequence[Item]) -> dict[str, Any]:
    """Each column's middle number, or else its commonest value."""
    typical = {}
    for name in items[0].content:
        cells = [item.content.get(name) for item in items]
        numbers = sorted((cell for cell in cells if _number(cell) is not None), key=float)
        words = Counter(_cell(item.content, name) for item in items)
        typical[name] = numbers[len(numbers) // 2] if 2 * len(numbers) > len(cells) else words.most_common(1)[0][0]
    return typical


def metadata(item: Item) -> str:
    fields = islice((item.metadata or {}).items(), METADATA_FIELDS)
    return " · ".join(shorten(f"{name}: {value}", CELL_LENGTH) for name, value in fields)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"


def _number(cell: Any) -> float | None:
    """The cells of a CSV file are stored as text."""
    try:
        return number if math.isfinite(number := float(cell)) else None
    except TypeError, ValueError, OverflowError:
        return None


def _cell(row: Mapping[str, Any], column: str) -> str:
    """Only long fractions are rounded: other text that reads as a number, such as 007 or 1.10, may be a code."""
    value = row.get(column)
    if len(str(value).partition(".")[2]) > DECIMALS and (number := _number(value)) is not None:
        return f"{number:.{DECIMALS}g}" if abs(number) < 1000 else f"{number:.1f}"
    return "–" if value in (None, "") else shorten(str(value), CELL_LENGTH)


def tick(item: Item) -> Node:
    """Its value is the id and the label as shown, which is what `actions.apply_label` takes."""
    return h.input(type="checkbox", checked=True, value=json.dumps([item.id, item.label]), aria_label=item.id)
