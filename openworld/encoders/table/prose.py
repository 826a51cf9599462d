"""A table's columns of prose, each read by its own text encoder, all with one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import orjson

from openworld.encoders.table.cells import ABSENT, GAP_WORDS
from openworld.encoders.text.encoder import MAX_CHARACTERS, TextEncoder
from openworld.parts import Part


@dataclass(frozen=True, eq=False)
class Prose:
    model: TextEncoder  # has learned nothing
    columns: Mapping[str, TextEncoder] = field(default_factory=dict)

    def fit(self, cells: Mapping[str, Sequence[Any]], labels: Sequence[str] | None) -> Self:
        texts = {name: texts_in(column) for name, column in cells.items()}
        if not texts:
            return type(self)(self.model)
        model = self.model.choose_model([text for column in texts.values() for text in column if text], labels)
        columns = {}
        for name, column in texts.items():
            filled = [row for row, text in enumerate(column) if text]
            own = None if labels is None else [labels[row] for row in filled]
            columns[name] = model.study([column[row] for row in filled], own) if filled else model
        return type(self)(model, columns)

    def to_part(self) -> Part:
        arrays = {
            f"prose/{place}/{name}": array
            for place, column in enumerate(self.columns.values())
            for name, array in column.learned.items()
        }
        return Part(arrays, {"model": self.model.to_part().meta, "columns": list(self.columns)})

    @classmethod
    def from_part(cls, part: Part) -> Self:
        model, columns = TextEncoder.from_part(Part({}, part.meta["model"])), {}
        for place, column in enumerate(part.meta["columns"]):
            prefix = f"prose/{place}/"
            learned = {name.removeprefix(prefix): one for name, one in part.arrays.items() if name.startswith(prefix)}
            columns[column] = replace(model, learned=learned)
        return cls(model, columns)


def texts_in(cells: Sequence[Any]) -> list[str]:
    """Empty for a gap."""
    return ["" if _is_gap(text := _written(cell)) else text[:MAX_CHARACTERS] for cell in cells]


def _written(cell: Any) -> str:
    return "" if cell is ABSENT else cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def _is_gap(text: str) -> bool:
    return text.strip().casefold() in GAP_WORDS
