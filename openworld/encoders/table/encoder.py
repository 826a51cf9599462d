"""Rows to vectors: scaled numbers, marks for gaps, categories and free text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from openworld.encoders.arrays import MAX_WIDTH
from openworld.encoders.base import Encoded
from openworld.encoders.features import Features
from openworld.encoders.table.cells import ABSENT, by_column, numbers_in, word_in
from openworld.encoders.table.codec import cells_of
from openworld.encoders.table.columns import Column, ColumnOptions, fit_columns, listed
from openworld.encoders.table.hashing import CODE_WIDTH, TEXT_WIDTH, category_block, text_block
from openworld.encoders.table.inference import Treatment
from openworld.encoders.table.numeric import Scaling
from openworld.errors import OpenWorldError
from openworld.parts import Part

CHUNK_ROWS = 1_024  # parsed at a time, which bounds the memory that a batch needs
COPIES = 4  # rows repeated less are copies, which would hide that ids are unique; more, and they are categories
# In standard deviations of a number column:
CATEGORY_WEIGHT = 2.0  # another category is as far as a plain outlier in one column
TEXT_WEIGHT = 2.0  # and so is a text with no word in common
GAP_WEIGHT = 1.0  # a gap is a mild difference, as sensors drop out in every class


@dataclass(frozen=True)
class _Coordinates:
    """Of some rows, with each column still apart."""

    numbers: np.ndarray
    gaps: np.ndarray
    categories: dict[str, np.ndarray]
    texts: dict[str, np.ndarray]
    errors: dict[int, str]


@dataclass(frozen=True, eq=False)
class TableEncoder(Features):
    tag = "table"
    options: ColumnOptions
    columns: Sequence[Column] = ()
    scaling: Scaling | None = None

    @property
    def fitted(self) -> bool:
        return self.scaling is not None

    @property
    def learns(self) -> bool:
        return True

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        distinct = {content: cells_of(content) for content in contents}
        rows = [distinct[content] for content in contents]
        evidence = list(distinct.values()) if len(rows) < COPIES * len(distinct) else rows
        table = replace(self, columns=fit_columns(evidence, self.options, self.columns))
        width = sum(len(column.categories) for column in table.columns) + TEXT_WIDTH * len(table._treated_as("text"))
        if width > MAX_WIDTH:
            raise OpenWorldError("the table has too many category and text columns; choose some with `columns`")
        names = [column.name for column in table._treated_as("number")]
        numbers = _numbers(by_column(rows, names), names, len(rows), {})
        return replace(table, scaling=Scaling.fit(numbers, labels))

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        chunks, errors = [], {}
        for at in range(0, max(1, len(contents)), CHUNK_ROWS):
            found = self._coordinates(contents[at : at + CHUNK_ROWS])
            chunks.append(self._vectors(found))
            errors.update({at + row: cause for row, cause in sorted(found.errors.items())})
        vectors = np.concatenate(chunks)
        vectors[list(errors)] = 0
        return Encoded(vectors, errors)

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        if not self.fitted or not neighbours:
            return {}
        found = self._coordinates([content, *neighbours])
        blocks = found.categories | found.texts
        for place, column in enumerate(self._treated_as("number")):
            blocks[column.name] = np.stack([found.numbers[:, place], found.gaps[:, place]], axis=1)
        distances = {name: float(np.square(block[1:] - block[0]).sum()) for name, block in blocks.items()}
        total = sum(distances.values())
        return {name: part / total for name, part in sorted(distances.items(), key=lambda d: -d[1]) if part > 0}

    def describe(self) -> Mapping[str, str]:
        return {column.name: column.describe() for column in self.columns}

    def treatments(self) -> Mapping[str, str]:
        return {column.name: column.treatment for column in self.columns}

    def to_part(self) -> Part:
        meta = {"encoder": self.tag, "wishes": asdict(self.options), "columns": list(map(asdict, self.columns))}
        return Part(asdict(self.scaling) if self.scaling else {}, meta)

    @classmethod
    def from_part(cls, part: Part) -> Self:
        columns = [Column(**column) for column in part.meta["columns"]]
        scaling = Scaling(*(part.arrays[one.name] for one in fields(Scaling))) if columns else None
        return cls(ColumnOptions(**part.meta["wishes"]), columns, scaling)

    def _treated_as(self, *treatments: Treatment) -> list[Column]:
        return [column for column in self.columns if column.treatment in treatments]

    def _coordinates(self, contents: Sequence[bytes]) -> _Coordinates:
        assert self.scaling is not None
        used = self._treated_as("number", "category", "text")
        cells = by_column([cells_of(content) for content in contents], [column.name for column in used])
        errors = _missing_columns(cells, used)
        numbers = _numbers(cells, [column.name for column in self._treated_as("number")], len(contents), errors)
        words = {column.name: list(map(word_in, cells[column.name])) for column in self._treated_as("category", "text")}
        categories = {
            one.name: CATEGORY_WEIGHT * one.familiarity * category_block(one.name, words[one.name], one.categories)
            for one in self._treated_as("category")
        }
        texts = {one.name: TEXT_WEIGHT * text_block(words[one.name]) for one in self._treated_as("text")}
        return _Coordinates(self.scaling.scale(numbers), GAP_WEIGHT * np.isnan(numbers), categories, texts, errors)

    def _vectors(self, found: _Coordinates) -> np.ndarray:
        """Unexpected gaps share one coordinate and all codes share theirs, or most of a vector would be zeros."""
        assert self.scaling is not None
        expected = np.array([column.has_gaps for column in self._treated_as("number")], bool)
        unexpected = np.linalg.norm(found.gaps[:, ~expected], axis=1, keepdims=True)
        blocks = [self.scaling.whiten(found.numbers), found.gaps[:, expected], unexpected, *found.texts.values()]
        if found.categories:
            blocks += [block[:, :-CODE_WIDTH] for block in found.categories.values()]
            codes: list[np.ndarray] = [block[:, -CODE_WIDTH:] for block in found.categories.values()]
            blocks.append(np.sum(codes, axis=0))
        return np.hstack(blocks, dtype=np.float32)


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
