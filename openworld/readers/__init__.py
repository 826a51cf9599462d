"""Files, folders, uploads, streams and messages, read as batches of items."""

from openworld.readers.files import (
    batches_to_ingest,
    create_world,
    ingest_batches,
    ingest_file,
    is_labelled,
    read_examples,
    recognize_batches,
    teach_file,
)
from openworld.readers.items import Batch, Record, parse_item
from openworld.readers.layout import Layout
from openworld.readers.messages import parse_line
from openworld.readers.reading import column_names, infer_layout, read_batches, read_records
from openworld.readers.source import SUFFIXES, ReadOptions, Source, is_delimited
from openworld.readers.tally import Tally

__all__ = [
    "SUFFIXES",
    "Batch",
    "Layout",
    "ReadOptions",
    "Record",
    "Source",
    "Tally",
    "batches_to_ingest",
    "column_names",
    "create_world",
    "infer_layout",
    "ingest_batches",
    "ingest_file",
    "is_delimited",
    "is_labelled",
    "parse_item",
    "parse_line",
    "read_batches",
    "read_examples",
    "read_records",
    "recognize_batches",
    "teach_file",
]
