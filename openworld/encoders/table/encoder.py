"""Rows to vectors: scaled numbers, marks for gaps, categories and free text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, get_args

import numpy as np

from openworld.encoders.base import Encoded
from openworld.encoders.features import Features
from openworld.encoders.table.cells import number_in, word_in
from openworld.encoders.table.codec import cells_of, key_of
from openworld.encoders.table.inference import Treatment, infer
from openworld.encoders.table.scaling import Scaling
from openworld.encoders.table.words import category_block, commonest_categories, text_block
from openworld.errors import OpenWorldError
from openworld.parts import Part

CHUNK_ROWS = 4_096  # parsed at a time, which bounds the memory that a batch needs
# In standard deviations of a number column:
CATEGORY_WEIGHT = 2.0  # another category is as far as a plain outlier in one column
TEXT_WEIGHT = 2.0  # and so is a text with no word in common
GAP_WEIGHT = 1.0  # a gap is a mild difference, as sensors drop out in every class

_ABSENT: Any = object()


@dataclass(frozen=True)
class Column:
    name: str
    treatment: Treatment
    reason: str = ""  # for ignoring it
    required: bool = False  # every example had it, so a row without it is a mistake and not a gap
    has_gaps: bool = False
    categories: Sequence[str] = ()

    def describe(self) -> str:
        return f"ignored: {self.reason}" if self.treatment == "ignore" else self.treatment


@dataclass(frozen=True, eq=False)
class TableEncoder(Features):
    tag = "table"
    overrides: Mapping[str, Treatment] = field(default_factory=dict)
    only: Sequence[str] | None = None
    columns: Sequence[Column] = ()
    scaling: Scaling | None = None

    @classmethod
    def create(cls, columns: Any) -> Self:
        """`columns` is a list of the only columns to use, or a mapping from some columns to their treatments."""
        if columns is None:
            return cls()
        if isinstance(columns, Mapping):
            for name, treatment in columns.items():
                if treatment not in get_args(Treatment):
                    choices = ", ".join(get_args(Treatment))
                    raise OpenWorldError(f"column {name!r} cannot be treated as {treatment!r}; use one of {choices}")
            return cls(overrides={str(name): treatment for name, treatment in columns.items()})
        if isinstance(columns, str) or not hasattr(columns, "__len__") or len(columns) == 0:
            raise OpenWorldError("columns must be a list of column names, or a dict from name to treatment")
        return cls(only=[str(name) for name in columns])

    @property
    def fitted(self) -> bool:
        return self.scaling is not None

    @property
    def learns(self) -> bool:
        return True

    def _fit(self, contents: Sequence[bytes], labels: Sequence[str] | None) -> Self:
        rows = [cells_of(content) for content in contents]
        names: dict[str, str] = {}
        for name, _ in Counter(name for row in rows for name in row).most_common():
            names.setdefault(key_of(name), name)
        needed = [*(self.only or ()), *(name for name, how in self.overrides.items() if how != "ignore")]
        if missing := [name for name in needed if key_of(name) not in names]:
            raise OpenWorldError(f"there is no column {missing[0]!r}; the rows have {_listed(list(names.values()))}")
        ordered = [names[key] for key in sorted(names)]
        cells = _by_column(rows, ordered)
        columns = [self._fit_column(name, cells[name]) for name in ordered]
        if all(column.treatment == "ignore" for column in columns):
            found = _listed([f"{column.name}: {column.reason}" for column in columns])
            raise OpenWorldError(f"no column can be used ({found}); say how to treat one with `columns`")
        numbers = _numbers(cells, [column for column in columns if column.treatment == "number"], len(rows), {})
        return replace(self, columns=columns, scaling=Scaling.fit(numbers, labels))

    def _fit_column(self, name: str, cells: Sequence[Any]) -> Column:
        present = [cell for cell in cells if cell is not _ABSENT]
        asked = {key_of(other): treatment for other, treatment in self.overrides.items()}
        if self.only is not None and key_of(name) not in map(key_of, self.only):
            return Column(name, "ignore", "not among the columns asked for")
        if key_of(name) in asked:
            treatment, reason = asked[key_of(name)], "as asked"
        else:
            treatment, reason = infer(name, present)
        if treatment == "ignore":
            return Column(name, treatment, reason)
        words = _words(cells)
        categories = commonest_categories(words) if treatment == "category" else ()
        return Column(name, treatment, "", len(present) == len(cells), "" in words, categories)

    def _encode(self, contents: Sequence[bytes]) -> Encoded:
        assert self.scaling is not None
        chunks, errors = [], {}
        gappy = np.array([column.has_gaps for column in self._treated_as("number")], bool)
        for at in range(0, max(1, len(contents)), CHUNK_ROWS):
            scaled, gaps, blocks, problems = self._coordinates(contents[at : at + CHUNK_ROWS])
            # Columns that never had a gap share one mark, or marks would be half the vector.
            other_gaps = np.linalg.norm(gaps[:, ~gappy], axis=1, keepdims=True)
            chunks.append(
                np.hstack([self.scaling.whiten(scaled), gaps[:, gappy], other_gaps, *blocks.values()], dtype=np.float32)
            )
            errors.update({at + row: problem for row, problem in problems.items()})
        vectors = np.concatenate(chunks)
        vectors[list(errors)] = 0
        return Encoded(vectors, errors)

    def unusual(self, content: bytes, neighbours: Sequence[bytes]) -> Mapping[str, float]:
        if not self.fitted or not neighbours:
            return {}
        scaled, gaps, blocks, _ = self._coordinates([content, *neighbours])
        for place, column in enumerate(self._treated_as("number")):
            blocks[column.name] = np.stack([scaled[:, place], gaps[:, place]], axis=1)
        distances = {name: float(np.square(block[1:] - block[0]).sum()) for name, block in blocks.items()}
        total = sum(distances.values())
        return {name: part / total for name, part in sorted(distances.items(), key=lambda d: -d[1]) if part > 0}

    def describe(self) -> Mapping[str, str]:
        return {column.name: column.describe() for column in self.columns}

    def to_part(self) -> Part:
        meta = {"encoder": self.tag, "overrides": self.overrides, "only": self.only}
        arrays = asdict(self.scaling) if self.scaling else {}
        return Part(arrays, meta | {"columns": [asdict(column) for column in self.columns]})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        columns = [Column(**column) for column in part.meta["columns"]]
        scaling = Scaling(*(part.arrays[one.name] for one in fields(Scaling))) if columns else None
        return cls(part.meta["overrides"], part.meta["only"], columns, scaling)

    def _treated_as(self, *treatments: Treatment) -> list[Column]:
        return [column for column in self.columns if column.treatment in treatments]

    def _coordinates(
        self, contents: Sequence[bytes]
    ) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], dict[int, str]]:
        """The scaled numbers, their gap marks, a block for each other column, and what is wrong with which rows."""
        assert self.scaling is not None
        used = self._treated_as("number", "category", "text")
        cells = _by_column([cells_of(content) for content in contents], [column.name for column in used])
        errors = _missing_columns(cells, used)
        numbers = _numbers(cells, self._treated_as("number"), len(contents), errors)
        blocks = {
            column.name: CATEGORY_WEIGHT * category_block(_words(cells[column.name]), column.categories)
            if column.treatment == "category"
            else TEXT_WEIGHT * text_block(_words(cells[column.name]))
            for column in self._treated_as("category", "text")
        }
        return self.scaling.scale(numbers), GAP_WEIGHT * np.isnan(numbers), blocks, errors


def _by_column(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, Sequence[Any]]:
    keys = [key_of(name) for name in names]

    def pick(row: Mapping[str, Any]) -> list[Any]:
        try:
            return [row[name] for name in names]
        except KeyError:
            by_key = {key_of(name): cell for name, cell in row.items()}
            return [by_key.get(key, _ABSENT) for key in keys]

    columns = zip(*map(pick, rows), strict=True) if rows else [()] * len(names)
    return dict(zip(names, columns, strict=True))


def _missing_columns(cells: Mapping[str, Sequence[Any]], columns: Sequence[Column]) -> dict[int, str]:
    absent: dict[int, list[Column]] = {}
    for column in columns:
        if _ABSENT in cells[column.name]:
            for row, cell in enumerate(cells[column.name]):
                if cell is _ABSENT:
                    absent.setdefault(row, []).append(column)
    errors = {}
    for row, lacking in absent.items():
        if names := [column.name for column in lacking if column.required or len(lacking) == len(columns)]:
            errors[row] = f"the row has no column {_listed(names)}; add it, empty if the value is unknown"
    return errors


def _numbers(
    cells: Mapping[str, Sequence[Any]], columns: Sequence[Column], count: int, errors: dict[int, str]
) -> np.ndarray:
    """Shaped (rows, columns), with NaN for gaps. A cell that is no number is NaN too, and is added to `errors`."""
    numbers = np.empty((len(columns), count))
    for place, column in enumerate(columns):
        try:
            numbers[place] = cells[column.name]
        except (TypeError, ValueError):
            numbers[place] = np.inf
    for place in np.flatnonzero(np.isinf(numbers).any(axis=1)):
        name = columns[place].name
        for row, cell in enumerate(cells[name]):
            number = np.nan if cell is _ABSENT else number_in(cell)
            numbers[place, row] = np.nan if number is None else number
            if number is None:
                errors.setdefault(row, f"column {name!r} holds {str(cell)[:60]!r}, which is not a finite number")
    return numbers.T


def _words(cells: Sequence[Any]) -> list[str]:
    return ["" if cell is _ABSENT else word_in(cell) for cell in cells]


def _listed(names: Sequence[str], at_most: int = 8) -> str:
    more = f" and {len(names) - at_most} more" if len(names) > at_most else ""
    return ", ".join(repr(name[:60]) for name in names[:at_most]) + more
