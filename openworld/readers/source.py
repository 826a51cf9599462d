"""Where rows come from: a file, a folder, an upload or a stream."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from openworld.errors import OpenWorldError

_FORMAT_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".txt", ".log", ".out", ""], "auto"),  # the first line decides
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".hif", ".avif"], "image"),
    **dict.fromkeys([".webp", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm"], "image"),
    **dict.fromkeys([".wav", ".flac", ".aiff", ".ogg", ".mp3"], "wav"),
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".npy": "npy",
    ".zip": "folder",
}
SUFFIXES = (*filter(None, _FORMAT_BY_SUFFIX), ".gz")
LINE_FORMATS = ("csv", "jsonl", "lines", "auto")
FORMATS = ("csv", "jsonl", "json", "lines", "parquet", "xlsx", "npy", "wav")
MAX_LINE = 16 * 2**20  # characters: room for a book, or a photo in base64
NOT_UTF8 = "this is not UTF-8 text (Excel's CSV on Western Windows is cp1252)"
_ROTATED = re.compile(r"[.-][\d._-]+(\.gz)?$")  # as in app.log.1


class Row(NamedTuple):
    """What a file holds at one place, before anyone has said which part is the item."""

    number: int  # from 1; the line in a text file, the row in a sheet
    value: Any


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    format: str | None = None  # None: by the file's suffix
    encoding: str | None = None  # None: UTF-8; a byte order mark overrules it
    sheet: str | None = None
    decimal: str | None = None  # "." or ","; needed only where every number reads both ways
    separator: str | None = None  # one character, or "tab"

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise OpenWorldError(f"The separator is one character, such as ';', or 'tab', not {self.separator!r}.")
        if self.format not in (None, *FORMATS):
            raise OpenWorldError(f"There is no format {self.format!r}. Choose from {', '.join(FORMATS)}.")
        if self.decimal not in (None, ".", ","):
            raise OpenWorldError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise OpenWorldError(f"There is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None


class Source:
    """Something to read, as often as needed unless it `is_stream`."""

    def __init__(
        self,
        name: str,
        opener: Callable[[], IO[bytes]],
        options: ReadOptions | None,
        *,
        size: int | None,
        path: Path | None = None,
    ) -> None:
        self.name = name.encode(errors="surrogateescape").decode(errors="replace")  # ids must be valid Unicode
        self.options = options or ReadOptions()
        self.size = size
        self.path = path
        self._opener = opener
        self._file: IO[bytes] | None = None
        self.members_read: float | None = None  # the share of a folder's files
        self.class_name: str | None = None  # which its place in a folder gives it; for a ZIP, its one folder's name
        self.encoder: str | None = None  # which a folder's layout calls for, once it has been read
        self.notes: dict[str, str] = {}  # by topic, what a person should be told about how it was read

    @classmethod
    def from_path(cls, path: str | Path, options: ReadOptions | None = None, name: str = "") -> Source:
        path = Path(path)
        if not path.exists():
            raise OpenWorldError(f"There is no file or folder {str(path)!r}. Check the path.")
        size = path.stat().st_size if path.is_file() or path.is_dir() else None
        return cls(name or path.absolute().name, lambda: path.open("rb"), options, size=size, path=path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes, options: ReadOptions | None = None) -> Source:
        return cls(name, partial(io.BytesIO, data), options, size=len(data))

    @classmethod
    def from_stream(cls, stream: IO[bytes], options: ReadOptions | None = None) -> Source:
        return cls("stdin", lambda: stream, options, size=None)

    @property
    def is_stream(self) -> bool:
        return self.size is None

    @property
    def is_one_item(self) -> bool:
        return self.format in ("image", "document")

    @cached_property
    def format(self) -> str:
        if self.path and self.path.is_dir():
            return "folder"
        by_suffix = format_by_suffix(self.name) or format_by_suffix(_ROTATED.sub("", self.name))
        found = "folder" if by_suffix == "folder" else self.options.format or by_suffix
        if found is None:
            raise OpenWorldError(f"Cannot tell whether {self.name} is {', '.join(FORMATS)}.", remedy=("format",))
        if self.is_stream and found not in (*LINE_FORMATS, "json"):
            raise OpenWorldError(f"{found} cannot be read from a pipe. Save it as a file first.")
        return found

    @property
    def share_read(self) -> float:
        """How far the current reading has come, from 0 to 1, for a progress bar."""
        if self.members_read is None and self.size and self._file and not self._file.closed:
            return self._file.tell() / self.size
        return self.members_read or 0.0

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        try:
            with ExitStack() as stack:
                file = self._file = stack.enter_context(self._opener())
                if self.name.lower().endswith(".gz"):
                    file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file)))
                yield file
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, UnicodeError, NotImplementedError) as error:
            raise OpenWorldError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error


def format_by_suffix(name: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)
