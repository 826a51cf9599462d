import gzip
import io
import json
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from openworld.errors import BadItem, OpenWorldError
from openworld.readers import Layout, Source, infer_layout, read_batches, read_records

CLEAN = "amount,city,label\n1234.5,Köln,007\n3.25,New York,NA\n7,Paris,None\n"
ROWS = [(1234.5, "Köln", "007"), (3.25, "New York", "NA"), (7, "Paris", "None")]
DICTS = [dict(zip(("amount", "city", "label"), row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in DICTS)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


SAME_TABLE = {
    "clean.csv": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "money.csv": CLEAN.replace("1234.5", '"$1,234.50"').replace("3.25", "325%"),
    "crlf.CSV": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "german.csv": "amount;city;label\n1.234,5;Köln;007\n3,25;New York;NA\n7;Paris;None\n",
    "french.csv": "sep=;\namount;city;label\n1\u00a0234,5;Köln;007\n3,25;New York;NA\n7;Paris;None\n",
    "thousands.csv": CLEAN.replace("1234.5", '"1,234.5"'),
    "title.csv": "Sales, March,\nExported by,Ana,\n\n" + CLEAN,
    "blank.csv": CLEAN.replace("007\n", "007\n\n  \n,,\n"),
    "spaced.csv": CLEAN.replace(",", " , "),
    "shuffled.csv": "LABEL,City ,Amount\n007,Köln,1234.5\nNA,New York,3.25\nNone,Paris,7\n",
    "totals.csv": "city,amount,label\nKöln,1234.5,007\nNew York,3.25,NA\nParis,7,None\nTotal,1244.75,\n",
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "joined.csv": CLEAN.replace("007\n", "007\namount,city,label\n"),
    "index.csv": pd.DataFrame(DICTS).to_csv(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "lines.jsonl": JSON_LINES,
    "lines.json": JSON_LINES,
    "array.json": "\ufeff" + json.dumps(DICTS, indent=1),
    "array.jsonl": json.dumps(DICTS),
    "wrapped.json": json.dumps({"total": 3, "rows": DICTS}),
    "envelopes.jsonl": "".join(json.dumps({"item": {"amount": a, "city": c}, "label": y}) + "\n" for a, c, y in ROWS),
    "table.parquet": pd.DataFrame(DICTS, index=[5, 3, 9]).to_parquet(),
    "typed.xlsx": workbook(notes=[["Read me"]], a=[["amount", "city", "label"], ("1.234,5", *ROWS[0][1:]), *ROWS[1:]]),
    "book.xlsx": workbook(sales=[["Sales"], [], ["amount", "city", "label"], *ROWS]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_spelling_of_a_table_gives_the_same_rows(read, name):
    records = read(name, SAME_TABLE[name])
    items = [{key.lower(): cell for key, cell in record.item.items()} for record in records]
    assert [len(item) for item in items] == [2, 2, 2]
    assert [(float(i["amount"]), i["city"], r.label) for i, r in zip(items, records, strict=True)] == ROWS


def test_a_typographic_minus_is_a_minus(read):
    (record,) = read("swedish.csv", "amount;range;label\n−1,5;3−4;a\n")
    assert record.item == {"amount": "-1.5", "range": "3−4"}


def test_a_windows_encoding_is_read_when_named_and_never_guessed(read):
    data = CLEAN.encode("cp1252")
    assert read("a.csv", data, {"encoding": "cp1252"})[0].item["city"] == "Köln"
    assert read("a.csv", data)[0].item.remedy == ("encoding",)


def test_a_number_that_reads_both_ways_is_not_guessed(read):
    data = "a\tb\n1,234\t5\n"
    assert "decimal" in read("a.tsv", data)[0].item.remedy
    assert read("a.tsv", data, {"decimal": ","})[0].item["a"] == "1.234"
    assert read("a.tsv", data, {"decimal": "."})[0].item["a"] == "1234"
    assert read("a.tsv", data + "2,5\t6\n")[0].item["a"] == "1.234"


def test_a_point_in_a_semicolon_file_needs_evidence(read):
    data = "count;label\n1.322;a\n958;b\n"
    assert read("a.csv", data)[0].item.remedy == ("decimal",)
    assert read("a.csv", data, kind="vector")[0].item.remedy == ("decimal",)
    for more, value in (("2,5", 1322), ("1.200.000", 1322), ("2.5", 1.322)):
        assert float(read("a.csv", f"{data}{more};c\n")[0].item["count"]) == value


@pytest.mark.parametrize("cell", ["(13.5)", "13.5-", "-$13.50", "($13.5)", '"13,5- "', "−13.5 €"])
def test_an_accountants_minus_is_a_minus(read, cell):
    assert float(read("a.csv", f"x,y\n{cell},a\n")[0].item["x"]) == -13.5


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("inner", ["  at step; frame; line", "a\tb\tc", "a|b|c|d", "1,2,3", "well, then, so"])
@pytest.mark.parametrize("order", [["no", "text", "label"], ["text", "no", "label"], ["no", "label", "text"]])
def test_a_cell_of_many_lines_is_one_cell(read, separator, inner, order):
    texts = ["It crashed:\n" + "\n".join([inner] * 36), "where is my parcel", "I cannot log in"]
    data = pd.DataFrame({"no": [1, 2, 3], "text": texts, "label": "a"})[order].to_csv(index=False, sep=separator)
    assert [record.item for record in read("a.csv", data, text="text")] == texts


@pytest.mark.parametrize("closed_at", [None, 14, 400])
def test_a_stray_quote_spoils_one_row(read, closed_at):
    texts = [f"ticket {number}" + '"' * (number == closed_at) for number in range(500)]
    texts[10] = '"ticket 10'
    records = read("a.csv", "text,label\n" + "".join(f"{text},a\n" for text in texts))
    assert "quote" in records[10].item.reason
    assert [record.item for record in records[:10] + records[11:]] == texts[:10] + texts[11:]


def test_any_separator_can_be_named_and_one_column_needs_none(read):
    assert read("a.txt", "x^y\n1^2\n", {"separator": "^"})[0].item == {"x": "1", "y": "2"}
    lines = ["well, it broke, again", "hi, there", 'so, "what" now', "yes, no"]
    assert [record.item for record in read("a.csv", "\n".join(["text", *lines]))] == lines


def test_parquet_keeps_ids_exact_and_durations_in_seconds(read):
    for id_ in (Decimal("12345678901234567890123"), Decimal(2**53 + 1), UUID(int=7)):
        table = pa.table({"id": [id_], "took": pa.array([1500], pa.duration("ms")), "price": [Decimal("1.25")]})
        parquet.write_table(table, file := io.BytesIO())
        (record,) = read("a.parquet", file.getvalue())
        assert (record.id, record.item) == (str(id_), {"took": 1.5, "price": 1.25})


def test_a_merged_cell_fills_its_range_and_a_date_cell_needs_no_format(read):
    book, day = openpyxl.Workbook(), datetime(2024, 2, 1)
    for row in (["Report"], ["x", "y", "at", "label"], [1, None, day, "a"], [2, 3, "01/02/2024"], [4, 5, day, "#N/A"]):
        book.active.append(row)
    for cells in ("A1:D1", "A3:B3", "D3:D4"):
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    records = read("a.xlsx", file.getvalue(), time="at", time_format="%d/%m/%Y")
    assert [(*each.item.values(), each.label) for each in records] == [(1, 1, "a"), (2, 3, "a"), (4, 5, None)]
    assert {record.time for record in records} == {day.timestamp()}


def test_only_numbers_are_respelled(read):
    (record,) = read("a.csv", "address;load;label\n10.120.130.140;0,5;1,5\n")
    assert (record.item, record.label) == ({"address": "10.120.130.140", "load": "0.5"}, "1,5")


@pytest.mark.parametrize(
    ("row", "reason"),
    [(b"too,many,cells", "3 cells"), (b"few", "1 cell,"), (b'"unclosed,b', "quote"), (b"caf\xe9,b", "UTF-8")],
)
def test_a_bad_row_is_kept_and_the_rest_go_on(read, row, reason):
    first, bad, *rest = read("a.csv", b"text,label\none,a\n" + row + b'\nthree,c\n"four,\nmore",d\nfive,e\n')
    assert [record.item for record in (first, *rest)] == ["one", "three", "four,\nmore", "five"]
    assert reason in bad.item.reason
    assert (bad.place, rest[-1].place) == ("a.csv, line 3", "a.csv, line 7")


def test_a_bad_json_line_is_kept_and_nan_is_a_gap(read):
    first, bad, last = read("a.jsonl", '{"a": 1, "b": 2}\n{"a": 2,\n{"a": NaN, "b": 3}\n')
    assert (first.item, last.item) == ({"a": 1, "b": 2}, pytest.approx({"a": np.nan, "b": 3}, nan_ok=True))
    assert isinstance(bad.item, BadItem) and bad.item.raw == '{"a": 2,'


def test_plain_lines_are_text_whatever_they_look_like(read):
    lines = ["[INFO] started", "42", "a, b, c", "{braces}", "null"]
    assert [record.item for record in read("a.log", "\n".join(lines))] == lines


def test_a_line_over_the_limit_is_one_bad_item(read):
    _, bad, last = read("a.txt", "short\n" + "x" * 40_000_000 + "\nafter\n")
    assert "limit" in bad.item.reason
    assert (last.item, last.place) == ("after", "a.txt, line 3")


def test_other_columns_become_metadata(read):
    (record,) = read("a.csv", "ID,Body,when,team\n007,it will not start,2024-03-01T10:00Z,red\n", time="when")
    assert (record.id, record.item, record.metadata) == ("007", "it will not start", {"team": "red"})
    assert record.time == datetime(2024, 3, 1, 10, tzinfo=UTC).timestamp()


def test_a_date_that_reads_both_ways_needs_a_format(read):
    data = "text,at\nhello,01/02/2024\n"
    assert "time_format" in read("a.csv", data, time="at")[0].item.remedy
    assert read("a.csv", data, time="at", time_format="%d/%m/%Y")[0].time == datetime(2024, 2, 1).timestamp()
    assert read("a.csv", "text,at\nhi,1700000000000\n", time="at")[0].time == 1.7e9


VECTORS = np.arange(40.0).reshape(2, 20) + 0.5


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.npy", npy(np.asfortranarray(VECTORS))),
        ("a.npy.gz", gzip.compress(npy(VECTORS))),
        ("named.csv", pd.DataFrame(VECTORS).add_prefix("e").to_csv(index=False)),
        ("numbered.csv", pd.DataFrame(VECTORS).to_csv(index=False)),
        ("headless.csv", pd.DataFrame(VECTORS).to_csv(index=False, header=False)),
        ("lists.csv", pd.DataFrame({"embedding": VECTORS.tolist()}).to_csv(index=False)),
        ("lists.parquet", pd.DataFrame({"embedding": list(VECTORS), "n": [1, 2]}).to_parquet()),
        ("a.jsonl", "\n".join(map(json.dumps, VECTORS.tolist()))),
        ("a.json", json.dumps(VECTORS.tolist())),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_vectors_come_in_many_forms(name, data):
    source = Source.from_bytes(name, data.encode() if isinstance(data, str) else data)
    layout = infer_layout(source)
    assert layout.kind == "vector"
    np.testing.assert_array_equal([record.item for record in read_records(source, layout)], VECTORS)


@pytest.mark.parametrize(
    ("data", "kind", "text"),
    [
        ("no,description,label\n1,my card was declined today,a\n2,where is my parcel now,b\n", "text", "description"),
        ("问题,label\n我的包裹在哪里呢,a\n我忘记了我的密码,b\n", "text", "问题"),
        ("text\nhello\nbye\n", "text", "text"),
        ("text,label\n12:00:01 INFO up,a\n12:00:02 WARN disk low,b\n", "log", "text"),
        (
            "title,text,Category\nmy card fails,it was declined twice,a\nlate parcel again,where is it now,b\n",
            "table",
            None,
        ),
        ("body,price,label\nmy card was declined,1.5,a\nwhere is my parcel,7.2,b\n", "table", None),
        ("proto,bytes,label\ntcp,1,a\nudp,2,b\n", "table", None),
        ("note,a,b,c,label\nthe pump is loud,1,2,3,x\nthe belt has slipped,4,5,6,y\n", "table", None),
    ],
)
def test_the_kind_is_inferred(data, kind, text):
    layout = infer_layout(Source.from_bytes("a.csv", data.encode()))
    assert (layout.kind, layout.text) == (kind, text)


@pytest.mark.parametrize(
    ("name", "data", "choices", "message"),
    [
        ("a.csv", "", {}, "is empty"),
        ("a.csv", "text,label\n", {}, "is empty"),
        ("a.json", "[]", {}, "is empty"),
        ("a.parquet", "", {}, "is empty"),
        ("a.csv", CLEAN, {"label": "class"}, "no column 'class', only 'amount', 'city', 'label'"),
        ("a.csv", "a,A\n1,2\n", {}, "'a' twice"),
        ("a.pdf", "%PDF", {}, "Set `format`"),
        ("a.json", '[{"a": 1},', {}, "not valid JSON"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], {}, "Cannot read a.csv.gz"),
        ("a.npy", npy(np.array([{}], dtype=object)), {}, "not a readable npy"),
        ("a.xlsx", workbook(x=[["a"], [1]], y=[["a"], [2]]), {}, r"\(x, y\). Set `sheet`"),
        *[(f"a.{format}", "junk" * 9, {}, f"a.{format}") for format in ("xlsx", "parquet", "npy", "wav", "zip")],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_in_one_line(read, name, data, choices, message):
    with pytest.raises(OpenWorldError, match=message) as raised:
        read(name, data, **choices)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("name", ["big.csv", "big.jsonl", "big.json"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    frame = pd.DataFrame({"text": ["word " * 2000] * 3000})
    if name.endswith("csv"):
        frame.to_csv(tmp_path / name)
    else:
        frame.to_json(tmp_path / name, orient="records", lines=name.endswith("jsonl"))
    tracemalloc.start()
    rows = sum(map(len, read_batches(Source.from_path(tmp_path / name), Layout(kind="text"))))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 3000
    assert peak < (tmp_path / name).stat().st_size / 3


@pytest.mark.parametrize(("unit", "kind"), [(1, "vector"), (1000, "table")])
def test_numbered_columns_in_different_units_are_a_table(unit, kind):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 20)) * [unit, 0, *[1] * 18]).add_prefix("x")
    assert infer_layout(Source.from_bytes("sensors.csv", rows.to_csv(index=False).encode())).kind == kind
