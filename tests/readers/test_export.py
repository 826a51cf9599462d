import csv
import io
import re

import numpy as np
import pytest

from openworld import World
from openworld.export import export_labels, export_verdicts, write_rows
from openworld.readers import Layout, Source, create_world

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=A1", "\r=A1", "  =A1", "a;=A1", "a\n=A1", 'a;"=A1']


def to_bytes(rows, format):
    write_rows(rows, file := io.BytesIO(), format)
    return file.getvalue()


@pytest.mark.parametrize("formula", FORMULAS)
def test_no_cell_can_become_a_formula(formula):
    data = to_bytes([{formula: formula}], "csv").decode()
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(data, newline=""), delimiter=delimiter) for cell in row]
        assert not any(re.match(r"\s*[=+\-@]", cell) for cell in cells)


def test_numbers_and_ordinary_text_are_left_alone():
    row = {"a": "-1", "b": -0.5, "c": "x=1", "d": None, "e": {"k": 1}}
    assert to_bytes([row], "csv") == b'a,b,c,d,e\r\n-1,-0.5,x=1,,"{""k"":1}"\r\n'


ITEMS = {
    "vector": np.array([[0.5, 1], [2, 3]]),
    "signal": np.arange(64.0).reshape(2, 16, 2),
    "image": np.arange(128, dtype=np.uint8).reshape(2, 8, 8),
    "table": [{"a": "1", "b": "x"}, {"a": "2", "b": "y"}],
}


@pytest.mark.parametrize("format", ["csv", "jsonl"])
@pytest.mark.parametrize("kind", ITEMS)
def test_exported_labels_make_the_same_world(tmp_path, kind, format):
    encoder = "deep-svdd" if kind == "image" else None
    with World.create(tmp_path / "first", kind=kind, encoder=encoder) as first:
        first.teach(ITEMS[kind], ["007", "-1"], ["a", "b"])
        source = Source.from_bytes(f"labels.{format}", to_bytes(export_labels(first), format))
    with create_world(tmp_path / "second", source, Layout(kind=kind), encoder=encoder) as second:
        assert [second.item(id_).label for id_ in "ab"] == ["007", "-1"]
        np.testing.assert_array_equal([second.item(id_).content for id_ in "ab"], ITEMS[kind])


def test_every_ingested_item_is_exported_in_order(points):
    points.ingest([[9.2, 0.2], [50, 50], [np.nan, 0]] * 400, ids=range(1200))
    points.label(["1"], "far")
    rows = list(export_verdicts(points))
    assert [row["id"] for row in rows] == [str(number) for number in range(1200)]
    assert [(row["label"], row["labelled_as"], bool(row["error"])) for row in rows[:3]] == [
        ("right", None, False),
        (None, "far", False),
        (None, None, True),
    ]
