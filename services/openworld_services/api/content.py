"""Items on the wire, in both directions."""

import base64
import io
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np

from openworld import World
from openworld.readers import Layout, parse_item
from openworld.records import Item


def parsed(world: World, values: Sequence[Any]) -> Sequence[Any] | np.ndarray:
    """JSON values as items. A string is never taken for a path."""
    layout = Layout(kind=world.kind)
    if world.kind not in ("vector", "signal"):
        return [parse_item(value, layout) for value in values]
    if (matrix := _matrix(values)) is not None:
        return matrix
    rows = [_matrix([value]) for value in values]
    return [parse_item(value, layout) if row is None else row[0] for value, row in zip(values, rows, strict=True)]


def _matrix(values: Sequence[Any]) -> np.ndarray | None:
    """Equally long lists of numbers, or base64 of float32, as one array; None for anything else."""
    try:
        if isinstance(values[0], str):
            rows = [base64.b64decode(value, validate=True) for value in values]
        else:
            rows = list(starmap(struct.Struct(f"<{len(values[0])}f").pack, values))  # twice as quick as NumPy
        if len(set(map(len, rows))) == 1:
            return np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
    except IndexError, TypeError, ValueError, OverflowError, struct.error:
        pass
    return None


def shown(world: World, item: Item) -> Item:
    """The item with content that JSON can carry, and that `parsed` takes back."""
    if not isinstance(item.content, np.ndarray):
        return item
    if world.kind != "image":
        return replace(item, content=item.content.tolist())
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(item.content).save(file, "PNG", compress_level=1)
    return replace(item, content=base64.b64encode(file.getvalue()).decode())
