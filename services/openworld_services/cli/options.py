"""Arguments that several commands share, and what they stand for."""

import gc
import getpass
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from openworld.errors import OpenWorldError

if TYPE_CHECKING:
    from openworld import World
    from openworld.readers import Layout, Source

MAX_DAYS = 36_500
_ENCODER_HELP = (
    "For prose, english or multilingual. For parts and surfaces with small defects, inspection. "
    "Or deep-svdd, which downloads nothing, a Hugging Face name or a folder."
)

Folder = Annotated[Path, Argument(metavar="DIR", help="The world's folder.")]
Limit = Annotated[int, Option(min=1, max=10**6, metavar="N", help="Show at most this many.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this .jsonl or .csv file.")]
Database = Annotated[str, Option(metavar="URL", envvar="OPENWORLD_DATABASE", help="postgresql://USER@HOST/NAME")]


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, **more)


@dataclass(frozen=True)
class Parsing:
    """What a file cannot say about itself."""

    format: Annotated[str | None, option("NAME", "csv, jsonl, json, lines, parquet, xlsx, npy or wav.")] = None
    encoding: Annotated[str | None, option("NAME", "Such as cp1252 or utf-16. [default: utf-8]")] = None
    sheet: Annotated[str | None, option("NAME", "The sheet of a workbook that has several.")] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark, where 1,234 reads both ways.")] = None
    separator: Annotated[str | None, option("CHAR", "Between a CSV file's cells, such as ';' or tab.")] = None

    def open(self, name: str | Path) -> Source:
        from openworld.readers import ReadOptions, Source
        from openworld.readers.streams import stdin

        options = ReadOptions(**vars(self))
        if str(name) != "-":
            return Source.from_path(name, options)
        return Source.from_stream(stdin(), options)


@dataclass(frozen=True)
class Roles:
    """Which part of a row is the item, and which its id. The names are those of `Layout`."""

    text: Annotated[list[str] | None, option("COL", "The column of text. Repeat it for several.", "--text")] = None
    id: Annotated[str | None, option("COL", "The column of item ids; '' for none. [default: id]", "--id")] = None
    hop: Annotated[int | None, option("N", "Samples from one window of a recording to the next.")] = None


@dataclass(frozen=True)
class TimedRoles(Roles):
    time: Annotated[str | None, option("COL", "The column that says when each item happened.", "--time")] = None
    time_format: Annotated[str | None, option("CODES", "Such as '%d/%m/%Y %H:%M'. [default: ISO 8601]")] = None


@dataclass(frozen=True)
class Labelling:
    """Where a file's labels are."""

    label: Annotated[str | None, option("COL", "The column of labels. [default: label]", "--label")] = None
    labels: Annotated[Path | None, option("FILE", "A .npy or .txt file with one label per item.")] = None
    class_name: Annotated[str | None, option("NAME", "Every item is of this class.", "--class")] = None

    def apply(self, layout: Layout) -> Layout:
        return layout.override(label=self.label, class_name=self.class_name)

    def open(self) -> Source | None:
        return Parsing().open(self.labels) if self.labels else None


@dataclass(frozen=True)
class Feedback:
    """The two columns that count in a file of feedback."""

    id: Annotated[str | None, option("COL", "The file's column of item ids. [default: id]", "--id")] = None
    label: Annotated[str | None, option("COL", "Its column of labels. [default: label]", "--label")] = None


@dataclass(frozen=True)
class EncoderChoice:
    """How items become vectors."""

    encoder: Annotated[str | None, option("NAME", _ENCODER_HELP)] = None
    column: Annotated[
        list[str] | None,
        option("COL=HOW", "Treat a table's column as number, category or text, or ignore it. Repeatable."),
    ] = None

    @property
    def columns(self) -> dict[str, str] | None:
        for choice in self.column or ():
            if "=" not in choice:
                raise OpenWorldError(f"--column takes COL=HOW, as in --column {choice}=category.")
        return {name: how for name, _, how in (choice.rpartition("=") for choice in self.column or ())} or None


@dataclass(frozen=True)
class NewWorld(EncoderChoice):
    kind: Annotated[str | None, option("KIND", "text, log, table, image, signal or vector.", "--kind")] = None
    only: Annotated[list[str] | None, option("COL", "Use no other columns. Repeatable.")] = None
    window: Annotated[int | None, option("N", "Samples in a recording's window. [default: 1024]")] = None
    model: Annotated[str, option("NAME", "cap, nno, deep-svdd, goad or ocodm.")] = "cap"
    false_alarm_rate: Annotated[float, option("RATE", "The share of known items called unknown.")] = 0.05

    def layout(self, roles: Roles, labelling: Labelling) -> Layout:
        from openworld.readers import Layout

        if self.column and self.only:
            raise OpenWorldError("--column and --only do not combine. Leave a column out with --column COL=ignore.")
        kind, features = self.kind or ("table" if self.column else None), tuple(self.only or ()) or None
        return labelling.apply(Layout().override(kind=kind, features=features, window=self.window, **vars(roles)))

    @property
    def arguments(self) -> dict[str, Any]:
        """For `World.create`."""
        return {name: getattr(self, name) for name in ("encoder", "columns", "model", "false_alarm_rate")}


@dataclass(frozen=True)
class Cluster:
    ray: Annotated[str | None, option("ADDRESS", "Encode on the Ray cluster whose head is at HOST:PORT.")] = None
    replicas: Annotated[int | None, option("N", "Ray actors. [default: one per GPU, or else core]", min=1)] = None

    def __post_init__(self) -> None:
        if self.replicas and not self.ray:
            raise OpenWorldError("--replicas counts Ray actors, so it needs --ray ADDRESS.")


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer sees it: a parameter that is a dataclass gives way to its fields."""
    given = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in given.items() if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**options: Any) -> None:
        built = {
            name: group(**{field: options.pop(field) for field in members[name]}) for name, group in groups.items()
        }
        command(**options, **built)

    flat = [each for name in given for each in members.get(name, {name: given[name]}).values()]
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def open_world(folder: Path, *, to_read: bool = False) -> World:
    """Even to read it, a folder that allows it is opened for writing: for discovery, and to upgrade its format."""
    from openworld import World

    gc.freeze()  # or each full collection walks every imported module, which costs a file's ingest a fifth
    return World.open(folder, read_only=to_read and not os.access(folder, os.W_OK))


def days_ago(days: float) -> datetime:
    if not 0 <= days <= MAX_DAYS:
        raise OpenWorldError(f"Give a number of days from 0 to {MAX_DAYS:,}, not {days:g}.")
    return datetime.now(UTC) - timedelta(days)


def user() -> str | None:
    """Whom the history names for a change."""
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return None
