import base64
import io
import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.errors import BadItem
from openworld.export import to_json
from openworld.readers import Layout, Record, Source, parse_item, parse_line, parse_typed, read_batches, read_records

KINDS = ["text", "table", "vector", "signal", "image"]


@pytest.mark.parametrize("line", [b"my card\r\n", '"my card"', '{"Body": "my card"}', '{"item": "my card"}'])
def test_text_comes_plain_or_as_json(line):
    assert parse_line(line, Layout(kind="text", text="body")).item == "my card"


def test_an_envelope_carries_id_time_and_metadata():
    record = parse_line('{"item": [1, 2], "id": 7, "time": 1700000000, "metadata": {"a": 1}}', Layout(kind="vector"))
    assert replace(record, item=list(record.item)) == Record([1, 2], None, "7", 1.7e9, {"a": 1})


def test_a_table_may_have_a_column_named_item():
    assert parse_line('{"item": "apple", "id": 1}', Layout(kind="table")).item == {"item": "apple"}


@pytest.mark.parametrize("typed", ["[1.5, -2.5]", "1.5,-2.5", "1.5, -2.5", "1,5 -2,5", "1,5;-2,5", "1,5\t-2,5\n"])
def test_numbers_are_typed_in_many_ways(typed):
    assert parse_typed(typed, Layout(kind="vector")).tolist() == [1.5, -2.5]
    assert parse_typed({"a": " 1,5", "b": "x"}, Layout(kind="table")) == {"a": "1.5", "b": "x"}


def test_text_is_never_taken_as_a_path(tmp_path):
    path, layout = tmp_path / "a.png", Layout(kind="image")
    path.write_bytes(b"\x89PNG")
    for line in (
        str(path),
        bytes(path),
        to_json(str(path)),
        to_json({"item": str(path)}),
        to_json({"image": str(path)}),
    ):
        assert isinstance(parse_line(line, layout).item, BadItem)
    assert isinstance(parse_item(str(path), layout), BadItem)
    assert parse_line(b"\x89PNG", layout).item == parse_line(base64.b64encode(b"\x89PNG"), layout).item == b"\x89PNG"


KEYS = st.sampled_from(["item", "id", "time", "text", "label", "metadata", "x", ""])
LEAVES = st.none() | st.booleans() | st.floats() | st.integers(-(2**63), 2**63) | st.text() | st.just("[1, 2]")
JSON = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(JSON.map(to_json) | st.binary(), st.sampled_from(KINDS))
def test_no_message_raises(line, kind):
    record = parse_line(line, Layout(kind=kind, time="time"))
    assert not (kind == "image" and isinstance(record.item, str))


def test_a_slow_stream_is_not_held_up_for_a_full_batch():
    reading, writing = os.pipe()
    batches = read_batches(Source.from_stream(os.fdopen(reading, "rb")), Layout(kind="table"))
    os.write(writing, b"a,b\n1,2\n")
    assert next(batches).items == [{"a": "1", "b": "2"}]
    os.write(writing, b"3,4\n5,")
    assert next(batches).items == [{"a": "3", "b": "4"}]
    os.write(writing, b"6")
    os.close(writing)
    assert [batch.items for batch in batches] == [[{"a": "5", "b": "6"}]]


def test_the_first_record_of_a_stream_does_not_decide_for_the_rest():
    stream = io.BytesIO(b'{"wrong": 1, "keys": 2}\n{"text": "hi"}\n{"text": "bye", "id": 7}\n')
    bad, first, second = read_records(Source.from_stream(stream), Layout(kind="text"))
    assert "no column 'text'" in bad.item.reason
    assert [(record.id, record.item) for record in (first, second)] == [(None, "hi"), ("7", "bye")]


def test_a_piped_table_may_have_a_title():
    piped = io.BytesIO(b"Tickets in March,\n\nid,text\n7,where is my parcel\n")
    (batch,) = read_batches(Source.from_stream(piped), Layout(kind="text"))
    assert (batch.ids, batch.items) == (["7"], ["where is my parcel"])


def test_a_typed_word_among_numbers_is_named():
    assert parse_typed("1 2 three", Layout(kind="vector")).reason == "'three' is not a number"
