"""Files, folders, uploads, streams and messages, read as batches of items."""

from openworld.readers.files import batches_to_ingest, create_world, ingest_batches, ingest_file, recognize_batches
from openworld.readers.items import Batch, Record, parse_item
from openworld.readers.layout import Layout
from openworld.readers.messages import parse_line, parse_typed
from openworld.readers.preview import column_names, first_records, infer_layout, layout_for
from openworld.readers.reading import read_batches, read_records
from openworld.readers.source import SUFFIXES, ReadOptions, Source
from openworld.readers.tally import Tally
from openworld.readers.teaching import Taught, is_labelled, label_file, teach_file

__all__ = [
    "SUFFIXES",
    "Batch",
    "Layout",
    "ReadOptions",
    "Record",
    "Source",
    "Tally",
    "Taught",
    "batches_to_ingest",
    "column_names",
    "create_world",
    "first_records",
    "infer_layout",
    "ingest_batches",
    "ingest_file",
    "is_labelled",
    "label_file",
    "layout_for",
    "parse_item",
    "parse_line",
    "parse_typed",
    "read_batches",
    "read_records",
    "recognize_batches",
    "teach_file",
]
