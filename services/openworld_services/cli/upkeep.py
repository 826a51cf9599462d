"""Commands that tune a world, copy its data out, and delete from it."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer
from typer import Argument, Option

from openworld.errors import OpenWorldError
from openworld.wording import counted
from openworld_services.cli import options as opt
from openworld_services.cli.looking import input_rows
from openworld_services.cli.results import format_of, open_output
from openworld_services.cli.terminal import note, progress, safe, say, table

Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def rate(
    folder: opt.Folder,
    value: Annotated[float | None, Argument(metavar="[RATE]", help="Such as 0.01, for one in a hundred.")] = None,
) -> None:
    """Show or set the false alarm rate."""
    with opt.open_world(folder, to_read=value is None) as world:
        if value is not None:
            world.set_false_alarm_rate(value, opt.user())
        share = world.unknown_share_at(world.false_alarm_rate)
        effect = "" if share is None else f" At that rate, {share:.1%} of recent items are unknown."
        say(f"The false alarm rate is {world.false_alarm_rate:g}.{effect}")


def refit(folder: opt.Folder, choice: opt.EncoderChoice) -> None:
    """Fit the encoder again, or change it or the columns.

    Items, labels, history and groups stay.
    """
    with opt.open_world(folder) as world:
        columns = choice.columns and _changed(world.columns(), choice.columns)
        with progress("Refitting") as advance:
            world.refit(encoder=choice.encoder, columns=columns, progress=advance)
        now = world.status()
        say(f"Refitted on {counted(now.examples, 'example')}, with the encoder {now.encoder}.")
        if choice.column:
            table(None, input_rows(world))


def _changed(columns: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    from openworld.readers.layout import column_key

    spelled = {column_key(name): name for name in columns}
    for name in changes:
        if columns and column_key(name) not in spelled:
            raise OpenWorldError(f"This world has no column {name!r}. `openworld status` lists those that it has.")
    return {**columns, **{spelled.get(column_key(name), name): how for name, how in changes.items()}}


def export(
    folder: opt.Folder,
    what: Annotated[Literal["labels", "verdicts"], Argument(metavar="labels|verdicts")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .jsonl, .csv or .xlsx file; for photos, a .zip.")
    ] = None,
) -> None:
    """Write out every example or every verdict."""
    from openworld.export import Format, write

    format = format_of(output, get_args(Format))
    with (
        opt.open_world(folder, to_read=True) as world,
        open_output(output) as file,
        progress("Exporting", shown=bool(output)),
    ):
        written = write(world, what, file, format)
    if output:
        note(f"Wrote {counted(written, what.removesuffix('s'))} to {output}.")


def backup(
    folder: opt.Folder,
    target: Annotated[Path, Argument(metavar="TARGET", help="A new folder.")],
    model_only: Annotated[bool, Option("--model-only", help="Leave out the items and the history.")] = False,
) -> None:
    """Copy a world, even while it is in use."""
    with opt.open_world(folder, to_read=True) as world, progress("Copying"):
        world.backup(target, model_only=model_only)
    say(f"Backed up to {target}, which is {'a read-only world with no items' if model_only else 'a world too'}.")


def move(folder: opt.Folder, database: opt.Database) -> None:
    """Move a world to PostgreSQL, and verify it."""
    from openworld import World

    with progress("Moving"):
        moved = World.move(folder, database)
    say(f"Moved {counted(moved.items, 'item')} and {counted(moved.events, 'event')}. Every row read back equal.")
    say(f"The old file is {moved.old_file}. Delete it once you are content.")


def connect(folder: opt.Folder, database: opt.Database) -> None:
    """Reach a PostgreSQL world from this machine too."""
    from openworld import World

    World.connect(folder, database).close()
    say(f"{folder} now opens the world in that database.")


def prune(
    folder: opt.Folder,
    days: Annotated[float, Option("--older-than", metavar="DAYS", help="By each item's own time.")],
    yes: Yes = False,
) -> None:
    """Delete old unlabelled items for good."""
    moment = opt.days_ago(days)
    with opt.open_world(folder) as world:
        _ask(f"Delete every unlabelled item older than {days:g} days?", yes)
        with progress("Pruning"):
            pruned = world.prune(moment)
    say(f"Deleted {counted(pruned, 'item')}.")


def erase(folder: opt.Folder, ids: Annotated[list[str], Argument(metavar="ITEM_ID...")], yes: Yes = False) -> None:
    """Delete items for good, and all that they taught."""
    with opt.open_world(folder) as world:
        _ask(f"Erase {counted(len(set(ids)), 'item')}?", yes)
        with progress("Erasing"):
            world.erase(ids)
    say(f"Erased {counted(len(set(ids)), 'item')}.")


def _ask(question: str, yes: bool) -> None:
    """Only a person can be asked; a script means what it says."""
    if not yes and sys.stdin.isatty():
        typer.confirm(safe(f"{question} This cannot be undone."), abort=True, err=True)
