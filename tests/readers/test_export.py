import csv
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from openworld import World
from openworld.export import export_verdicts, write, write_rows
from openworld.readers import Layout, Source, create_world, teach_file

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
        first.teach(ITEMS[kind], ["007", "+ve"], ["a", "b"])
        source = Source.from_bytes(f"labels.{format}", written(first, "labels", format))
    with create_world(tmp_path / "second", source, Layout(kind=kind), encoder=encoder) as second:
        assert [second.item(id_).label for id_ in "ab"] == ["007", "+ve"]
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


def written(world, what, format, **options):
    write(world, what, file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.mark.parametrize("text", [*FORMULAS[:4], "'+ve", "''=1", "it's -1", "a;=A1", "a;'=A1", "a\n- b"])
def test_guarded_text_reads_back_as_it_was(read, text):
    (record,) = read("a.csv", to_bytes([{"text": text, "label": text}], "csv"))
    assert (record.item, record.label) == (text, text)


@pytest.mark.parametrize("kind", ["table", "vector"])
def test_labels_come_out_in_the_users_own_columns(tmp_path, kind):
    rows = [
        ["Ref", "y", "When", "Category", "x"],
        ["007", "0.1", "01.02.2024", "=é", "2.5"],
        ["8", "7.5", "02.02.2024", "1", "9.5"],
    ]
    source = Source.from_bytes("a.csv", "\n".join(map(",".join, rows)).encode())
    with create_world(tmp_path, source, Layout(kind, id="Ref", time="When", time_format="%d.%m.%Y")) as world:
        world.label(["8"], "2")
        data = written(world, "labels", "csv", for_spreadsheet=True)
        sheet = openpyxl.load_workbook(io.BytesIO(written(world, "labels", "xlsx"))).active
    assert data.decode() == "\ufeffRef,y,When,Category,x\r\n007,0.1,01.02.2024,'=é,2.5\r\n8,7.5,02.02.2024,2,9.5\r\n"
    assert [(cell.value, cell.data_type) for cell in sheet[2]][::3] == [("007", "s"), ("=é", "s")]
    assert sheet["B2"].value == 0.1


def test_an_empty_export_has_its_header(tmp_path):
    with World.create(tmp_path, kind="vector") as world:
        assert written(world, "labels", "csv") == b"id,label\r\n"
        assert written(world, "verdicts", "csv").startswith(b"id,label,closest,")


def test_photos_come_out_in_class_folders_with_their_names(tmp_path):
    with World.create(tmp_path / "first", kind="image", encoder="deep-svdd") as world:
        pixels, files = np.arange(192, dtype=np.uint8).reshape(3, 8, 8), ["a/x.jpg", "b/X.jpg", "y.jpg"]
        world.teach(pixels, ["cat", "cat", "../up"], ["a", "b", "c"], metadata=[{"file": name} for name in files])
        data = written(world, "labels", "zip")
    archive = zipfile.ZipFile(io.BytesIO(data))
    assert archive.namelist() == [
        f"labels/{name}" for name in ("cat/x.png", "cat/X (2).png", "_._up/y.png", "labels.csv")
    ]
    assert archive.read("labels/labels.csv").decode().splitlines()[3] == "c,../up,y.jpg,_._up/y.png"
    with create_world(tmp_path / "second", Source.from_bytes("a.zip", data), encoder="deep-svdd") as second:
        assert second.classes() == {"cat": 2, "../up": 1}


@pytest.mark.parametrize("kind", ["table", "text"])
def test_labels_corrected_in_the_workbook_can_be_taught_back(tmp_path, kind):
    notes = ["two\r\nlines", "a bell\a", "long " * 9000, "=1+1", "1.50", "plain"]
    rows = pd.DataFrame({"text": notes, "size": ["1.50", "2", "", "1e-3", "0.1234567890123456", "3"], "label": "a"})
    source = Source.from_bytes("known.csv", rows.to_csv(index=False).encode())
    options = {"encoder": "deep-svdd"} if kind == "table" else {}
    with create_world(tmp_path / "world", source, Layout(kind=kind), **options) as world:
        write(world, "labels", file := io.BytesIO(), "xlsx")
        book = openpyxl.load_workbook(file)
        book.active["C2"] = "b"
        book.save(tmp_path / "labels.xlsx")
        assert teach_file(world, Source.from_path(tmp_path / "labels.xlsx")).classes == {"b": 1}
        resaved = rows.to_csv(index=False).replace("\r\n", "\n")
        assert teach_file(world, Source.from_bytes("known.csv", resaved.encode())).classes == {"a": 1}
        assert world.classes() == {"a": 6}


@pytest.mark.parametrize("format", ["zip", "jsonl"])
def test_exported_photos_taught_back_are_the_same_examples(tmp_path, format):
    photos = np.random.default_rng(0).integers(256, size=(4, 100, 100), dtype=np.uint8)  # large enough to be JPEGs
    with World.create(tmp_path / "world", kind="image", encoder="deep-svdd") as world:
        world.teach(photos, ["cat", "cat", "a/b", "a/b"], ["a", "b", "c", "d"])
        data = written(world, "labels", format)
        world.erase(["d"])
        taught = teach_file(world, Source.from_bytes(f"labels.{format}", data))
        assert not taught.classes and "Erased before" in str(taught)
        if format == "zip":
            zipfile.ZipFile(io.BytesIO(data)).extractall(tmp_path)
            (tmp_path / "labels/cat/b.png").rename(tmp_path / "labels/a_b/renamed.png")
            teach_file(world, Source.from_path(tmp_path / "labels"))
            assert world.classes() == {"cat": 1, "a/b": 2}
