"""Where rows come from: a file, a folder, an upload or a stream."""

import gzip
import io
import zipfile
import zlib
from collections import Counter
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
    **dict.fromkeys([".txt", ".log", ""], "auto"),  # the first line decides
    **dict.fromkeys(
        [".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"], "image"
    ),
    **dict.fromkeys([".wav", ".flac"], "wav"),
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".npy": "npy",
    ".zip": "folder",
}
SUFFIXES = (*filter(None, _FORMAT_BY_SUFFIX), ".gz")
LINE_FORMATS = ("csv", "jsonl", "lines", "auto")
FORMATS = ("csv", "jsonl", "json", "lines", "parquet", "xlsx", "npy", "wav")


class Row(NamedTuple):
    """What a file holds at one place, before anyone has said which part is the item."""

    number: int  # from 1; the line in a text file, the row in a sheet
    value: Any


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself."""

    format: str | None = None  # None: by the file's suffix
    encoding: str | None = None  # None: UTF-8, with or without a BOM
    sheet: str | None = None
    decimal: str | None = None  # "." or ","; needed only where every number reads both ways

    def __post_init__(self) -> None:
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
        self.name = name
        self.options = options or ReadOptions()
        self.size = size
        self.path = path
        self._opener = opener
        self._file: IO[bytes] | None = None
        self._members_share = 0.0

    @classmethod
    def from_path(cls, path: str | Path, options: ReadOptions | None = None) -> Source:
        path = Path(path)
        if not path.exists():
            raise OpenWorldError(f"There is no file or folder {str(path)!r}. Check the path.")
        size = path.stat().st_size if path.is_file() or path.is_dir() else None
        return cls(_readable(path.absolute().name), partial(_open_binary, path), options, size=size, path=path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes, options: ReadOptions | None = None) -> Source:
        return cls(_readable(name), partial(io.BytesIO, data), options, size=len(data))

    @classmethod
    def from_stream(cls, stream: IO[bytes], options: ReadOptions | None = None) -> Source:
        return cls("stdin", lambda: stream, options, size=None)

    @property
    def is_stream(self) -> bool:
        return self.size is None

    @cached_property
    def format(self) -> str:
        if self.path and self.path.is_dir():
            return "folder"
        by_suffix = _FORMAT_BY_SUFFIX.get(_suffix(self.name))
        found = "folder" if by_suffix == "folder" else self.options.format or by_suffix
        if found is None:
            raise OpenWorldError(f"Cannot tell whether {self.name} is {', '.join(FORMATS)}.", remedy=("format",))
        if self.is_stream and found not in (*LINE_FORMATS, "json"):
            raise OpenWorldError(f"{found} cannot be read from a pipe. Save it as a file first.")
        return found

    @property
    def share_read(self) -> float:
        """How far the current reading has come, from 0 to 1, for a progress bar."""
        if self.size and self._file and not self._file.closed:
            return self._file.tell() / self.size
        return self._members_share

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

    def members(self, kind: str | None) -> Iterator[Source]:
        """A folder's files that can hold items of this kind, by name, each named by its path in the folder."""
        with ExitStack() as stack:
            if self.path and self.path.is_dir():
                found = list(self._files_on_disk(self.path))
            else:
                found = self._files_in_zip(stack.enter_context(zipfile.ZipFile(stack.enter_context(self.open()))))
            found = _for_kind(sorted(found, key=lambda member: member.name), kind)
            self._file = None
            for done, member in enumerate(found):
                self._members_share = done / len(found)
                yield member

    def _files_on_disk(self, folder: Path) -> Iterator[Source]:
        # Class folders are often links, so the first level follows them; deeper ones could loop.
        for entry in folder.iterdir():
            for path in entry.rglob("*") if entry.is_dir() else [entry]:
                name = _readable(path.relative_to(folder).as_posix())
                if _is_data(name) and path.is_file():
                    yield Source(name, partial(_open_binary, path), self.options, size=path.stat().st_size, path=path)

    def _files_in_zip(self, archive: zipfile.ZipFile) -> list[Source]:
        entries = [entry for entry in archive.infolist() if _is_data(entry.filename) and not entry.is_dir()]
        if any(entry.flag_bits & 1 for entry in entries):
            raise OpenWorldError(f"{self.name} is protected by a password. Unpack it first.")
        # Zipping a folder of class folders wraps them in one more.
        tops = {entry.filename.partition("/")[0] for entry in entries}
        wrapped = len(tops) == 1 and any(entry.filename.count("/") > 1 for entry in entries)
        prefix = f"{tops.pop()}/" if wrapped else ""
        return [
            Source(each.filename.removeprefix(prefix), partial(archive.open, each), self.options, size=each.file_size)
            for each in entries
        ]


def is_delimited(name: str) -> bool:
    return _FORMAT_BY_SUFFIX.get(_suffix(name)) == "csv"


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _suffix(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def _readable(name: str) -> str:
    """A file name need not be valid Unicode, but ids and metadata must."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def _is_data(name: str) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in name.split("/"))
    return not hidden and _suffix(name) not in ("", ".zip") and _suffix(name) in _FORMAT_BY_SUFFIX


def _for_kind(members: list[Source], kind: str | None) -> list[Source]:
    """Leaves out what lies beside the data, such as the README and the index of a photo folder."""
    if kind is None:
        commonest = Counter(member.format for member in members).most_common(1)
        return [member for member in members if member.format == commonest[0][0]]
    tabular = {"csv", "jsonl", "json", "parquet", "xlsx", "npy"}
    wanted = {"image": {"image", "npy"}, "signal": {"wav", *tabular}, "text": {"auto", "lines", *tabular}}
    return [member for member in members if member.format in wanted.get(kind, tabular)]
