import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openworld import OpenWorldError, World
from openworld.encoders.respelling import resaved
from openworld.readers import (
    Layout,
    ReadOptions,
    Source,
    create_world,
    ingest_file,
    label_file,
    layout_for,
    recognize_batches,
    teach_file,
)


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
    assert added(1, 7, 4) == 3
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
    assert teach_file(points, source).classes == {"007": 30}
    assert len(points.history()) == 2
    assert str(teach_file(points, source)).startswith("Nothing was new.")
    assert (points.classes()["007"], len(points.history())) == (30, 2)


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


def frame(count, start=0):
    xs = np.arange(start, start + count)
    return pd.DataFrame({"x": xs / 2, "y": xs % 3 * 1.0, "label": np.where(xs % 2, "odd", "even")})


def as_excel_saves_it(rows):
    return upload(rows.to_csv(index=False, float_format="%g", lineterminator="\r\n"))


@pytest.mark.parametrize("kind", ["table", "vector"])
@pytest.mark.parametrize("own_ids", [False, True])
def test_an_edited_copy_corrects_labels_and_doubles_nothing(tmp_path, kind, own_ids):
    rows = frame(42).assign(id=range(42)) if own_ids else frame(42)
    with create_world(tmp_path, upload(rows[:40].to_csv(index=False)), Layout(kind=kind)) as world:
        rows.loc[0, "label"] = "odd"
        taught = teach_file(world, as_excel_saves_it(rows.drop(index=5)[::-1]))
        assert world.classes() == {"even": 20, "odd": 22}
        assert taught.classes.total() == 3 and "Corrected: 1 example." in str(taught)
        assert taught.event_id == world.history()[0].id


def test_an_edited_copy_adds_only_its_changed_rows_and_nothing_erased(points):
    rows = pd.concat([frame(30), frame(2)], ignore_index=True).drop(columns="label").assign(at=range(32))
    (receipt,) = ingest_file(points, upload(rows.to_csv(index=False)))
    points.erase(receipt.ids[3:4])
    rows.loc[7, "x"], rows.loc[0, "at"] = 99, 77  # the same reading at another time is another row
    for edited, added in ((rows[::-1], 2), (rows[::-1], 0), (rows[2:], 0), (pd.concat([rows[:1], rows]), 1)):
        assert ingest(points, edited.to_csv(index=False)) == added
    assert ingest(points, rows.assign(at=rows["at"] + 100).to_csv(index=False)) == 32


def test_an_erased_example_is_not_taught_again(points):
    source = upload(frame(20).to_csv(index=False))
    teach_file(points, source)
    points.erase([points.items(status="example", label="odd")[0].id])
    assert "Erased before, and left out: 1 example." in str(teach_file(points, source))
    assert points.classes()["odd"] == 9


def test_a_second_file_whose_ids_start_again_is_refused_whole(points):
    assert ingest(points, frame(20).assign(ID=range(20)).to_csv(index=False), "monday.csv") == 20
    tuesday = upload(frame(2500, 50).assign(ID=range(2500))[::-1].to_csv(index=False), "tuesday.csv")
    with pytest.raises(OpenWorldError, match="20 of its ids") as raised:
        list(ingest_file(points, tuesday))
    assert (raised.value.remedy, points.status().items) == (("id",), 20)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1.0", "1", "2.00", "007", "1.50"], {"1": 2, "2": 1, "007": 1, "1.50": 1}),
        (["1.0", "v1"], {"1.0": 1, "v1": 1}),
        (["LOGIN", "login", "login", "LEFT"], {"login": 3, "left": 1}),
    ],
)
def test_spellings_of_one_class_are_joined(points, labels, classes):
    taught = teach_file(points, upload(frame(len(labels)).assign(label=labels).to_csv(index=False)))
    assert taught.classes == classes
    assert ("Read '" in str(taught)) == (not set(labels) <= set(classes))


def test_a_column_called_category_holds_the_labels_unless_it_is_a_feature(tmp_path):
    unnamed = upload(frame(20).rename(columns={"label": "Category"}).to_csv(index=False))
    with create_world(tmp_path / "a", unnamed) as world:
        assert (set(world.classes()), set(world.describe_input())) == ({"even", "odd"}, {"x", "y"})
    with create_world(tmp_path / "b", upload(frame(20).assign(category=["p", "q"] * 10).to_csv(index=False))) as world:
        assert layout_for(world, unnamed).label is None


def test_a_gap_in_a_number_column_is_no_bad_row(tmp_path):
    with create_world(tmp_path, upload(frame(20).to_csv(index=False))) as world:
        (receipt,) = ingest_file(world, upload("x,y\n1,-\n2,?\n3,#N/A\n4,#DIV/0!\n5,\n5,oops\n"))
        assert list(receipt.errors) == [5]


def test_feedback_comes_from_a_file_of_ids_and_labels_as_one_event(points):
    points.ingest([[0, 0], [9, 0], [50, 0], [60, 0]], ids=["007", "b", "c", "d"])
    taught = label_file(points, upload("ID;note;Category\n007;;LEFT\nb;;left\nc;;far\nd;;\nb;;right\n"))
    assert [item.label for item in points.items(ids=["007", "b", "c", "d"])] == ["left", "right", "far", None]
    assert [event.id for event in points.history()[:-1]] == [taught.event_id]
    with pytest.raises(OpenWorldError, match="typo"):
        label_file(points, upload("id,label\ntypo,far\n"))
    assert "1 id that no item has: 'typo'" in str(label_file(points, upload("id,label\nd,far\ntypo,far\n")))
    assert points.item("d").label == "far"


@pytest.mark.parametrize("name", ["app.log", "app.log.1", "messages"])
def test_a_log_without_labels_is_taught_as_usual_by_a_few_lines_of_each_kind(tmp_path, name):
    trace = "12:01:00 ERROR save failed\nTraceback (most recent call last):\n  File 'a.py', line 3\nOSError: disk full"
    lines = [f"12:00:{n % 60:02} INFO served request {n} in {n % 7} ms" for n in range(3000)]
    source = Source.from_bytes(name, "\n".join([*lines, trace, "\0\1\2\3" * 9]).encode())
    with create_world(tmp_path / "world", source) as world:
        assert (world.kind, world.classes()) == ("log", {"usual": 11})
        assert world.items(limit=1)[0].content == trace
        assert not teach_file(world, source).classes
        new = ["13:00:00 INFO served request 9999 in 80 ms", "13:00:00 WARN certificate expires soon"]
        assert world.recognize(new).labels == ["usual", None]


def test_rows_keep_the_ids_that_released_worlds_hold_them_under(points):
    files = Source.from_bytes("a.jsonl", b"[0.1, 2]\n"), Source.from_bytes("a.csv", b"x,y\n0.1,2\n")
    assert [next(ingest_file(points, file)).ids for file in files] == [["56339ac-1-7c0c47a"], ["f353199-1-a4be407"]]


@pytest.mark.parametrize("own_ids", [False, True])
@pytest.mark.parametrize("date", ["1/5/24 1:{:02} PM", "05.01.2024 13:{:02}", "1/5/2024 13:{:02}"])
def test_rows_that_a_spreadsheet_respells_neither_double_nor_return(tmp_path, own_ids, date):
    def rows(row):
        lines = ["x,y,ok,at", *(row.format(n, n) for n in range(10, 30))]
        return "\n".join(f"{n or 'id'},{line}" if own_ids else line for n, line in enumerate(lines))

    with World.create(tmp_path, kind="table") as world:
        assert ingest(world, rows("{}.50,0.12345678912345,true,2024-01-05 13:{:02}:33")) == 20
        world.erase([world.verdicts()[3].id])
        assert ingest(world, rows("{}.5,0.123456789,TRUE," + date)) == 0


def test_the_same_readings_some_seconds_later_are_new(points):
    for seconds in ("10", "20"):
        assert ingest(points, "x,y,at\n" + f"1,1,2024-01-05 13:00:{seconds}\n" * 3) == 3


def test_ids_written_as_floats_are_whole_numbers(points):
    ingest(points, "id,x,y\n1.0,0,0\n2.0,9,0\n007,9,0\n")
    ingest(points, "id,x,y\n3.0,0,0\n3.1,0,0\n", "versions.csv")
    assert [item.id for item in points.verdicts()] == ["1", "2", "007", "3.0", "3.1"]
    assert ingest(points, "id,x,y\n3.0,0,0\n", "held as written.csv") == 0
    label_file(points, upload("id,label\n1.0,a\n2,b\n3.0,c\n"))
    assert [item.label for item in points.items(ids=["1", "2", "3.0"])] == ["a", "b", "c"]


@given(st.floats(-1e9, 1e9) | st.integers(-(10**9), 10**9), st.integers(0, 12))
def test_a_number_is_the_same_cell_with_more_zeros(number, places):
    text = f"{number:.{places}f}"
    assert resaved({"x": text, "y": ""}) == resaved({"X": text + ("0" if places else ".0")})
