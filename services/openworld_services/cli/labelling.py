"""Commands that change labels. Each is one event, which `undo` takes back."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from openworld.errors import OpenWorldError
from openworld.wording import counted
from openworld_services.cli import options as opt
from openworld_services.cli.terminal import progress, say

if TYPE_CHECKING:
    from openworld import World
    from openworld.readers import Source

Name = Annotated[str, Argument(metavar="NAME", help="The class.")]
Misfits = Annotated[
    list[str] | None, Option("--except", metavar="ITEM_ID", help="Leave this one of the group out. Repeatable.")
]


def label(
    folder: opt.Folder,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The class.")] = None,
    ids: Annotated[list[str] | None, Argument(metavar="[ITEM_ID]...")] = None,
    group: Annotated[int | None, Option(metavar="GROUP_ID", help="Label this group's items.")] = None,
    misfits: Misfits = None,
    file: Annotated[str | None, Option("--from", metavar="FILE", help="Stored items' ids and their labels.")] = None,
    *,
    feedback: opt.Feedback,
    parsing: opt.Parsing,
) -> None:
    """Name a group or some items, or give feedback from a file."""
    if file is not None:
        if ids or misfits or group is not None:
            raise OpenWorldError("--from FILE says which items to label, so it takes no ids, --group or --except.")
        _give_feedback(folder, parsing.open(file), class_name=name, **vars(feedback))
        return
    if name is None:
        raise OpenWorldError("Give a class's name and its items, or --from FILE.")
    if not ids and group is None:
        raise OpenWorldError(f"Say which items are {name!r}: give their ids after the name, or --group GROUP_ID.")
    with opt.open_world(folder) as world:
        members = [] if group is None else world.group(group).item_ids
        if strangers := set(misfits or ()) - set(members):
            raise OpenWorldError(f"--except {min(strangers)} is not in the group. `openworld groups` lists its items.")
        chosen = [id_ for id_ in dict.fromkeys([*members, *(ids or ())]) if id_ not in (misfits or ())]
        _report(world, world.label(chosen, name, opt.user(), left_out=misfits or ()))


def _give_feedback(folder: Path, source: Source, **columns: str | None) -> None:
    from openworld.readers import Layout, label_file

    with opt.open_world(folder) as world:
        with progress(f"Learning from {source.name}"):
            taught = label_file(world, source, Layout.of(world).override(**columns), by=opt.user())
        _report(world, taught.event_id or 0)
    for remark in taught.notes:
        say(remark)


def dismiss(
    folder: opt.Folder,
    group_id: Annotated[int | None, Argument(metavar="[GROUP_ID]")] = None,
    alert: Annotated[int | None, Option(metavar="ALERT_ID", help="Close this alert, such as one of drift.")] = None,
    misfits: Misfits = None,
) -> None:
    """Close a group that is no class, or an alert."""
    with opt.open_world(folder) as world:
        if group_id is not None and alert is None:
            _report(world, world.dismiss(group_id, opt.user(), left_out=misfits or ()))
        elif alert is not None and group_id is None and not misfits:
            _report(world, world.dismiss_alert(alert, opt.user()))
        else:
            raise OpenWorldError("Give either a group's id, with any --except, or --alert ALERT_ID.")


def skip(folder: opt.Folder, item_id: Annotated[str, Argument(metavar="ITEM_ID")]) -> None:
    """Stop asking about an item."""
    with opt.open_world(folder) as world:
        _report(world, world.skip(item_id, opt.user()))


def confirm(folder: opt.Folder, ids: Annotated[list[str], Argument(metavar="ITEM_ID...")]) -> None:
    """Mark suspect labels as checked."""
    with opt.open_world(folder) as world:
        _report(world, world.confirm(ids, opt.user()))


def rename(
    folder: opt.Folder, old: Annotated[str, Argument(metavar="OLD")], new: Annotated[str, Argument(metavar="NEW")]
) -> None:
    """Rename a class."""
    with opt.open_world(folder) as world:
        _report(world, world.rename(old, new, opt.user()))


def merge(
    folder: opt.Folder,
    names: Annotated[list[str], Argument(metavar="NAME...")],
    into: Annotated[str, Option(metavar="NAME", help="One of them, another class or a new name.")],
) -> None:
    """Make several classes one."""
    with opt.open_world(folder) as world:
        _report(world, world.merge(names, into, opt.user()))


def forget(folder: opt.Folder, name: Name) -> None:
    """Unlearn a class. Its items stay."""
    with opt.open_world(folder) as world:
        _report(world, world.forget(name, opt.user()))


def undo(
    folder: opt.Folder,
    event_id: Annotated[int | None, Argument(metavar="[EVENT_ID]", help="As `history` lists it.")] = None,
) -> None:
    """Take back the latest change, or the one named."""
    with opt.open_world(folder) as world:
        _report(world, world.undo(event_id, opt.user()))


def _report(world: World, event_id: int) -> None:
    event = world.event(event_id)
    known = f" It made {counted(event.recognised, 'earlier unknown')} known." if event.recognised else ""
    say(f"{event.summary.rstrip('.')}{f' (event {event.id})' if event.id else ''}.{known}")
