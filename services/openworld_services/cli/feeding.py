"""Commands that read items: init, teach, recognize and ingest."""

import shlex
import sys
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from openworld.errors import OpenWorldError
from openworld.wording import counted
from openworld_services.cli import options as opt
from openworld_services.cli.looking import about, input_rows
from openworld_services.cli.results import reporting
from openworld_services.cli.terminal import listed, note, progress, say, table, worded

if TYPE_CHECKING:
    from openworld import Receipt, World
    from openworld.readers import Batch, Layout, Source, Tally
    from openworld_services.cluster.replicas import Replicas

File = Annotated[str, Argument(metavar="FILE", help="A file, a folder, or - for stdin.")]


def init(
    folder: opt.Folder,
    file: Annotated[Path | None, Option("--from", metavar="FILE", help="A labelled file or folder to teach.")] = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Take only the kind and columns from the file.")] = False,
    database: Annotated[str | None, Option(metavar="URL", help="Keep the world in PostgreSQL.")] = None,
    *,
    new: opt.NewWorld,
    labelling: opt.Labelling,
    roles: opt.TimedRoles,
    parsing: opt.Parsing,
) -> None:
    """Create a world, and teach it a labelled file."""
    from openworld.readers import column_names, create_world, infer_layout, is_labelled

    choices = new.layout(roles, labelling).override(label="" if unlabelled else None)
    source, labels = parsing.open(file) if file else None, labelling.open()
    if source and not (source.is_stream or labels or unlabelled):
        found, names = infer_layout(source, choices), column_names(source)
        if len(names) > 1 and not is_labelled(source, found):
            raise OpenWorldError(
                f"{source.name} has no column 'label', only {listed(names)}. "
                "Name one with --label, or pass --class NAME or --unlabelled."
            )
    with progress(f"Teaching {source.name}" if source else "Creating the world"):
        world = create_world(folder, source, choices, labels=labels, by=opt.user(), database=database, **new.arguments)
    with world:
        for remark in source.notes.values() if source else ():
            say(remark)
        _describe(world)
        if source and not (unlabelled or world.classes()):
            say(
                f"{source.name} has no labels, so nothing was taught. If it is all of one class, teach it with --class."
            )


def _describe(world: World) -> None:
    status, folder = world.status(), shlex.quote(str(world.path))
    say(f"Created a world of kind {status.kind} in {folder}, with the encoder {status.encoder}.")
    if rows := input_rows(world):
        table(None, rows)
    if status.kind in ("table", "text", "image"):
        option = "--column COL=HOW" if status.kind == "table" else "--encoder NAME"
        say(f"To read items otherwise: openworld refit {folder} {option}")
    if status.examples:
        say(f"Taught {counted(status.examples, 'example')} of {counted(status.classes, 'class')}.")
        _warn_if_approximate(world)
        say(f"Next: openworld ingest {folder} FILE, then openworld serve {folder}")
    else:
        say(f"It knows no class yet. Next: openworld teach {folder} FILE, or openworld ingest {folder} FILE")


def _warn_if_approximate(world: World) -> None:
    if world.status().approximate:
        say(f"With so few examples, the false alarm rate of {world.false_alarm_rate:g} is approximate.")


def teach(folder: opt.Folder, file: File, labelling: opt.Labelling, roles: opt.Roles, parsing: opt.Parsing) -> None:
    """Teach labelled examples, all or none."""
    from openworld.readers import Layout, teach_file

    source = parsing.open(file)
    with opt.open_world(folder) as world:
        layout = labelling.apply(Layout.of(world).override(**vars(roles)))
        with progress(f"Teaching {source.name}"):
            taught = teach_file(world, source, layout, labels=labelling.open(), by=opt.user())
        say(str(taught))
        _warn_if_approximate(world)


def recognize(
    folder: opt.Folder, file: File, output: opt.Output = None, *, roles: opt.Roles, parsing: opt.Parsing
) -> None:
    """Give each item a verdict, and store nothing."""
    from openworld.readers import Layout, recognize_batches

    source = parsing.open(file)
    with opt.open_world(folder, to_read=True) as world:
        layout = Layout.of(world).override(**vars(roles))
        tally = _report(f"Recognising {source.name}", source, recognize_batches(world, source, layout), output)
    if tally.first_bad:
        count = f"{tally.bad:,} of {counted(tally.items, 'item')} got no verdict."
        raise OpenWorldError(f"{tally.first_bad.cause} {count}", remedy=tally.first_bad.remedy)
    if output or sys.stdout.isatty():
        note(f"Recognised {tally}")


def ingest(
    folder: opt.Folder,
    file: Annotated[str, Argument(metavar="SOURCE", help="A file, a folder, - for stdin, or a broker's URL.")],
    output: opt.Output = None,
    *,
    roles: opt.TimedRoles,
    parsing: opt.Parsing,
    ray: opt.Cluster,
) -> None:
    """Give each item a verdict, and store both.

    Run again on the same file, it stores only the rows that are new.
    """
    from openworld.readers import Layout
    from openworld_services.cluster import on_ray

    cluster = on_ray(folder, **vars(ray))
    if "://" in file:
        from openworld_services.sources import pump_url

        if (roles, parsing) != (opt.TimedRoles(), opt.Parsing()):
            raise OpenWorldError("A broker's messages are read as `init` chose, so the options for files do not apply.")
        with opt.open_world(folder) as world, reporting(output, None, live=True) as report, cluster as actors:
            pump_url(world, file, report.add, actors)
        return
    source = parsing.open(file)
    with opt.open_world(folder) as world:
        layout = Layout.of(world).override(**vars(roles))
        # Looking for new classes is work that a script may never ask for, so only a person is told at once.
        earlier = world.alerts() if sys.stderr.isatty() else None
        with closing(_ingested(world, source, layout, cluster)) as batches:
            tally = _report(f"Ingesting {source.name}", source, batches, output)
        note(f"Ingested {tally}")
        if tally.first_bad:
            note(f"The first bad one is {worded(tally.first_bad)}")
            if "is taken by" in tally.first_bad.cause:
                note("If this file's ids are not unique across the world, ingest it again with --id ''.")
        if earlier is not None:
            _announce(world, len(earlier))


def _ingested(
    world: World, source: Source, layout: Layout, cluster: AbstractContextManager[Replicas | None]
) -> Generator[tuple[Batch, Receipt]]:
    """Joins the cluster only when asked for a batch, by when the report has hold of the real stdout."""
    from openworld.readers import batches_to_ingest, ingest_batches

    with cluster as replicas:
        if replicas is None:
            yield from ingest_batches(world, source, layout)
        elif source.is_stream:  # its verdicts cannot wait for later batches
            yield from ((batch, replicas.ingest(world, batch)) for batch in batches_to_ingest(world, source, layout))
        else:
            yield from replicas.ingest_each(world, batches_to_ingest(world, source, layout))


def _report(doing: str, source: Source, batches: Iterator[tuple[Batch, Receipt]], output: Path | None) -> Tally:
    shown = not source.is_stream or output is not None  # a bar would tear a stream's lines
    with reporting(output, source.path, live=source.is_stream) as report, progress(doing, shown=shown) as advance:
        for batch, receipt in batches:
            report.add(receipt, batch)
            advance(source.share_read, report.tally.items)
    return report.tally


def _announce(world: World, earlier: int) -> None:
    with progress("Looking for new classes"):
        alerts = world.alerts()[earlier:]
        groups = {group.id: group for group in world.groups()} if alerts else {}
    for alert in alerts:
        note(f"{'Drift' if alert.group_id is None else f'Group {alert.group_id}'}: {alert.message}")
        if alert.group_id in groups and not alert.evidence.template:  # which the message holds
            note(f"  {about(world, groups[alert.group_id])}")
    if alerts:
        folder = shlex.quote(str(world.path))
        note(f"Next: openworld serve {folder}, or openworld groups {folder}")
