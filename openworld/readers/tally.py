"""What became of a source's items, counted as their receipts come."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from openworld.errors import OpenWorldError
from openworld.readers.items import Batch
from openworld.wording import counted

if TYPE_CHECKING:
    from openworld import Receipt


@dataclass
class Tally:
    """Its `str` goes on from a verb: "90 items: 60 known, 30 unknown. 12 of them had been stored before."."""

    items: int = 0
    unknown: int = 0
    bad: int = 0
    repeats: int = 0
    first_bad: OpenWorldError | None = None
    notes: dict[str, str] = field(default_factory=dict)

    def add(self, receipt: Receipt, batch: Batch | None = None) -> None:
        """With the batch, a bad item goes by its place in the file rather than by its id."""
        if receipt.errors and not self.first_bad:
            at = min(receipt.errors)
            self.first_bad = (
                batch.error(at, receipt) if batch else OpenWorldError(receipt.errors[at]).at(receipt.ids[at])
            )
        self.notes |= batch.notes if batch else {}
        self.items += len(receipt.ids)
        self.bad += len(receipt.errors)
        self.unknown += receipt.labels.count(None) - len(receipt.errors)
        self.repeats += len(receipt.repeats)

    def __str__(self) -> str:
        known = self.items - self.unknown - self.bad
        bad = f", {self.bad:,} bad" if self.bad else ""
        repeats = f" {self.repeats:,} of them had been stored before." if self.repeats else ""
        counts = f"{counted(self.items, 'item')}: {known:,} known, {self.unknown:,} unknown{bad}.{repeats}"
        return " ".join([counts, *self.notes.values()])
