"""Commands that show a world: tables in a terminal, JSON Lines in a pipe."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from openworld.errors import BadItem, OpenWorldError
from openworld.wording import counted
from openworld_services.cli import options as opt
from openworld_services.cli.results import closest_note, open_output
from openworld_services.cli.terminal import brief, json_lines, listed, note, progress, say, show, table, verdict_cell

if TYPE_CHECKING:
    from openworld import World
    from openworld.records import Accuracy, Explanation, Group, Item

_SHOWN_COLUMNS = 5  # of those that make a row unusual
_SHOWN_SUGGESTIONS = 3


def status(
    folder: opt.Folder,
    days: Annotated[float | None, Option(metavar="N", help="Measure accuracy over the latest days only.")] = None,
) -> None:
    """Show what a world is and holds, and how right it is."""
    with opt.open_world(folder, to_read=True) as world:
        now, accuracy = world.status(), world.accuracy(None if days is None else opt.days_ago(days))
        if not sys.stdout.isatty():
            json_lines(
                [{**asdict(now), "read_only": world.read_only, "accuracy": accuracy, "input": world.describe_input()}]
            )
            return
        treatments = input_rows(world)
    approximate = ", approximate until there are more examples" if now.approximate else ""
    table(
        None,
        [
            ("Kind", f"{now.kind}, with the encoder {now.encoder}"),
            *treatments,
            ("Model", f"{now.model}, version {now.model_version}{', read-only' * world.read_only}"),
            ("False alarm rate", f"{now.false_alarm_rate:g}{approximate}"),
            ("Classes", f"{now.classes:,}, from {counted(now.examples, 'example')}"),
            ("Items", f"{now.items:,}, of which {now.unknown:,} arrived unknown and {now.bad:,} bad"),
            ("Accuracy", _worded(accuracy)),
            ("Open groups", now.open_groups),
            ("Alerts", now.alerts),
        ],
    )


def _worded(accuracy: Accuracy) -> str:
    checked = counted(accuracy.checked, "checked verdict")
    if accuracy.estimate is None:
        return f"not known yet, from {checked}; answer questions, or use `label --from`"
    return f"{accuracy.estimate:.0%} ({accuracy.low:.0%} to {accuracy.high:.0%}), from {checked}"


def input_rows(world: World) -> list[tuple[str, str]]:
    """Each column's part, and how an item is read."""
    from openworld.readers import Layout

    layout, described = Layout.of(world), world.describe_input()
    roles = {"the label": layout.label, "the text": layout.text, "the id": layout.id, "the time": layout.time}
    rows = [(f"Column {name!r}", role) for role, name in roles.items() if name]
    columns = [*filter(described.get, world.columns())] if world.kind == "table" else []
    for treatment in sorted({described[name] for name in columns}):
        rows.append((treatment.capitalize(), ", ".join(name for name in columns if described[name] == treatment)))
    if layout.features and not columns:
        rows.append(("Columns used", listed(layout.features)))
    rows += [(name.strip("()").capitalize(), described[name]) for name in described if name not in columns]
    if layout.window:
        rows.append(("Recordings", f"cut into windows of {layout.window} samples, every {layout.hop or layout.window}"))
    return rows


def alerts(
    folder: opt.Folder,
    after: Annotated[int | None, Option(metavar="ALERT_ID", min=0, help="Only those raised after this one.")] = None,
    only_open: Annotated[bool, Option("--open", help="Only those that still wait for a person.")] = False,
) -> None:
    """List the alerts, oldest first."""
    with opt.open_world(folder, to_read=True) as world, progress("Looking for new classes"):
        raised = world.alerts(after=after, only_open=only_open)
    columns = {
        "Alert": lambda alert: alert.id,
        "Time": lambda alert: alert.time,
        "Group": lambda alert: alert.group_id,
        "Open": lambda alert: "yes" if alert.open else "",
        "Message": lambda alert: f"{alert.message} {alert.outcome or ''}",
    }
    show(raised, columns, "There are no alerts.")


def groups(
    folder: opt.Folder,
    group_id: Annotated[int | None, Argument(metavar="[GROUP_ID]", help="Show this group's items.")] = None,
    limit: opt.Limit = 50,
) -> None:
    """List the open groups of unknowns, or one's items."""
    with opt.open_world(folder, to_read=True) as world:
        if group_id is not None:
            members = world.group(group_id).item_ids
            _show_items(world.items(ids=members[:limit]), partial(_telling, world))
            if sys.stdout.isatty():
                note(f"{min(limit, len(members)):,} of {counted(len(members), 'item')}, most typical first.")
                note(f"Next: openworld label {shlex.quote(str(folder))} NAME --group {group_id} [--except ITEM_ID]")
            return
        with progress("Looking for new classes"):
            found = world.groups()[:limit]
        columns = {
            "Group": lambda group: group.id,
            "Items": lambda group: group.evidence.size,
            "Alert": lambda group: "yes" if group.announced else "",
            "About": lambda group: about(world, group),
        }
        show(found, columns, "There are no open groups.")


def about(world: World, group: Group) -> str:
    if group.evidence.template:
        return group.evidence.template
    evidence, typical = group.evidence, _telling(world, world.item(group.item_ids[0]))
    example = f"unusual in {typical}" if world.kind == "table" else f'such as "{typical}"'
    parts = [", ".join(evidence.words), evidence.closest and f"closest to {evidence.closest}", example]
    return "; ".join(filter(None, [*parts, group.drift]))


def _telling(world: World, item: Item) -> str:
    """For an item that a person is to name. A row's first columns say little, so it shows its unusual ones."""
    if world.kind == "table" and (unusual := list(world.explain_stored(item.id).unusual_columns)):
        return brief({name: item.content.get(name, "") for name in unusual[:_SHOWN_COLUMNS]})
    return _content(item)


def _content(item: Item) -> str:
    file = (item.metadata or {}).get("file")
    start = (item.metadata or {}).get("start")
    if file and hasattr(item.content, "shape"):
        return brief(file if start is None else f"{file}, from sample {start}")
    return brief(item.content)


def _piped[T: (Item, Explanation)](item: T) -> T:
    """A pipe gets a photo as base64 of a PNG, as HTTP gives it. As numbers it would be ten times as long."""
    from openworld.export.rows import png

    is_photo = getattr(item.content, "dtype", None) == "uint8"
    return replace(item, content=png(item.content)) if is_photo and not sys.stdout.isatty() else item


def _show_items(found: list[Item], content: Callable[[Item], str] = _content) -> None:
    def closest(item: Item) -> str:
        return "" if item.label or not item.current else closest_note(vars(item.current))

    columns = {
        "Id": lambda item: item.id,
        "Class": lambda item: verdict_cell(item.label or (item.current and item.current.label), item.error),
        "Confidence": lambda item: None if item.label else item.current and item.current.confidence,
        "Item": lambda item: f"{item.error}: {_content(item)}" if item.error else content(item) + closest(item),
    }
    show(map(_piped, found), columns, "There are no such items.")


def questions(
    folder: opt.Folder,
    limit: opt.Limit = 5,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="Lease them, so that no other reviewer gets them.")
    ] = None,
) -> None:
    """List the items most worth a label."""
    with opt.open_world(folder, to_read=True) as world:
        asked = [
            {**asdict(each), "item": _piped(world.item(each.item_id))}
            for each in world.questions(limit, reviewer=reviewer)
        ]
        columns = {
            "Id": lambda question: question["item_id"],
            "Why": lambda question: question["reason"],
            "Group": lambda question: question["group_id"],
            "Item": lambda question: _telling(world, question["item"]) + _perhaps(question["suggestions"]),
        }
        show(asked, columns, "There are no questions: every item is known, labelled or skipped.")


def _perhaps(suggestions: list[str]) -> str:
    return f" (perhaps: {', '.join(suggestions[:_SHOWN_SUGGESTIONS])})" if suggestions else ""


def items(
    folder: opt.Folder,
    ids: Annotated[list[str] | None, Argument(metavar="[ITEM_ID]...")] = None,
    status: Annotated[Literal["streamed", "unknown", "bad", "example"] | None, Option(help="Only these.")] = None,
    class_name: Annotated[str | None, Option("--class", metavar="NAME", help="Only those of this class.")] = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="Only those that hold this text.")] = None,
    limit: opt.Limit = 20,
) -> None:
    """List items, newest first."""
    with opt.open_world(folder, to_read=True) as world:
        if ids:
            _show_items([world.item(id_) for id_ in ids])
        else:
            _show_items(world.items(status=status, label=class_name, search=search, limit=limit))


def explain(
    folder: opt.Folder,
    item_id: Annotated[str | None, Argument(metavar="[ITEM_ID]", help="A stored item.")] = None,
    item: Annotated[str | None, Option(metavar="TEXT", help="Or a new one: text, JSON or an image's path.")] = None,
    heatmap: Annotated[Path | None, Option(metavar="FILE", help="Save a part's photo, defects marked, as PNG.")] = None,
) -> None:
    """Show why an item gets its verdict."""
    from openworld.heatmap import coarse
    from openworld.readers import Layout, parse_line

    with opt.open_world(folder, to_read=True) as world:
        if item is None and item_id is not None:
            why = world.explain_stored(item_id)
        elif item is not None and item_id is None:
            parsed = Path(item) if world.kind == "image" else parse_line(item, Layout.of(world)).item
            if isinstance(parsed, BadItem):
                raise OpenWorldError(f"Cannot read --item: {parsed.reason}.")
            why = world.explain(parsed)
        else:
            raise OpenWorldError("Give either a stored item's id or --item.")
    if heatmap:
        _save_heatmap(why, heatmap)
    if not sys.stdout.isatty():
        photos = {"nearest": [*map(_piped, why.nearest)], "reference": why.reference and _piped(why.reference)}
        json_lines([vars(_piped(why)) | photos | {"heatmap": None if why.heatmap is None else coarse(why.heatmap)}])
        return
    rows: list[tuple[str, Any]] = [
        ("Verdict", verdict_cell(why.verdict.label)),
        ("Closest", f"{why.verdict.closest or '(none)'}, with confidence {why.verdict.confidence:.3f}"),
        ("Novelty", f"{why.verdict.novelty:.3f} (p = {why.verdict.p_value:.3f})"),
        ("Scores", ", ".join(f"{name} {score:.3f}" for name, score in why.scores.items())),
    ]
    if why.unusual_columns:
        shares = list(why.unusual_columns.items())[:_SHOWN_COLUMNS]
        rows.append(("Unusual", ", ".join(f"{name} {share:.0%}" for name, share in shares)))
    if why.reference:
        rows.append(("Nearest good part", _content(why.reference)))
    table(None, rows)
    if why.nearest:
        say("")
        nearest = [(example.id, verdict_cell(example.label), _content(example)) for example in why.nearest]
        table(["Id", "Class", "Nearest examples"], nearest)


def _save_heatmap(why: Explanation, output: Path) -> None:
    from PIL import Image

    from openworld.heatmap import overlay

    if why.heatmap is None:
        raise OpenWorldError("A heatmap needs a world with --encoder inspection, and good parts among its examples.")
    if output.suffix.lower() != ".png":
        raise OpenWorldError(f"Name the heatmap's file .png, not {output.name}.")
    with open_output(output) as file:
        Image.fromarray(overlay(why.content, why.heatmap)).save(file, "PNG")


def classes(folder: opt.Folder) -> None:
    """List the classes, with their examples and health."""
    with opt.open_world(folder, to_read=True) as world:
        health = world.class_health()
    columns = {
        "Examples": lambda each: each.examples,
        "Recognised": lambda each: each.traffic,
        "False alarms": lambda each: each.false_alarm_rate,
        "Suspects": lambda each: each.suspects,
        "Class": lambda each: each.name,
    }
    show(health, columns, "There are no classes yet.")


def suspects(folder: opt.Folder, limit: opt.Limit = 20) -> None:
    """List the examples whose labels look wrong."""
    with opt.open_world(folder, to_read=True) as world:
        columns = {
            "Id": lambda suspect: suspect.item_id,
            "Class": lambda suspect: verdict_cell(suspect.label),
            "Perhaps": lambda suspect: verdict_cell(suspect.suggestion),
            "Item": lambda suspect: _content(world.item(suspect.item_id)),
        }
        show(world.suspects(limit), columns, "No label looks wrong.")


def history(folder: opt.Folder, limit: opt.Limit = 20) -> None:
    """List the changes to labels, newest first."""
    with opt.open_world(folder, to_read=True) as world:
        events = world.history(limit=limit)
    columns = {
        "Event": lambda event: event.id,
        "Time": lambda event: event.time,
        "By": lambda event: event.by,
        "Change": lambda event: event.summary + (" (undone)" if event.undone else ""),
    }
    show(events, columns, "Nothing has been taught or labelled yet.")
