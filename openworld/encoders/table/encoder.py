"""Rows to vectors: scaled numbers, marks for gaps, categories and free text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from openworld.encoders.arrays import MAX_WIDTH
from openworld.encoders.base import Encoded
from openworld.encoders.features import (
    EMBEDDING_SHARE,
    FIT_ROWS,
    STUDIED_ROWS,
    Block,
    Features,
    canonical_order,
    evenly,
)
from openworld.encoders.table.cells import ABSENT, by_column, numbers_in, word_in
from openworld.encoders.table.codec import cells_of
from openworld.encoders.table.columns import Column, ColumnOptions, fit_columns, listed
from openworld.encoders.table.hashing import CODE_WIDTH, TEXT_WIDTH, category_block, text_block
from openworld.encoders.table.inference import Treatment
from openworld.encoders.table.numeric import Scaling
from openworld.encoders.table.prose import Prose, texts_in
from openworld.encoders.text.encoder import TextEncoder
from openworld.errors import OpenWorldError
from openworld.parts import Part

CHUNK_ROWS = 1_024  # parsed at a time, which bounds the memory that a batch needs
COPIES = 4  # rows repeated less are copies, which would hide that ids are unique; more, and they are categories
ROWS_PER_SCALE = 10  # with this many for each number column, no row has much say in its own vector
MIN_HALVED = 40  # rows; half of fewer cannot certify a false alarm rate of 5%
# In standard deviations of a number column:
CATEGORY_WEIGHT = 2.0  # another category is as far as a plain outlier in one column
TEXT_WEIGHT = 2.0  # and so is a text with no word in common
PROSE_WEIGHT = 4.0  # even unrelated sentences share much of their vectors
GAP_WEIGHT = 1.0  # a gap is a mild difference, as sensors drop out in every class
PROSE_WIDTH = 1_280  # at most, under the built-in models
MAX_WEIGHED_CATEGORIES = 8  # columns; more share one weight

NUMBERS, TEXTS, CATEGORIES = "numbers", "words", "categories"


@dataclass(frozen=True)
class _Coordinates:
    """Of some rows, with each column still apart."""

    numbers: np.ndarray
    gaps: np.ndarray
    categories: dict[str, np.ndarray]
    texts: dict[str, np.ndarray]
    prose: dict[str, np.ndarray]
    errors: dict[int, str]


@dataclass(frozen=True, eq=False)
class TableEncoder(Features):
    tag = "table"
    options: ColumnOptions
    prose: Prose | None = None  # without it, text is matched by its words alone
    columns: Sequence[Column] = ()
    scaling: Scaling | None = None

    @property
    def fitted(self) -> bool:
        return self.scaling is not None

    @property
    def learns(self) -> bool:
        return True

    @property
    def blocks(self) -> list[Block]:
        """Beside prose, which a few idle categories would drown, each of those has a weight of its own."""
        if not self.fitted:
            return []
        pieces = self._pieces(self._coordinates([]))
        blocks = [Block(name, piece.shape[1]) for name, piece in pieces.items()]
        for name, encoder in self._prose_columns.items():
            blocks += [block._replace(name=f"{name}: {block.name}") for block in encoder.blocks]
        return blocks

    @property
    def embedding_share(self) -> float:
        return 0 if self._prose_columns else EMBEDDING_SHARE

    def fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> tuple[Features, np.ndarray]:
        """Many scales flatter the few rows that they came from, so then half the rows are kept to calibrate."""
        table, trained = super().fit(contents, labels)
        assert isinstance(table, TableEncoder)
        if labels and MIN_HALVED <= len(contents) < ROWS_PER_SCALE * len(table._treated_as("number")):
            half = canonical_order(contents, labels)[1::2]
            trained[half], rows = True, evenly(half, FIT_ROWS).tolist()
            table = table._scaled([cells_of(contents[row]) for row in rows], [labels[row] for row in rows])
        return table, trained

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        distinct = {content: cells_of(content) for content in contents}
        rows = [distinct[content] for content in contents]
        evidence = list(distinct.values()) if len(rows) < COPIES * len(distinct) else rows
        table = replace(self, columns=fit_columns(evidence, self.options, self.columns))
        texts = [column.name for column in table._treated_as("text")]
        width = sum(len(column.categories) for column in table.columns)
        width += len(texts) * (PROSE_WIDTH if self.prose else TEXT_WIDTH)
        if width > MAX_WIDTH:
            raise OpenWorldError("the table has too many category and text columns; choose some with `columns`")
        studied = evenly(np.arange(len(rows)), STUDIED_ROWS).tolist()
        cells = by_column([rows[row] for row in studied], texts)
        prose = self.prose and self.prose.fit(cells, labels and [labels[row] for row in studied])
        return replace(table, prose=prose)._scaled(rows, labels)

    def _scaled(self, rows: Sequence[Mapping[str, Any]], labels: Sequence[str] | None) -> Self:
        names = [column.name for column in self._treated_as("number")]
        numbers = _numbers(by_column(rows, names), names, len(rows), {})
        return replace(self, scaling=Scaling.fit(numbers, labels))

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        chunks, errors = [], {}
        for at in range(0, max(1, len(contents)), CHUNK_ROWS):
            found = self._coordinates(contents[at : at + CHUNK_ROWS])
            chunks.append(np.hstack([*self._pieces(found).values(), *found.prose.values()], dtype=np.float32))
            errors.update({at + row: cause for row, cause in sorted(found.errors.items())})
        vectors = np.concatenate(chunks)
        vectors[list(errors)] = 0
        return Encoded(vectors, errors)

    def column_distances(self, content: bytes, others: Sequence[bytes], blocks: Sequence[Block]) -> dict[str, float]:
        found, weights = self._coordinates([content, *others]), {block.name: block.weight for block in blocks}
        columns = {name: block * weights.get(TEXTS, 1) ** 0.5 for name, block in found.texts.items()}
        for name, block in found.categories.items():
            columns[name] = block * weights.get(f"{name}: category", weights.get(CATEGORIES, 1)) ** 0.5
        for place, column in enumerate(self._treated_as("number")):
            block = np.stack([found.numbers[:, place], found.gaps[:, place]], axis=1)
            columns[column.name] = block * weights.get(NUMBERS, 1) ** 0.5
        for name, encoder in self._prose_columns.items():
            gains = [weights[f"{name}: {block.name}"] ** 0.5 for block in encoder.blocks for _ in range(block.width)]
            columns[name] = found.prose[name] * gains
        return {name: float(np.square(block[1:] - block[0]).sum()) for name, block in columns.items()}

    def describe(self) -> Mapping[str, str]:
        model = {"(model)": self.prose.model.describe()["text"]} if self.prose and self.prose.columns else {}
        return {column.name: column.describe() for column in self.columns} | model

    def treatments(self) -> Mapping[str, str]:
        return {column.name: column.treatment for column in self.columns}

    def to_part(self) -> Part:
        meta = {"encoder": self.tag, "wishes": asdict(self.options), "columns": list(map(asdict, self.columns))}
        prose = self.prose.to_part() if self.prose else Part()
        return Part({**(asdict(self.scaling) if self.scaling else {}), **prose.arrays}, meta | {"prose": prose.meta})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        columns = [Column(**column) for column in part.meta["columns"]]
        scaling = Scaling(*(part.arrays[one.name] for one in fields(Scaling))) if columns else None
        prose = Prose.from_part(Part(part.arrays, part.meta["prose"])) if part.meta.get("prose") else None
        return cls(ColumnOptions(**part.meta["wishes"]), prose, columns, scaling)

    @property
    def _prose_columns(self) -> Mapping[str, TextEncoder]:
        return self.prose.columns if self.prose else {}

    def _treated_as(self, *treatments: Treatment) -> list[Column]:
        return [column for column in self.columns if column.treatment in treatments]

    def _coordinates(self, contents: Sequence[bytes]) -> _Coordinates:
        assert self.scaling is not None
        used = self._treated_as("number", "category", "text")
        cells = by_column([cells_of(content) for content in contents], [column.name for column in used])
        errors = _missing_columns(cells, used)
        numbers = _numbers(cells, [column.name for column in self._treated_as("number")], len(contents), errors)
        worded = [column for column in self._treated_as("category", "text") if column.name not in self._prose_columns]
        words = {column.name: list(map(word_in, cells[column.name])) for column in worded}
        categories = {
            one.name: CATEGORY_WEIGHT * one.familiarity * category_block(one.name, words[one.name], one.categories)
            for one in self._treated_as("category")
        }
        texts = {one.name: TEXT_WEIGHT * text_block(words[one.name]) for one in worded if one.treatment == "text"}
        prose = {name: PROSE_WEIGHT * one.vectors(texts_in(cells[name])) for name, one in self._prose_columns.items()}
        gaps = GAP_WEIGHT * np.isnan(numbers)
        return _Coordinates(self.scaling.scale(numbers), gaps, categories, texts, prose, errors)

    def _pieces(self, found: _Coordinates) -> dict[str, np.ndarray]:
        """By block. Unexpected gaps share one coordinate and codes share theirs, or most of a vector would be zeros."""
        assert self.scaling is not None
        expected = np.array([column.has_gaps for column in self._treated_as("number")], bool)
        unexpected = np.linalg.norm(found.gaps[:, ~expected], axis=1, keepdims=True)
        pieces = {NUMBERS: [self.scaling.whiten(found.numbers), found.gaps[:, expected], unexpected]}
        if found.prose and not len(expected):
            pieces.clear()
        if found.texts:
            pieces[TEXTS] = list(found.texts.values())
        if found.prose and len(found.categories) <= MAX_WEIGHED_CATEGORIES:
            pieces |= {f"{name}: category": [block] for name, block in found.categories.items()}
        elif found.categories:
            codes: list[np.ndarray] = [block[:, -CODE_WIDTH:] for block in found.categories.values()]
            pieces[CATEGORIES] = [*(block[:, :-CODE_WIDTH] for block in found.categories.values()), np.sum(codes, 0)]
        return {name: np.hstack(parts) for name, parts in pieces.items()}


def _missing_columns(cells: Mapping[str, Sequence[Any]], columns: Sequence[Column]) -> dict[int, str]:
    absent: dict[int, list[Column]] = {}
    for column in columns:
        if ABSENT in cells[column.name]:
            for row, cell in enumerate(cells[column.name]):
                if cell is ABSENT:
                    absent.setdefault(row, []).append(column)
    errors = {}
    for row, lacking in absent.items():
        if names := [column.name for column in lacking if column.required or len(lacking) == len(columns)]:
            errors[row] = f"the row has no column {listed(names)}; add it, empty if the value is unknown"
    return errors


def _numbers(
    cells: Mapping[str, Sequence[Any]], names: Sequence[str], count: int, errors: dict[int, str]
) -> np.ndarray:
    """Shaped (rows, columns), with NaN for gaps. A cell that is no number is NaN too, and is added to `errors`."""
    numbers = np.array([numbers_in(cells[name]) for name in names]).reshape(len(names), count).T
    for row, place in np.argwhere(np.isinf(numbers)).tolist():
        cell = str(cells[names[place]][row])[:60]
        errors.setdefault(row, f"column {names[place][:60]!r} holds {cell!r}, which is not a finite number")
        numbers[row, place] = np.nan
    return numbers
