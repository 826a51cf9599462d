"""Decides from a column's name and cells how to treat it."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from openworld.encoders.table.cells import is_gap, number_in, word_in

Treatment = Literal["number", "category", "text", "ignore"]

NUMBER_SHARE = 0.9  # of the cells; the few others are then typos to report, not categories
DISTINCT_SHARE = 0.9  # of the cells; when nearly no value repeats, the next will be new too
MIN_CELLS = 20  # fewer may all differ by chance
TEXT_WORDS = 3  # on average; shorter phrases are names of things
COUNTER_SPAN = 2  # whole numbers that never repeat, yet fill half their range, were counted out and not measured
EPOCH_SECONDS = (9.4e8, 4.2e9)  # the years 2000 to 2100

_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "key", "idx", "unnamed", "seq", "sequence", "serial", "rowid"})
_COUNTER_WORDS = frozenset({"index", "row", "no", "nr", "number", "offset"})
_TIME_WORDS = frozenset({"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "created", "updated"})
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MOMENT = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d?:\d\d:\d\d(?:\.\d+)?"
    rf"|(?:[a-z]{{3}},? )?(?:\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} +\d\d?(?:,? \d{{4}})?))"
    r"(?:[t :,]+\d\d?:\d\d[\d:.,]* ?(?:[ap]m)? ?(?:[a-z]{1,4})? ?(?:[+-]?[\d:]{2,5})?)?"
)


def infer(name: str, cells: Sequence[Any]) -> tuple[Treatment, str]:
    """The treatment, and for an ignored column the reason."""
    filled = [cell for cell in cells if not is_gap(cell)]
    if not filled:
        return "ignore", "always empty"
    name_words = [word.casefold() for word in _NAME_WORD.findall(name)] or ["unnamed" if not name.strip() else ""]
    named_id = name_words[-1] in _ID_WORDS
    numbers = [number for number in map(number_in, filled) if number is not None]
    if len(numbers) >= NUMBER_SHARE * len(filled):
        return _infer_numeric(np.array(numbers), name_words, named_id)

    words = [word_in(cell) for cell in filled]
    if sum(bool(_MOMENT.fullmatch(word)) for word in words) >= NUMBER_SHARE * len(words):
        return "ignore", "a date or time"
    distinct = len(set(words)) / len(words)
    if sum(len(word.split()) for word in words) >= TEXT_WORDS * len(words) and distinct > 1 - DISTINCT_SHARE:
        return "text", ""
    if distinct >= DISTINCT_SHARE and (named_id or len(words) >= MIN_CELLS):
        return "ignore", "an id, as its values hardly repeat"
    return "category", ""


def _infer_numeric(numbers: np.ndarray, name_words: Sequence[str], named_id: bool) -> tuple[Treatment, str]:
    distinct = len(np.unique(numbers)) / len(numbers)
    many_distinct = distinct >= DISTINCT_SHARE and len(numbers) >= MIN_CELLS
    low, high = float(numbers.min()), float(numbers.max())
    is_epoch = any(EPOCH_SECONDS[0] <= low / unit and high / unit <= EPOCH_SECONDS[1] for unit in (1, 1e3, 1e6, 1e9))
    named_time = bool(_TIME_WORDS.intersection(name_words))
    if (is_epoch and (named_time or many_distinct)) or name_words[-1] in ("timestamp", "date", "datetime"):
        return "ignore", "a date or time"
    if (numbers == np.round(numbers)).all():
        if named_id:
            return ("ignore", "an id, as its values hardly repeat") if distinct > 0.5 else ("category", "")
        counted = len(numbers) >= MIN_CELLS and high - low < COUNTER_SPAN * len(numbers)
        if distinct == 1 and (counted or name_words[-1] in _COUNTER_WORDS):
            return "ignore", "a counter"
    return "number", ""
