"""Rows as JSON Lines, CSV or a workbook, in which users' text stays text, and photos as a ZIP of class folders."""

import base64
import codecs
import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING, Any, Literal

import orjson

from openworld.errors import OpenWorldError
from openworld.export.rows import EXPORTED_VERDICT_COLUMNS, LabelTable, Row, examples, export_verdicts, png
from openworld.readers.spelling import as_file_name, guarded

if TYPE_CHECKING:
    from openworld import World

Format = Literal["csv", "xlsx", "jsonl", "zip"]
What = Literal["labels", "verdicts"]

_SHEET_ROWS = 2**20
_EXACT_NUMBER = re.compile(r"(?!.{16})-?(0|[1-9]\d*)(\.\d+)?")  # a sheet keeps 15 digits, and no leading zeros
_NOT_IN_SHEETS = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")


def formats_for(world: World, what: What) -> list[Format]:
    """Those that suit a download, the likeliest first."""
    return ["zip", "xlsx", "csv"] if (what, world.kind) == ("labels", "image") else ["xlsx", "csv", "jsonl"]


def write(world: World, what: What, file: IO[bytes], format: Format, *, for_spreadsheet: bool = False) -> int:
    """Returns the number of rows.

    CSV `for_spreadsheet` has a byte order mark. Like a workbook, it leaves out photos and arrays too long for a cell.
    """
    if format == "zip":
        if "zip" not in formats_for(world, what):
            raise OpenWorldError("Only the labels of photos can be written as a ZIP.")
        return _write_photos(world, file)
    for_spreadsheet = format == "xlsx" or (for_spreadsheet and format == "csv")
    rows: Iterator[dict[str, Any]]
    if what == "labels":
        table = LabelTable.of(world, short_cells=for_spreadsheet)
        rows, columns, names = (table.row(each) for each in examples(world)), table.columns, table.name_columns
    else:
        rows, columns, names = export_verdicts(world), [*EXPORTED_VERDICT_COLUMNS], {*EXPORTED_VERDICT_COLUMNS}
    if format == "xlsx":
        return _write_workbook(rows, file, columns, names)
    file.write(codecs.BOM_UTF8 * for_spreadsheet)
    return write_rows(rows, file, format, columns)


def to_json(value: Any) -> bytes:
    """Takes dataclasses, arrays and times too. NaN becomes null."""
    return orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def write_rows(
    rows: Iterable[Row], file: IO[bytes], format: Format, columns: Sequence[str] | None = None, *, header: bool = True
) -> int:
    """Streams the rows as JSON Lines or CSV, and returns their number. CSV has `columns`, or those of the first row."""
    count, table = 0, csv.writer(codecs.getwriter("utf-8")(file))
    if format == "csv" and columns and header:
        table.writerow(map(guarded, columns))
    for count, row in enumerate(rows, 1):  # noqa: B007
        if format != "csv":
            file.write(to_json(row) + b"\n")
            continue
        if not columns:
            table.writerow(map(guarded, columns := list(row)))
        cells = (_cell(row.get(name)) for name in columns)
        table.writerow([guarded(cell) if isinstance(cell, str) else cell for cell in cells])
    return count


def _cell(value: Any) -> Any:
    return value if isinstance(value, str | int | float | None) else to_json(value).decode()


def _write_workbook(rows: Iterable[Row], file: IO[bytes], columns: Sequence[str], names: set[str]) -> int:
    """A number that came as text becomes a number, except in the columns of `names`."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, count = Workbook(write_only=True), 0
    sheet = book.create_sheet()

    def typed(value: Any, is_name: bool) -> Any:
        if isinstance(value, float | None) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        if not is_name and _EXACT_NUMBER.fullmatch(str(value)):
            return float(value)
        cell = WriteOnlyCell(sheet, _NOT_IN_SHEETS.sub("\ufffd", str(value)))
        cell.data_type = "s"  # never a formula
        return cell

    sheet.freeze_panes = "A2"
    sheet.append([typed(name, True) for name in columns])
    for count, row in enumerate(rows, 1):
        if count == _SHEET_ROWS:
            raise OpenWorldError(f"A sheet holds {_SHEET_ROWS - 1:,} rows, and there are more. Export CSV instead.")
        sheet.append([typed(_cell(row.get(name)), name in names) for name in columns])
    book.save(file)
    return count


def _write_photos(world: World, file: IO[bytes]) -> int:
    """With a list, labels.csv, that joins each photo to its id and to the file that it came from."""
    table, taken, folders = LabelTable.of(world, short_cells=True), set[str](), dict[str, str]()

    def free(stem: str, suffix: str = "") -> str:
        names = (f"{stem}{f' ({number})' * (number > 1)}{suffix}" for number in range(1, len(taken) + 2))
        taken.add((name := next(name for name in names if name.casefold() not in taken)).casefold())
        return name

    def photos(archive: zipfile.ZipFile) -> Iterator[Row]:
        for item in examples(world):
            name, origin = str(item.label), (item.metadata or {}).get("file")
            folder = folders[name] = folders.get(name) or free(as_file_name(name))
            path = free(f"{folder}/{as_file_name(PurePosixPath(str(origin)).stem if origin else item.id)}", ".png")
            archive.writestr(f"labels/{path}", png(item.content, {"id": item.id, "label": name, "folder": folder}))
            yield table.row(item) | {"photo": path}

    with zipfile.ZipFile(file, "w") as archive:
        count = write_rows(photos(archive), listing := io.BytesIO(), "csv", [*table.columns, "photo"])
        archive.writestr("labels/labels.csv", codecs.BOM_UTF8 + listing.getvalue())
    return count
