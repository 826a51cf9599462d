"""Creating, teaching and feeding a world from a source."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from openworld.errors import BadItem, BadRowError, OpenWorldError, StorageError
from openworld.readers.formats import read_rows
from openworld.readers.identity import FileKeys
from openworld.readers.items import Batch
from openworld.readers.layout import Layout
from openworld.readers.reading import infer_layout, read_batches, read_records
from openworld.readers.source import Source
from openworld.readers.spelling import read_name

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
    """Infers what `choices` leaves open, and teaches the source if it is labelled. A failure leaves no world.

    `options` are those of `World.create`.
    """
    from openworld import World

    path, layout = Path(path).expanduser(), choices or Layout()
    if source is not None and source.is_stream:
        raise OpenWorldError("A world cannot be created from a pipe. Create it empty, then teach it the pipe.")
    if source is not None:
        layout = infer_layout(source, layout)
    if layout.kind is None:
        raise OpenWorldError(
            "Say what the world will hold: a file's items, or text, table, image, signal or vector.",
            remedy=("source", "kind"),
        )
    if layout.kind == "table" and layout.features:
        options["columns"] = list(layout.features)
    labelled = source is not None and (labels or is_labelled(source, layout))
    examples = read_examples(source, layout, labels) if source and labelled else None
    new_folders = [folder for folder in (path, *path.parents) if not folder.exists()]
    world = World.create(path, kind=layout.kind, **options)
    try:
        layout.remember(world)
        if examples:
            _teach(world, examples, by)
    except BaseException:
        with suppress(StorageError):  # the first failure is the one to report
            world.destroy()
            for folder in new_folders:
                folder.rmdir()
        raise
    return world


def is_labelled(source: Source, layout: Layout) -> bool:
    if layout.class_name or layout.label is not None:
        return bool(layout.class_name or layout.label)
    return source.format == "folder" and any("/" in file.name for file in source.members(layout.kind))


def read_examples(source: Source, layout: Layout, labels: Source | None = None) -> Batch:
    """Every row of a labelled source. The first that is unreadable or has no label raises.

    `labels` holds one label per row, for a source such as an array that has no room for them.
    """
    examples = Batch.of(read_records(source, layout, lambda file: f"example/{file.name}"))
    if not examples:
        raise OpenWorldError(f"{source.name} holds no examples.")
    for item, place in zip(examples.items, examples.places, strict=True):
        if isinstance(item, BadItem):
            raise item.at(place)
    if labels is not None:
        examples = replace(examples, labels=_read_labels(labels))
        if len(examples.labels) != len(examples):
            counts = f"{len(examples):,} items, but {labels.name} holds {len(examples.labels):,} labels"
            raise OpenWorldError(f"{source.name} holds {counts}. Give one label per item, without a header.")
    if not any(examples.labels):
        raise no_labels(source)
    if None in examples.labels:
        raise OpenWorldError(f"{examples.places[examples.labels.index(None)]}: no label. Label it or take it out.")
    return examples


def no_labels(source: Source) -> OpenWorldError:
    if source.format == "folder":
        return OpenWorldError(
            f"{source.name} has no labels: no subfolders named after classes.", remedy=("class_name",)
        )
    return OpenWorldError(f"{source.name} has no labels.", remedy=("label", "labels", "class_name"))


def _read_labels(source: Source) -> list[str | None]:
    labels: list[Any] = []
    for _, value in read_rows(source, Layout(kind="text")):
        labels += value.ravel().tolist() if isinstance(value, np.ndarray) else [value]
    return [read_name(label, "label") for label in labels]


def teach_file(
    world: World, source: Source, layout: Layout | None = None, *, labels: Source | None = None, by: str | None = None
) -> Counter[str]:
    """One event, all or nothing. Returns the number of examples per class."""
    return _teach(world, read_examples(source, layout or Layout.of(world), labels), by)


def _teach(world: World, examples: Batch, by: str | None) -> Counter[str]:
    names = [label for label in examples.labels if label]
    try:
        world.teach(examples.items, names, examples.ids, metadata=examples.metadata, by=by)
    except BadRowError as error:  # a person looks for a line or a file, not a position
        raise OpenWorldError(f"{examples.places[error.position]}: {error.reason.rstrip('.')}.") from error
    return Counter(names)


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
    keys = FileKeys(world, layout)
    for number, batch in enumerate(read_batches(source, layout, keys.key)):
        if number == 0 and batch[:1].preview(world).errors:
            _refuse_if_all_bad(source, batch, batch.preview(world))
        keys.save()
        yield batch


def _refuse_if_all_bad(source: Source, first: Batch, receipt: Receipt) -> None:
    """Then the file is the wrong one, rather than a stream with bad rows in it."""
    if len(receipt.errors) == len(first) and not source.is_stream and source.format != "image":
        raise first.error(0, receipt)
