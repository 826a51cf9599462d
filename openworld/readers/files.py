"""Creating and feeding a world from a source."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from openworld.errors import OpenWorldError, StorageError
from openworld.readers.identity import FileIds
from openworld.readers.items import Batch
from openworld.readers.layout import Layout
from openworld.readers.preview import fitted, infer_layout
from openworld.readers.reading import read_batches
from openworld.readers.source import Source
from openworld.readers.teaching import is_labelled, teach_file

if TYPE_CHECKING:
    from openworld import Receipt, World


def create_world(
    path: str | Path,
    source: Source | None = None,
    choices: Layout | None = None,
    *,
    labels: Source | None = None,
    by: str | None = None,
    **options: Any,
) -> World:
    """Infers what `choices` leaves open, and teaches the source if it is labelled or a log.

    `options` are those of `World.create`, and remarks go to `source.notes`. A failure leaves no world.
    """
    from openworld import World

    path, layout = Path(path).expanduser(), choices or Layout()
    if source is not None and source.is_stream:
        raise OpenWorldError("A world cannot be created from a pipe. Create it empty, then teach it the pipe.")
    if source is not None:
        layout = infer_layout(source, layout, guess_label=labels is None)
        options["encoder"] = options.get("encoder") or source.encoder
    if layout.kind is None:
        cause = "Say what the world will hold: a file's items, or one kind of item."
        raise OpenWorldError(cause, remedy=("source", "kind"))
    _require_free(path)
    options["columns"] = layout.table_columns(options.get("columns"))
    new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".creating-", dir=path) as scratch:
            with World.create(scratch, kind=layout.kind, **options) as world:
                try:
                    layout.remember(world)
                    is_usual = layout.kind == "log" and layout.label != ""
                    if source and (labels or is_usual or is_labelled(source, layout)):
                        teach_file(world, source, layout, labels=labels, by=by)
                    _require_free(path)
                except BaseException:
                    with suppress(StorageError):  # the first failure is the one to report
                        world.destroy()
                    raise
            for file in Path(scratch).iterdir():
                if not (path / file.name).exists():
                    file.rename(path / file.name)
    except BaseException:
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        raise
    return World.open(path)


def _require_free(path: Path) -> None:
    from openworld import World

    if World.exists(path):
        raise OpenWorldError(f"{path} already holds a world; open it, or choose another folder.")


def recognize_batches(world: World, source: Source, layout: Layout) -> Iterator[tuple[Batch, Receipt]]:
    """Writes nothing. A row without an id goes by its number."""
    done = 0
    for batch in read_batches(source, layout):
        receipt = batch.preview(world)
        if not done:
            _refuse_if_all_bad(source, batch, receipt)
        yield batch, replace(receipt, ids=[id_ or str(number) for number, id_ in enumerate(batch.ids, done + 1)])
        done += len(batch)


def ingest_file(world: World, source: Source, layout: Layout | None = None) -> Iterator[Receipt]:
    """Each receipt is durable once yielded. Rows that an earlier run stored come back as its `repeats`."""
    return (receipt for _, receipt in ingest_batches(world, source, layout or Layout.of(world)))


def ingest_batches(world: World, source: Source, layout: Layout) -> Iterator[tuple[Batch, Receipt]]:
    return ((batch, batch.ingest(world)) for batch in batches_to_ingest(world, source, layout))


def batches_to_ingest(world: World, source: Source, layout: Layout) -> Iterator[Batch]:
    """A file's rows come with ids that are the same at every reading."""
    layout = fitted(world, source, layout)
    ids = FileIds(world, layout)
    for number, batch in enumerate(read_batches(source, layout, ids.identify)):
        if number == 0:
            if batch[:1].preview(world).errors:
                _refuse_if_all_bad(source, batch, batch.preview(world))
            layout.remember_more(world)
        ids.save()
        yield batch
    ids.save()


def _refuse_if_all_bad(source: Source, first: Batch, receipt: Receipt) -> None:
    """Then the file is the wrong one, rather than a stream with bad rows in it."""
    if len(receipt.errors) == len(first) and not source.is_stream and source.format != "image":
        raise first.error(0, receipt)
