"""Decides, from the examples and the user's options, how each column is treated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, get_args

import numpy as np

from openworld.encoders.table.cells import ABSENT, by_column, numbers_in, word_in
from openworld.encoders.table.codec import MAX_COLUMNS, key_of
from openworld.encoders.table.inference import COUNTER, MIN_CELLS, Treatment, holds_numbers, infer
from openworld.errors import OpenWorldError

MAX_CATEGORIES = 64  # the commonest get a coordinate each, and the others a code
RARE_COLUMN = 1 / 500  # of the rows; a rarer key is data used as a name, and there is no end to those


@dataclass(frozen=True)
class Column:
    name: str
    treatment: Treatment
    reason: str = ""  # for ignoring it
    required: bool = False  # every example had it, so a row without it is a mistake and not a gap
    has_gaps: bool = False
    categories: Sequence[str] = ()
    familiarity: float = 1.0  # the chance that the next row's category has been seen before

    def describe(self) -> str:
        return f"ignored: {self.reason}" if self.treatment == "ignore" else self.treatment


@dataclass(frozen=True)
class ColumnOptions:
    """The user's `columns`: the only columns to use, or treatments for some."""

    only: Sequence[str] | None = None
    treatments: Mapping[str, Treatment] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Any) -> Self:
        if columns is None:
            return cls()
        if isinstance(columns, Mapping):
            for name, treatment in columns.items():
                if treatment not in get_args(Treatment):
                    choices = ", ".join(get_args(Treatment))
                    raise OpenWorldError(f"column {name!r} cannot be treated as {treatment!r}; use one of {choices}")
            return cls(treatments={key_of(str(name)): treatment for name, treatment in columns.items()})
        if isinstance(columns, str) or not hasattr(columns, "__len__") or len(columns) == 0:
            raise OpenWorldError("columns must be a list of column names, or a dict from name to treatment")
        return cls(only=[key_of(str(name)) for name in columns])


def fit_columns(rows: Sequence[Mapping[str, Any]], options: ColumnOptions, earlier: Sequence[Column]) -> list[Column]:
    """Sorted by name. `earlier` is the last fit's answer; what that accepted, this one accepts."""
    names, counts = _names(rows)
    needed = [*(options.only or ()), *(key for key, treatment in options.treatments.items() if treatment != "ignore")]
    if missing := [key for key in needed if key not in names]:
        raise OpenWorldError(f"there is no column {listed(missing)}; the rows have {listed(list(names.values()))}")

    reasons = {key: "in too few rows" for key in names if counts[key] < RARE_COLUMN * len(rows)}
    if options.only is not None:
        reasons = dict.fromkeys(names, "not among the columns asked for")
    reasons = {key: reason for key, reason in reasons.items() if key not in needed}
    reasons |= {key: "as asked" for key in names if options.treatments.get(key) == "ignore"}
    cells = by_column(rows, [name for key, name in names.items() if key not in reasons])
    before = {key_of(column.name): column for column in earlier}

    def fit(key: str, insist: bool) -> Column:
        if key in reasons:
            return Column(names[key], "ignore", reasons[key])
        previous = before.get(key, Column(key, "ignore")) if earlier else None
        return _fit_column(names[key], cells[names[key]], options.treatments.get(key), previous, insist)

    columns = [fit(key, insist=key in needed) for key in sorted(names)]
    if all(column.treatment == "ignore" for column in columns):  # then what looked like counters are the data
        columns = [fit(key_of(column.name), insist=column.reason == COUNTER) for column in columns]
    if all(column.treatment == "ignore" for column in columns):
        found = "; ".join(f"{column.name[:60]!r}: {column.reason}" for column in columns[:3])
        raise OpenWorldError(f"no column can be used ({found}); say how to treat one with `columns`")
    return columns


def listed(names: Sequence[str], at_most: int = 8) -> str:
    more = f" and {len(names) - at_most} more" if len(names) > at_most else ""
    return ", ".join(repr(name[:60]) for name in names[:at_most]) + more


def _names(rows: Sequence[Mapping[str, Any]]) -> tuple[dict[str, str], Counter[str]]:
    """By key, each column's commonest spelling and the number of rows that have it."""
    names: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for name, count in Counter(name for row in rows for name in row).most_common():
        names.setdefault(key_of(name), name)
        counts[key_of(name)] += count
    if len(names) > MAX_COLUMNS:
        raise OpenWorldError(f"the rows have {len(names):,} columns between them, and the limit is {MAX_COLUMNS:,}")
    return names, counts


def _fit_column(
    name: str, cells: Sequence[Any], treatment: Treatment | None, previous: Column | None, insist: bool
) -> Column:
    numbers = numbers_in(cells)
    if treatment is None:
        numeric = _is_numeric(cells, numbers, previous)
        treatment, reason = infer(name, numbers[np.isfinite(numbers)] if numeric else _filled_words(cells))
        if treatment == "ignore":
            if not insist:
                return Column(name, treatment, reason)
            treatment = "number" if numeric else "category"
    required = ABSENT not in cells and (previous is None or previous.required)
    if treatment != "category":
        return Column(name, treatment, required=required, has_gaps=bool(np.isnan(numbers).any()))
    counts = Counter(map(word_in, cells))
    categories = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_CATEGORIES]
    unseen = sum(count == 1 for count in counts.values()) / (len(cells) + MIN_CELLS)  # Good and Turing's estimate
    return Column(name, treatment, required=required, categories=categories, familiarity=1 - unseen)


def _is_numeric(cells: Sequence[Any], numbers: np.ndarray, previous: Column | None) -> bool:
    odd = np.isinf(numbers)
    if not odd.any():
        return True
    if previous is None:
        return holds_numbers(
            numbers[np.isfinite(numbers)], [word_in(cells[row]) for row in np.flatnonzero(odd).tolist()]
        )
    # A refit must neither refuse examples that were accepted, nor take a typo as a reason to give up on numbers.
    return previous.treatment == "number" and bool(odd.sum() <= np.isfinite(numbers).sum())


def _filled_words(cells: Sequence[Any]) -> list[str]:
    return [word for word in map(word_in, cells) if word]
