"""Items on the wire, in both directions."""

import base64
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
import simdjson

from openworld import World
from openworld.heatmap import coarse
from openworld.readers import Layout, parse_item
from openworld.records import Explanation, Item
from openworld_services.api import schemas

_FIRST_ITEM = re.compile(rb'"items"\s*:\s*\[\s*(\[?)')


def decoded(body: bytes) -> Any:
    """orjson refuses NaN and lone surrogates. Rows of numbers skip Python's floats, which cost more than a verdict."""
    if (first := _FIRST_ITEM.search(body)) and first[1]:
        with suppress(AttributeError, KeyError, RuntimeError, TypeError, ValueError):  # orjson then says what is wrong
            document: Any = simdjson.Parser().parse(body)
            rows = document["items"]
            (width,) = set(map(len, rows))
            others = {name: _plain(document[name]) for name in document if name != "items"}
            brackets = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("["))  # `bytes.count` is much slower
            if brackets == 1 + len(rows) + orjson.dumps(others).count(b"["):  # no deeper arrays
                matrix = np.frombuffer(rows.as_buffer(of_type="d")).reshape(len(rows), width)
                return {"items": list(matrix), **others}
    return orjson.loads(body)


def _plain(value: Any) -> Any:
    if isinstance(value, simdjson.Array):
        return value.as_list()
    return value.as_dict() if isinstance(value, simdjson.Object) else value


def parsed(world: World, values: Sequence[Any]) -> Sequence[Any] | np.ndarray:
    """JSON values as items. A string is never taken for a path."""
    layout = Layout(kind=world.kind)
    if values and isinstance(values[0], np.ndarray):  # from `decoded`
        if world.kind in ("vector", "signal"):
            return np.array(values)
        values = [row.tolist() for row in values]
    if world.kind not in ("vector", "signal"):
        return [parse_item(value, layout) for value in values]
    if (matrix := _from_base64(values)) is not None:
        return matrix
    rows = [_from_base64([value]) for value in values]
    return [parse_item(value, layout) if row is None else row[0] for value, row in zip(values, rows, strict=True)]


def _from_base64(values: Sequence[Any]) -> np.ndarray | None:
    """Equally long rows of float32 as one array; None for anything else."""
    with suppress(TypeError, ValueError):
        rows = [base64.b64decode(value, validate=True) for value in values]
        if len(set(map(len, rows))) == 1:
            return np.frombuffer(b"".join(rows), "<f4").reshape(len(rows), -1)
    return None


def shown[T: (Item, Explanation)](world: World, item: T) -> T:
    """The item with content that JSON can carry, and that `parsed` takes back."""
    if not isinstance(item.content, np.ndarray):
        return item
    if world.kind != "image":
        return replace(item, content=item.content.tolist())
    return replace(item, content=base64.b64encode(png(item.content)).decode())


def explained(world: World, why: Explanation) -> schemas.Explanation:
    sendable: dict[str, Any] = {
        "nearest": [shown(world, example) for example in why.nearest],
        "reference": why.reference and shown(world, why.reference),
        "heatmap": None if why.heatmap is None else coarse(why.heatmap),
    }
    return schemas.Explanation(**vars(shown(world, why)) | sendable)


def png(pixels: np.ndarray) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()
