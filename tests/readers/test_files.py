import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from openworld import OpenWorldError, World
from openworld.readers import Layout, ReadOptions, Source, create_world, ingest_file, recognize_batches, teach_file


def upload(text, name="stream.csv", **options):
    return Source.from_bytes(name, text.encode() if isinstance(text, str) else text, ReadOptions(**options))


def ingest(world, *arguments, **options):
    """How many items it added."""
    before = world.status().items
    list(ingest_file(world, upload(*arguments, **options)))
    return world.status().items - before


def test_an_interrupted_ingest_neither_skips_nor_doubles(points):
    text = "x,y\n" + "".join(f"{i % 7},0\n" for i in range(2500))
    first = next(ingest_file(points, upload(text)))
    assert 0 < points.status().items < 2500
    ids = [id_ for receipt in ingest_file(points, upload(text)) for id_ in receipt.ids]
    assert ids[: len(first.ids)] == first.ids
    assert points.status().items == len(set(ids)) == 2500


def as_npy(frame):
    file = io.BytesIO()
    np.save(file, frame.to_numpy())
    return file.getvalue()


WRITERS = {
    "a.csv": lambda frame: frame.to_csv(index=False),
    "a.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "a.json": lambda frame: json.dumps(frame.to_dict("records")),
    "a.parquet": lambda frame: frame.to_parquet(),
    "a.npy": as_npy,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_grown_file_adds_its_new_rows_and_another_file_adds_all(points, name):
    def added(*xs):
        return ingest(points, WRITERS[name](pd.DataFrame({"x": xs, "y": 0})), name)

    assert added(1, 1, 2) == 3
    assert added(1, 1, 2) == 0
    assert added(1, 1, 2, 2, 3) == 2
    assert added(1, 1, 4) == 3
    assert added(1, 1, 2, 2, 3, 5) == 1
    assert added(1, 1, 2) == 0


def test_a_half_written_line_is_added_once_it_is_whole(points):
    assert ingest(points, "x,y\n1,0\n2") == 2
    assert ingest(points, "x,y\n1,0\n2,0\n") == 1
    assert points.status().bad == 1


def test_naming_the_encoding_adds_only_the_rows_that_it_mends(points):
    data = "x,y,city\n1,0,Bonn\n2,0,Köln\n".encode("cp1252")
    assert ingest(points, data) == 2
    assert ingest(points, data, encoding="cp1252") == 1


def test_columns_are_matched_by_name(points):
    ((_, receipt),) = recognize_batches(points, upload("extra,Y,X\n5,0.2,9.2\n5,0.2,0.2\n5,9,0.2\n"), Layout.of(points))
    assert (receipt.ids, receipt.labels) == (["1", "2", "3"], ["right", "left", None])
    assert points.status().items == 0


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [("x,z\n1,2\n", "a.csv", "no column 'y'"), ("[1,2,3]\n[4,5,6]", "a.jsonl", "3 numbers")],
)
def test_the_wrong_file_is_refused_whole(points, text, name, message):
    with pytest.raises(OpenWorldError, match=message):
        ingest(points, text, name)
    assert points.status().items == 0


def test_a_file_is_taught_as_one_event_and_only_once(points):
    source = upload("x,y,label\n" + "".join(f"{i},20,007\n" for i in range(30)))
    assert teach_file(points, source) == {"007": 30}
    assert len(points.history()) == 2
    teach_file(points, source)
    assert points.classes()["007"] == 30


@pytest.mark.parametrize("row", ["5,nan,new", "5,,new", "5,5,", "5,5"])
def test_one_bad_row_teaches_nothing_and_is_named(points, row):
    with pytest.raises(OpenWorldError, match=r"stream\.csv, line 4"):
        teach_file(points, upload(f"x,y,label\n4,4,new\n\n{row}\n"))
    assert (sorted(points.classes()), len(points.history())) == (["left", "right"], 1)


def test_a_failed_creation_removes_only_what_it_made(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for folder in (tmp_path, tmp_path / "new" / "world"):
        with pytest.raises(OpenWorldError, match="line 3"):
            create_world(folder, upload("x,y,label\n1,2,a\n3,4,\n"))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_choices_are_remembered(tmp_path):
    source = upload("ref,x,at,kind\nr1,1,01.02.2024,a\nr2,9,02.02.2024,b\n")
    create_world(tmp_path, source, Layout(label="kind", id="ref", time="at", time_format="%d.%m.%Y")).close()
    with World.open(tmp_path) as world:
        assert list(world.describe_input()) == ["x"]
        ingest(world, "AT,x,ref\n03.02.2024,1,r3\n")
        assert (world.item("r3").time.month, world.item("r3").content) == (2, {"x": "1"})
        assert ingest(world, "x\n9\n") == 1


def test_an_array_takes_its_labels_from_another_file(tmp_path):
    array = upload(as_npy(pd.DataFrame(np.eye(3))), "x.npy")
    with pytest.raises(OpenWorldError, match=r"3 items, but y\.txt holds 2 labels"):
        create_world(tmp_path, array, labels=upload("a\nb\n", "y.txt"))
    with create_world(tmp_path, array, labels=upload(as_npy(pd.Series([7, 7, 8])), "y.npy")) as world:
        assert world.classes() == {"7": 2, "8": 1}


@pytest.mark.parametrize("depth", [600, 5000])
def test_endless_nesting_is_one_bad_item(points, depth):
    deep = '{"x": 1, "y": 1, "z": ' + "[" * depth + "]" * depth + "}"
    (receipt,) = ingest_file(points, upload('{"x": 1, "y": 1}\n' + deep, "a.jsonl"))
    assert list(receipt.errors) == [1]
    with pytest.raises(OpenWorldError, match="nested more than 200"):
        ingest(points, f"[{deep}]", "a.json")


def test_a_folder_ingested_again_adds_only_what_is_new(points, tmp_path):
    (tmp_path / "drop").mkdir()
    for name, text, total in (("a.csv", "x,y\n1,0\n", 1), ("a.csv", "x,y\n1,0\n2,0\n", 2), ("b.csv", "x,y\n1,0\n", 3)):
        (tmp_path / "drop" / name).write_text(text)
        list(ingest_file(points, Source.from_path(tmp_path / "drop")))
        assert points.status().items == total
