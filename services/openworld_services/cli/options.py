"""Arguments that several commands share, and what they stand for."""

import gc
import getpass
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from openworld.errors import OpenWorldError

if TYPE_CHECKING:
    from openworld import World
    from openworld.readers import Source

Folder = Annotated[Path, Argument(metavar="DIR", help="The world's folder.")]
ItemIds = Annotated[list[str], Argument(metavar="ITEM_ID...")]
Limit = Annotated[int, Option(min=1, max=10**6, metavar="N", help="Show at most this many.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this .jsonl or .csv file.")]

Label = Annotated[str | None, Option("--label", metavar="COL", help="The column of labels. [default: label]")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="A .npy or .txt file with one label per item.")]
ClassName = Annotated[str | None, Option("--class", metavar="NAME", help="Every item is of this class.")]
Text = Annotated[str | None, Option("--text", metavar="COL", help="The column that holds the text.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column of item ids; '' for none. [default: id]")]
Time = Annotated[str | None, Option("--time", metavar="COL", help="The column that says when each item happened.")]
TimeFormat = Annotated[str | None, Option(metavar="CODES", help="Such as '%d/%m/%Y %H:%M'. [default: ISO 8601]")]
Hop = Annotated[int | None, Option(metavar="N", help="Samples from one window of a recording to the next.")]

Kind = Annotated[str | None, Option("--kind", metavar="KIND", help="text, table, image, signal or vector.")]
Column = Annotated[
    list[str] | None,
    Option(metavar="COL=HOW", help="Treat a table's column as number, category or text, or ignore it. Repeatable."),
]
Only = Annotated[list[str] | None, Option(metavar="COL", help="Use no other columns. Repeatable.")]
Window = Annotated[int | None, Option(metavar="N", help="Samples in a recording's window. [default: 1024]")]
Encoder = Annotated[str | None, Option(metavar="NAME", help="deep-svdd, a Hugging Face name or a folder.")]
Model = Annotated[str, Option(metavar="NAME", help="cap, nno, deep-svdd, goad or ocodm.")]
Rate = Annotated[float, Option(metavar="RATE", help="The share of known items called unknown.")]

Database = Annotated[str, Option(metavar="URL", envvar="OPENWORLD_DATABASE", help="postgresql://USER@HOST/NAME")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Encode on the Ray cluster whose head is at HOST:PORT.")]
Replicas = Annotated[int | None, Option(min=1, metavar="N", help="Ray actors. [default: one per GPU, or else core]")]

Format = Annotated[str | None, Option(metavar="NAME", help="csv, jsonl, json, lines, parquet, xlsx, npy or wav.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as cp1252 or utf-16. [default: utf-8]")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook that has several.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, where 1,234 reads both ways.")]


def open_world(folder: Path) -> World:
    from openworld import World

    gc.freeze()  # or each full collection walks every imported module, which costs a file's ingest a fifth
    return World.open(folder)


def open_source(
    name: str | Path, format: str | None, encoding: str | None, sheet: str | None, decimal: str | None
) -> Source:
    from openworld.readers import ReadOptions, Source

    options = ReadOptions(format, encoding, sheet, decimal)
    if str(name) != "-":
        return Source.from_path(name, options)
    # A reader of its own: Python aborts at exit if another thread is still waiting on sys.stdin.
    return Source.from_stream(os.fdopen(sys.stdin.fileno(), "rb", closefd=False), options)


def treatments(column: list[str] | None, only: list[str] | None) -> dict[str, str] | None:
    if column and only:
        raise OpenWorldError("--column and --only do not combine. Leave a column out with --column COL=ignore.")
    for choice in column or ():
        if "=" not in choice:
            raise OpenWorldError(f"--column takes COL=HOW, as in --column {choice}=category.")
    return {name: how for name, _, how in (choice.rpartition("=") for choice in column)} if column else None


def check_replicas(ray: str | None, replicas: int | None) -> None:
    if replicas and not ray:
        raise OpenWorldError("--replicas counts Ray actors, so it needs --ray ADDRESS.")


def user() -> str | None:
    """Whom the history names for a change."""
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return None
