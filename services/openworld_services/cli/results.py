"""Where verdicts and exports go: a file, a pipe or a terminal."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from openworld.errors import OpenWorldError
from openworld_services.cli.terminal import brief, note, say, table, verdict_cell

if TYPE_CHECKING:
    from openworld import Receipt
    from openworld.export import Format
    from openworld.readers import Batch, Tally

_SHOWN_VERDICTS = 20  # of a file, in a terminal: one screen
_SHOWN_CHARACTERS = 100


def format_of(output: Path | None, formats: Sequence[Format] = ("jsonl", "csv")) -> Format:
    suffix = output.suffix.lower() if output else ""
    for format in formats:
        if f".{format}" == (".jsonl" if suffix in ("", ".ndjson") else suffix):
            return format
    raise OpenWorldError(f"Cannot write a {suffix} file. Name the output .{' or .'.join(formats)}.")


@contextmanager
def open_output(output: Path | None, *, live: bool = False) -> Iterator[IO[bytes]]:
    """Stdout for None. A file takes its place only when complete, unless it is `live` and so never is."""
    if output is None or str(output) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    direct = live or (output.exists() and not output.is_file())
    written = output if direct else output.resolve().with_name(f".{output.name}.partial")
    try:
        file = written.open("wb")
    except OSError as error:
        raise OpenWorldError(f"Cannot write {output}: {error.strerror}.") from error
    try:
        with file:
            yield file
        if not direct:
            written.replace(output.resolve())
    finally:
        if not direct:
            written.unlink(missing_ok=True)


@dataclass
class Report:
    """Passes verdicts on as they come, and keeps the count."""

    file: IO[bytes] | None  # None for a terminal
    format: Format
    live: bool
    tally: Tally
    _shown: list[list[Any]] = field(default_factory=list)

    def add(self, receipt: Receipt, batch: Batch | None = None) -> None:
        from openworld.export import VERDICT_COLUMNS, verdict_rows, write_rows

        rows = verdict_rows(receipt)
        if self.file is not None:
            write_rows(rows, self.file, self.format, VERDICT_COLUMNS, header=not self.tally.items)
            self.file.flush()
        elif self.live:
            for row in rows:
                say(_line(row))
        elif batch is not None:
            for row, item, place in zip(rows[: _SHOWN_VERDICTS - len(self._shown)], batch.items, batch.places):  # noqa: B905
                about = row.get("error") or (brief(item, _SHOWN_CHARACTERS) if isinstance(item, str) else place)
                verdict = verdict_cell(row["label"], row.get("error"))
                self._shown.append([verdict, row["confidence"], row["p_value"], about + closest_note(row)])
        self.tally.add(receipt, batch)

    def show_table(self) -> None:
        if self._shown:
            table(["Verdict", "Confidence", "p", "Item"], self._shown)
        if 0 < len(self._shown) < self.tally.items:
            note(f"... and {self.tally.items - len(self._shown):,} more. Pipe them, or pass --output, to get them all.")


@contextmanager
def reporting(output: Path | None, source: Path | None, *, live: bool) -> Iterator[Report]:
    from openworld.readers import Tally

    if output and source and output.exists() and output.samefile(source):
        raise OpenWorldError(f"{output} is the input too. Choose another --output.")
    format = format_of(output)
    with open_output(output, live=live) as file:
        report = Report(None if output is None and sys.stdout.isatty() else file, format, live, Tally())
        yield report
    report.show_table()


def _line(row: dict[str, Any]) -> str:
    if "error" in row:
        return f"{row['id']}  (bad) {row['error']}"
    scores = f"confidence={row['confidence']:.2f}  p={row['p_value']:.3f}"
    return f"{row['id']}  {scores}  {row['label'] or '(unknown)'}{closest_note(row)}"


def closest_note(verdict: Mapping[str, Any]) -> str:
    """For an unknown, the class that its confidence is about."""
    return f" (closest: {verdict['closest']})" if verdict["closest"] and verdict["label"] is None else ""
